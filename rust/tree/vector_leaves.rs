//! Leaves that hold plain values, as a boosted tree's do.

use std::ops::Range;

use crate::util::limits::is_weight;

/// A vector of values in each leaf.
#[derive(Clone)]
pub struct VectorLeaves {
    /// The outputs of the ensemble that the values are added to.
    pub outputs: Range<usize>,
    /// Leaves × outputs, with any learning rate already applied.
    pub values: Vec<f64>,
    /// The training rows in each leaf.
    pub counts: Vec<u32>,
    /// Their weight.
    pub weights: Vec<f64>,
    /// The gain of each split, in the order in which they were made. Values alone do not imply it.
    pub gains: Vec<f64>,
}

impl VectorLeaves {
    /// One leaf's values.
    #[inline]
    pub fn of(&self, leaf: usize) -> &[f64] {
        let width = self.outputs.end - self.outputs.start;
        &self.values[leaf * width..][..width]
    }

    pub(super) fn are_valid(&self, n_outputs: usize) -> bool {
        let n_leaves = self.counts.len();
        !self.outputs.is_empty()
            && self.outputs.end <= n_outputs
            && self.values.len() == n_leaves * self.outputs.len()
            && [self.weights.len(), self.gains.len() + 1] == [n_leaves; 2]
            && self.values.iter().chain(&self.gains).all(|number| number.is_finite())
            && self.weights.iter().all(|&weight| is_weight(weight))
    }
}
