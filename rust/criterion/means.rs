//! Criteria for which a weight and a weighted sum per bin are enough: those of regression.

use fearless_simd::{Simd, f64x8};

use super::contract::{Bins, Criterion, sort_by_score};
use super::histogram::{BinIndices, Histogram};
use crate::kernels::{Cuts, Gain, add_parts};
use crate::util::error::Result;

/// `[weight, weighted sum of the labels]`, of one row or of a bin.
pub type WeightedSum = [f64; 2];

/// One row of a regression.
#[derive(Clone, Copy)]
pub struct WeightedLabel {
    /// Its weight, times the number of its draws.
    pub weight: f64,
    /// Its label.
    pub label: f64,
}

/// An impurity of numbers that is least at their mean, for the node that it was last loaded with.
///
/// [`Gain::gains`] gets the second part of the left side's [`WeightedSum`]. To add an impurity,
/// implement [`super::Deviance`], which provides all of this from the loss of one row.
pub trait MeanImpurity: Gain + Default + Send + Sync + 'static {
    /// Whether this is the squared error, which leaves always keep and the small-node kernel knows.
    const IS_SQUARED_ERROR: bool;

    /// Checks that the impurity is defined for these labels.
    fn check(labels: &[f64]) -> Result<()>;

    /// The loss of predicting `mean` for one row.
    fn loss(label: f64, mean: f64) -> f64;

    /// Turns to a node, and writes what each of its `rows` adds to a bin. False if it is pure.
    fn load(
        &mut self,
        rows: impl ExactSizeIterator<Item = WeightedLabel> + Clone,
        sums: &mut [WeightedSum],
    ) -> bool;

    /// The gain of giving each of these bins a child of its own.
    fn gain_of_separating(&self, bins: impl Iterator<Item = WeightedSum>) -> f64;
}

/// The [`Criterion`] for a [`MeanImpurity`].
#[derive(Default)]
pub struct MeanCriterion<I> {
    impurity: I,
    rows: Vec<WeightedSum>,
    histogram: Histogram<2>,
}

impl<I: MeanImpurity> MeanCriterion<I> {
    /// With empty buffers.
    pub fn new(impurity: I) -> Self {
        Self { impurity, ..Self::default() }
    }

    /// Turns to a node of these rows, and says whether their labels differ.
    #[inline]
    pub fn load(&mut self, rows: impl ExactSizeIterator<Item = WeightedLabel> + Clone) -> bool {
        if self.rows.len() < rows.len() {
            self.rows.resize(rows.len(), [0.0; 2]);
        }
        self.impurity.load(rows, &mut self.rows)
    }

    #[inline]
    fn bin(&self, bin: u32) -> WeightedSum {
        self.histogram.cells[bin as usize]
    }
}

impl<I: MeanImpurity> Gain for MeanCriterion<I> {
    #[inline]
    fn weight(&self) -> f64 {
        self.impurity.weight()
    }

    #[inline]
    fn impurity(&self) -> f64 {
        self.impurity.impurity()
    }

    #[inline(always)]
    fn gains<S: Simd>(&self, left: f64x8<S>, right: f64x8<S>, left_sum: f64x8<S>) -> f64x8<S> {
        self.impurity.gains(left, right, left_sum)
    }
}

impl<I: MeanImpurity> Criterion for MeanCriterion<I> {
    #[inline]
    fn build_histogram(&mut self, bin_indices: BinIndices, n_bins: usize) {
        self.histogram.fill(n_bins, 1, bin_indices, &self.rows, |row| (0, row));
    }

    #[inline]
    fn is_empty(&self, bin: u32) -> bool {
        self.bin(bin)[0] == 0.0
    }

    #[inline]
    fn sweep(&mut self, bins: impl Bins, cuts: &mut Cuts) {
        let mut left = [0.0; 2];
        for (cut, bin) in cuts.resize(bins.len()).iter_mut().zip(bins) {
            left = add_parts(left, self.bin(bin));
            *cut = left;
        }
    }

    fn sweep_subsets(&mut self, bins: &[u32], cuts: &mut Cuts) {
        let cuts = cuts.resize(1 << bins.len());
        cuts[0] = [0.0; 2];
        for subset in 1..cuts.len() {
            let lowest = bins[subset.trailing_zeros() as usize];
            cuts[subset] = add_parts(cuts[subset & (subset - 1)], self.bin(lowest));
        }
    }

    fn order_bins(&mut self, bins: &mut [u32]) {
        sort_by_score(bins, |bin| self.bin(bin)[1] / self.bin(bin)[0]);
    }

    /// The order of the means holds the best subset for every such impurity (Breiman and others,
    /// 1984), but a deviance may forbid that subset.
    fn order_is_optimal(&self) -> bool {
        I::IS_SQUARED_ERROR
    }

    fn gain_of_separating(&mut self, bins: &[u32]) -> f64 {
        self.impurity.gain_of_separating(bins.iter().map(|&bin| self.bin(bin)))
    }
}
