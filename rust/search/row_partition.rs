//! Keeping track of which leaf of a boosted tree each of some consecutive rows is in.
//!
//! In a tree of up to 256 leaves each row has a leaf index of one byte, which a split updates with
//! vector instructions. A larger tree keeps a list of rows for each node, since a pass over all
//! rows for each split would then cost too much.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::code_condition::{CodeThreshold, routing_as_set, routing_by_key};
use super::node_rows::NodeRows;
use crate::data::{CodedColumn, CodedTable, Codes, with_codes};
use crate::kernels::{ByteTree, Cpu, LeafIndices, RowList, WORD_ROWS, add_parts};
use crate::tree::Tree;
use crate::util::rng::Rng;

/// The rows in a byte of bits.
const BYTE_ROWS: usize = 8;

/// A split, ready for the rows of any part of a table.
pub struct PreparedSplit<'a> {
    id: u32,
    tree: &'a Tree,
    column: &'a CodedColumn,
    above: Option<CodeThreshold>,
    set: Option<u128>,
    cpu: Cpu,
}

impl<'a> PreparedSplit<'a> {
    /// The split of node `id`.
    pub fn new(table: &'a CodedTable, tree: &'a Tree, id: u32) -> Self {
        let node = tree.nodes()[id as usize];
        let column = &table.columns[node.feature()];
        let above = CodeThreshold::of_node(column, tree, node, column.all_codes());
        let set = if above.is_none() { routing_as_set(column, tree, node) } else { None };
        Self { id, tree, column, above, set, cpu: table.cpu }
    }
}

/// The leaf of each of some consecutive rows. The tree learns only from the rows in the bag, but
/// all rows get its leaf values.
#[derive(Default)]
pub struct RowPartition {
    rows: Range<usize>,
    leaf_indices: LeafIndices,
    lists: Option<NodeRows>,
    /// By node id.
    nodes: Vec<NodeInPartition>,
    /// With lists, each row's leaf index once the tree is finished.
    wide_indices: Vec<u32>,
    scratch: RowList,
}

#[derive(Clone, Copy)]
struct NodeInPartition {
    n_in_bag: u32,
    /// As in [`Tree::leaf_indices`].
    leaf_index: u32,
}

impl RowPartition {
    /// Puts these rows in the root of a new tree of up to `max_leaves`, all of them in the bag.
    pub fn restart(&mut self, rows: Range<usize>, max_leaves: usize) {
        let LeafIndices { bytes, in_bag } = &mut self.leaf_indices;
        in_bag.clear();
        in_bag.extend(
            rows.clone()
                .step_by(WORD_ROWS)
                .map(|first| u64::MAX >> WORD_ROWS.saturating_sub(rows.end - first)),
        );
        bytes.clear();
        if max_leaves <= ByteTree::MAX_SPLITS + 1 {
            self.lists = None;
            bytes.resize(in_bag.len(), [0; WORD_ROWS]);
        } else {
            let all = rows.start as u32..rows.end as u32;
            self.lists.get_or_insert_default().restart(|list| list.extend(all));
        }
        self.nodes.clear();
        self.nodes.push(NodeInPartition { n_in_bag: rows.len() as u32, leaf_index: 0 });
        self.rows = rows;
    }

    /// Leaves only `count` random rows in the bag.
    pub fn subsample(&mut self, count: usize, rng: &mut Rng) {
        let (n_rows, bits) = (self.rows.len(), &mut self.leaf_indices.in_bag);
        // Rows are picked until enough different ones have come up. Picking the smaller of the two
        // sets keeps repeats rare.
        let mut picked = vec![0u64; bits.len()];
        let mut n_due = count.min(n_rows - count);
        while n_due > 0 {
            let place = rng.below(n_rows);
            let (word, bit) = (&mut picked[place / WORD_ROWS], 1 << (place % WORD_ROWS));
            n_due -= usize::from(*word & bit == 0);
            *word |= bit;
        }
        for (bits, picked) in bits.iter_mut().zip(picked) {
            *bits &= if count <= n_rows - count { picked } else { !picked };
        }
        self.nodes[0].n_in_bag = count as u32;
    }

    /// Leaves only the rows in the bag whose positions pass the test.
    pub fn keep_in_bag_if(&mut self, is_in_bag: impl Fn(usize) -> bool) {
        for place in (0..self.rows.len()).filter(|&place| !is_in_bag(place)) {
            self.leaf_indices.in_bag[place / WORD_ROWS] &= !(1 << (place % WORD_ROWS));
            self.nodes[0].n_in_bag -= 1;
        }
    }

    /// The number of a node's rows that are in the bag.
    #[inline]
    pub fn count(&self, id: u32) -> usize {
        self.nodes[id as usize].n_in_bag as usize
    }

    /// Appends a leaf's rows that are in the bag, in order.
    #[inline]
    pub fn list(&self, cpu: Cpu, id: u32, list: &mut RowList) {
        let NodeInPartition { n_in_bag: count, leaf_index } = self.nodes[id as usize];
        match &self.lists {
            _ if count == 0 => {}
            None => cpu.list_rows_in_leaf(
                &self.leaf_indices,
                leaf_index as u8,
                self.rows.start as u32,
                count as usize,
                list,
            ),
            Some(lists) if self.has_all_in_bag() => list.extend(lists.of(id).iter().copied()),
            Some(lists) => list.extend(
                lists
                    .of(id)
                    .iter()
                    .copied()
                    .filter(|&row| self.is_in_bag(row as usize - self.rows.start)),
            ),
        }
    }

    /// Calls `visit` with the position of each row that is out of the bag.
    #[inline]
    pub fn for_each_out_of_bag(&self, mut visit: impl FnMut(usize)) {
        for (first, &drawn) in
            (0..self.rows.len()).step_by(WORD_ROWS).zip(&self.leaf_indices.in_bag)
        {
            let mut bits = !drawn & u64::MAX >> WORD_ROWS.saturating_sub(self.rows.len() - first);
            while bits != 0 {
                visit(first + bits.trailing_zeros() as usize);
                bits &= bits - 1;
            }
        }
    }

    /// Makes the tree's next split.
    #[inline]
    pub fn divide(&mut self, split: &PreparedSplit) {
        let NodeInPartition { n_in_bag: count, leaf_index } = self.nodes[split.id as usize];
        let right = self.nodes.len() as u32 + 1;
        let n_right = if let Some(lists) = &mut self.lists {
            lists.divide(split.id, split.column, split.cpu, split.tree, split.column.all_codes());
            let rows = self.lists.as_ref().map_or(&[][..], |lists| lists.of(right));
            let is_in_bag = |&&row: &&u32| self.is_in_bag(row as usize - self.rows.start);
            (if self.has_all_in_bag() { rows.len() } else { rows.iter().filter(is_in_bag).count() })
                as u32
        } else if count == 0 && self.has_all_in_bag() {
            0
        } else {
            self.move_rows(split, [leaf_index as u8, (right / 2) as u8])
        };
        self.nodes.extend([
            NodeInPartition { n_in_bag: count - n_right, leaf_index },
            NodeInPartition { n_in_bag: n_right, leaf_index: right / 2 },
        ]);
    }

    /// Says that no split will follow.
    pub fn finish(&mut self) {
        if let Some(lists) = &self.lists {
            self.wide_indices = lists.last_nodes(self.rows.clone());
            self.wide_indices.iter_mut().for_each(|id| *id = self.nodes[*id as usize].leaf_index);
        }
    }

    /// Adds to each row's score the value for its leaf index.
    pub fn add_leaf_values(&self, values: &[f64], scores: &mut [f64]) {
        fn add<M: Copy + Into<u32>>(leaf_indices: &[M], values: &[f64], scores: &mut [f64]) {
            scores
                .iter_mut()
                .zip(leaf_indices)
                .for_each(|(score, &leaf_index)| *score += values[leaf_index.into() as usize]);
        }
        match self.lists {
            None => add(self.leaf_indices.bytes.as_flattened(), values, scores),
            Some(_) => add(&self.wide_indices, values, scores),
        }
    }

    /// By leaf index: the sum of `terms` over the leaf's rows in the bag. It takes a row's
    /// position.
    #[inline]
    pub fn sums<const N: usize>(&self, terms: impl Fn(usize) -> [f64; N]) -> Vec<[f64; N]> {
        // Unless the tree is large, each leaf has several running sums that are used in turn, so
        // that no addition waits for the one before.
        let leaf_indices = self.leaf_indices.bytes.as_flattened();
        match self.lists {
            None => self.sums_by::<_, N, BYTE_ROWS>(&leaf_indices[..self.rows.len()], terms),
            Some(_) if self.nodes.len() / 2 <= ByteTree::MAX_SPLITS => {
                self.sums_by::<_, N, BYTE_ROWS>(&self.wide_indices, terms)
            }
            Some(_) => self.sums_by::<_, N, 1>(&self.wide_indices, terms),
        }
    }

    #[inline(never)]
    fn sums_by<M: Copy + Into<u32>, const N: usize, const TURNS: usize>(
        &self,
        leaf_indices: &[M],
        terms: impl Fn(usize) -> [f64; N],
    ) -> Vec<[f64; N]> {
        // Rows out of the bag are added to a spare last leaf, which saves a branch.
        let n_leaves = self.nodes.len().div_ceil(2);
        let mut sums = vec![[[0.0; N]; TURNS]; n_leaves + 1];
        let mut visit = |place: usize, leaf_index: M, is_in_bag: bool| {
            let turns =
                &mut sums[select_unpredictable(is_in_bag, leaf_index.into() as usize, n_leaves)];
            turns[place % TURNS] = add_parts(turns[place % TURNS], terms(place));
        };
        let (whole, tail) = leaf_indices.as_chunks::<BYTE_ROWS>();
        for (byte, leaf_indices) in whole.iter().enumerate() {
            let first = byte * BYTE_ROWS;
            let bits = (self.leaf_indices.in_bag[first / WORD_ROWS] >> (first % WORD_ROWS)) as u8;
            if self.has_all_in_bag() {
                (0..BYTE_ROWS).for_each(|bit| visit(first + bit, leaf_indices[bit], true));
            } else {
                (0..BYTE_ROWS)
                    .for_each(|bit| visit(first + bit, leaf_indices[bit], bits >> bit & 1 == 1));
            }
        }
        for (place, &leaf_index) in (whole.len() * BYTE_ROWS..).zip(tail) {
            visit(place, leaf_index, self.is_in_bag(place));
        }
        sums[..n_leaves]
            .iter()
            .map(|turns| turns.iter().copied().fold([0.0; N], add_parts))
            .collect()
    }

    #[inline]
    #[allow(clippy::unnecessary_cast, reason = "one body serves every width")]
    fn move_rows(&mut self, split: &PreparedSplit, change: [u8; 2]) -> u32 {
        let (&PreparedSplit { column, cpu, .. }, rows) = (split, self.rows.clone());
        if let Some(CodeThreshold { nudge, last_left }) = split.above {
            // In the codes' own width, a vector holds more of them.
            with_codes!(&column.stored, codes => {
                let (nudge, last_left) = (nudge as _, last_left as _);
                return cpu.move_rows_where(&mut self.leaf_indices, change, &codes[rows], move |code| {
                    code.wrapping_sub(nudge) > last_left
                });
            }, _ => {});
        } else if let (Some(set), Codes::U8(codes)) = (split.set, &column.stored) {
            return cpu.move_rows_among(
                &mut self.leaf_indices,
                change,
                &codes[rows],
                set.to_le_bytes(),
            );
        }
        self.move_rows_one_by_one(split, change)
    }

    /// For sparse columns and factors of many levels.
    #[allow(clippy::useless_conversion, reason = "one body serves every width")]
    fn move_rows_one_by_one(&mut self, split: &PreparedSplit, [from, to]: [u8; 2]) -> u32 {
        let (first, goes_right) = (
            self.rows.start,
            routing_by_key(split.column, split.tree, split.tree.nodes()[split.id as usize]),
        );
        let (mut rows, mut n_right) = (std::mem::take(&mut self.scratch), 0);
        rows.clear();
        self.list(split.cpu, split.id, &mut rows);
        let n_in_bag = rows.as_slice().len();
        if !self.has_all_in_bag() {
            let mut others = Vec::new();
            self.for_each_out_of_bag(|place| {
                others.extend(
                    (self.leaf_indices.bytes.as_flattened()[place] == from)
                        .then_some((first + place) as u32),
                )
            });
            rows.extend(others.into_iter());
        }
        let leaf_indices = self.leaf_indices.bytes.as_flattened_mut();
        for (rows, counts) in [(&rows.as_slice()[..n_in_bag], 1), (&rows.as_slice()[n_in_bag..], 0)]
        {
            let mut change = |row: u32, code: u32| {
                let moves = goes_right(code);
                leaf_indices[row as usize - first] = select_unpredictable(moves, to, from);
                n_right += counts * u32::from(moves);
            };
            with_codes!(&split.column.stored, codes => {
                rows.iter().for_each(|&row| change(row, codes[row as usize].into()));
            }, sparse => {
                let mut code_of = sparse.reader();
                rows.iter().for_each(|&row| change(row, code_of(row)));
            });
        }
        self.scratch = rows;
        n_right
    }

    /// Whether every row is in the bag.
    #[inline]
    pub fn has_all_in_bag(&self) -> bool {
        self.count(0) == self.rows.len()
    }

    #[inline]
    fn is_in_bag(&self, place: usize) -> bool {
        self.leaf_indices.in_bag[place / WORD_ROWS] >> (place % WORD_ROWS) & 1 == 1
    }
}
