//! Row ids arranged so that every node's rows are one range.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::{Planned, Split};
use crate::data::{CodedColumn, CodedTable, FeatureKind, with_codes};
use crate::kernels::Cpu;
use crate::tree::{OR_FACTORS, OR_MISSING, Test, Tree};

/// The rows that a tree learns from, and those that only go down with it.
#[derive(Default)]
pub struct BagRows {
    /// The rows in the bag.
    pub learners: NodeRows,
    /// The rows left out.
    pub passengers: NodeRows,
}

impl BagRows {
    /// Divides the rows of the leaves that `tree` has just split, in this order.
    #[inline]
    pub fn divide(&mut self, table: &CodedTable, tree: &Tree, made: &[Planned]) {
        for Planned { id, split, .. } in made {
            let column = (&table.columns[split.feature as usize], table.cpu);
            self.learners.divide_searched(*id, column, split, tree);
            self.passengers.divide(*id, column, tree);
        }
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

    /// Sends some rows of `table` down a finished tree.
    pub fn replay(&mut self, table: &CodedTable, range: Range<usize>, tree: &Tree) {
        self.restart(|rows| rows.extend(range.start as u32..range.end as u32));
        for id in tree.splits_in_order() {
            let column = &table.columns[tree.nodes()[id as usize].feature()];
            self.divide(id, (column, table.cpu), tree);
        }
    }

    /// The rows of one node.
    #[inline]
    pub fn of(&self, id: u32) -> &[u32] {
        &self.rows[self.range(id)]
    }

    /// The rows of each leaf of `tree`, by leaf number, in the order in which they were given.
    pub fn by_leaf<'a>(
        &'a self,
        tree: &Tree,
    ) -> impl ExactSizeIterator<Item = &'a [u32]> + use<'a> {
        tree.leaf_ids().into_iter().map(|id| self.of(id))
    }

    /// The leaf number of each of a table's `n_rows`; 0 for the rows that are not among these.
    pub fn leaf_of_each(&self, tree: &Tree, n_rows: usize) -> Vec<u32> {
        // Marking where each leaf starts avoids a loop per leaf, whose length is unpredictable.
        let mut starts_here = vec![0; self.rows.len() + 1];
        for (id, number) in tree.leaf_ids().into_iter().zip(1..) {
            let range = self.range(id);
            let place = select_unpredictable(range.is_empty(), self.rows.len(), range.start);
            starts_here[place] = number;
        }
        let (mut leaves, mut current) = (vec![0; n_rows], 0);
        for (&row, &started) in self.rows.iter().zip(&starts_here) {
            current = select_unpredictable(started > 0, started, current);
            leaves[row as usize] = current - 1;
        }
        leaves
    }

    pub(super) fn all(&self) -> &[u32] {
        &self.rows
    }

    #[inline]
    pub(super) fn range(&self, id: u32) -> Range<usize> {
        let range = &self.ranges[id as usize];
        range.start as usize..range.end as usize
    }

    /// Divides the rows of node `id`, the latest to be split, as prediction would.
    #[inline]
    fn divide(&mut self, id: u32, (column, cpu): (&CodedColumn, Cpu), tree: &Tree) {
        let range = self.ranges[id as usize].clone();
        if range.is_empty() {
            return self.ranges.extend([range.clone(), range]);
        }
        let node = tree.nodes()[id as usize];
        let keys = &column.keys[column.offset as usize..];
        let by_key = |stored: u32| tree.sends_right::<OR_FACTORS>(node, keys[stored as usize]);
        if keys.len() <= 0x100 && self.range(id).len() > 2 * keys.len() + 32 {
            // Asking once for each code is then cheaper than once for each row.
            let mut ways = [false; 0x100];
            (0..keys.len()).for_each(|stored| ways[stored] = by_key(stored as u32));
            self.divide_by(id, (column, cpu), |stored| ways[stored as u8 as usize]);
        } else if column.kind != FeatureKind::Ordered {
            self.divide_by(id, (column, cpu), by_key);
        } else {
            self.divide_by(id, (column, cpu), |stored| {
                tree.sends_right::<OR_MISSING>(node, keys[stored as usize])
            });
        }
    }

    /// As [`Self::divide`], for the rows that the split was found on. None of them lies between a
    /// threshold's two neighbours, so their codes decide without a look at the values.
    #[inline]
    fn divide_searched(
        &mut self,
        id: u32,
        (column, cpu): (&CodedColumn, Cpu),
        split: &Split,
        tree: &Tree,
    ) {
        let Test::Threshold { missing_goes_right, .. } = split.test else {
            return self.divide(id, (column, cpu), tree);
        };
        // As with keys, subtracting 1 wraps a missing row's 0 above every other code.
        let nudge = u32::from(missing_goes_right && column.offset == 0);
        let last_left = split.last_left_code - column.offset - nudge;
        if nudge == 0 {
            self.divide_by(id, (column, cpu), move |stored| stored > last_left);
        } else {
            self.divide_by(id, (column, cpu), move |stored| stored.wrapping_sub(1) > last_left);
        }
    }

    #[inline]
    #[allow(clippy::useless_conversion, reason = "one body serves every width")]
    fn divide_by(
        &mut self,
        id: u32,
        (column, cpu): (&CodedColumn, Cpu),
        goes_right: impl Fn(u32) -> bool,
    ) {
        let Range { start, end } = self.ranges[id as usize];
        let rows = &mut self.rows[start as usize..end as usize];
        let n_left = with_codes!(&column.stored, stored => {
            let stored = stored.as_slice();
            cpu.partition(rows, &mut self.scratch, move |row| goes_right(stored[row as usize].into()))
        }, sparse => {
            let mut code_of = sparse.reader();
            cpu.partition(rows, &mut self.scratch, |row| goes_right(code_of(row)))
        });
        let middle = start + n_left as u32;
        self.ranges.extend([start..middle, middle..end]);
    }
}
