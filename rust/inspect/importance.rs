//! How much each feature is used.

use crate::error::Result;
use crate::memory::try_reserve;
use crate::model::{Member, NodeStats, Trees};
use crate::parallel::{Control, for_each_ordered};

/// A sparse matrix with a row for each tree. On a wide table, a tree uses few of the columns.
pub struct ByTree {
    /// Tree `i` owns the entries `starts[i]..starts[i + 1]`.
    pub starts: Vec<i64>,
    /// The entries' columns.
    pub columns: Vec<i64>,
    /// Their values.
    pub values: Vec<f64>,
}

impl ByTree {
    /// From each tree's columns and values, which are worked out in parallel.
    pub(super) fn collect(
        trees: &Trees,
        control: &Control,
        entries: impl Fn(usize, &Member) -> Result<Vec<(usize, f64)>> + Sync,
    ) -> Result<Self> {
        let mut matrix = Self { starts: vec![0], columns: Vec::new(), values: Vec::new() };
        let of_tree =
            |index| control.check().and_then(|()| entries(index, &trees.members()[index]));
        for_each_ordered(0..trees.members().len(), of_tree, |row| {
            try_reserve(&mut matrix.columns, row.len())?;
            try_reserve(&mut matrix.values, row.len())?;
            matrix.columns.extend(row.iter().map(|entry| entry.0 as i64));
            matrix.values.extend(row.iter().map(|entry| entry.1));
            matrix.starts.push(matrix.values.len() as i64);
            Ok(())
        })?;
        Ok(matrix)
    }
}

/// Trees × features: the total gain of the splits on each feature.
pub fn impurity_decreases(trees: &Trees, control: &Control) -> Result<ByTree> {
    ByTree::collect(trees, control, |_, member| {
        let gains = NodeStats::new(trees, member)?.gain;
        Ok(sum_by_feature(member, |id| gains[id]))
    })
}

/// Trees × features: the number of splits on each feature.
pub fn split_counts(trees: &Trees, control: &Control) -> Result<ByTree> {
    ByTree::collect(trees, control, |_, member| Ok(sum_by_feature(member, |_| 1.0)))
}

fn sum_by_feature(member: &Member, of_split: impl Fn(usize) -> f64) -> Vec<(usize, f64)> {
    let mut sums = foldhash::HashMap::<usize, f64>::default();
    for (id, node) in member.tree.nodes().iter().enumerate().filter(|(_, node)| !node.is_leaf()) {
        *sums.entry(node.feature()).or_default() += of_split(id);
    }
    let mut entries = Vec::from_iter(sums);
    entries.sort_unstable_by_key(|entry| entry.0);
    entries
}
