//! Regression criteria that are given by the loss of one row.

use std::marker::PhantomData;

use fearless_simd::{f64x8, prelude::*};

use super::means::{MeanImpurity, WeightedLabel, WeightedSum};
use crate::kernels::{Gain, add_parts};
use crate::util::error::Result;

/// The unit deviance of an exponential family, such as Poisson's.
///
/// It must be a Bregman divergence: 0 where `label == mean`, and with a sum over rows that is least
/// at their mean. A split then gains each child's weight times the deviance of the child's mean
/// from the node's, so the gains, the impurities and the risk for pruning all follow from it.
pub trait Deviance: Default + Send + Sync + 'static {
    /// Checks that it is defined for these labels.
    fn check(labels: &[f64]) -> Result<()>;

    /// The deviance of one label from a mean. Mark it `#[inline(always)]` and keep it free of
    /// library calls, so that it is vectorised and has the same bits everywhere.
    fn of(label: f64, mean: f64) -> f64;

    /// Whether a split may make a child whose weighted labels add up to `child_sum`, out of the
    /// node's `node_sum`. The first carries rounding errors of the size of the second's.
    fn allows(child_sum: f64, node_sum: f64) -> bool;
}

/// The [`MeanImpurity`] that a [`Deviance`] implies.
#[derive(Default)]
pub struct DevianceImpurity<D> {
    weight: f64,
    sum: f64,
    impurity: f64,
    deviance: PhantomData<D>,
}

impl<D: Deviance> DevianceImpurity<D> {
    /// One child's part in the gain of a split.
    #[inline(always)]
    fn gain_of_child(&self, [weight, sum]: WeightedSum) -> f64 {
        weight * D::of(sum / weight, self.sum / self.weight)
    }
}

impl<D: Deviance> MeanImpurity for DevianceImpurity<D> {
    const IS_SQUARED_ERROR: bool = false;

    fn check(labels: &[f64]) -> Result<()> {
        D::check(labels)
    }

    #[inline]
    fn loss(label: f64, mean: f64) -> f64 {
        D::of(label, mean).max(0.0)
    }

    fn load(
        &mut self,
        rows: impl ExactSizeIterator<Item = WeightedLabel> + Clone,
        sums: &mut [WeightedSum],
    ) -> bool {
        let first = rows.clone().next().map_or(0.0, |row| row.label);
        let (mut total, mut is_mixed) = ([0.0; 2], false);
        for (sum, WeightedLabel { weight, label }) in sums.iter_mut().zip(rows.clone()) {
            *sum = [weight, weight * label];
            total = add_parts(total, *sum);
            is_mixed |= label != first;
        }
        [self.weight, self.sum] = total;
        if is_mixed {
            let mean = self.sum / self.weight;
            let impurity: f64 = rows.map(|row| row.weight * Self::loss(row.label, mean)).sum();
            self.impurity = impurity.max(self.sum.abs() * f64::EPSILON);
        }
        is_mixed
    }

    fn gain_of_separating(&self, bins: impl Iterator<Item = WeightedSum>) -> f64 {
        bins.map(|bin| self.gain_of_child(bin)).sum()
    }
}

impl<D: Deviance> Gain for DevianceImpurity<D> {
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
        let (left_weights, right_weights) = (left.to_array(), right.to_array());
        let mut gains = left_sum.to_array();
        for (lane, gain) in gains.iter_mut().enumerate() {
            let (left_sum, right_sum) = (*gain, self.sum - *gain);
            let own = self.gain_of_child([left_weights[lane], left_sum])
                + self.gain_of_child([right_weights[lane], right_sum]);
            let is_allowed = D::allows(left_sum, self.sum) & D::allows(right_sum, self.sum);
            *gain = if is_allowed { own } else { f64::NEG_INFINITY };
        }
        f64x8::load_array(left.simd, gains)
    }
}
