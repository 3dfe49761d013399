//! Many binary searches at once.

use std::hint::select_unpredictable;

use fearless_simd::{dispatch, prelude::*, u64x8};

use super::Cpu;

/// Searches in flight together, each hiding the others' wait for a load.
const LANES: usize = 8;

/// Ascending keys, padded to a power of two with at least one key that nothing exceeds.
pub struct SortedKeys {
    keys: Vec<u64>,
    len: usize,
}

impl SortedKeys {
    /// Takes the keys, which must ascend.
    pub fn new(keys: impl Iterator<Item = u64>) -> Self {
        let mut keys: Vec<u64> = keys.collect();
        let len = keys.len();
        keys.resize((len + 1).next_power_of_two(), u64::MAX);
        Self { keys, len }
    }

    /// Sets each of `counts` to the number of these keys below the same one of `items`.
    #[inline(always)]
    pub fn count_below<T: Copy>(
        &self,
        cpu: Cpu,
        items: &[T],
        key: impl Fn(T) -> u64,
        counts: &mut [u32],
    ) {
        let (whole, tail) = items.as_chunks::<{ 4 * LANES }>();
        let (whole_counts, tail_counts) = counts[..items.len()].as_chunks_mut::<{ 4 * LANES }>();
        dispatch!(cpu.0, simd => {
            for (items, counts) in whole.iter().zip(whole_counts) {
                self.count_in_vectors(simd, std::array::from_fn(|lane| key(items[lane])), counts);
            }
        });
        for (&item, count) in tail.iter().zip(tail_counts) {
            *count = self.search([key(item)])[0] as u32;
        }
    }

    #[inline(always)]
    fn count_in_vectors<S: Simd>(
        &self,
        simd: S,
        items: [u64; 4 * LANES],
        counts: &mut [u32; 4 * LANES],
    ) {
        // Comparing with every key beats searching up to about six keys per lane of the machine.
        if self.len > 6 * S::u64s::LEN {
            for (items, counts) in items.as_chunks::<LANES>().0.iter().zip(counts.as_chunks_mut().0)
            {
                *counts = self.search(*items).map(|count| count as u32);
            }
            return;
        }
        let items: [_; 4] =
            std::array::from_fn(|part| u64x8::from_slice(simd, &items[part * LANES..][..LANES]));
        let mut below = [u64x8::splat(simd, 0); 4];
        for &key in &self.keys[..self.len] {
            for (below, items) in below.iter_mut().zip(items) {
                *below = items.simd_gt(key).select(*below + 1, *below);
            }
        }
        for (below, counts) in below.iter().zip(counts.as_chunks_mut().0) {
            *counts = below.to_array().map(|count| count as u32);
        }
    }

    #[inline(always)]
    fn search<const N: usize>(&self, keys: [u64; N]) -> [usize; N] {
        let (mut counts, mut step) = ([0; N], self.keys.len() / 2);
        while step > 0 {
            for (count, key) in counts.iter_mut().zip(keys) {
                // SAFETY: a count is a sum of earlier steps, and all steps add up to the length
                // less 1.
                let is_below = unsafe { *self.keys.get_unchecked(*count + step - 1) } < key;
                *count = select_unpredictable(is_below, *count + step, *count);
            }
            step /= 2;
        }
        counts
    }
}
