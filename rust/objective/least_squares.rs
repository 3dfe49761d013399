//! Squared error, whose minimum is the mean.

use super::contract::{Objective, PointLoss, ScoreBlock};
use super::residuals::{initial_residuals, sums_about};
use crate::data::Targets;
use crate::metric::squared_error;
use crate::model::Link;

pub(super) struct LeastSquares;

impl Objective for LeastSquares {
    fn link(&self) -> Link {
        Link::Identity
    }

    fn base_score(&self, targets: &Targets, offsets: Option<&[f64]>) -> Vec<f64> {
        // Counting from one of the values keeps the mean of equal values exact.
        let residuals = initial_residuals(targets, offsets);
        let [sum, weight] = sums_about(&residuals, residuals[0].value, |_| 1.0);
        vec![residuals[0].value + sum / weight]
    }

    fn evaluate(&self, block: ScoreBlock) -> f64 {
        block.evaluate_each(|label, score| PointLoss {
            gradient: score - label,
            hessian: 1.0,
            loss: squared_error(label, score),
        })
    }

    fn has_unit_hessian(&self) -> bool {
        true
    }

    fn depends_on_residuals_only(&self) -> bool {
        true
    }
}
