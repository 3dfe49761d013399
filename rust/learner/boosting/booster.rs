//! A fitted booster.

use crate::metric::Decision;
use crate::model::Ensemble;

/// An ensemble whose leaves hold vectors, with the rule that picks its classes.
pub struct Booster {
    /// The trees, round by round.
    pub ensemble: Ensemble,
    /// For classes: how to decide from the probabilities.
    pub decision: Decision,
}

impl Booster {
    /// The same trees, with `shift` added to every base score.
    pub fn shifted(&self, shift: f64) -> Self {
        let mut layout = self.ensemble.layout().clone();
        layout.transform.base_score.iter_mut().for_each(|score| *score += shift);
        let ensemble = Ensemble::new(layout, self.ensemble.members().to_vec());
        Self { ensemble, decision: self.decision.clone() }
    }
}
