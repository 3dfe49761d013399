//! Every node's statistics, derived from the leaves below it.

use super::{Member, Trees};
use crate::criterion::Impurity;
use crate::error::Result;
use crate::memory::try_buffer;
use crate::tree::{ClassLeaves, Leaves, MeanLeaf, MeanLeaves, StepLeaves, Tree};

/// Statistics of the training rows in each node, by node id.
pub struct NodeStats {
    /// The number of draws.
    pub count: Vec<u32>,
    /// Their weight.
    pub weight: Vec<f64>,
    /// Nodes × classes: the weight of each class. For regression the mean, and for boosting the mean
    /// of each output's steps.
    pub value: Vec<f64>,
    /// The impurity times the weight; NaN for boosting.
    pub impurity: Vec<f64>,
    /// How much of that the node's split removes; 0 for a leaf.
    pub gain: Vec<f64>,
}

impl NodeStats {
    /// The statistics of a tree that belongs with `trees`.
    pub fn new(trees: &Trees, member: &Member) -> Result<Self> {
        Self::measure(member, trees.width(), trees.impurity)
    }

    pub(crate) fn measure(member: &Member, width: usize, impurity: Impurity) -> Result<Self> {
        let n_nodes = member.tree.nodes().len();
        let mut stats = Self {
            count: vec![0; n_nodes],
            weight: vec![0.0; n_nodes],
            value: try_buffer(n_nodes, member.outputs(width).len())?,
            impurity: vec![0.0; n_nodes],
            gain: vec![0.0; n_nodes],
        };
        match &member.leaves {
            Leaves::Means(leaves) => stats.fill_means(&member.tree, leaves),
            Leaves::Classes(leaves) => stats.fill_classes(&member.tree, leaves, impurity),
            Leaves::Steps(leaves) => stats.fill_steps(&member.tree, leaves),
        }
        Ok(stats)
    }

    /// One node's row of [`NodeStats::value`].
    pub fn value_of(&self, id: usize) -> &[f64] {
        let width = self.value.len() / self.count.len();
        &self.value[id * width..][..width]
    }

    fn fill_steps(&mut self, tree: &Tree, leaves: &StepLeaves) {
        let width = leaves.outputs.len();
        self.impurity.fill(f64::NAN);
        for (id, node) in tree.nodes().iter().enumerate().rev() {
            let left = node.left() as usize;
            if node.is_leaf() {
                let leaf = node.leaf_number();
                (self.count[id], self.weight[id]) = (leaves.counts[leaf], leaves.weights[leaf]);
                self.value[id * width..][..width].copy_from_slice(leaves.of(leaf));
                continue;
            }
            self.count[id] = self.count[left].saturating_add(self.count[left + 1]);
            self.weight[id] = self.weight[left] + self.weight[left + 1];
            self.gain[id] = leaves.gains[left / 2];
            let right_share = self.weight[left + 1] / self.weight[id];
            for output in 0..width {
                let [low, high] = [left, left + 1].map(|child| self.value[child * width + output]);
                self.value[id * width + output] = low + (high - low) * right_share;
            }
        }
    }

    fn fill_means(&mut self, tree: &Tree, leaves: &MeanLeaves) {
        let mut merged = vec![MeanLeaf::default(); tree.nodes().len()];
        for (id, node) in tree.nodes().iter().enumerate().rev() {
            let left = node.left() as usize;
            (merged[id], self.gain[id]) = if node.is_leaf() {
                (leaves.get(node.leaf_number()), 0.0)
            } else {
                merged[left].merge(merged[left + 1])
            };
            let MeanLeaf { count, weight, mean, squared_error } = merged[id];
            (self.count[id], self.weight[id]) = (count, weight);
            (self.value[id], self.impurity[id]) = (mean, squared_error);
        }
    }

    fn fill_classes(&mut self, tree: &Tree, leaves: &ClassLeaves, measure: Impurity) {
        let width = self.value.len() / tree.nodes().len();
        for (id, node) in tree.nodes().iter().enumerate().rev() {
            let left = node.left() as usize;
            let (own, later) = self.value[id * width..].split_at_mut(width);
            if node.is_leaf() {
                let (classes, weights) = leaves.entries(node.leaf_number());
                classes.iter().zip(weights).for_each(|(&class, &w)| own[usize::from(class)] = w);
                self.count[id] = leaves.counts()[node.leaf_number()];
                self.impurity[id] = if classes.len() > 1 { measure.of(weights) } else { 0.0 };
            } else {
                let children = &later[(left - id - 1) * width..];
                (0..width).for_each(|class| own[class] = children[class] + children[width + class]);
                self.count[id] = self.count[left].saturating_add(self.count[left + 1]);
                self.impurity[id] = measure.of(own);
                let remaining = self.impurity[left] + self.impurity[left + 1];
                self.gain[id] = (self.impurity[id] - remaining).max(0.0);
            }
            self.weight[id] = own.iter().sum();
        }
    }
}
