//! A list of trees, and what they say about new rows.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::bytewise::Bytewise;
use super::{Member, Voting};
use crate::criterion::Impurity;
use crate::data::{FeatureKind, Table};
use crate::error::{Result, ensure};
use crate::kernels::ByteTree;
use crate::parallel::{Control, fill_by_rows};
use crate::predict::{LANES, finish_trips_in_place, for_each_block};

/// A row's way through a tree costs about as much as converting this many cells.
const CELLS_PER_TREE: usize = 48;
/// A block of bytes costs much the same however few rows it holds.
const MIN_ROWS_FOR_BYTES: usize = 16;

/// Trees over the same features, whose opinions are added.
pub struct Trees {
    kinds: Vec<FeatureKind>,
    width: usize,
    pub(super) voting: Voting,
    pub(super) impurity: Impurity,
    members: Vec<Arc<Member>>,
    bytewise: OnceLock<Option<Bytewise>>,
    used_features: OnceLock<Vec<u32>>,
}

impl Trees {
    pub(crate) fn new(
        kinds: Vec<FeatureKind>,
        width: usize,
        (voting, impurity): (Voting, Impurity),
        members: Vec<Arc<Member>>,
    ) -> Self {
        Self {
            kinds,
            width,
            voting,
            impurity,
            members,
            bytewise: OnceLock::new(),
            used_features: OnceLock::new(),
        }
    }

    /// The kind of each feature.
    pub fn kinds(&self) -> &[FeatureKind] {
        &self.kinds
    }

    /// The number of sums for a row: one per class or score, or one.
    pub fn width(&self) -> usize {
        self.width
    }

    /// What a member's opinion is.
    pub fn voting(&self) -> Voting {
        self.voting
    }

    /// The trees.
    pub fn members(&self) -> &[Arc<Member>] {
        &self.members
    }

    /// The features that some node reads, in order. Without any split that is the first.
    pub fn used_features(&self) -> &[u32] {
        self.used_features.get_or_init(|| {
            let mut is_used = vec![false; self.kinds.len()];
            let nodes = self.members.iter().flat_map(|member| member.tree.nodes());
            nodes.for_each(|node| is_used[node.feature()] |= !node.is_leaf());
            is_used[0] |= !is_used.contains(&true);
            (0..).zip(is_used).filter_map(|(feature, is_used)| is_used.then_some(feature)).collect()
        })
    }

    /// Rows × [`Trees::width`]: the opinions of the members `trees`, added in order.
    pub fn sums(&self, table: &Table, trees: Range<usize>, control: &Control) -> Result<Vec<f64>> {
        self.check(table, &trees)?;
        if let Some(bytewise) = self.bytewise_for(table.n_rows(), trees.len()) {
            return bytewise.sums(self, table, trees, control);
        }
        self.visit(table, trees, self.width, control, |_, member, id, sums| {
            member.add_opinion(member.leaf_number(id), self.voting, sums);
        })
    }

    /// Rows × trees: each member's [`Member::prediction`].
    pub fn predict_trees(
        &self,
        table: &Table,
        trees: Range<usize>,
        control: &Control,
    ) -> Result<Vec<f64>> {
        self.visit(table, trees.clone(), trees.len(), control, |position, member, id, row| {
            row[position] = member.prediction(member.leaf_number(id));
        })
    }

    /// Rows × trees: the node id of the leaf that each row reaches.
    pub fn apply(&self, table: &Table, trees: Range<usize>, control: &Control) -> Result<Vec<i64>> {
        self.visit(table, trees.clone(), trees.len(), control, |position, _, id, row| {
            row[position] = id.into();
        })
    }

    /// Checks that the table and the range of trees suit the model.
    pub fn check(&self, table: &Table, trees: &Range<usize>) -> Result<()> {
        let is_own = std::ptr::eq(table.kinds(), self.kinds()) || table.kinds() == self.kinds;
        ensure!(is_own, "the table's columns are not the model's");
        let n_trees = self.members.len();
        ensure!(!trees.is_empty() && trees.end <= n_trees, "the model has {n_trees} trees");
        Ok(())
    }

    /// Roughly the nanoseconds that one thread takes to send rows through some of the trees.
    pub fn cost(&self, n_rows: usize, n_trees: usize) -> usize {
        let is_bytewise =
            n_rows >= MIN_ROWS_FOR_BYTES && matches!(self.bytewise.get(), Some(Some(_)));
        let per_tree = if is_bytewise { 2 } else { 10 };
        n_rows.saturating_mul(n_trees * per_tree + self.kinds.len().min(CELLS_PER_TREE * n_trees))
    }

    /// Bytes pay if many rows go through a good share of the trees, or if few columns are used.
    fn bytewise_for(&self, n_rows: usize, n_trees: usize) -> Option<&Bytewise> {
        let n_leaves = self.members[0].tree.n_leaves();
        let has_enough_rows = if n_leaves > ByteTree::MAX_SPLITS + 1 {
            n_rows >= n_leaves
        } else {
            n_rows >= MIN_ROWS_FOR_BYTES || self.kinds.len() > CELLS_PER_TREE * self.members.len()
        };
        let is_worth_compiling = has_enough_rows && n_trees * 16 >= self.members.len();
        let bytewise =
            is_worth_compiling.then(|| self.bytewise.get_or_init(|| Bytewise::new(self)))?;
        bytewise
            .as_ref()
            .filter(|bytewise| bytewise.coder.n_features() <= CELLS_PER_TREE / 2 * n_trees)
    }

    /// Calls `record` with each member's position, the member, a leaf's id and its row's output.
    fn visit<T: Clone + Default + Send>(
        &self,
        table: &Table,
        trees: Range<usize>,
        width: usize,
        control: &Control,
        record: impl Fn(usize, &Member, u32, &mut [T]) + Sync,
    ) -> Result<Vec<T>> {
        self.check(table, &trees)?;
        // Converting every cell pays only if the trees read a fair share of them.
        if self.kinds.len() > CELLS_PER_TREE * trees.len() {
            return fill_by_rows(
                (table.n_rows(), width),
                4096,
                |ids: &mut Vec<_>, rows, output| {
                    ids.resize(rows.len(), 0);
                    for (position, member) in self.members[trees.clone()].iter().enumerate() {
                        control.check()?;
                        finish_trips_in_place(
                            table,
                            &member.tree,
                            |trip| (rows.start + trip, 0),
                            ids,
                        );
                        ids.iter()
                            .zip(output.chunks_mut(width))
                            .for_each(|(&id, row)| record(position, member, id, row));
                    }
                    Ok(())
                },
            );
        }
        for_each_block(table, (width, &self.members[trees.start].tree), |block, output| {
            let n_rows = output.len() / width;
            if n_rows < LANES {
                for (group, members) in self.members[trees.clone()].chunks(LANES).enumerate() {
                    let lanes =
                        std::array::from_fn(|lane| &members[lane.min(members.len() - 1)].tree);
                    for (row, output) in output.chunks_mut(width).enumerate() {
                        let ends =
                            members.iter().zip(block.leaf_ids_of_row(row, lanes)).enumerate();
                        ends.for_each(|(lane, (member, id))| {
                            record(group * LANES + lane, member, id, output)
                        });
                    }
                }
                return control.check();
            }
            for (position, member) in self.members[trees.clone()].iter().enumerate() {
                control.check()?;
                let ids = block.leaf_ids(&member.tree);
                member.leaves.warm(n_rows);
                for (&id, row) in ids.iter().zip(output.chunks_mut(width)) {
                    record(position, member, id, row);
                }
            }
            Ok(())
        })
    }
}
