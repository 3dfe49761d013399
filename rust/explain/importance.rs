//! How much each feature is used.

use crate::learner::model::Model;
use crate::model::Ensemble;
use crate::tree::{Member, NodeStats};
use crate::util::error::Result;
use crate::util::memory::try_reserve;
use crate::util::parallel::{Control, for_each_ordered};

/// A matrix in compressed sparse rows. Importances have a row for each tree, and on a wide table a
/// tree uses few of the columns.
pub struct CsrMatrix {
    /// Row `i` owns the entries `starts[i]..starts[i + 1]`.
    pub starts: Vec<i64>,
    /// The entries' columns.
    pub columns: Vec<i64>,
    /// Their values.
    pub values: Vec<f64>,
}

impl Default for CsrMatrix {
    fn default() -> Self {
        Self { starts: vec![0], columns: Vec::new(), values: Vec::new() }
    }
}

impl CsrMatrix {
    /// Appends a row of columns with their values.
    pub fn push_row(&mut self, entries: impl ExactSizeIterator<Item = (usize, f64)>) -> Result<()> {
        try_reserve(&mut self.columns, entries.len())?;
        try_reserve(&mut self.values, entries.len())?;
        for (column, value) in entries {
            self.columns.push(column as i64);
            self.values.push(value);
        }
        self.starts.push(self.values.len() as i64);
        Ok(())
    }

    /// From each tree's columns and values, which are worked out in parallel.
    pub(super) fn by_tree(
        ensemble: &Ensemble,
        control: &Control,
        entries: impl Fn(usize, &Member) -> Result<Vec<(usize, f64)>> + Sync,
    ) -> Result<Self> {
        let mut matrix = Self::default();
        let of_tree =
            |index| control.check().and_then(|()| entries(index, &ensemble.members()[index]));
        for_each_ordered(0..ensemble.members().len(), of_tree, |row| {
            matrix.push_row(row.into_iter())
        })?;
        Ok(matrix)
    }
}

/// Trees × features: the total gain of the splits on each feature.
pub fn impurity_decreases(model: &Model, control: &Control) -> Result<CsrMatrix> {
    CsrMatrix::by_tree(model.ensemble(), control, |_, member| {
        let gains = model.impurities(member, &NodeStats::new(member)?).gain;
        Ok(sum_by_feature(member, |id| gains[id]))
    })
}

/// Trees × features: the number of splits on each feature.
pub fn split_counts(ensemble: &Ensemble, control: &Control) -> Result<CsrMatrix> {
    CsrMatrix::by_tree(ensemble, control, |_, member| Ok(sum_by_feature(member, |_| 1.0)))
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
