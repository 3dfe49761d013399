//! The log loss of two classes, with one score: the log-odds of the second.

use super::contract::{Objective, PointLoss, ScoreBlock, log_ratio};
use crate::data::{ClassLabels, Targets};
use crate::kernels::{exp, ln};
use crate::metric::total_log_loss;
use crate::model::{Link, two_probabilities};
use crate::util::error::{Result, ensure};

pub(super) struct Logistic;

/// The largest change of a log-odds in one leaf, before the learning rate.
pub(super) const MAX_LOG_ODDS_STEP: f64 = 5.0;

impl Objective for Logistic {
    fn n_scores(&self, targets: &Targets) -> Result<usize> {
        let n_classes = targets.try_labels::<ClassLabels>()?.n_classes;
        ensure!(n_classes == 2, "the logistic loss needs two classes, not {n_classes}");
        Ok(1)
    }

    fn link(&self) -> Link {
        Link::Logit
    }

    fn base_score(&self, targets: &Targets, offsets: Option<&[f64]>) -> Vec<f64> {
        let totals = targets.labels_as::<ClassLabels>().class_weights(targets);
        vec![match offsets {
            None => log_ratio(totals[1], totals[0]),
            Some(offsets) => intercept(targets, offsets, totals[1]),
        }]
    }

    fn evaluate(&self, mut block: ScoreBlock) -> f64 {
        block.cpu.vectorize(
            #[inline(always)]
            || {
                block.fill(derivatives_and_probability);
                total_log_loss(block.losses, block.weights)
            },
        )
    }

    fn max_leaf_value(&self) -> f64 {
        MAX_LOG_ODDS_STEP
    }
}

/// The probability of the row's own class takes the place of its loss, which saves most logarithms.
#[inline(always)]
fn derivatives_and_probability(label: f64, score: f64) -> PointLoss {
    let [first, second] = two_probabilities(score);
    PointLoss {
        gradient: if label > 0.0 { -first } else { second },
        hessian: first * second,
        loss: if label > 0.0 { second } else { first },
    }
}

/// The score at which the expected weight of class 1 is the `observed` one, by bisection.
fn intercept(targets: &Targets, offsets: &[f64], observed: f64) -> f64 {
    let reach = offsets.iter().fold(-ln(f64::EPSILON), |reach, offset| offset.abs().max(reach));
    let (mut low, mut high) = (-2.0 * reach, 2.0 * reach);
    for _ in 0..64 {
        let middle = low.midpoint(high);
        let expected = |(row, offset)| targets.weight(row) / (1.0 + exp(-middle - offset));
        let is_short = offsets.iter().copied().enumerate().map(expected).sum::<f64>() < observed;
        *if is_short { &mut low } else { &mut high } = middle;
    }
    low
}
