//! How much each feature is used.

use rayon::prelude::*;

use super::NodeStats;
use crate::error::{Result, try_buffer};
use crate::forest::{Forest, Member};
use crate::parallel::Control;

/// Trees × features: the total fall in weighted impurity at the splits on each feature.
pub fn impurity_decreases(forest: &Forest, control: &Control) -> Result<Vec<f64>> {
    sum_by_feature(forest, control, |member| Ok(NodeStats::new(forest, member)?.gain))
}

/// Trees × features: the number of splits on each feature.
pub fn split_counts(forest: &Forest, control: &Control) -> Result<Vec<f64>> {
    sum_by_feature(forest, control, |member| Ok(vec![1.0; member.tree.nodes().len()]))
}

fn sum_by_feature(
    forest: &Forest,
    control: &Control,
    by_node: impl Fn(&Member) -> Result<Vec<f64>> + Sync,
) -> Result<Vec<f64>> {
    let n_features = forest.kinds().len();
    let mut sums: Vec<f64> = try_buffer(forest.members().len(), n_features)?;
    sums.par_chunks_mut(n_features).zip(forest.members()).try_for_each(|(sums, member)| {
        control.check()?;
        let nodes = member.tree.nodes().iter().zip(by_node(member)?);
        nodes.filter(|(node, _)| !node.is_leaf()).for_each(|(node, x)| sums[node.feature()] += x);
        Ok(())
    })?;
    Ok(sums)
}
