//! Following each row down each of some trees.

use std::ops::Range;
use std::sync::Arc;

use super::row_block::{RowBlock, for_each_block};
use super::traversal::{LANES, Path, traverse_table};
use crate::data::{FeatureKind, Table};
use crate::tree::{Member, Voting};
use crate::util::error::Result;
use crate::util::parallel::{Control, fill_by_rows};

/// A row's path through a tree costs about as much as converting this many cells.
pub const CELLS_PER_TREE: usize = 48;

/// Some trees of an ensemble, with what is needed to add up their leaves.
#[derive(Clone, Copy)]
pub struct TreeList<'a> {
    /// The kind of each feature.
    pub kinds: &'a [FeatureKind],
    /// The trees.
    pub members: &'a [Arc<Member>],
    /// The number of sums for each row.
    pub n_outputs: usize,
    /// What a leaf adds to them.
    pub voting: Voting,
}

/// The leaf that a row has reached in one tree.
#[derive(Clone, Copy)]
pub struct Arrival<'a> {
    /// The tree's position in the list.
    pub position: usize,
    /// The tree.
    pub member: &'a Member,
    /// The leaf's node id.
    pub id: u32,
}

impl Arrival<'_> {
    /// The leaf's number.
    #[inline]
    pub fn leaf(self) -> usize {
        self.member.leaf_number(self.id)
    }
}

impl TreeList<'_> {
    /// A matrix of `width` values per row of `table`. `record` gets each leaf that a row reaches,
    /// in the order of the trees, with that row's values.
    pub fn visit_leaves<T: Clone + Default + Send>(
        self,
        table: &Table,
        width: usize,
        control: &Control,
        record: impl Fn(Arrival, &mut [T]) + Sync,
    ) -> Result<Vec<T>> {
        let visit = LeafVisit { members: self.members, width, control, record };
        // Converting every cell pays only if the trees read a fair share of them.
        if self.kinds.len() > CELLS_PER_TREE * self.members.len() {
            let fill = |ids: &mut _, rows, output: &mut _| visit.in_place(table, rows, ids, output);
            return fill_by_rows(table.n_rows(), width, 4096, fill);
        }
        for_each_block(table, width, &self.members[0].tree, |block, output| {
            if output.len() < LANES * width {
                visit.row_by_row(block, output)
            } else {
                visit.tree_by_tree(block, output)
            }
        })
    }
}

struct LeafVisit<'a, F> {
    members: &'a [Arc<Member>],
    width: usize,
    control: &'a Control,
    record: F,
}

impl<F> LeafVisit<'_, F> {
    fn in_place<T>(
        &self,
        table: &Table,
        rows: Range<usize>,
        ids: &mut Vec<u32>,
        output: &mut [T],
    ) -> Result<()>
    where
        F: Fn(Arrival, &mut [T]),
    {
        ids.resize(rows.len(), 0);
        for (position, member) in self.members.iter().enumerate() {
            self.control.check()?;
            traverse_table(table, &member.tree, |path| Path::from_root(rows.start + path), ids);
            self.record_tree(position, ids, output);
        }
        Ok(())
    }

    fn tree_by_tree<T>(&self, block: &mut RowBlock, output: &mut [T]) -> Result<()>
    where
        F: Fn(Arrival, &mut [T]),
    {
        for (position, member) in self.members.iter().enumerate() {
            self.control.check()?;
            let ids = block.leaf_ids(&member.tree);
            member.leaves.warm(ids.len());
            self.record_tree(position, ids, output);
        }
        Ok(())
    }

    /// Too few rows cannot fill the lanes, so each goes down several trees at once instead.
    fn row_by_row<T>(&self, block: &RowBlock, output: &mut [T]) -> Result<()>
    where
        F: Fn(Arrival, &mut [T]),
    {
        for (first, members) in (0..).step_by(LANES).zip(self.members.chunks(LANES)) {
            let trees = std::array::from_fn(|lane| &members[lane.min(members.len() - 1)].tree);
            for (row, values) in output.chunks_mut(self.width).enumerate() {
                let ids = block.leaf_ids_of_row(row, trees);
                for ((position, member), id) in (first..).zip(members).zip(ids) {
                    (self.record)(Arrival { position, member, id }, values);
                }
            }
        }
        self.control.check()
    }

    #[inline(always)]
    fn record_tree<T>(&self, position: usize, ids: &[u32], output: &mut [T])
    where
        F: Fn(Arrival, &mut [T]),
    {
        let member = &*self.members[position];
        for (&id, values) in ids.iter().zip(output.chunks_mut(self.width)) {
            (self.record)(Arrival { position, member, id }, values);
        }
    }
}
