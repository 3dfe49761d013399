//! Many searches of the same sorted numbers at once.

use std::hint::select_unpredictable;

use super::cpu::Cpu;

/// Searches in flight together, each hiding the others' wait for a load.
const LANES: usize = 8;
const BUCKETS_PER_NUMBER: usize = 8;

/// Ascending numbers, with an index that leaves a binary search only its last few steps.
pub struct SortedNumbers {
    /// Padded with infinities, so that no search needs to know where they end.
    numbers: Vec<f64>,
    scale: Scale,
    /// How many numbers lie in earlier buckets.
    starts: Vec<u32>,
    /// A power of two above the numbers in any bucket.
    reach: usize,
}

/// Maps numbers to buckets, which have equal width near zero and grow geometrically beyond the
/// `knee`.
#[derive(Clone, Copy)]
struct Scale {
    knee: f64,
    ends: [f64; 2],
    origin: i64,
    shift: u32,
}

impl Scale {
    fn new(knee: f64, ends: [f64; 2], n_buckets: usize) -> Self {
        let scale = Self { knee, ends, origin: 0, shift: 0 };
        let [low, high] = ends.map(|end| scale.position(end));
        let shift = (high.abs_diff(low) / n_buckets as u64 + 1).next_power_of_two().ilog2();
        Self { origin: low, shift, ..scale }
    }

    /// The bits of a float are close to its logarithm. NaN counts as the lowest number.
    #[inline(always)]
    fn position(self, number: f64) -> i64 {
        let number = if number > self.ends[0] { number } else { self.ends[0] };
        let number = if number < self.ends[1] { number } else { self.ends[1] };
        let size = ((number.abs() + self.knee).to_bits() - self.knee.to_bits()) as i64;
        if number < 0.0 { -size } else { size }
    }

    #[inline(always)]
    fn bucket(self, number: f64) -> u32 {
        (self.position(number).wrapping_sub(self.origin) as u64 >> self.shift) as u32
    }
}

impl SortedNumbers {
    /// Takes the numbers, which must ascend.
    pub fn new(mut numbers: Vec<f64>) -> Self {
        let finite = Vec::from_iter(numbers.iter().copied().filter(|number| number.is_finite()));
        let ends = [finite.first(), finite.last()].map(|end| end.copied().unwrap_or(0.0));
        let n_buckets = BUCKETS_PER_NUMBER * numbers.len().max(1);
        let crowding = |scale: &Scale| {
            let buckets = numbers.chunk_by(|&a, &b| scale.bucket(a) == scale.bucket(b));
            buckets.map(<[f64]>::len).max().unwrap_or(0)
        };
        // A knee at the largest number suits evenly spread numbers, and a knee among them suits a
        // long tail. The one with the least crowded buckets is kept.
        let quantile =
            |eighth: usize| finite.get(finite.len() * eighth / 8).copied().unwrap_or(0.0);
        let knees = [ends[0].abs().max(ends[1].abs()), quantile(2).abs(), quantile(5).abs()];
        let scales = knees.map(|knee| Scale::new(knee, ends, n_buckets));
        let (scale, most) = (scales.map(|scale| (scale, crowding(&scale))).into_iter())
            .min_by_key(|candidate| candidate.1)
            .expect("there are knees");

        let mut starts = Vec::with_capacity(n_buckets + 1);
        for (count, &number) in (0..).zip(&numbers) {
            starts.resize(scale.bucket(number) as usize + 1, count);
        }
        starts.resize(starts.len().max(1), 0);
        let reach = (most + 1).next_power_of_two();
        numbers.resize(numbers.len() + reach, f64::INFINITY);
        Self { numbers, scale, starts, reach }
    }

    /// Sets each of `counts` to how many of these numbers are below the same one of `items`.
    /// None is below NaN.
    #[inline(always)]
    pub fn count_below(&self, cpu: Cpu, items: &[f64], counts: &mut [u32]) {
        let (scale, last) = (self.scale, self.starts.len() as u32 - 1);
        let counts = &mut counts[..items.len()];
        cpu.vectorize(
            #[inline(always)]
            || {
                counts
                    .iter_mut()
                    .zip(items)
                    .for_each(|(count, &item)| *count = scale.bucket(item).min(last))
            },
        );
        self.search_all(items, counts);
    }

    /// This is kept out of the vectorised code, since vector gathers are slower on many processors.
    #[inline(never)]
    fn search_all(&self, items: &[f64], counts: &mut [u32]) {
        let (whole, tail) = items.as_chunks::<LANES>();
        let (whole_counts, tail_counts) = counts.as_chunks_mut::<LANES>();
        whole
            .iter()
            .zip(whole_counts)
            .for_each(|(items, counts)| *counts = self.search(items, counts));
        for (&item, count) in tail.iter().zip(tail_counts) {
            [*count] = self.search(&[item], &[*count]);
        }
    }

    #[inline(always)]
    fn search<const N: usize>(&self, items: &[f64; N], buckets: &[u32; N]) -> [u32; N] {
        // SAFETY: `count_below` leaves no bucket beyond the last.
        let mut counts =
            buckets.map(|bucket| unsafe { *self.starts.get_unchecked(bucket as usize) } as usize);
        let mut step = self.reach / 2;
        while step > 0 {
            for (count, &item) in counts.iter_mut().zip(items) {
                // SAFETY: a start is below the number of numbers, and the steps add up to less than
                // the padding.
                let is_below = unsafe { *self.numbers.get_unchecked(*count + step - 1) } < item;
                *count = select_unpredictable(is_below, *count + step, *count);
            }
            step /= 2;
        }
        counts.map(|count| count as u32)
    }
}
