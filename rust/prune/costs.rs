//! What a wrong class costs, for growing and pruning.

use crate::data::{Labels, Target};
use crate::predict::Decision;

/// What each decision costs beyond the best one for the true class. Without costs, an error is 1.
pub struct Regrets {
    n_classes: usize,
    /// By `[true * n_classes + predicted]`.
    matrix: Option<Vec<f64>>,
}

impl Regrets {
    /// The regrets of a decision rule. Only costs change them: a cutoff just decides.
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

    /// The number of classes.
    pub fn n_classes(&self) -> usize {
        self.n_classes
    }

    /// The best class for rows of these classes and weights, and its total regret.
    pub fn least(&self, (classes, weights): (&[u16], &[f64])) -> (usize, f64) {
        let total = |predicted| -> f64 {
            let regret = |(&truth, weight): (&u16, &f64)| weight * self.of(truth.into(), predicted);
            classes.iter().zip(weights).map(regret).sum()
        };
        let best = match self.matrix {
            None => classes[usize::from(Decision::Likeliest.decide(weights))].into(),
            Some(_) => {
                (0..self.n_classes).min_by(|&a, &b| total(a).total_cmp(&total(b))).unwrap_or(0)
            }
        };
        (best, total(best))
    }

    /// Whether a node's impurity under [`Self::altered`] weights is at least its risk.
    pub fn is_below_impurity(&self) -> bool {
        (0..self.n_classes).all(|class| self.of(class, class) == 0.0)
    }

    /// The target to grow on under costs, with Breiman's altered priors: each class weighs what
    /// getting it wrong can cost.
    pub fn altered(&self, target: &Target) -> Option<Target> {
        let (Some(matrix), Labels::Classes { classes, .. }) = (&self.matrix, &target.labels) else {
            return None;
        };
        let totals: Vec<f64> = matrix.chunks(self.n_classes).map(|row| row.iter().sum()).collect();
        let largest = totals.iter().copied().fold(0.0, f64::max);
        // Rows must keep some weight, even if no decision on them costs anything.
        let floor = if largest > 0.0 { largest * 1e-9 } else { 1.0 };
        let weight = |(row, &class): (usize, &u16)| {
            target.weight(row) * totals[usize::from(class)].max(floor)
        };
        let weights = Some(classes.iter().enumerate().map(weight).collect());
        Some(Target { labels: target.labels.clone(), weights })
    }
}
