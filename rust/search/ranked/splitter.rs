//! Keeping the rows of a tree's nodes, and handing its new leaves to a search.

use std::ops::Range;

use super::open_node::{NodeState, OpenNode};
use crate::data::CodedTable;
use crate::search::{BagRows, NewLeaf, PendingSplit, Splitter};
use crate::tree::Tree;
use crate::util::error::Result;
use crate::util::rng::NodeRng;

/// Searches nodes by visiting their rows, on one thread or on many.
pub trait BatchSearch {
    /// Appends the best split of each of the `nodes` that has an allowed one. `rows` is the tree's
    /// whole list.
    fn find(
        &mut self,
        rows: &[u32],
        nodes: &mut [OpenNode],
        found: &mut Vec<PendingSplit<NodeState>>,
    ) -> Result<()>;
}

/// The [`Splitter`] of trees and forests.
pub struct RankedSplitter<'a, S> {
    table: &'a CodedTable,
    search: S,
    /// The rows, by node.
    pub rows: BagRows,
    /// The newest leaves, in the order of their ids.
    open: Vec<OpenNode>,
    /// Leaves with these numbers of rows are not searched, but set aside in `postponed`.
    pub sizes_to_postpone: Range<usize>,
    /// Those leaves.
    pub postponed: Vec<OpenNode>,
}

impl<'a, S> RankedSplitter<'a, S> {
    /// Starts from one leaf.
    pub fn new(table: &'a CodedTable, search: S, rows: BagRows, leaf: OpenNode) -> Self {
        Self {
            table,
            search,
            rows,
            open: vec![leaf],
            sizes_to_postpone: 0..0,
            postponed: Vec::new(),
        }
    }
}

impl<S: BatchSearch> Splitter for RankedSplitter<'_, S> {
    type State = NodeState;

    fn find(&mut self, leaves: &[NewLeaf], found: &mut Vec<PendingSplit<NodeState>>) -> Result<()> {
        if leaves.len() < self.open.len() {
            self.open.retain(|node| leaves.binary_search(&node.leaf).is_ok());
        }
        if !self.sizes_to_postpone.is_empty() {
            let is_postponed =
                |node: &mut OpenNode| self.sizes_to_postpone.contains(&node.rows.len());
            self.postponed.extend(self.open.extract_if(.., is_postponed));
        }
        self.search.find(self.rows.in_bag.all(), &mut self.open, found)
    }

    fn divide(&mut self, tree: &Tree, made: &[PendingSplit<NodeState>]) {
        self.rows.divide(self.table, tree, made);
        self.open.clear();
        for &PendingSplit { leaf, state, .. } in made {
            let left = tree.nodes()[leaf.id as usize].left();
            let mut seeds = NodeRng::of_node(!state.seed);
            for id in [left, left + 1] {
                self.open.push(OpenNode {
                    leaf: NewLeaf { id, depth: leaf.depth + 1 },
                    rows: self.rows.in_bag.range(id),
                    state: NodeState { seed: seeds.bits(), ..state },
                });
            }
        }
    }
}
