//! How much each feature is used.

use rayon::prelude::*;

use crate::error::Result;
use crate::memory::try_buffer;
use crate::model::{Member, NodeStats, Trees};
use crate::parallel::Control;

/// Trees × features: the total gain of the splits on each feature.
pub fn impurity_decreases(trees: &Trees, control: &Control) -> Result<Vec<f64>> {
    sum_by_feature(trees, control, |member| Ok(NodeStats::new(trees, member)?.gain))
}

/// Trees × features: the number of splits on each feature.
pub fn split_counts(trees: &Trees, control: &Control) -> Result<Vec<f64>> {
    sum_by_feature(trees, control, |member| Ok(vec![1.0; member.tree.nodes().len()]))
}

/// Trees × features, from a value for each node of each tree.
fn sum_by_feature(
    trees: &Trees,
    control: &Control,
    by_node: impl Fn(&Member) -> Result<Vec<f64>> + Sync,
) -> Result<Vec<f64>> {
    by_tree(trees, trees.kinds().len(), control, |_, member, sums| {
        let nodes = member.tree.nodes().iter().zip(by_node(member)?);
        nodes.filter(|(node, _)| !node.is_leaf()).for_each(|(node, x)| sums[node.feature()] += x);
        Ok(())
    })
}

/// A matrix with a row of `width` values for each tree, filled in parallel.
pub(super) fn by_tree(
    trees: &Trees,
    width: usize,
    control: &Control,
    fill: impl Fn(usize, &Member, &mut [f64]) -> Result<()> + Sync,
) -> Result<Vec<f64>> {
    let mut matrix = try_buffer(trees.members().len(), width)?;
    let rows = matrix.par_chunks_mut(width.max(1)).zip(trees.members()).enumerate();
    rows.with_max_len(1).try_for_each(|(index, (row, member))| {
        control.check()?;
        fill(index, member, row)
    })?;
    Ok(matrix)
}
