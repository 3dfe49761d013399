//! Building boosting's gradient histograms, for several columns in one pass over the rows.

use super::cache::{AHEAD, for_each_ahead, prefetch};
use super::grad_hess::GradHess;

/// The histograms of this many columns of bytes fit the first-level cache.
pub const MAX_DENSE_COLUMNS: usize = 16;
/// The padding keeps the same bin of different columns from competing for one set of the cache.
const STRIDE: usize = 256 + 8;

/// Bins at fixed places, so that a byte needs neither an offset nor a bounds check.
pub struct DenseBins<S>(Box<[[S; STRIDE]; MAX_DENSE_COLUMNS]>);

impl<S: GradHess> Default for DenseBins<S> {
    fn default() -> Self {
        Self(Box::new([[S::default(); STRIDE]; MAX_DENSE_COLUMNS]))
    }
}

impl<S: GradHess> DenseBins<S> {
    /// Adds `gradients[row]` to the bins that `bytes`, a matrix `width` wide, lists for each of
    /// `rows`.
    pub fn add(&mut self, bytes: &[u8], width: usize, gradients: &[S], rows: &[u32]) {
        macro_rules! unrolled {
            ($($width:literal)+) => {
                match width {
                    $($width => self.add_unrolled::<$width>(bytes.as_chunks().0, gradients, rows),)+
                    _ => panic!("a block has from 1 to {MAX_DENSE_COLUMNS} columns"),
                }
            };
        }
        unrolled!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16);
    }

    #[inline(never)]
    fn add_unrolled<const WIDTH: usize>(
        &mut self,
        bytes: &[[u8; WIDTH]],
        gradients: &[S],
        rows: &[u32],
    ) {
        let (bins, gradients) = (&mut *self.0, &gradients[..bytes.len()]);
        let prefetch_row = |later: usize| {
            // A row may straddle two lines.
            prefetch(bytes, later);
            if !WIDTH.is_power_of_two() {
                prefetch(bytes.as_flattened(), later * WIDTH + WIDTH - 1);
            }
            prefetch(gradients, later);
        };
        for_each_ahead(
            rows,
            prefetch_row,
            #[inline(always)]
            |row| add_row(bins, &bytes[row], gradients[row]),
        );
    }

    /// The first `len` bins of one column. They must be cleared before it is used anew.
    #[inline(always)]
    pub fn column(&mut self, column: usize, len: usize) -> &mut [S] {
        &mut self.0[column][..len]
    }
}

#[inline(always)]
fn add_row<S: GradHess>(bins: &mut [[S; STRIDE]], bytes: &[u8], gradient: S) {
    for (bins, &byte) in bins.iter_mut().zip(bytes) {
        bins[usize::from(byte)] = bins[usize::from(byte)] + gradient;
    }
}

/// Adds `gradients[row]` to the bin `codes[row]` for each of `rows`.
#[inline(never)]
pub fn add_by_codes<S: GradHess, T: Copy + Into<u32>>(
    bins: &mut [S],
    codes: &[T],
    gradients: &[S],
    rows: &[u32],
) {
    let gradients = &gradients[..codes.len()];
    for_each_ahead(
        rows,
        |later| prefetch(codes, later),
        |row| {
            let bin = &mut bins[codes[row].into() as usize];
            *bin = *bin + gradients[row];
        },
    );
}

/// For each row, a list of bins.
pub struct SparseRows {
    /// Row `i` owns `bins[starts[i]..starts[i + 1]]`.
    pub starts: Vec<u32>,
    /// The lists.
    pub bins: Vec<u16>,
}

impl SparseRows {
    /// Adds `gradients[row]` to the listed bins of each of `rows`.
    pub fn add<S: GradHess>(&self, histogram: &mut [S], gradients: &[S], rows: &[u32]) {
        for (position, &row) in rows.iter().enumerate() {
            if let Some(&later) = rows.get(position + AHEAD) {
                prefetch(&self.starts, later as usize);
                prefetch(gradients, later as usize);
                prefetch(&self.bins, self.starts[rows[position + AHEAD / 2] as usize] as usize);
            }
            let (row, gradient) = (row as usize, gradients[row as usize]);
            for &bin in &self.bins[self.starts[row] as usize..self.starts[row + 1] as usize] {
                histogram[usize::from(bin)] = histogram[usize::from(bin)] + gradient;
            }
        }
    }
}
