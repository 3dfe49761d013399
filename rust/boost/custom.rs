//! Losses that the caller differentiates.

use crate::data::Target;
use crate::error::{Result, ensure};

/// From rows × outputs of scores to as many finite gradients and Hessians, before weighting.
pub type Derivatives = Box<dyn Fn(Vec<f64>) -> Result<Vec<[f64; 2]>> + Send + Sync>;

/// A loss to train on.
pub struct CustomLoss {
    /// Its derivatives on the training rows.
    pub derivatives: Derivatives,
    /// The starting scores, if not those of the settings' loss.
    pub start: Option<Vec<f64>>,
}

/// Follows the mean loss of some rows by its gradients: along each step it changes by the step's
/// length times the mean of the gradients at its two ends.
pub struct LossChange {
    derivatives: Derivatives,
    /// Rows × outputs: the last scores, each with its gradient.
    last: Vec<[f64; 2]>,
    total: f64,
}

impl LossChange {
    /// From the derivatives on those rows.
    pub fn new(derivatives: Derivatives) -> Self {
        Self { derivatives, last: Vec::new(), total: 0.0 }
    }

    /// Moves on to new `scores`, and returns the change since the first ones.
    pub(super) fn step_to(&mut self, scores: Vec<f64>, target: &Target) -> Result<f64> {
        let pairs = (self.derivatives)(scores.clone())?;
        ensure!(pairs.len() == scores.len(), "each score needs a gradient");
        let now = Vec::from_iter(scores.iter().zip(pairs).map(|(&score, [g, _])| [score, g]));
        let n_rows = target.labels.n_rows();
        let width = now.len() / n_rows;
        let change = |(place, ([from, before], [to, after])): (usize, (&[f64; 2], &[f64; 2]))| {
            target.weight(place / width) * (to - from) * before.midpoint(*after)
        };
        let sum: f64 = self.last.iter().zip(&now).enumerate().map(change).sum();
        self.total += sum / (0..n_rows).map(|row| target.weight(row)).sum::<f64>();
        self.last = now;
        Ok(self.total)
    }
}
