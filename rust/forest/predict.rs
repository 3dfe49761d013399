//! What a forest and its members say about new rows.

use std::ops::Range;

use super::{Forest, Member};
use crate::data::Table;
use crate::error::{Result, ensure};
use crate::parallel::Control;
use crate::predict::for_each_block;

impl Forest {
    /// Rows × [`Forest::width`]: the opinions of the members `trees`, added in order.
    /// Divided by the number of members, these are the probabilities or the prediction.
    pub fn sums(&self, table: &Table, trees: Range<usize>, control: &Control) -> Result<Vec<f64>> {
        let voting = self.settings.voting;
        self.visit(table, trees, self.width(), control, |_, member, id, sums| {
            member.add_opinion(member.tree.nodes()[id as usize].leaf_number(), voting, sums);
        })
    }

    /// Rows × trees: each member's mean, or the class that it votes for.
    pub fn predict_trees(
        &self,
        table: &Table,
        trees: Range<usize>,
        control: &Control,
    ) -> Result<Vec<f64>> {
        self.visit(table, trees.clone(), trees.len(), control, |position, member, id, row| {
            row[position] = member.prediction(member.tree.nodes()[id as usize].leaf_number());
        })
    }

    /// Rows × trees: the node id of the leaf that each row reaches.
    pub fn apply(&self, table: &Table, trees: Range<usize>, control: &Control) -> Result<Vec<i64>> {
        self.visit(table, trees.clone(), trees.len(), control, |position, _, id, row| {
            row[position] = id.into();
        })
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
        ensure!(table.kinds() == self.kinds, "the table's columns are not the model's");
        let n_trees = self.members.len();
        ensure!(!trees.is_empty() && trees.end <= n_trees, "the model has {n_trees} trees");
        for_each_block(table, width, |block, output| {
            for (position, member) in self.members[trees.clone()].iter().enumerate() {
                control.check()?;
                member.leaves.warm(output.len() / width);
                for (&id, row) in
                    block.leaf_ids(&member.tree).iter().zip(output.chunks_exact_mut(width))
                {
                    record(position, member, id, row);
                }
            }
            Ok(())
        })
    }
}
