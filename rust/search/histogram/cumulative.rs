//! A column's histogram as running sums, from which the sides of any cut can be read.

use std::ops::Range;

use crate::kernels::GradHess;

/// One column's running sums: bin `i` holds the rows of the bins up to `i`.
#[derive(Clone)]
pub(super) struct CumulativeHistogram<'a, S> {
    pub feature: usize,
    /// Outputs × `stride`.
    pub histogram: &'a [S],
    pub stride: usize,
    pub bins: Range<usize>,
    /// Whether the first bin holds missing rows.
    pub has_missing: bool,
}

impl<S: GradHess> CumulativeHistogram<'_, S> {
    #[inline]
    pub fn of(&self, output: usize) -> &[S] {
        &self.histogram[output * self.stride..][self.bins.clone()]
    }

    /// The rows of one bin alone.
    #[inline]
    pub fn bin(&self, output: usize, bin: usize) -> S {
        let running = self.of(output);
        running[bin] - if bin > 0 { running[bin - 1] } else { S::default() }
    }

    #[inline]
    pub fn is_empty(&self, bin: usize) -> bool {
        self.bin(0, bin) == S::default()
    }

    /// The left side of the cut after `bin`.
    #[inline]
    pub fn left(&self, output: usize, bin: usize, missing_goes_right: bool) -> S {
        self.of(output)[bin] - self.moved(output, missing_goes_right)
    }

    /// What to take off the running sums if the missing rows, which are in bin 0, go right.
    #[inline]
    pub fn moved(&self, output: usize, missing_goes_right: bool) -> S {
        if missing_goes_right { self.of(output)[0] } else { S::default() }
    }
}
