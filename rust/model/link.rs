//! The link functions, which relate scores to predictions.

use serde::Serialize;

use crate::kernels::{Cpu, exp};

/// How a score relates to a prediction.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Link {
    /// They are the predictions.
    Identity,
    /// The score is the logarithm of the mean.
    Log,
    /// The score is the log-odds of the second of two classes.
    Logit,
    /// Each class's score is the logarithm of its probability, up to a constant.
    Softmax,
}

impl Link {
    /// Turns rows of `width` scores into means, or into rows of probabilities.
    pub fn invert(self, cpu: Cpu, mut scores: Vec<f64>, width: usize) -> Vec<f64> {
        cpu.vectorize(
            #[inline(always)]
            || {
                match self {
                    Self::Identity => {}
                    Self::Log => scores.iter_mut().for_each(|score| *score = exp(*score)),
                    Self::Logit => {
                        let mut pairs = vec![[0.0; 2]; scores.len()];
                        for (pair, &score) in pairs.iter_mut().zip(&scores) {
                            *pair = two_probabilities(score);
                        }
                        return pairs.into_flattened();
                    }
                    Self::Softmax => softmax(&mut scores, width),
                }
                scores
            },
        )
    }
}

/// The probabilities of two classes, each to full precision.
#[inline(always)]
pub fn two_probabilities(log_odds: f64) -> [f64; 2] {
    let ratio = exp(-log_odds.abs());
    let larger = 1.0 / (1.0 + ratio);
    let smaller = ratio * larger;
    let first = if log_odds < 0.0 { larger } else { smaller };
    let second = if log_odds < 0.0 { smaller } else { larger };
    [first, second]
}

#[inline(always)]
fn softmax(scores: &mut [f64], width: usize) {
    for row in scores.chunks_exact_mut(width) {
        let highest = row.iter().copied().fold(f64::MIN, f64::max);
        row.iter_mut().for_each(|score| *score -= highest);
    }
    for score in scores.iter_mut() {
        *score = exp(*score);
    }
    for row in scores.chunks_exact_mut(width) {
        let total: f64 = row.iter().sum();
        row.iter_mut().for_each(|part| *part /= total);
    }
}
