//! Advancing runs together, and choosing the round to stop at.

use rayon::prelude::*;
use serde::Deserialize;

use super::run::{BoostRun, RoundRecord};
use super::validation::{Validation, ValidationScores};
use crate::util::error::{Result, ensure};
use crate::util::limits::MAX_TREES;
use crate::util::memory::ensure_room;
use crate::util::parallel::Control;

const ROUNDS_PER_MEMORY_CHECK: usize = 64;
/// Leaves room for the lists of trees and records to double.
const HEADROOM: usize = 64 << 20;

/// When to stop.
#[derive(Clone, Copy, Deserialize)]
pub struct Schedule {
    /// The most rounds, an earlier model's included.
    pub max_rounds: usize,
    /// Stops after this many rounds without a better result.
    pub patience: Option<usize>,
    /// Whether the validation metric is better when higher.
    pub higher_is_better: bool,
    /// If set, a round is better if it has the least loss so far, or if its metric closes this
    /// share of the gap between the best round's and 1. A smaller gain in the metric is likely
    /// noise.
    pub prolonging_gain: Option<f64>,
}

/// What happened in the new rounds.
pub struct History {
    /// Rounds × runs.
    pub records: Vec<RoundRecord>,
    /// The number of rounds with the best result; without validation rows, all of them.
    pub best_rounds: usize,
}

/// Advances all `runs` in step on the current thread pool, counting rounds in `control`.
pub fn boost(runs: &mut [&mut BoostRun], schedule: Schedule, control: &Control) -> Result<History> {
    let Schedule { max_rounds, patience, .. } = schedule;
    ensure!((1..=MAX_TREES).contains(&max_rounds), "n_estimators must be from 1 to {MAX_TREES}");
    let n_earlier = runs.first().map_or(max_rounds, |run| run.n_rounds());
    control.advance(n_earlier);

    let mut history = History { records: Vec::new(), best_rounds: n_earlier };
    let mut best = BestRound { schedule, scores: None, least_loss: f64::INFINITY };
    for n_rounds in n_earlier + 1..=max_rounds {
        control.check()?;
        if n_rounds % ROUNDS_PER_MEMORY_CHECK == 0 {
            let per_round: usize = runs.iter().map(|run| run.bytes_per_round()).sum();
            ensure_room(HEADROOM + 2 * ROUNDS_PER_MEMORY_CHECK * per_round)?;
        }
        let advance = |run: &mut &mut BoostRun| run.advance(control);
        let records: Vec<_> =
            runs.par_iter_mut().with_max_len(1).map(advance).collect::<Result<_>>()?;
        control.advance(1);
        let is_best = combined(&records)?.is_none_or(|scores| best.is_beaten_by(scores));
        history.records.extend(records);
        if is_best {
            history.best_rounds = n_rounds;
            runs.iter_mut().flat_map(|run| &mut run.validation).for_each(Validation::keep_scores);
        } else if patience.is_some_and(|patience| n_rounds - history.best_rounds >= patience) {
            break;
        }
    }
    Ok(history)
}

/// The total of the runs' losses and the mean of their metrics, if all have validation rows.
fn combined(records: &[RoundRecord]) -> Result<Option<ValidationScores>> {
    let Some(all) = records.iter().map(|own| own.validation).collect::<Option<Vec<_>>>() else {
        return Ok(None);
    };
    let metric = all.iter().map(|own| own.metric).sum::<f64>() / all.len() as f64;
    ensure!(
        !metric.is_nan(),
        "scoring is undefined on some validation rows, as AUC is where they have one class; \
         use fewer folds or another metric"
    );
    Ok(Some(ValidationScores { loss: all.iter().map(|own| own.loss).sum(), metric }))
}

struct BestRound {
    schedule: Schedule,
    scores: Option<ValidationScores>,
    /// Of any round so far.
    least_loss: f64,
}

impl BestRound {
    /// Whether the next round is the best so far. If so, it becomes this one.
    fn is_beaten_by(&mut self, next: ValidationScores) -> bool {
        let is_better = self.scores.is_none_or(|best| match self.schedule.prolonging_gain {
            Some(share) => {
                next.loss < self.least_loss
                    || next.metric - best.metric > share * (1.0 - best.metric)
            }
            // A metric of decisions can stand still for many rounds, so the loss breaks its ties.
            None if next.metric == best.metric => next.loss < best.loss,
            None => (next.metric > best.metric) == self.schedule.higher_is_better,
        });
        self.least_loss = self.least_loss.min(next.loss);
        if is_better {
            self.scores = Some(next);
        }
        is_better
    }
}
