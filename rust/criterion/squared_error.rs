//! The squared error about the mean.

use fearless_simd::{Simd, f64x8};

use super::means::{MeanImpurity, WeightedLabel, WeightedSum};
use crate::kernels::{Gain, add_parts, squared_error_gains};
use crate::metric::squared_error;
use crate::util::error::Result;

/// A multiple of the squared error. Twice that of a 0/1 label is the Gini impurity of two classes.
pub struct SquaredError {
    scale: f64,
    weight: f64,
    /// The node's mean, less its first label.
    mean: f64,
    impurity: f64,
}

impl SquaredError {
    /// Impurities and gains will be `scale` times the squared error.
    pub fn times(scale: f64) -> Self {
        Self { scale, weight: 0.0, mean: 0.0, impurity: 0.0 }
    }
}

impl Default for SquaredError {
    fn default() -> Self {
        Self::times(1.0)
    }
}

impl MeanImpurity for SquaredError {
    const IS_SQUARED_ERROR: bool = true;

    fn check(_: &[f64]) -> Result<()> {
        Ok(())
    }

    #[inline]
    fn loss(label: f64, mean: f64) -> f64 {
        squared_error(label, mean)
    }

    #[inline]
    fn load(
        &mut self,
        rows: impl ExactSizeIterator<Item = WeightedLabel> + Clone,
        sums: &mut [WeightedSum],
    ) -> bool {
        // Labels count from the first one, so that a large common offset costs no precision.
        let pivot = rows.clone().next().map_or(0.0, |row| row.label);
        let (mut total, mut squares) = ([0.0; 2], 0.0);
        for (sum, WeightedLabel { weight, label }) in sums.iter_mut().zip(rows) {
            let own = [weight, weight * (label - pivot)];
            *sum = own;
            total = add_parts(total, own);
            squares += own[1] * (label - pivot);
        }
        self.weight = total[0];
        self.mean = total[1] / total[0];
        self.impurity = self.scale * (squares - total[1] * self.mean).max(squares * f64::EPSILON);
        squares > 0.0
    }

    fn gain_of_separating(&self, bins: impl Iterator<Item = WeightedSum>) -> f64 {
        let gain_of = |[weight, sum]: WeightedSum| {
            let excess = sum - weight * self.mean;
            excess * excess / weight
        };
        self.scale * bins.map(gain_of).sum::<f64>()
    }
}

impl Gain for SquaredError {
    #[inline]
    fn weight(&self) -> f64 {
        self.weight
    }

    #[inline]
    fn impurity(&self) -> f64 {
        self.impurity
    }

    #[inline(always)]
    fn gains<S: Simd>(&self, left: f64x8<S>, right: f64x8<S>, left_sum: f64x8<S>) -> f64x8<S> {
        let excess = left_sum - left * self.mean;
        squared_error_gains(left, right, excess) * (self.weight * self.scale)
    }
}
