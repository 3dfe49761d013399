//! The pinball loss, whose minimum is a quantile. Absolute error is twice that of the median.
//!
//! It has no curvature, so trees are grown on its gradients with Hessians of 1, and each leaf then
//! takes the quantile of its residuals.

use super::contract::{LineSearch, Objective, PointLoss, ScoreBlock};
use super::residuals::{
    Residual, check_quantile, initial_residuals, weighted_quantile, weighted_quantiles,
};
use crate::data::Targets;
use crate::model::Link;
use crate::util::all_reduce::AllReduce;
use crate::util::error::Result;

pub(super) struct Pinball {
    quantile: f64,
    /// The loss for each unit by which a score is too high.
    slope_above: f64,
    /// The same where it is too low.
    slope_below: f64,
}

impl Pinball {
    pub const ABSOLUTE_ERROR: Self = Self { quantile: 0.5, slope_above: 1.0, slope_below: 1.0 };

    pub fn of_quantile(quantile: f64) -> Result<Self> {
        check_quantile(quantile)?;
        Ok(Self { quantile, slope_above: 1.0 - quantile, slope_below: quantile })
    }
}

impl Objective for Pinball {
    fn link(&self) -> Link {
        Link::Identity
    }

    fn base_score(&self, targets: &Targets, offsets: Option<&[f64]>) -> Vec<f64> {
        vec![weighted_quantile(&mut initial_residuals(targets, offsets), self.quantile)]
    }

    fn evaluate(&self, block: ScoreBlock) -> f64 {
        let Self { slope_above, slope_below, .. } = *self;
        block.evaluate_each(|label, score| {
            let excess = score - label;
            let gradient = if excess > 0.0 {
                slope_above
            } else if excess < 0.0 {
                -slope_below
            } else {
                0.0
            };
            PointLoss { gradient, hessian: 1.0, loss: gradient * excess }
        })
    }

    fn has_unit_hessian(&self) -> bool {
        true
    }

    fn depends_on_residuals_only(&self) -> bool {
        true
    }

    fn line_search(&self) -> Option<&dyn LineSearch> {
        Some(self)
    }
}

impl LineSearch for Pinball {
    fn leaf_values(
        &self,
        leaves: &mut [Vec<Residual>],
        all_reduce: Option<&AllReduce>,
    ) -> Result<Vec<f64>> {
        weighted_quantiles(leaves, self.quantile, all_reduce)
    }
}
