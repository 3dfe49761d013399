//! Where some consecutive rows are in a boosted tree.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::NodeRows;
use super::rule::{Above, as_set, by_key};
use crate::data::{CodedColumn, CodedTable, Codes, with_codes};
use crate::kernels::{ByteTree, Cpu, Marks, RowList, WORD_ROWS, add_parts};
use crate::rng::Rng;
use crate::tree::Tree;

/// The rows in a byte of bits.
const BYTE_ROWS: usize = 8;

/// A split, ready for the rows of any part of a table.
pub struct Fork<'a> {
    id: u32,
    tree: &'a Tree,
    column: &'a CodedColumn,
    above: Option<Above>,
    set: Option<u128>,
    cpu: Cpu,
}

impl<'a> Fork<'a> {
    /// The split of node `id`.
    pub fn new(table: &'a CodedTable, tree: &'a Tree, id: u32) -> Self {
        let node = tree.nodes()[id as usize];
        let column = &table.columns[node.feature()];
        let above = Above::of_node(column, (tree, node), column.all_codes());
        let set = if above.is_none() { as_set(column, tree, node) } else { None };
        Self { id, tree, column, above, set, cpu: table.cpu }
    }
}

/// A mark for each row if the tree stays small, and otherwise a list for each node. The tree
/// learns only from the rows that are drawn.
#[derive(Default)]
pub struct Places {
    rows: Range<usize>,
    marks: Marks,
    lists: Option<NodeRows>,
    /// For each node, its drawn rows and its mark, as in [`Tree::marks`].
    nodes: Vec<(u32, u32)>,
    /// With lists, each row's mark once the tree is finished.
    wide_marks: Vec<u32>,
    scratch: RowList,
}

impl Places {
    /// Puts these rows in the root of a new tree of up to `max_leaves`, and draws them all.
    pub fn restart(&mut self, rows: Range<usize>, max_leaves: usize) {
        let Marks { bytes, counted } = &mut self.marks;
        counted.clear();
        counted.extend(
            rows.clone()
                .step_by(WORD_ROWS)
                .map(|first| u64::MAX >> WORD_ROWS.saturating_sub(rows.end - first)),
        );
        bytes.clear();
        if max_leaves <= ByteTree::MAX_SPLITS + 1 {
            self.lists = None;
            bytes.resize(counted.len(), [0; WORD_ROWS]);
        } else {
            let all = rows.start as u32..rows.end as u32;
            self.lists.get_or_insert_default().restart(|list| list.extend(all));
        }
        self.nodes.clear();
        self.nodes.push((rows.len() as u32, 0));
        self.rows = rows;
    }

    /// Leaves only `count` random rows drawn.
    pub fn keep_drawn(&mut self, count: usize, rng: &mut Rng) {
        let (n_rows, bits) = (self.rows.len(), &mut self.marks.counted);
        // Picking the smaller side keeps repeated picks rare.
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
        self.nodes[0].0 = count as u32;
    }

    /// Leaves only the rows drawn whose positions pass the test.
    pub fn keep_drawn_if(&mut self, is_drawn: impl Fn(usize) -> bool) {
        for place in (0..self.rows.len()).filter(|&place| !is_drawn(place)) {
            self.marks.counted[place / WORD_ROWS] &= !(1 << (place % WORD_ROWS));
            self.nodes[0].0 -= 1;
        }
    }

    /// The number of drawn rows in a node.
    #[inline]
    pub fn count(&self, id: u32) -> usize {
        self.nodes[id as usize].0 as usize
    }

    /// Appends the drawn rows of a leaf, in order.
    #[inline]
    pub fn list(&self, cpu: Cpu, id: u32, list: &mut RowList) {
        let (count, mark) = self.nodes[id as usize];
        match &self.lists {
            _ if count == 0 => {}
            None => cpu.list_marked(
                (&self.marks, mark as u8),
                (self.rows.start as u32, count as usize),
                list,
            ),
            Some(lists) if self.draws_all() => list.extend(lists.of(id).iter().copied()),
            Some(lists) => list.extend(
                lists
                    .of(id)
                    .iter()
                    .copied()
                    .filter(|&row| self.is_drawn(row as usize - self.rows.start)),
            ),
        }
    }

    /// Calls `visit` with the position of each row that is not drawn.
    #[inline]
    pub fn for_each_left_out(&self, mut visit: impl FnMut(usize)) {
        for (first, &drawn) in (0..self.rows.len()).step_by(WORD_ROWS).zip(&self.marks.counted) {
            let mut bits = !drawn & u64::MAX >> WORD_ROWS.saturating_sub(self.rows.len() - first);
            while bits != 0 {
                visit(first + bits.trailing_zeros() as usize);
                bits &= bits - 1;
            }
        }
    }

    /// Makes the tree's next split.
    #[inline]
    pub fn divide(&mut self, fork: &Fork) {
        let ((count, mark), right) = (self.nodes[fork.id as usize], self.nodes.len() as u32 + 1);
        let n_right = if let Some(lists) = &mut self.lists {
            lists.divide(fork.id, (fork.column, fork.cpu), (fork.tree, fork.column.all_codes()));
            let rows = self.lists.as_ref().map_or(&[][..], |lists| lists.of(right));
            let is_drawn = |&&row: &&u32| self.is_drawn(row as usize - self.rows.start);
            (if self.draws_all() { rows.len() } else { rows.iter().filter(is_drawn).count() })
                as u32
        } else if count == 0 && self.draws_all() {
            0
        } else {
            self.change_marks(fork, [mark as u8, (right / 2) as u8])
        };
        self.nodes.extend([(count - n_right, mark), (n_right, right / 2)]);
    }

    /// Says that no split will follow.
    pub fn finish(&mut self) {
        if let Some(lists) = &self.lists {
            self.wide_marks = lists.stops(self.rows.clone());
            self.wide_marks.iter_mut().for_each(|id| *id = self.nodes[*id as usize].1);
        }
    }

    /// Adds to each row's score the step for the mark of its leaf.
    pub fn add_steps(&self, steps: &[f64], scores: &mut [f64]) {
        fn add<M: Copy + Into<u32>>(marks: &[M], steps: &[f64], scores: &mut [f64]) {
            scores
                .iter_mut()
                .zip(marks)
                .for_each(|(score, &mark)| *score += steps[mark.into() as usize]);
        }
        match self.lists {
            None => add(self.marks.bytes.as_flattened(), steps, scores),
            Some(_) => add(&self.wide_marks, steps, scores),
        }
    }

    /// For the mark of each leaf, the sum of its drawn rows' `terms`, which go by position.
    #[inline]
    pub fn sums<const N: usize>(&self, terms: impl Fn(usize) -> [f64; N]) -> Vec<[f64; N]> {
        // Several running sums take turns where they can, so that no addition waits for another.
        let marks = self.marks.bytes.as_flattened();
        match self.lists {
            None => self.sums_by::<_, N, BYTE_ROWS>(&marks[..self.rows.len()], terms),
            Some(_) if self.nodes.len() / 2 <= ByteTree::MAX_SPLITS => {
                self.sums_by::<_, N, BYTE_ROWS>(&self.wide_marks, terms)
            }
            Some(_) => self.sums_by::<_, N, 1>(&self.wide_marks, terms),
        }
    }

    #[inline(never)]
    fn sums_by<M: Copy + Into<u32>, const N: usize, const TURNS: usize>(
        &self,
        marks: &[M],
        terms: impl Fn(usize) -> [f64; N],
    ) -> Vec<[f64; N]> {
        // The rows that are not drawn go to one more mark.
        let n_marks = self.nodes.len().div_ceil(2);
        let mut sums = vec![[[0.0; N]; TURNS]; n_marks + 1];
        let mut visit = |place: usize, mark: M, is_drawn: bool| {
            let turns = &mut sums[select_unpredictable(is_drawn, mark.into() as usize, n_marks)];
            turns[place % TURNS] = add_parts(turns[place % TURNS], terms(place));
        };
        let (whole, tail) = marks.as_chunks::<BYTE_ROWS>();
        for (byte, marks) in whole.iter().enumerate() {
            let first = byte * BYTE_ROWS;
            let bits = (self.marks.counted[first / WORD_ROWS] >> (first % WORD_ROWS)) as u8;
            if self.draws_all() {
                (0..BYTE_ROWS).for_each(|bit| visit(first + bit, marks[bit], true));
            } else {
                (0..BYTE_ROWS).for_each(|bit| visit(first + bit, marks[bit], bits >> bit & 1 == 1));
            }
        }
        for (place, &mark) in (whole.len() * BYTE_ROWS..).zip(tail) {
            visit(place, mark, self.is_drawn(place));
        }
        sums[..n_marks]
            .iter()
            .map(|turns| turns.iter().copied().fold([0.0; N], add_parts))
            .collect()
    }

    #[inline]
    #[allow(clippy::unnecessary_cast, reason = "one body serves every width")]
    fn change_marks(&mut self, fork: &Fork, change: [u8; 2]) -> u32 {
        let (&Fork { column, cpu, .. }, rows) = (fork, self.rows.clone());
        if let Some(Above { nudge, last_left }) = fork.above {
            // In the codes' own width, a vector holds more of them.
            with_codes!(&column.stored, codes => {
                let (nudge, last_left) = (nudge as _, last_left as _);
                let marks = (&mut self.marks, change);
                return cpu.mark_where(marks, &codes[rows], move |code| {
                    code.wrapping_sub(nudge) > last_left
                });
            }, _ => {});
        } else if let (Some(set), Codes::U8(codes)) = (fork.set, &column.stored) {
            return cpu.mark_among((&mut self.marks, change), &codes[rows], set.to_le_bytes());
        }
        self.change_marks_one_by_one(fork, change)
    }

    /// For sparse columns and factors of many levels.
    #[allow(clippy::useless_conversion, reason = "one body serves every width")]
    fn change_marks_one_by_one(&mut self, fork: &Fork, [from, to]: [u8; 2]) -> u32 {
        let (first, goes_right) =
            (self.rows.start, by_key(fork.column, fork.tree, fork.tree.nodes()[fork.id as usize]));
        let (mut rows, mut n_right) = (std::mem::take(&mut self.scratch), 0);
        rows.clear();
        self.list(fork.cpu, fork.id, &mut rows);
        let n_drawn = rows.as_slice().len();
        if !self.draws_all() {
            let mut others = Vec::new();
            self.for_each_left_out(|place| {
                others.extend(
                    (self.marks.bytes.as_flattened()[place] == from)
                        .then_some((first + place) as u32),
                )
            });
            rows.extend(others.into_iter());
        }
        let marks = self.marks.bytes.as_flattened_mut();
        for (rows, counts) in [(&rows.as_slice()[..n_drawn], 1), (&rows.as_slice()[n_drawn..], 0)] {
            let mut change = |row: u32, code: u32| {
                let moves = goes_right(code);
                marks[row as usize - first] = select_unpredictable(moves, to, from);
                n_right += counts * u32::from(moves);
            };
            with_codes!(&fork.column.stored, codes => {
                rows.iter().for_each(|&row| change(row, codes[row as usize].into()));
            }, sparse => {
                let mut code_of = sparse.reader();
                rows.iter().for_each(|&row| change(row, code_of(row)));
            });
        }
        self.scratch = rows;
        n_right
    }

    /// Whether every row is drawn.
    #[inline]
    pub fn draws_all(&self) -> bool {
        self.count(0) == self.rows.len()
    }

    #[inline]
    fn is_drawn(&self, place: usize) -> bool {
        self.marks.counted[place / WORD_ROWS] >> (place % WORD_ROWS) & 1 == 1
    }
}
