//! What the booster asks of a loss.

use super::residuals::Residual;
use crate::data::{NumericLabels, Targets};
use crate::kernels::{Cpu, weighted_sum};
use crate::model::Link;
use crate::util::all_reduce::AllReduce;
use crate::util::error::Result;

/// A loss, as gradient boosting needs it.
///
/// A fit picks its objective once. After each round it calls [`Self::evaluate`] for blocks of some
/// thousand rows, in parallel, so the loop over rows is the objective's own and can be vectorised.
/// A loss that couples rows, such as Cox's or a ranking's, sees all of them in [`Self::prepare`].
///
/// Every default is the choice that is right for any loss of a number. Overriding one gains speed
/// or precision. Results must have the same bits everywhere, so use [`crate::kernels::exp`] and
/// [`crate::kernels::ln`], and not the standard library's.
pub trait Objective: Send + Sync {
    /// The number of scores for each row. It fails if the loss does not suit the labels.
    fn n_scores(&self, targets: &Targets) -> Result<usize> {
        targets.try_labels::<NumericLabels>().map(|_| 1)
    }

    /// How scores relate to predictions.
    fn link(&self) -> Link;

    /// The constant scores to start from, given what each row's offset adds to them.
    fn base_score(&self, targets: &Targets, offsets: Option<&[f64]>) -> Vec<f64>;

    /// Writes the gradients and Hessians of some training rows, before weighting, and returns the
    /// weighted sum of their losses. Hessians must not be negative, and may be upper bounds.
    ///
    /// The loss is the one that people quote. It may be a multiple of the function that is
    /// differentiated, as squared error and deviance are twice that.
    fn evaluate(&self, block: ScoreBlock) -> f64;

    /// The weighted sum of the losses of some validation rows.
    fn held_out_loss(&self, block: ScoreBlock) -> f64 {
        self.evaluate(block)
    }

    /// Whether [`Self::prepare`] must be called. That takes another pass over the rows each round.
    fn needs_all_scores(&self) -> bool {
        false
    }

    /// Looks at the scores of all training rows, before they are evaluated block by block.
    fn prepare(&mut self, _rows: AllScores) -> Result<()> {
        Ok(())
    }

    /// Whether every Hessian is exactly 1. Their sums then count the rows, which saves a counter.
    fn has_unit_hessian(&self) -> bool {
        false
    }

    /// Whether adding a constant to both labels and scores changes nothing. The booster then takes
    /// a large common part out of the labels, so that the scores keep their precision.
    fn depends_on_residuals_only(&self) -> bool {
        false
    }

    /// The largest size of a leaf value, before the learning rate. Under a curved link, Hessians
    /// can be near 0, and a Newton step would then be far too long.
    fn max_leaf_value(&self) -> f64 {
        f64::INFINITY
    }

    /// How to find leaf values, if Newton steps do not serve because the Hessians say nothing.
    fn line_search(&self) -> Option<&dyn LineSearch> {
        None
    }
}

/// Finds leaf values from the residuals of the leaves' rows.
pub trait LineSearch: Sync {
    /// For each leaf, the constant of least loss, or 0 if it has no rows. With `all_reduce`, every
    /// process passes its own rows of the same leaves.
    fn leaf_values(
        &self,
        leaves: &mut [Vec<Residual>],
        all_reduce: Option<&AllReduce>,
    ) -> Result<Vec<f64>>;
}

/// The training rows of this process, for [`Objective::prepare`].
pub struct AllScores<'a> {
    /// As [`crate::data::Labels::to_numbers`] gives them.
    pub labels: &'a [f64],
    /// The rows' weights.
    pub weights: Option<&'a [f64]>,
    /// Rows × outputs.
    pub scores: Vec<f64>,
    /// The way to other processes, in a distributed fit.
    pub all_reduce: Option<&'a AllReduce>,
}

/// Some consecutive rows, with room for their derivatives.
pub struct ScoreBlock<'a> {
    /// The position of the first among all rows.
    pub first_row: usize,
    /// As [`crate::data::Labels::to_numbers`] gives them.
    pub labels: &'a [f64],
    /// The rows' weights.
    pub weights: Option<&'a [f64]>,
    /// Outputs × rows.
    pub scores: &'a [f64],
    /// Outputs × rows: a gradient and a Hessian.
    pub derivatives: &'a mut [[f64; 2]],
    /// A buffer with a place for each row.
    pub losses: &'a mut [f64],
    /// The instruction set.
    pub cpu: Cpu,
}

/// What a loss says of one row with one score.
pub struct PointLoss {
    /// The slope in the score.
    pub gradient: f64,
    /// The curvature.
    pub hessian: f64,
    /// The value.
    pub loss: f64,
}

impl ScoreBlock<'_> {
    /// [`Objective::evaluate`] for a loss of one label and one score. Mark `of_row`
    /// `#[inline(always)]`, so that it becomes part of one vectorised loop.
    #[inline(always)]
    pub fn evaluate_each(mut self, of_row: impl Fn(f64, f64) -> PointLoss) -> f64 {
        self.cpu.vectorize(
            #[inline(always)]
            || {
                self.fill(of_row);
                weighted_sum(self.losses, self.weights)
            },
        )
    }

    /// Writes each row's derivatives and its loss.
    #[inline(always)]
    pub(super) fn fill(&mut self, of_row: impl Fn(f64, f64) -> PointLoss) {
        let outputs = self.derivatives.iter_mut().zip(&mut *self.losses);
        for ((pair, loss), (&label, &score)) in outputs.zip(self.labels.iter().zip(self.scores)) {
            let own = of_row(label, score);
            (*pair, *loss) = ([own.gradient, own.hessian], own.loss);
        }
    }
}

/// The lesser of two numbers. Unlike `f64::min`, it is a single vector instruction.
#[inline(always)]
pub(super) fn at_most(x: f64, limit: f64) -> f64 {
    if x < limit { x } else { limit }
}

/// `ln(a / b)` as a base score. It stays finite where the ratio is 0 or infinite.
pub(super) fn log_ratio(a: f64, b: f64) -> f64 {
    // The exponential of minus this is exactly 0.
    const EXTREME: f64 = 1000.0;
    if a > 0.0 { libm::log(a / b).min(EXTREME) } else { -EXTREME }
}
