//! Dividing a node's rows between its children.

use fearless_simd::{dispatch, mask32x16, prelude::*, u8x16, u32x16};

use super::Cpu;

const LANES: usize = 16;
/// Fewer rows are done before vector code could start.
const MIN_ROWS_FOR_VECTORS: usize = 48;

impl Cpu {
    /// Moves the rows that go left to the front, keeping both sides in order, and counts them.
    ///
    /// Every row is written to both sides and only one cursor advances, so nothing branches.
    /// `goes_right` sees the rows in order. Afterwards `scratch` begins with those that did.
    #[inline]
    pub fn partition(
        self,
        rows: &mut [u32],
        scratch: &mut Vec<u32>,
        mut goes_right: impl FnMut(u32) -> bool,
    ) -> usize {
        if scratch.len() < rows.len() {
            scratch.resize(rows.len(), 0);
        }
        let (mut n_done, mut n_right) = (0, 0);
        if rows.len() >= MIN_ROWS_FOR_VECTORS {
            n_done = rows.len() / LANES * LANES;
            n_right = dispatch!(self.0, simd => by_vectors(simd, rows, scratch, &mut goes_right));
        }
        for position in n_done..rows.len() {
            let row = rows[position];
            // SAFETY: `n_right <= position < rows.len() <= scratch.len()`.
            unsafe {
                *rows.get_unchecked_mut(position - n_right) = row;
                *scratch.get_unchecked_mut(n_right) = row;
            }
            n_right += usize::from(goes_right(row));
        }
        let n_left = rows.len() - n_right;
        rows[n_left..].copy_from_slice(&scratch[..n_right]);
        n_left
    }
}

/// Does all whole vectors, and counts the rows that go right.
#[inline(always)]
fn by_vectors<S: Simd>(
    simd: S,
    rows: &mut [u32],
    scratch: &mut [u32],
    goes_right: &mut impl FnMut(u32) -> bool,
) -> usize {
    // The answers for a run of rows go through memory: packing them in registers takes longer.
    const RUN: usize = 16 * LANES;

    let (mut ways, mut n_right) = ([0u8; RUN], 0);
    let end = rows.len() / LANES * LANES;
    for first in (0..end).step_by(RUN) {
        let run = rows[first..end.min(first + RUN)].as_chunks::<4>().0;
        for (ways, ids) in ways.as_chunks_mut::<4>().0.iter_mut().zip(run) {
            (0..4).for_each(|lane| ways[lane] = goes_right(ids[lane]).into());
        }
        for (start, ways) in (first..end).step_by(LANES).zip(ways.as_chunks().0) {
            let bits = u8x16::load_array_ref(simd, ways).simd_eq(1).to_bitmask();
            let (ids, right) = (
                u32x16::from_slice(simd, &rows[start..][..LANES]),
                mask32x16::from_bitmask(simd, bits),
            );
            ids.compress(!right).store_slice(&mut rows[start - n_right..][..LANES]);
            ids.compress(right).store_slice(&mut scratch[n_right..][..LANES]);
            n_right += bits.count_ones() as usize;
        }
    }
    n_right
}
