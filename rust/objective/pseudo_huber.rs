//! The pseudo-Huber loss, `δ² (√(1 + (r / δ)²) − 1)`: Huber's loss with a smooth bend.
//!
//! Its curvature falls with the cube of a large residual, so plain Newton steps would overshoot
//! without bound. The Hessian here is the gradient over the residual instead. That is the curvature
//! of a parabola which lies above the loss everywhere, so a full step always lowers the loss.

use super::contract::{AllScores, Objective, PointLoss, ScoreBlock};
use super::huber_delta::HuberDelta;
use super::residuals::{initial_residuals, weighted_quantile};
use crate::data::Targets;
use crate::model::Link;
use crate::util::error::Result;

/// Delta is 0 once every residual is. Its square must stay above 0, or the Hessian would be 0 / 0.
const LEAST_DELTA: f64 = 1e-150;

pub(super) struct PseudoHuber(pub HuberDelta);

impl Objective for PseudoHuber {
    fn link(&self) -> Link {
        Link::Identity
    }

    fn base_score(&self, targets: &Targets, offsets: Option<&[f64]>) -> Vec<f64> {
        vec![weighted_quantile(&mut initial_residuals(targets, offsets), 0.5)]
    }

    fn evaluate(&self, block: ScoreBlock) -> f64 {
        let [delta, initial] = [self.0.current, self.0.initial].map(|own| own.max(LEAST_DELTA));
        block.evaluate_each(
            #[inline(always)]
            |label, score| {
                let (excess, square) = (score - label, (score - label) * (score - label));
                let hessian = delta / (delta * delta + square).sqrt();
                // In this form a small residual's loss is no difference of two large numbers.
                let loss = initial * (square / ((initial * initial + square).sqrt() + initial));
                PointLoss { gradient: hessian * excess, hessian, loss }
            },
        )
    }

    fn needs_all_scores(&self) -> bool {
        true
    }

    fn prepare(&mut self, rows: AllScores) -> Result<()> {
        self.0.update(rows)
    }

    fn depends_on_residuals_only(&self) -> bool {
        true
    }
}
