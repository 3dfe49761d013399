//! Row ids arranged so that every node's rows are one range.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::{Planned, Split};
use crate::data::{COARSE_BUCKETS, Coarse, CodedColumn, CodedTable, FeatureKind, Key, with_codes};
use crate::kernels::Cpu;
use crate::tree::{NUMBERS, OR_FACTORS, OR_MISSING, Test, Tree};

/// The rows that a tree learns from, and those that only go down with it.
#[derive(Default)]
pub struct BagRows {
    /// The rows in the bag.
    pub learners: NodeRows,
    /// The rows left out.
    pub passengers: NodeRows,
    /// Up to this many passengers stay in a node when it is split. See [`NodeRows::stops`].
    pub most_left_behind: usize,
}

impl BagRows {
    /// Divides the rows of the leaves that `tree` has just split, in this order.
    #[inline]
    pub fn divide(&mut self, table: &CodedTable, tree: &Tree, made: &[Planned]) {
        for Planned { id, split, .. } in made {
            let column = (&table.columns[split.feature as usize], table.cpu);
            self.learners.divide_searched(*id, column, split, tree);
            if self.passengers.range(*id).len() > self.most_left_behind {
                self.passengers.divide(*id, column, tree);
            } else {
                self.passengers.ranges.extend([0..0, 0..0]);
            }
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

    /// The last node that each of a table's `n_rows` reached; 0 if it is not among these.
    pub fn stops(&self, n_rows: usize) -> Vec<u32> {
        // Marking where each node starts avoids a loop per node, whose length is unpredictable.
        let mut starts_here = vec![0; self.rows.len() + 1];
        for (range, mark) in self.ranges.iter().zip(1..) {
            let place =
                select_unpredictable(range.is_empty(), self.rows.len(), range.start as usize);
            starts_here[place] = mark;
        }
        let (mut stops, mut current) = (vec![0; n_rows], 0);
        for (&row, &started) in self.rows.iter().zip(&starts_here) {
            current = select_unpredictable(started > 0, started, current);
            stops[row as usize] = current - 1;
        }
        stops
    }

    pub(super) fn all(&self) -> &[u32] {
        &self.rows
    }

    #[inline]
    pub(super) fn range(&self, id: u32) -> Range<u32> {
        self.ranges[id as usize].clone()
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
        if column.kind == FeatureKind::Ordered && range.len() > 2 * keys.len().ilog2() as usize {
            // Asking where the codes change sides is then cheaper than asking for each row.
            let last_left =
                column.keys[1..].partition_point(|&key| !tree.sends_right::<NUMBERS>(node, key));
            let missing_goes_right = tree.sends_right::<OR_MISSING>(node, Key::MISSING);
            self.divide_after(id, (column, cpu), last_left as u32, missing_goes_right);
        } else if keys.len() <= 0x100 && range.len() > 2 * keys.len() + 32 {
            let mut ways = [false; 0x100];
            (0..keys.len()).for_each(|stored| ways[stored] = by_key(stored as u32));
            self.divide_by(id, (column, cpu), |stored| ways[stored as u8 as usize]);
        } else {
            self.divide_by(id, (column, cpu), by_key);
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
        self.divide_after(id, (column, cpu), split.last_left_code, missing_goes_right);
    }

    #[inline]
    fn divide_after(
        &mut self,
        id: u32,
        (column, cpu): (&CodedColumn, Cpu),
        last_left: u32,
        missing_goes_right: bool,
    ) {
        // As with keys, subtracting 1 wraps a missing row's 0 above every other code.
        let nudge = i32::from(missing_goes_right & (column.offset == 0));
        let above = |offset: u32, last_left: u32| {
            let (shift, first_right) = (offset as i32 - nudge, last_left + 1 - nudge as u32);
            move |stored: u32| stored.wrapping_add_signed(shift) >= first_right
        };
        if let Some(Coarse { bytes, run }) = &column.coarse
            && self.range(id).len() >= COARSE_BUCKETS as usize
            && last_left.is_multiple_of(*run)
        {
            let goes_right = above(0, last_left / run);
            return self.divide_rows(id, |rows| {
                cpu.partition_by(rows, bytes, |byte| goes_right(byte.into()))
            });
        }
        self.divide_by(id, (column, cpu), above(column.offset, last_left));
    }

    #[inline]
    #[allow(clippy::useless_conversion, reason = "one body serves every width")]
    fn divide_by(
        &mut self,
        id: u32,
        (column, cpu): (&CodedColumn, Cpu),
        goes_right: impl Fn(u32) -> bool,
    ) {
        with_codes!(&column.stored, stored => {
            self.divide_rows(id, |rows| cpu.partition_by(rows, stored, |code| goes_right(code.into())));
        }, sparse => {
            let mut code_of = sparse.reader();
            self.divide_rows(id, |(rows, scratch)| cpu.partition(rows, scratch, |row| goes_right(code_of(row))));
        });
    }

    #[inline]
    fn divide_rows(
        &mut self,
        id: u32,
        partition: impl FnOnce((&mut [u32], &mut Vec<u32>)) -> usize,
    ) {
        let Range { start, end } = self.range(id);
        let middle = start
            + partition((&mut self.rows[start as usize..end as usize], &mut self.scratch)) as u32;
        self.ranges.extend([start..middle, middle..end]);
    }
}
