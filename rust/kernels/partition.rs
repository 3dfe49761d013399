//! Dividing a node's rows between its children.

use std::hint::select_unpredictable;

use fearless_simd::{dispatch, mask32x16, prelude::*, u8x16, u32x16};

use super::cpu::Cpu;

const LANES: usize = 16;
/// Cells are gathered into a buffer for this many rows at a time, which is faster than packing them
/// straight into vector registers.
const RUN: usize = 16 * LANES;

/// Moves the rows that go left to the front, keeping both sides in order, and counts them.
///
/// Every row is written to both sides and only one cursor advances, so nothing branches.
/// `goes_right` sees the rows in order.
#[inline]
pub fn partition(
    rows: &mut [u32],
    scratch: &mut Vec<u32>,
    goes_right: impl FnMut(u32) -> bool,
) -> usize {
    finish(rows, scratch, 0, 0, goes_right)
}

impl Cpu {
    /// As [`partition`], for rows that go by their cells in a column.
    #[inline]
    pub fn partition_by<T: Copy + Default>(
        self,
        rows: &mut [u32],
        scratch: &mut Vec<u32>,
        column: &[T],
        goes_right: impl Fn(T) -> bool,
    ) -> usize {
        let (mut n_done, mut n_right) = (0, 0);
        // Fewer rows are done before vector code could start.
        if rows.len() >= 2 * LANES {
            scratch.resize(scratch.len().max(rows.len()), 0);
            (n_done, n_right) =
                dispatch!(self.0, simd => by_vectors(simd, rows, scratch, column, &goes_right));
        }
        finish(rows, scratch, n_done, n_right, |row| goes_right(column[row as usize]))
    }
}

#[inline(always)]
fn finish(
    rows: &mut [u32],
    scratch: &mut Vec<u32>,
    n_done: usize,
    mut n_right: usize,
    mut goes_right: impl FnMut(u32) -> bool,
) -> usize {
    if scratch.len() < rows.len() {
        scratch.resize(rows.len(), 0);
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
    if rows.len() <= LANES / 2 {
        // A copy of unpredictable length would cost more than these few steps.
        for (position, row) in rows.iter_mut().enumerate() {
            *row = select_unpredictable(
                position < n_left,
                *row,
                scratch[position.saturating_sub(n_left)],
            );
        }
    } else {
        rows[n_left..].copy_from_slice(&scratch[..n_right]);
    }
    n_left
}

/// Does all whole vectors. Returns the number of their rows, and of those that go right.
#[inline(always)]
fn by_vectors<S: Simd, T: Copy + Default>(
    simd: S,
    rows: &mut [u32],
    scratch: &mut [u32],
    column: &[T],
    goes_right: &impl Fn(T) -> bool,
) -> (usize, usize) {
    let (mut cells, mut n_right) = ([[T::default(); LANES]; RUN / LANES], 0);
    let end = rows.len() / LANES * LANES;
    for first in (0..end).step_by(RUN) {
        let run = rows[first..end.min(first + RUN)].as_chunks::<LANES>().0;
        let highest = run.iter().fold(u32x16::splat(simd, 0), |highest, ids| {
            highest.max(u32x16::load_array_ref(simd, ids))
        });
        assert!((highest.reduce_max() as usize) < column.len());
        for (cell, &row) in cells.as_flattened_mut().iter_mut().zip(run.as_flattened()) {
            // SAFETY: by the assertion above. A volatile read keeps the compiler from vector
            // gathers, which are slower than this on many processors.
            *cell = unsafe { column.as_ptr().add(row as usize).read_volatile() };
        }
        for (start, cells) in (first..end).step_by(LANES).zip(&cells) {
            let ways = u8x16::from_fn(simd, |lane| goes_right(cells[lane]).into());
            let bits = ways.simd_eq(1).to_bitmask();
            let ids = u32x16::from_slice(simd, &rows[start..][..LANES]);
            let right = mask32x16::from_bitmask(simd, bits);
            ids.compress(!right).store_slice(&mut rows[start - n_right..][..LANES]);
            ids.compress(right).store_slice(&mut scratch[n_right..][..LANES]);
            n_right += bits.count_ones() as usize;
        }
    }
    (end, n_right)
}
