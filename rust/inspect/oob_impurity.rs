//! Impurity importance, rescored on the rows that each tree left out.

use super::importance::sum_by_feature;
use crate::data::{Labels, Table, Target};
use crate::error::Result;
use crate::forest::Forest;
use crate::model::{Member, NodeStats};
use crate::parallel::Control;
use crate::predict::Block;

/// Trees × features, after Li, Wang, Basu, Kumbier and Yu (2019).
///
/// A split is credited with `(child's value - node's value) × (label - node's value)` for each row
/// that passes. On the bag itself that adds up to the fall in squared error or Gini impurity; on
/// other rows it averages zero if the split means nothing. The sums are scaled to the bag's weight.
pub fn oob_impurity_decreases(
    forest: &Forest,
    (table, target): (&Table, &Target),
    control: &Control,
) -> Result<Vec<f64>> {
    let bags = forest.bags_of((table, Some(target)), "out-of-bag importance", control)?;
    let block = Block::of_all(table)?;
    sum_by_feature(forest.trees(), control, |index, member| {
        let rows = bags.left_out(index);
        let mut leaves = vec![0; rows.len()];
        block.finish_trips(&member.tree, |trip| (rows[trip] as usize, 0), &mut leaves);
        let stats = NodeStats::new(forest.trees(), member)?;
        Ok(rescore(member, &stats, target, rows.into_iter().zip(leaves)))
    })
}

fn rescore(
    member: &Member,
    stats: &NodeStats,
    target: &Target,
    rows_and_leaves: impl Iterator<Item = (u32, u32)>,
) -> Vec<f64> {
    let (nodes, width) = (member.tree.nodes(), stats.value_of(0).len());
    let is_regression = target.labels.n_classes().is_none();
    // Numbers count from the root's mean, so that a large common offset costs no precision.
    let value = |id: usize, part: usize| {
        let own = stats.value_of(id)[part];
        if is_regression { own - stats.value[0] } else { own / stats.weight[id] }
    };

    let (mut weights, mut sums) = (vec![0.0; nodes.len()], vec![0.0; nodes.len() * width]);
    for (row, leaf) in rows_and_leaves.map(|(row, leaf)| (row as usize, leaf as usize)) {
        let (part, label) = match &target.labels {
            Labels::Classes { classes, .. } => (usize::from(classes[row]), 1.0),
            Labels::Numbers(numbers) => (0, numbers[row] - stats.value[0]),
        };
        weights[leaf] += target.weight(row);
        sums[leaf * width + part] += target.weight(row) * label;
    }
    let mut gains = vec![0.0; nodes.len()];
    for (id, node) in nodes.iter().enumerate().rev().filter(|(_, node)| !node.is_leaf()) {
        for child in [node.left() as usize, node.left() as usize + 1] {
            weights[id] += weights[child];
            for part in 0..width {
                let sum = sums[child * width + part];
                sums[id * width + part] += sum;
                gains[id] += (value(child, part) - value(id, part))
                    * (sum - weights[child] * value(id, part));
            }
        }
    }
    let scale = stats.weight[0] / weights[0];
    gains.into_iter().map(|gain| gain * scale).collect()
}
