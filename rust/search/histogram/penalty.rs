//! The Newton step for a set of rows, under L1 and L2 penalties.

use serde::Deserialize;

/// The penalties on a leaf's value.
#[derive(Clone, Copy, Default, Deserialize)]
pub struct Penalty {
    /// Times its size.
    pub l1: f64,
    /// Times half its square.
    pub l2: f64,
}

/// The least and the greatest value that the leaves below a node may have.
#[derive(Clone, Copy, Default)]
pub struct ValueBounds {
    /// The least.
    pub low: f64,
    /// The greatest.
    pub high: f64,
}

impl ValueBounds {
    /// From `-limit` to `limit`.
    pub fn symmetric(limit: f64) -> Self {
        Self { low: -limit, high: limit }
    }

    /// The bounds of the two children, whose values are `left` and `right`. Under a monotone
    /// `direction` of 1 or -1, neither child's leaves may cross the midpoint of those.
    pub fn of_children(self, direction: f64, left: f64, right: f64) -> [Self; 2] {
        let middle = left.midpoint(right).clamp(self.low, self.high);
        let (lower, upper) = (Self { high: middle, ..self }, Self { low: middle, ..self });
        match direction.partial_cmp(&0.0) {
            Some(std::cmp::Ordering::Greater) => [lower, upper],
            Some(std::cmp::Ordering::Less) => [upper, lower],
            _ => [self; 2],
        }
    }
}

impl Penalty {
    /// The value within `bounds` that minimises the penalised second-order expansion of the loss.
    #[inline]
    pub fn leaf_value(self, [gradient, hessian]: [f64; 2], bounds: ValueBounds) -> f64 {
        let shrunk = (gradient.abs() - self.l1).max(0.0).copysign(gradient);
        let value = if hessian + self.l2 > 0.0 { -shrunk / (hessian + self.l2) } else { 0.0 };
        value.clamp(bounds.low, bounds.high)
    }

    /// That value, and its score: twice the fall in the expansion that it brings.
    #[inline]
    pub(super) fn value_and_score(self, sums: [f64; 2], bounds: ValueBounds) -> (f64, f64) {
        let value = self.leaf_value(sums, bounds);
        let score =
            -value * (2.0 * sums[0] + (sums[1] + self.l2) * value) - 2.0 * self.l1 * value.abs();
        (value, score)
    }
}
