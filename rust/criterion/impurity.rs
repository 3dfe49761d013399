//! Gini impurity and entropy, in the form that running sums need.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

/// A measure of how mixed a node's classes are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Impurity {
    /// `1 - Σ p²`.
    #[default]
    Gini,
    /// `-Σ p ln p`.
    Entropy,
}

impl Impurity {
    /// One class's part in the sum that [`Impurity::weighted`] takes.
    #[inline]
    pub fn term(self, class_weight: f64) -> f64 {
        match self {
            Self::Gini => class_weight * class_weight,
            Self::Entropy => x_ln_x(class_weight),
        }
    }

    /// The impurity times the weight, from the sum of the classes' terms.
    #[inline]
    pub fn weighted(self, terms: f64, weight: f64) -> f64 {
        match self {
            Self::Gini => weight - terms / weight,
            Self::Entropy => x_ln_x(weight) - terms,
        }
    }

    /// The impurity times the weight, from the weight of each class.
    pub fn of(self, class_weights: &[f64]) -> f64 {
        let terms = class_weights.iter().map(|&weight| self.term(weight)).sum();
        self.weighted(terms, class_weights.iter().sum()).max(0.0)
    }
}

/// Uses `libm`, whose logarithm is the same on every platform, and a table for whole numbers.
#[inline]
fn x_ln_x(x: f64) -> f64 {
    fn compute(x: f64) -> f64 {
        if x > 0.0 { x * libm::log(x) } else { 0.0 }
    }
    static TABLE: LazyLock<Vec<f64>> =
        LazyLock::new(|| (0..4096).map(|x| compute(x.into())).collect());

    let whole = x as i32;
    match TABLE.get(whole as usize) {
        Some(&known) if f64::from(whole) == x => known,
        _ => compute(x),
    }
}
