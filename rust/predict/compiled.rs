//! Prediction by tests on bytes, which vector instructions apply to 64 rows at once.
//!
//! Each cell is replaced by its rank among the model's thresholds for its feature, so a split
//! becomes a comparison of two bytes. Every split of a tree's [`HotSubtree`] is then applied to
//! every row of a block, with no branch. The few rows that have not reached a leaf by then finish
//! their paths one by one.

use std::mem::take;
use std::ops::Range;
use std::sync::Arc;

use super::byte_columns::{ByteBlock, ByteCoder, BytePlanner};
use super::hot_subtree::{HotSplit, HotSubtree};
use super::traversal::{Path, traverse_table};
use super::tree_list::TreeList;
use crate::data::Table;
use crate::kernels::{BLOCK_ROWS, ByteTree, Bytes, Cpu};
use crate::tree::Member;
use crate::util::error::Result;
use crate::util::parallel::{Control, fill_by_rows};

/// With more outputs than this, leaves that list only their own classes are faster.
const MAX_OUTPUTS_PER_TREE: usize = 32;

/// An ensemble's trees as conditions on columns of bytes.
pub struct CompiledPredictor {
    coder: ByteCoder,
    trees: Vec<CompiledTree>,
}

struct CompiledTree {
    hot: ByteTree,
    /// By leaf index: the inner node from which its rows go on, or 0. Empty if no row does.
    onward: Vec<u32>,
}

#[derive(Default)]
struct BlockBuffers {
    block: ByteBlock,
    /// By output.
    sums: Vec<[f64; BLOCK_ROWS]>,
    /// A 0 for each output.
    zeros: Vec<f64>,
}

impl CompiledPredictor {
    /// `None` if a tree or a factor is too large.
    pub fn new(list: TreeList) -> Option<Self> {
        let hot_subtree = |member: &Arc<Member>| {
            let fits = member.leaves.outputs(list.n_outputs).len() <= MAX_OUTPUTS_PER_TREE;
            fits.then(|| HotSubtree::of(member))?
        };
        let hot_subtrees = list.members.iter().map(hot_subtree).collect::<Option<Vec<_>>>()?;
        let mut planner = BytePlanner::new(list, &hot_subtrees)?;
        let compile =
            |(member, hot): (&Arc<Member>, _)| CompiledTree::new(list, member, hot, &mut planner);
        let trees = list.members.iter().zip(&hot_subtrees).map(compile).collect();
        Some(Self { coder: planner.finish(), trees })
    }

    /// The number of features that it reads for each row.
    pub fn n_features(&self) -> usize {
        self.coder.n_features()
    }

    /// Rows × outputs: the sums of these `trees` of the `list` that it was made from. They equal
    /// those of the other ways to predict, bit for bit.
    pub fn sums(
        &self,
        list: TreeList,
        table: &Table,
        trees: Range<usize>,
        control: &Control,
    ) -> Result<Vec<f64>> {
        let (cpu, n_outputs) = (Cpu::current()?, list.n_outputs);
        let fill = |buffers: &mut BlockBuffers, rows: Range<usize>, output: &mut [f64]| {
            control.check()?;
            let BlockBuffers { block, sums, zeros } = buffers;
            self.coder.code(cpu, table, rows.clone(), block);
            sums.clear();
            sums.resize(n_outputs, [0.0; BLOCK_ROWS]);
            zeros.resize(n_outputs, 0.0);
            let mut leaf_indices = Bytes([0; BLOCK_ROWS]);
            for (tree, member) in self.trees[trees.clone()].iter().zip(&list.members[trees.clone()])
            {
                let outputs = member.leaves.outputs(n_outputs);
                let own = &mut sums[outputs.clone()];
                cpu.add_leaf_values(&tree.hot, &block.columns, rows.len(), own, &mut leaf_indices);
                let arrive = |place: usize, leaf: usize| {
                    member.add_leaf(leaf, list.voting, zeros);
                    outputs.clone().for_each(|k| sums[k][place] += take(&mut zeros[k]));
                };
                if !tree.onward.is_empty() {
                    let indices = &leaf_indices.0[..rows.len()];
                    tree.finish_paths(table, rows.start, indices, member, arrive);
                }
            }
            for (index, sums) in sums.iter().enumerate() {
                let column = output[index..].iter_mut().step_by(n_outputs);
                column.zip(sums).for_each(|(to, sum)| *to = *sum);
            }
            Ok(())
        };
        fill_by_rows(table.n_rows(), n_outputs, BLOCK_ROWS, fill)
    }
}

impl CompiledTree {
    fn new(list: TreeList, member: &Member, hot: &HotSubtree, planner: &mut BytePlanner) -> Self {
        let node = |id: u32| member.tree.nodes()[id as usize];
        let restate = |&HotSplit { id, leaf_index }: &HotSplit| {
            planner.restate(leaf_index, node(id).feature(), member.tree.condition(node(id)))
        };
        let splits = hot.splits.iter().map(restate).collect();
        let ends = hot.ends.iter().filter(|_| hot.ends.len() < member.tree.n_leaves());
        Self {
            hot: ByteTree::new(splits, values_by_leaf_index(list, member, hot)),
            onward: ends.map(|&id| if node(id).is_leaf() { 0 } else { id }).collect(),
        }
    }

    /// Follows the rows that go on below the hot subtree, in a block that starts at `first_row`.
    /// `arrive` gets each one's place in the block, and its leaf number.
    fn finish_paths(
        &self,
        table: &Table,
        first_row: usize,
        leaf_indices: &[u8],
        member: &Member,
        mut arrive: impl FnMut(usize, usize),
    ) {
        // Every row is written, and the count advances only for those that go on. A branch here
        // would often be mispredicted.
        let (mut going_on, mut count) = ([(0, 0); BLOCK_ROWS], 0);
        for (place, &leaf_index) in (0u16..).zip(leaf_indices) {
            going_on[count % BLOCK_ROWS] = (place, leaf_index);
            count += usize::from(self.onward[usize::from(leaf_index)] > 0);
        }
        let path = |index: usize| {
            let (place, leaf_index) = going_on[index];
            Path { row: first_row + usize::from(place), node: self.onward[usize::from(leaf_index)] }
        };
        let ids = &mut [0; BLOCK_ROWS][..count];
        traverse_table(table, &member.tree, path, ids);
        for (&(place, _), &id) in going_on.iter().zip(&*ids) {
            arrive(place.into(), member.leaf_number(id));
        }
    }
}

/// Outputs × leaf indices, with 0 where the rows go on below the hot subtree.
fn values_by_leaf_index(list: TreeList, member: &Member, hot: &HotSubtree) -> Vec<f64> {
    let (outputs, n_leaves) = (member.leaves.outputs(list.n_outputs), hot.ends.len());
    let (mut values, mut sums) = (vec![0.0; outputs.len() * n_leaves], vec![0.0; list.n_outputs]);
    for (leaf_index, &id) in hot.ends.iter().enumerate() {
        if member.tree.nodes()[id as usize].is_leaf() {
            member.add_leaf(member.leaf_number(id), list.voting, &mut sums);
        }
        let column = values[leaf_index..].iter_mut().step_by(n_leaves);
        column.zip(&mut sums[outputs.clone()]).for_each(|(value, sum)| *value = take(sum));
    }
    values
}
