//! Row ids arranged so that every node's rows are one range.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::code_condition::{CodeThreshold, routing_by_key};
use super::split::Split;
use super::splitter::{NewLeaf, PendingSplit};
use crate::data::{COARSE_BUCKETS, Coarse, CodedColumn, CodedTable, with_codes};
use crate::kernels::{Cpu, partition};
use crate::tree::{SplitCondition, Tree};

/// A node's out-of-bag rows are not divided if there are no more than this. So few rows get through
/// the finished subtree faster than they are divided node by node. [`NodeRows::last_nodes`] says
/// where they stopped.
const MOST_LEFT_BEHIND: usize = 32;

/// The rows of a growing tree. Those out of the bag go down with it, which saves predicting them.
#[derive(Default)]
pub struct BagRows {
    /// The rows in the bag.
    pub in_bag: NodeRows,
    /// The rows left out.
    pub out_of_bag: NodeRows,
}

impl BagRows {
    /// Divides the rows of the leaves that `tree` has just split, in this order.
    #[inline]
    pub fn divide<State>(&mut self, table: &CodedTable, tree: &Tree, made: &[PendingSplit<State>]) {
        for &PendingSplit { leaf: NewLeaf { id, .. }, ref split, .. } in made {
            let column = &table.columns[split.feature as usize];
            self.in_bag.divide_searched(id, column, table.cpu, split, tree);
            if self.out_of_bag.range(id).len() > MOST_LEFT_BEHIND {
                self.out_of_bag.divide(id, column, table.cpu, tree, split.last_left_codes.clone());
            } else {
                self.out_of_bag.ranges.extend([0..0, 0..0]);
            }
        }
    }

    /// Numbers the rows of a leaf from 0, those in the bag first, and returns their former ids.
    pub fn renumber(&mut self, id: u32) -> Vec<u32> {
        let former = [self.in_bag.of(id), self.out_of_bag.of(id)].concat();
        self.rows_mut(id).zip(0..).for_each(|(row, new)| *row = new);
        former
    }

    /// Undoes [`Self::renumber`], however the node has been divided since.
    pub fn restore(&mut self, id: u32, former: &[u32]) {
        self.rows_mut(id).for_each(|row| *row = former[*row as usize]);
    }

    fn rows_mut(&mut self, id: u32) -> impl Iterator<Item = &mut u32> {
        [&mut self.in_bag, &mut self.out_of_bag].into_iter().flat_map(move |own| {
            let Range { start, end } = own.range(id);
            &mut own.rows[start as usize..end as usize]
        })
    }
}

/// The rows of each node of a growing tree.
#[derive(Default)]
pub struct NodeRows {
    rows: Vec<u32>,
    ranges: Vec<Range<u32>>,
    scratch: Vec<u32>,
}

impl NodeRows {
    /// Starts a new tree, with the rows that `fill` adds in its root.
    pub fn restart(&mut self, fill: impl FnOnce(&mut Vec<u32>)) {
        self.rows.clear();
        fill(&mut self.rows);
        self.ranges.clear();
        self.ranges.push(0..self.rows.len() as u32);
    }

    /// Sends all rows of `table` down a finished tree.
    pub fn replay(&mut self, table: &CodedTable, tree: &Tree) {
        self.restart(|rows| rows.extend(0..table.n_rows as u32));
        for id in tree.splits_in_order() {
            let column = &table.columns[tree.nodes()[id as usize].feature()];
            self.divide(id, column, table.cpu, tree, column.all_codes());
        }
    }

    /// The rows of one node.
    #[inline]
    pub fn of(&self, id: u32) -> &[u32] {
        let Range { start, end } = self.range(id);
        &self.rows[start as usize..end as usize]
    }

    /// The rows of each leaf of `tree`, by leaf number, in the order in which they were given.
    pub fn by_leaf<'a>(
        &'a self,
        tree: &Tree,
    ) -> impl ExactSizeIterator<Item = &'a [u32]> + use<'a> {
        tree.leaf_ids().into_iter().map(|id| self.of(id))
    }

    /// The last node that each row in `range` reached; 0 if it is not among these.
    pub fn last_nodes(&self, range: Range<usize>) -> Vec<u32> {
        // A loop over each node's rows would have an unpredictable length. So each node only marks
        // where it starts, children over their parents, and one pass carries the marks along the
        // rows.
        let mut starts_here = vec![0; self.rows.len() + 1];
        for (range, id_plus_one) in self.ranges.iter().zip(1..) {
            let place =
                select_unpredictable(range.is_empty(), self.rows.len(), range.start as usize);
            starts_here[place] = id_plus_one;
        }
        let (mut stops, mut current) = (vec![0; range.len()], 0);
        for (&row, &started) in self.rows.iter().zip(&starts_here) {
            current = select_unpredictable(started > 0, started, current);
            stops[row as usize - range.start] = current - 1;
        }
        stops
    }

    pub(crate) fn all(&self) -> &[u32] {
        &self.rows
    }

    #[inline]
    pub(crate) fn range(&self, id: u32) -> Range<u32> {
        self.ranges[id as usize].clone()
    }

    /// Divides the rows of node `id`, the latest to be split, as prediction would.
    /// The last code that a threshold sends left is among the `candidates`.
    #[inline]
    pub(super) fn divide(
        &mut self,
        id: u32,
        column: &CodedColumn,
        cpu: Cpu,
        tree: &Tree,
        candidates: Range<u32>,
    ) {
        let (n_rows, n_codes) = (self.range(id).len(), column.n_stored_codes());
        let node = tree.nodes()[id as usize];
        let goes_right = routing_by_key(column, tree, node);
        // Working out the side of each code once is cheaper than doing so for many rows.
        if n_rows > 2 * n_codes.ilog2() as usize
            && let Some(above) = CodeThreshold::of_node(column, tree, node, candidates)
        {
            self.divide_by(id, column, cpu, move |stored| above.holds(stored));
        } else if n_codes <= 0x100 && n_rows > 2 * n_codes + 32 {
            let mut ways = [false; 0x100];
            (0..n_codes).for_each(|stored| ways[stored] = goes_right(stored as u32));
            self.divide_by(id, column, cpu, |stored| ways[stored as u8 as usize]);
        } else {
            self.divide_by(id, column, cpu, goes_right);
        }
    }

    /// As [`Self::divide`], for the rows that the split was found on. None of them lies between a
    /// threshold's two neighbours, so their codes decide without a look at the values.
    #[inline]
    fn divide_searched(
        &mut self,
        id: u32,
        column: &CodedColumn,
        cpu: Cpu,
        split: &Split,
        tree: &Tree,
    ) {
        let SplitCondition::Threshold { missing_goes_right, .. } = split.condition else {
            return self.divide(id, column, cpu, tree, column.all_codes());
        };
        let last_left = split.last_left_codes.start;
        let above = |last_left, offset| {
            CodeThreshold::new(last_left, missing_goes_right, offset).expect("a row goes left")
        };
        if let Some(Coarse { bytes, run }) = &column.coarse
            && self.range(id).len() >= COARSE_BUCKETS as usize
            && last_left.is_multiple_of(*run)
        {
            let above = above(last_left / run, 0);
            return self.divide_rows(id, |rows, scratch| {
                cpu.partition_by(rows, scratch, bytes, |byte| above.holds(byte.into()))
            });
        }
        let above = above(last_left, column.offset);
        self.divide_by(id, column, cpu, move |stored| above.holds(stored));
    }

    #[inline]
    #[allow(clippy::useless_conversion, reason = "one body serves every width")]
    fn divide_by(
        &mut self,
        id: u32,
        column: &CodedColumn,
        cpu: Cpu,
        goes_right: impl Fn(u32) -> bool,
    ) {
        with_codes!(&column.stored, stored => {
            self.divide_rows(id, |rows, scratch| cpu.partition_by(rows, scratch, stored, |code| goes_right(code.into())));
        }, sparse => {
            let mut code_of = sparse.reader();
            self.divide_rows(id, |rows, scratch| partition(rows, scratch, |row| goes_right(code_of(row))));
        });
    }

    #[inline]
    fn divide_rows(&mut self, id: u32, reorder: impl FnOnce(&mut [u32], &mut Vec<u32>) -> usize) {
        let Range { start, end } = self.range(id);
        let middle =
            start + reorder(&mut self.rows[start as usize..end as usize], &mut self.scratch) as u32;
        self.ranges.extend([start..middle, middle..end]);
    }
}
