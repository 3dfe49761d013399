//! Adding up rows that fall in very few slots, where a histogram's additions would queue.

use fearless_simd::{dispatch, f64x8, prelude::*, u64x8};

use super::Cpu;

/// The most slots: for missing rows, and for two sides.
pub const FEW_SLOTS: usize = 3;

impl Cpu {
    /// The sum of the `pairs` in each slot, added in the same order on every instruction set.
    #[inline]
    pub fn sum_by_slot(self, slots: &[u32], pairs: &[[f64; 2]]) -> [[f64; 2]; FEW_SLOTS] {
        dispatch!(self.0, simd => sum_by_slot(simd, slots, pairs))
    }
}

#[inline(always)]
fn sum_by_slot<S: Simd>(simd: S, slots: &[u32], pairs: &[[f64; 2]]) -> [[f64; 2]; FEW_SLOTS] {
    // Each step takes two vectors of four pairs, which keep separate sums.
    let mut sums = [[f64x8::splat(simd, 0.0); 2]; FEW_SLOTS];
    let (whole, tail) = slots.as_chunks::<8>();
    for (slots, pairs) in whole.iter().zip(pairs.as_chunks::<8>().0) {
        let slots = u64x8::from_fn(simd, |lane| slots[lane].into());
        let (first, second) = slots.interleave(slots);
        for (half, slots) in [first, second].into_iter().enumerate() {
            let pairs = f64x8::from_slice(simd, pairs[4 * half..][..4].as_flattened());
            for (slot, sums) in (0u64..).zip(&mut sums) {
                sums[half] = slots.simd_eq(slot).select(sums[half] + pairs, sums[half]);
            }
        }
    }
    let mut totals = [[0.0; 2]; FEW_SLOTS];
    for (total, [first, second]) in totals.iter_mut().zip(sums) {
        let lanes = (first + second).to_array();
        *total = [0, 1]
            .map(|part| (lanes[part] + lanes[part + 2]) + (lanes[part + 4] + lanes[part + 6]));
    }
    for (&slot, pair) in tail.iter().zip(&pairs[whole.len() * 8..]) {
        let total = &mut totals[slot as usize];
        *total = [total[0] + pair[0], total[1] + pair[1]];
    }
    totals
}
