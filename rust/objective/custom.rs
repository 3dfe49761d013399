//! Losses that the caller differentiates.

use super::contract::{AllScores, Objective, ScoreBlock};
use crate::data::Targets;
use crate::model::Link;
use crate::util::error::{Result, ensure};

/// From rows × outputs of scores to as many finite gradients and Hessians, before weighting.
pub type Derivatives = Box<dyn Fn(Vec<f64>) -> Result<Vec<[f64; 2]>> + Send + Sync>;

/// An objective whose derivatives come from the caller.
pub struct CustomObjective {
    function: Derivatives,
    base_score: Option<Vec<f64>>,
    /// The caller gives no values, so this loss is reported. It also sets the link.
    reported: Box<dyn Objective>,
    /// Rows × outputs, as of the last round.
    derivatives: Vec<[f64; 2]>,
}

impl CustomObjective {
    /// `function` differentiates the training rows. Without a `base_score`, the fit starts from
    /// that of the `reported` loss.
    pub fn new(
        function: Derivatives,
        base_score: Option<Vec<f64>>,
        reported: Box<dyn Objective>,
    ) -> Self {
        Self { function, base_score, reported, derivatives: Vec::new() }
    }
}

impl Objective for CustomObjective {
    fn n_scores(&self, targets: &Targets) -> Result<usize> {
        self.reported.n_scores(targets)
    }

    fn link(&self) -> Link {
        self.reported.link()
    }

    fn base_score(&self, targets: &Targets, offsets: Option<&[f64]>) -> Vec<f64> {
        self.base_score.clone().unwrap_or_else(|| self.reported.base_score(targets, offsets))
    }

    fn evaluate(&self, block: ScoreBlock) -> f64 {
        let (derivatives, width) = (block.derivatives, block.scores.len() / block.labels.len());
        let own = &self.derivatives[block.first_row * width..][..derivatives.len()];
        let loss = self.reported.evaluate(ScoreBlock { derivatives, ..block });
        let by_output = (0..width).flat_map(|output| own[output..].iter().step_by(width));
        derivatives.iter_mut().zip(by_output).for_each(|(pair, own)| *pair = *own);
        loss
    }

    fn held_out_loss(&self, block: ScoreBlock) -> f64 {
        self.reported.held_out_loss(block)
    }

    fn needs_all_scores(&self) -> bool {
        true
    }

    fn prepare(&mut self, rows: AllScores) -> Result<()> {
        self.derivatives = differentiate(&self.function, rows.scores)?;
        Ok(())
    }

    fn max_leaf_value(&self) -> f64 {
        self.reported.max_leaf_value()
    }
}

fn differentiate(function: &Derivatives, scores: Vec<f64>) -> Result<Vec<[f64; 2]>> {
    let (n_scores, derivatives) = (scores.len(), function(scores)?);
    ensure!(derivatives.len() == n_scores, "each score needs a gradient");
    Ok(derivatives)
}

/// Follows the mean loss of some rows from its gradients alone, by the trapezoidal rule: each round
/// changes it by the change of the scores times the mean of the gradients before and after.
pub struct LossChange {
    function: Derivatives,
    /// Rows × outputs: the last scores, each with its gradient.
    last: Vec<[f64; 2]>,
    total: f64,
}

impl LossChange {
    /// `function` differentiates those rows.
    pub fn new(function: Derivatives) -> Self {
        Self { function, last: Vec::new(), total: 0.0 }
    }

    /// Moves on to new `scores`, and returns the change since the first ones.
    pub(crate) fn move_to(&mut self, scores: Vec<f64>, targets: &Targets) -> Result<f64> {
        let pairs = differentiate(&self.function, scores.clone())?;
        let now = Vec::from_iter(scores.iter().zip(pairs).map(|(&score, [g, _])| [score, g]));
        let width = now.len() / targets.n_rows();
        let change = |(place, ([from, before], [to, after])): (usize, (&[f64; 2], &[f64; 2]))| {
            targets.weight(place / width) * (to - from) * before.midpoint(*after)
        };
        let sum: f64 = self.last.iter().zip(&now).enumerate().map(change).sum();
        self.total += sum / targets.total_weight();
        self.last = now;
        Ok(self.total)
    }
}
