//! Every node's statistics, derived from the leaves below it.

use crate::criterion::Impurity;
use crate::error::{Result, try_buffer};
use crate::forest::{Forest, Member};
use crate::tree::{ClassLeaves, Leaves, MeanLeaf, MeanLeaves, Tree};

/// Statistics of the training rows in each node, by node id.
pub struct NodeStats {
    /// The number of draws.
    pub count: Vec<u32>,
    /// Their weight.
    pub weight: Vec<f64>,
    /// Nodes × classes: the weight of each class. For regression, the mean.
    pub value: Vec<f64>,
    /// The impurity times the weight.
    pub impurity: Vec<f64>,
    /// How much of that the node's split removes; 0 for a leaf.
    pub gain: Vec<f64>,
}

impl NodeStats {
    /// The statistics of one of the forest's members.
    pub fn new(forest: &Forest, member: &Member) -> Result<Self> {
        let n_nodes = member.tree.nodes().len();
        let mut stats = Self {
            count: vec![0; n_nodes],
            weight: vec![0.0; n_nodes],
            value: try_buffer(n_nodes, forest.width())?,
            impurity: vec![0.0; n_nodes],
            gain: vec![0.0; n_nodes],
        };
        match &member.leaves {
            Leaves::Means(leaves) => stats.fill_means(&member.tree, leaves),
            Leaves::Classes(leaves) => {
                stats.fill_classes(&member.tree, leaves, forest.settings().rules.impurity);
            }
        }
        Ok(stats)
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
