//! Many binary searches at once.

use std::hint::select_unpredictable;

/// Searches in flight together, each hiding the others' wait for a load.
const LANES: usize = 8;

/// Ascending keys, padded to a power of two with at least one key that nothing exceeds.
pub struct SortedKeys(Vec<u64>);

impl SortedKeys {
    /// Takes the keys, which must ascend.
    pub fn new(keys: impl Iterator<Item = u64>) -> Self {
        let mut keys: Vec<u64> = keys.collect();
        keys.resize((keys.len() + 1).next_power_of_two(), u64::MAX);
        Self(keys)
    }

    /// Sets each of `counts` to the number of these keys below the same one of `items`.
    #[inline]
    pub fn count_below<T: Copy, C>(
        &self,
        items: &[T],
        counts: &mut [C],
        (key, narrow): (impl Fn(T) -> u64, impl Fn(usize) -> C),
    ) {
        let (whole, tail) = items.as_chunks::<LANES>();
        let (whole_counts, tail_counts) = counts[..items.len()].as_chunks_mut::<LANES>();
        for (items, counts) in whole.iter().zip(whole_counts) {
            *counts = self.search(items.map(&key)).map(&narrow);
        }
        for (&item, count) in tail.iter().zip(tail_counts) {
            *count = narrow(self.search([key(item)])[0]);
        }
    }

    #[inline(always)]
    fn search<const N: usize>(&self, keys: [u64; N]) -> [usize; N] {
        let (mut counts, mut step) = ([0; N], self.0.len() / 2);
        while step > 0 {
            for (count, key) in counts.iter_mut().zip(keys) {
                // SAFETY: a count is a sum of earlier steps, and all steps add up to the length
                // less 1.
                let is_below = unsafe { *self.0.get_unchecked(*count + step - 1) } < key;
                *count = select_unpredictable(is_below, *count + step, *count);
            }
            step /= 2;
        }
        counts
    }
}
