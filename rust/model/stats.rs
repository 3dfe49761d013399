//! Every node's statistics, derived from the leaves below it.

use super::{Member, NodeEntries, Trees};
use crate::criterion::Impurity;
use crate::error::Result;
use crate::memory::ensure_room;
use crate::tree::{ClassLeaves, Leaves, MeanLeaf, MeanLeaves, StepLeaves, Tree};

/// About what a node's statistics take while they are worked out.
const BYTES_PER_NODE: usize = 100;

/// Statistics of the training rows in each node, by node id.
pub struct NodeStats {
    /// The number of draws.
    pub count: Vec<u32>,
    /// Their weight.
    pub weight: Vec<f64>,
    /// The weight of each class. For regression the mean, and for boosting the mean of each output's
    /// steps.
    pub value: NodeEntries,
    /// The impurity times the weight; NaN for boosting.
    pub impurity: Vec<f64>,
    /// How much of that the node's split removes; 0 for a leaf.
    pub gain: Vec<f64>,
}

impl NodeStats {
    /// The statistics of a tree that belongs with `trees`.
    pub fn new(trees: &Trees, member: &Member) -> Result<Self> {
        Self::measure(member, trees.impurity)
    }

    pub(crate) fn measure(member: &Member, impurity: Impurity) -> Result<Self> {
        ensure_room(member.tree.nodes().len() * BYTES_PER_NODE)?;
        match &member.leaves {
            Leaves::Means(leaves) => Self::of_means(&member.tree, leaves),
            Leaves::Classes(leaves) => Self::of_classes(&member.tree, leaves, impurity),
            Leaves::Steps(leaves) => Self::of_steps(&member.tree, leaves),
        }
    }

    /// A regression node's mean.
    pub fn mean(&self, id: usize) -> f64 {
        self.value.of(id).1[0]
    }

    fn of_steps(tree: &Tree, leaves: &StepLeaves) -> Result<Self> {
        let weight = add_up(tree, &leaves.weights, |left, right| left + right);
        let steps = |leaf| {
            leaves.outputs.clone().map(|output| output as u16).zip(leaves.of(leaf).iter().copied())
        };
        let mean = |id: usize, [low, high]: [f64; 2]| {
            low + (high - low) * (weight[tree.nodes()[id].left() as usize + 1] / weight[id])
        };
        Ok(Self {
            count: add_up(tree, &leaves.counts, u32::saturating_add),
            value: NodeEntries::from_leaves(tree, steps, mean)?,
            impurity: vec![f64::NAN; weight.len()],
            gain: by_split(tree, |_, left| leaves.gains[left / 2]),
            weight,
        })
    }

    fn of_means(tree: &Tree, leaves: &MeanLeaves) -> Result<Self> {
        let by_leaf = Vec::from_iter((0..tree.n_leaves()).map(|leaf| leaves.get(leaf)));
        let merged: Vec<MeanLeaf> = add_up(tree, &by_leaf, |left, right| left.merge(right).0);
        let mean = |leaf: usize| std::iter::once((0, by_leaf[leaf].mean));
        Ok(Self {
            count: merged.iter().map(|node| node.count).collect(),
            weight: merged.iter().map(|node| node.weight).collect(),
            value: NodeEntries::from_leaves(tree, mean, |id, _| merged[id].mean)?,
            impurity: merged.iter().map(|node| node.squared_error).collect(),
            gain: by_split(tree, |_, left| merged[left].merge(merged[left + 1]).1),
        })
    }

    fn of_classes(tree: &Tree, leaves: &ClassLeaves, measure: Impurity) -> Result<Self> {
        let class_weights = |leaf| {
            let (classes, weights) = leaves.entries(leaf);
            classes.iter().copied().zip(weights.iter().copied())
        };
        let value = NodeEntries::from_leaves(tree, class_weights, |_, [left, right]| left + right)?;
        let by_node = || (0..tree.nodes().len()).map(|id| value.of(id).1);
        let impurity =
            Vec::from_iter(by_node().map(|own| if own.len() > 1 { measure.of(own) } else { 0.0 }));
        Ok(Self {
            count: add_up(tree, leaves.counts(), u32::saturating_add),
            weight: by_node().map(|own| own.iter().sum()).collect(),
            gain: by_split(tree, |id, left| {
                (impurity[id] - (impurity[left] + impurity[left + 1])).max(0.0)
            }),
            value,
            impurity,
        })
    }
}

/// By node id: a leaf's own value, and for a split what `add` makes of its children's.
fn add_up<T: Copy + Default>(tree: &Tree, by_leaf: &[T], add: impl Fn(T, T) -> T) -> Vec<T> {
    let mut totals = vec![T::default(); tree.nodes().len()];
    for (id, node) in tree.nodes().iter().enumerate().rev() {
        let left = node.left() as usize;
        totals[id] = if node.is_leaf() {
            by_leaf[node.leaf_number()]
        } else {
            add(totals[left], totals[left + 1])
        };
    }
    totals
}

/// By node id: 0 for a leaf, and for a split a value from its id and its left child's.
fn by_split(tree: &Tree, value: impl Fn(usize, usize) -> f64) -> Vec<f64> {
    let nodes = tree.nodes().iter().enumerate();
    nodes
        .map(|(id, node)| if node.is_leaf() { 0.0 } else { value(id, node.left() as usize) })
        .collect()
}
