//! The rule that picks a class from its probabilities.

use serde::{Deserialize, Serialize};

use crate::util::error::{Result, ensure};

/// How to pick a class. Of equally good classes, the first wins.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    /// The most probable class.
    #[default]
    Likeliest,
    /// The class of least expected cost, by the matrix `[true * n_classes + predicted]`.
    Costs(Vec<f64>),
    /// The class whose probability is largest in proportion to its share.
    Shares(Vec<f64>),
    /// One class if its probability reaches a cutoff, and otherwise the most probable of the
    /// others.
    Cutoff {
        /// The class.
        class: usize,
        /// The least probability at which it is picked.
        probability: f64,
    },
}

impl Decision {
    /// Checks that the rule fits the number of classes.
    pub fn validate(&self, n_classes: usize) -> Result<()> {
        let fits = match self {
            Self::Likeliest => true,
            Self::Costs(costs) => costs.len() == n_classes * n_classes,
            Self::Shares(shares) => shares.len() == n_classes,
            Self::Cutoff { class, .. } => *class < n_classes,
        };
        ensure!(fits, "costs or cutoff do not fit {n_classes} classes");
        Ok(())
    }

    /// The class to predict.
    #[inline]
    pub fn decide(&self, proba: &[f64]) -> u16 {
        let n = proba.len();
        match self {
            Self::Likeliest => first_best(n, |class| proba[class]),
            Self::Costs(costs) => first_best(n, |predicted| {
                -(0..n).map(|truth| proba[truth] * costs[truth * n + predicted]).sum::<f64>()
            }),
            Self::Shares(shares) => first_best(n, |class| proba[class] / shares[class]),
            Self::Cutoff { class, probability } if proba[*class] >= *probability => *class as u16,
            Self::Cutoff { class: chosen, .. } => {
                first_best(n, |class| if class == *chosen { -1.0 } else { proba[class] })
            }
        }
    }
}

#[inline]
fn first_best(n_classes: usize, score: impl Fn(usize) -> f64) -> u16 {
    let mut best = (0, f64::NEG_INFINITY);
    for class in 0..n_classes {
        let score = score(class);
        best = std::hint::select_unpredictable(score > best.1, (class, score), best);
    }
    best.0 as u16
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn costs_are_indexed_by_true_class_first() {
        let missing_class_1_costs_5 = Decision::Costs(vec![0.0, 1.0, 5.0, 0.0]);
        assert_eq!(missing_class_1_costs_5.decide(&[0.8, 0.2]), 1);
        assert_eq!(missing_class_1_costs_5.decide(&[0.9, 0.1]), 0);
    }

    #[test]
    fn a_cutoff_includes_its_own_value() {
        assert_eq!(Decision::Cutoff { class: 2, probability: 0.25 }.decide(&[0.25, 0.5, 0.25]), 2);
        assert_eq!(Decision::Cutoff { class: 2, probability: 0.75 }.decide(&[0.1, 0.2, 0.7]), 1);
        assert_eq!(Decision::Shares(vec![0.9, 0.1]).decide(&[0.8, 0.2]), 1);
    }
}
