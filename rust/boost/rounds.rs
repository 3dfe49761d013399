//! Advancing runs together, and choosing the round to stop at.

use rayon::prelude::*;
use serde::Deserialize;

use super::Run;
use crate::error::{Result, ensure};
use crate::limits::MAX_TREES;
use crate::memory::ensure_room;
use crate::parallel::Control;

const ROUNDS_PER_MEMORY_CHECK: usize = 64;
/// Leaves room for the lists of trees and records to double.
const HEADROOM: usize = 64 << 20;

/// When to stop.
#[derive(Clone, Copy, Deserialize)]
pub struct Schedule {
    /// The most rounds, an earlier model's included.
    pub max_rounds: usize,
    /// Stops after this many rounds without a better mean score.
    pub patience: Option<usize>,
    /// Whether the judge's scores are better when higher.
    pub higher_is_better: bool,
    /// If set, the loss picks the round, and the score can only prolong it. It does so by closing
    /// this share of its gap to 1, since a smaller gain is likely noise.
    pub prolonging_gain: Option<f64>,
}

/// What happened in the new rounds.
pub struct History {
    /// Rounds × runs: the training loss, the validation loss and the judge's score.
    pub records: Vec<[f64; 3]>,
    /// The number of rounds with the best mean score; without validation rows, all of them.
    pub best_rounds: usize,
}

/// Advances all `runs` in step on the current thread pool, counting rounds in `control`.
pub fn boost(runs: &mut [&mut Run], schedule: Schedule, control: &Control) -> Result<History> {
    let Schedule { max_rounds, patience, higher_is_better, prolonging_gain } = schedule;
    ensure!((1..=MAX_TREES).contains(&max_rounds), "n_estimators must be from 1 to {MAX_TREES}");
    let n_earlier = runs.first().map_or(max_rounds, |run| run.n_rounds());
    let is_judged = runs.iter().all(|run| run.validation.is_some());
    control.advance(n_earlier);

    let mut history = History { records: Vec::new(), best_rounds: n_earlier };
    let (mut best, mut least_loss) = (None, f64::INFINITY);
    for n_rounds in n_earlier + 1..=max_rounds {
        control.check()?;
        if n_rounds % ROUNDS_PER_MEMORY_CHECK == 0 {
            ensure_room(
                HEADROOM
                    + runs.iter().map(|run| run.bytes_per_round()).sum::<usize>()
                        * ROUNDS_PER_MEMORY_CHECK
                        * 2,
            )?;
        }
        let advance = |run: &mut &mut Run| run.advance(control);
        let records: Vec<_> =
            runs.par_iter_mut().with_max_len(1).map(advance).collect::<Result<_>>()?;
        control.advance(1);
        let [loss, total] = [1, 2].map(|part| records.iter().map(|own| own[part]).sum::<f64>());
        ensure!(
            !is_judged || !total.is_nan(),
            "scoring is undefined on some validation rows, as AUC is where they have one class; \
             use fewer folds or another metric"
        );
        history.records.extend(records);

        let score = total / runs.len() as f64;
        let is_better = best.is_none_or(|[best_score, its_loss]: [f64; 2]| match prolonging_gain {
            Some(share) => loss < least_loss || score - best_score > share * (1.0 - best_score),
            // A metric of decisions can stand still for many rounds, so the loss breaks its ties.
            None if score == best_score => loss < its_loss,
            None => (score > best_score) == higher_is_better,
        });
        least_loss = least_loss.min(loss);
        if !is_judged || is_better {
            (best, history.best_rounds) = (Some([score, loss]), n_rounds);
            runs.iter_mut().flat_map(|run| &mut run.validation).for_each(|rows| rows.mark_best());
        } else if patience.is_some_and(|patience| n_rounds - history.best_rounds >= patience) {
            break;
        }
    }
    Ok(history)
}
