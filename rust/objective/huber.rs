//! Huber's loss: half the squared error up to a residual of delta, and linear beyond.
//!
//! Its curvature is 0 beyond delta, so trees are grown with Hessians of 1, and each leaf then takes
//! the exact minimum for its residuals.

use super::contract::{AllScores, LineSearch, Objective, PointLoss, ScoreBlock, at_most};
use super::huber_delta::HuberDelta;
use super::residuals::{
    Residual, initial_residuals, sums_about, weighted_quantile, weighted_quantiles,
};
use crate::data::Targets;
use crate::model::Link;
use crate::util::all_reduce::{AllReduce, sum_over_processes};
use crate::util::error::Result;

pub(super) struct Huber(pub HuberDelta);

impl Objective for Huber {
    fn link(&self) -> Link {
        Link::Identity
    }

    /// The median, since delta is not known until there are residuals.
    fn base_score(&self, targets: &Targets, offsets: Option<&[f64]>) -> Vec<f64> {
        vec![weighted_quantile(&mut initial_residuals(targets, offsets), 0.5)]
    }

    fn evaluate(&self, block: ScoreBlock) -> f64 {
        let HuberDelta { current, initial, .. } = self.0;
        block.evaluate_each(|label, score| {
            let (excess, size) = (score - label, (score - label).abs());
            let inner = at_most(size, initial);
            let gradient = at_most(size, current).copysign(excess);
            PointLoss { gradient, hessian: 1.0, loss: inner * (size - inner / 2.0) }
        })
    }

    fn needs_all_scores(&self) -> bool {
        true
    }

    fn prepare(&mut self, rows: AllScores) -> Result<()> {
        self.0.update(rows)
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

impl LineSearch for Huber {
    /// Iteratively reweighted means, starting from the medians. Each step lowers the loss.
    fn leaf_values(
        &self,
        leaves: &mut [Vec<Residual>],
        all_reduce: Option<&AllReduce>,
    ) -> Result<Vec<f64>> {
        const MAX_STEPS: usize = 50;

        let (delta, mut values) = (self.0.current, weighted_quantiles(leaves, 0.5, all_reduce)?);
        let factor = |distance: f64| delta / distance.abs().max(delta);
        let mut moving = Vec::from_iter((0..leaves.len()).filter(|_| delta > 0.0));
        for _ in 0..MAX_STEPS {
            if moving.is_empty() {
                break;
            }
            let sums_of = |&leaf: &usize| sums_about(&leaves[leaf], values[leaf], factor);
            let mut sums = Vec::from_iter(moving.iter().map(sums_of));
            sum_over_processes(all_reduce, sums.as_flattened_mut())?;
            let mut steps =
                sums.into_iter().map(|[sum, weight]| if weight > 0.0 { sum / weight } else { 0.0 });
            moving.retain(|&leaf| {
                let step = steps.next().expect("a step for each leaf");
                values[leaf] += step;
                step.abs() > delta * 1e-8
            });
        }
        Ok(values)
    }
}
