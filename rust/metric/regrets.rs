//! What a wrong class costs, for growing and pruning.

use super::decision::Decision;
use crate::data::{ClassLabels, Targets};

/// What each decision costs beyond the best one for the true class. Without costs, an error is 1.
pub struct Regrets {
    n_classes: usize,
    /// By `[true * n_classes + predicted]`.
    matrix: Option<Vec<f64>>,
}

impl Regrets {
    /// The regrets under a decision rule. A cutoff says nothing of costs, so it counts as no rule.
    pub fn new(decision: &Decision, n_classes: usize) -> Self {
        let Decision::Costs(costs) = decision else { return Self { n_classes, matrix: None } };
        let less_least = |costs: &[f64]| {
            let least = costs.iter().copied().fold(f64::INFINITY, f64::min);
            Vec::from_iter(costs.iter().map(|cost| cost - least))
        };
        let matrix = costs.chunks(n_classes.max(1)).flat_map(less_least).collect();
        Self { n_classes, matrix: Some(matrix) }
    }

    /// The regret of one decision.
    pub fn of(&self, truth: usize, predicted: usize) -> f64 {
        let wrong = f64::from(u8::from(truth != predicted));
        self.matrix.as_ref().map_or(wrong, |matrix| matrix[truth * self.n_classes + predicted])
    }

    /// The class of least total regret for rows of these classes and weights.
    pub fn best_class(&self, classes: &[u16], weights: &[f64]) -> usize {
        let total = |predicted| self.total(classes, weights, predicted);
        match self.matrix {
            None => classes[usize::from(Decision::Likeliest.decide(weights))].into(),
            Some(_) => {
                (0..self.n_classes).min_by(|&a, &b| total(a).total_cmp(&total(b))).unwrap_or(0)
            }
        }
    }

    /// The total regret of that class, which is the risk of a leaf with these rows.
    pub fn risk(&self, classes: &[u16], weights: &[f64]) -> f64 {
        self.total(classes, weights, self.best_class(classes, weights))
    }

    fn total(&self, classes: &[u16], weights: &[f64], predicted: usize) -> f64 {
        let regret = |(&truth, weight): (&u16, &f64)| weight * self.of(truth.into(), predicted);
        classes.iter().zip(weights).map(regret).sum()
    }

    /// Whether a node's impurity under [`Self::altered_weights`] is at least its risk.
    pub fn is_below_impurity(&self) -> bool {
        (0..self.n_classes).all(|class| self.of(class, class) == 0.0)
    }

    /// The weights to grow a tree on, if there are costs. They are Breiman's altered priors: each
    /// row's weight is multiplied by the total regret of all decisions on its class.
    pub fn altered_weights(&self, targets: &Targets) -> Option<Vec<f64>> {
        let rows = self.matrix.as_ref()?.chunks(self.n_classes);
        let totals: Vec<f64> = rows.map(|regrets| regrets.iter().sum()).collect();
        let largest = totals.iter().copied().fold(0.0, f64::max);
        // Rows must keep some weight, even if no decision on them costs anything.
        let floor = if largest > 0.0 { largest * 1e-9 } else { 1.0 };
        let weight = |(row, &class): (usize, &u16)| {
            targets.weight(row) * totals[usize::from(class)].max(floor)
        };
        Some(targets.labels_as::<ClassLabels>().classes.iter().enumerate().map(weight).collect())
    }
}
