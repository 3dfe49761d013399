//! Listing the rows on one side of a single cut.

use std::ops::RangeInclusive;

use fearless_simd::{dispatch, prelude::*, u32x16};

use super::cpu::Cpu;
use super::row_list::RowList;

const LANES: usize = 16;

impl Cpu {
    /// Sets `found` to the positions of the `codes` within a range that is not empty.
    #[inline]
    pub fn find_within(self, codes: &[u32], range: RangeInclusive<u32>, found: &mut RowList) {
        found.clear();
        found.append(
            codes.len() + LANES,
            |room| dispatch!(self.0, simd => find_within(simd, codes, range, room)),
        );
    }
}

#[inline(always)]
fn find_within<S: Simd>(
    simd: S,
    codes: &[u32],
    range: RangeInclusive<u32>,
    found: &mut [u32],
) -> usize {
    let (low, span) = (*range.start(), range.end() - range.start());
    let (mut positions, mut n_found) = (u32x16::from_fn(simd, |lane| lane as u32), 0);
    let (whole, tail) = codes.as_chunks::<LANES>();
    for codes in whole {
        let is_within = (u32x16::load_array_ref(simd, codes) - low).simd_le(span);
        positions.compress(is_within).store_slice(&mut found[n_found..][..LANES]);
        n_found += is_within.to_bitmask().count_ones() as usize;
        positions += LANES as u32;
    }
    for (position, code) in ((whole.len() * LANES) as u32..).zip(tail) {
        found[n_found] = position;
        n_found += usize::from(code.wrapping_sub(low) <= span);
    }
    n_found
}
