//! Squared error, from a weight and a weighted sum per bin.

use fearless_simd::{Simd, f64x8};

use super::tally::Tally;
use super::{Bins, Criterion, Slots, sort_by_score};
use crate::kernels::{Cuts, Gain, add_parts, rounder_for};

/// `[weight, weighted sum]`.
type Pair = [f64; 2];

/// The criterion of a node whose labels are numbers.
#[derive(Default)]
pub struct Moments {
    rows: Vec<Pair>,
    bins: Tally<2>,
    weight: f64,
    mean: f64,
    scale: f64,
    impurity: f64,
}

impl Moments {
    /// Takes each row's weight and label, and says whether the labels differ.
    /// Impurity and gains are `scale` times the squared error.
    #[inline]
    pub(super) fn load(
        &mut self,
        scale: f64,
        items: impl ExactSizeIterator<Item = (f64, f64)> + Clone,
    ) -> bool {
        // Labels count from the first one, so that a large common offset costs no precision.
        let pivot = items.clone().next().map_or(0.0, |(_, label)| label);
        if self.rows.len() < items.len() {
            self.rows.resize(items.len(), [0.0; 2]);
        }
        let (mut total, mut squares) = ([0.0; 2], 0.0);
        for (row, (weight, label)) in self.rows.iter_mut().zip(items) {
            let pair = [weight, weight * (label - pivot)];
            *row = pair;
            total = add_parts(total, pair);
            squares += pair[1] * (label - pivot);
        }
        self.weight = total[0];
        self.mean = total[1] / total[0];
        self.scale = scale;
        self.impurity = scale * (squares - total[1] * self.mean).max(squares * f64::EPSILON);
        squares > 0.0
    }
}

impl Gain for Moments {
    #[inline]
    fn weight(&self) -> f64 {
        self.weight
    }

    #[inline]
    fn rounder(&self) -> f64 {
        rounder_for(self.impurity)
    }

    #[inline(always)]
    fn gains<S: Simd>(&self, left: f64x8<S>, right: f64x8<S>, left_sum: f64x8<S>) -> f64x8<S> {
        let excess = left_sum - left * self.mean;
        excess * excess / (left * right) * (self.weight * self.scale)
    }
}

impl Criterion for Moments {
    #[inline]
    fn impurity(&self) -> f64 {
        self.impurity
    }

    #[inline]
    fn tally(&mut self, slots: Slots, n_bins: usize) {
        self.bins.fill((n_bins, 1), (slots, &self.rows), |row| (0, row));
    }

    #[inline]
    fn is_empty(&self, bin: u32) -> bool {
        self.bins.cells[bin as usize][0] == 0.0
    }

    #[inline]
    fn sweep(&mut self, bins: impl Bins, cuts: &mut Cuts) {
        let mut left = [0.0; 2];
        for (cut, bin) in cuts.resize(bins.len()).iter_mut().zip(bins) {
            left = add_parts(left, self.bins.cells[bin as usize]);
            *cut = left;
        }
    }

    fn sweep_subsets(&mut self, bins: &[u32], cuts: &mut Cuts) {
        let cuts = cuts.resize(1 << bins.len());
        cuts[0] = [0.0; 2];
        for subset in 1..cuts.len() {
            let lowest = bins[subset.trailing_zeros() as usize];
            cuts[subset] = add_parts(cuts[subset & (subset - 1)], self.bins.cells[lowest as usize]);
        }
    }

    fn order_bins(&mut self, bins: &mut [u32]) {
        sort_by_score(bins, |bin| {
            self.bins.cells[bin as usize][1] / self.bins.cells[bin as usize][0]
        });
    }

    fn order_is_optimal(&self) -> bool {
        true
    }

    fn gain_of_separating(&mut self, bins: &[u32]) -> f64 {
        let gain_of = |&bin: &u32| {
            let [weight, sum] = self.bins.cells[bin as usize];
            let excess = sum - weight * self.mean;
            excess * excess / weight
        };
        self.scale * bins.iter().map(gain_of).sum::<f64>()
    }
}
