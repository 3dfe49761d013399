//! The log loss of any number of classes, with a score for each.

use std::ops::Range;

use super::contract::{Objective, ScoreBlock, log_ratio};
use super::logistic::MAX_LOG_ODDS_STEP;
use crate::data::{ClassLabels, Targets};
use crate::kernels::exp;
use crate::metric::total_log_loss;
use crate::model::Link;
use crate::util::error::Result;

/// The rows whose highest scores and totals are held at a time.
const RUN: usize = 256;

pub(super) struct Softmax;

impl Objective for Softmax {
    fn n_scores(&self, targets: &Targets) -> Result<usize> {
        Ok(targets.try_labels::<ClassLabels>()?.n_classes)
    }

    fn link(&self) -> Link {
        Link::Softmax
    }

    fn base_score(&self, targets: &Targets, _: Option<&[f64]>) -> Vec<f64> {
        let totals = targets.labels_as::<ClassLabels>().class_weights(targets);
        let total = totals.iter().sum();
        totals.iter().map(|&own| log_ratio(own, total)).collect()
    }

    fn evaluate(&self, mut block: ScoreBlock) -> f64 {
        let n_rows = block.labels.len();
        block.cpu.vectorize(
            #[inline(always)]
            || {
                for start in (0..n_rows).step_by(RUN) {
                    let run = start..n_rows.min(start + RUN);
                    let totals = write_exponentials(&mut block, run.clone());
                    write_derivatives(&mut block, run, totals);
                }
                total_log_loss(block.losses, block.weights)
            },
        )
    }

    fn max_leaf_value(&self) -> f64 {
        MAX_LOG_ODDS_STEP
    }
}

/// Returns each row's sum of the exponentials of its scores, less the highest. To save a buffer,
/// each class's exponentials are left in the first half of the room for its derivatives.
#[inline(always)]
fn write_exponentials(block: &mut ScoreBlock, run: Range<usize>) -> [f64; RUN] {
    let by_class = block.scores.chunks(block.labels.len());
    let (mut highest, mut totals) = ([f64::MIN; RUN], [0.0; RUN]);
    for scores in by_class.clone() {
        for (highest, &score) in highest.iter_mut().zip(&scores[run.clone()]) {
            *highest = if score > *highest { score } else { *highest };
        }
    }
    for (scores, pairs) in by_class.zip(block.derivatives.chunks_mut(block.labels.len())) {
        let rows = pairs[run.clone()].as_flattened_mut().iter_mut().zip(&scores[run.clone()]);
        for ((power, &score), (total, highest)) in rows.zip(totals.iter_mut().zip(&highest)) {
            *power = exp(score - highest);
            *total += *power;
        }
    }
    totals
}

/// Also writes the probability of each row's own class in the place of its loss.
///
/// The Hessian is twice the true diagonal. That bounds the whole matrix, so it is safe for all
/// classes to take their steps in the same round.
#[inline(always)]
fn write_derivatives(block: &mut ScoreBlock, run: Range<usize>, totals: [f64; RUN]) {
    let (inverses, labels) = (totals.map(|total| 1.0 / total), &block.labels[run.clone()]);
    let (mut powers, mut own) = ([0.0; RUN], [0.0; RUN]);
    for (class, pairs) in block.derivatives.chunks_mut(block.labels.len()).enumerate() {
        let pairs = &mut pairs[run.clone()];
        powers[..run.len()].copy_from_slice(&pairs.as_flattened()[..run.len()]);
        for (row, (pair, &label)) in (0..RUN).zip(pairs.iter_mut().zip(labels)) {
            let p = powers[row] * inverses[row];
            let y = if label == class as f64 { 1.0 } else { 0.0 };
            *pair = [p - y, 2.0 * p * (1.0 - p)];
            own[row] += p * y;
        }
    }
    block.losses[run.clone()].copy_from_slice(&own[..run.len()]);
}
