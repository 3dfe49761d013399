//! Every node's statistics, derived from the leaves below it.

use super::class_leaves::ClassLeaves;
use super::leaves::Leaves;
use super::mean_leaves::{MeanLeaf, MeanLeaves};
use super::member::Member;
use super::node_values::NodeValues;
use super::structure::Tree;
use super::vector_leaves::VectorLeaves;
use crate::util::error::Result;
use crate::util::memory::ensure_room;

/// About what a node's statistics take while they are worked out.
const BYTES_PER_NODE: usize = 100;

/// Statistics of the training rows in each node, by node id.
pub struct NodeStats {
    /// The number of rows. One that was drawn twice counts twice.
    pub count: Vec<u32>,
    /// Their weight.
    pub weight: Vec<f64>,
    /// The weight of each class, the mean label, or the weighted mean of the leaves' vectors.
    pub value: NodeValues,
}

/// How mixed each node is, by node id. That depends on the criterion, so the learner supplies it.
pub struct NodeImpurities {
    /// The impurity times the weight.
    pub impurity: Vec<f64>,
    /// How much of that the node's split removes; 0 for a leaf.
    pub gain: Vec<f64>,
}

impl NodeStats {
    /// The statistics of one tree.
    pub fn new(Member { tree, leaves, .. }: &Member) -> Result<Self> {
        ensure_room(tree.nodes().len() * BYTES_PER_NODE)?;
        let count = tree.merge_upwards(|leaf| leaves.counts()[leaf], u32::saturating_add);
        let (weight, value) = match leaves {
            Leaves::Means(leaves) => of_means(tree, leaves)?,
            Leaves::Classes(leaves) => of_classes(tree, leaves)?,
            Leaves::Vectors(leaves) => of_vectors(tree, leaves)?,
        };
        Ok(Self { count, weight, value })
    }
}

fn of_means(tree: &Tree, leaves: &MeanLeaves) -> Result<(Vec<f64>, NodeValues)> {
    let nodes = tree.merge_upwards(|leaf| leaves.get(leaf), MeanLeaf::merge);
    let mean = |leaf: usize| std::iter::once((0, leaves.means()[leaf]));
    let value = NodeValues::from_leaves(tree, mean, |id, _| nodes[id].mean)?;
    Ok((nodes.iter().map(|node| node.weight).collect(), value))
}

fn of_classes(tree: &Tree, leaves: &ClassLeaves) -> Result<(Vec<f64>, NodeValues)> {
    let class_weights = |leaf| {
        let (classes, weights) = leaves.entries(leaf);
        classes.iter().copied().zip(weights.iter().copied())
    };
    let value = NodeValues::from_leaves(tree, class_weights, |_, [left, right]| left + right)?;
    Ok(((0..tree.nodes().len()).map(|id| value.of(id).1.iter().sum()).collect(), value))
}

fn of_vectors(tree: &Tree, leaves: &VectorLeaves) -> Result<(Vec<f64>, NodeValues)> {
    let weight = tree.merge_upwards(|leaf| leaves.weights[leaf], |left, right| left + right);
    let outputs = leaves.outputs.clone().map(|output| output as u16);
    let vector = |leaf| outputs.clone().zip(leaves.of(leaf).iter().copied());
    let mean = |id: usize, [left, right]: [f64; 2]| {
        left + (right - left) * (weight[tree.nodes()[id].left() as usize + 1] / weight[id])
    };
    let value = NodeValues::from_leaves(tree, vector, mean)?;
    Ok((weight, value))
}
