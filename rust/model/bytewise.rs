//! Fast prediction for the tops of many trees: cells are coded once, and every test reads a byte.

use std::collections::BTreeMap;
use std::mem::take;
use std::ops::Range;
use std::sync::Arc;

use super::top::Top;
use super::{Member, Trees};
use crate::data::{FeatureKind, Key, Table};
use crate::error::Result;
use crate::kernels::{BLOCK_ROWS, ByteTest, ByteTree, Bytes, Cpu, MAX_BYTE_LEVELS, SortedNumbers};
use crate::parallel::{Control, fill_by_rows};
use crate::predict::finish_trips_in_place;
use crate::tree::Test;

/// A byte tells this many thresholds apart. A feature with more of them takes more columns.
const WINDOW: usize = 255;
/// A level's byte answers this many tests, and stays below `MAX_BYTE_LEVELS`.
const ANSWERS_PER_BYTE: usize = 7;
/// The most that the answers and their columns may take.
const MAX_ANSWER_BYTES: usize = 32 << 20;
/// Class leaves list only their own classes, which beats a full row of this many.
const MAX_OUTPUTS_PER_TREE: usize = 32;

/// A model's trees as tests on columns of bytes.
pub(super) struct Bytewise {
    features: Vec<Feature>,
    n_columns: usize,
    trees: Vec<Compiled>,
}

struct Compiled {
    top: ByteTree,
    /// For each mark, the inner node at which its rows go on, or 0. Empty if no row does.
    onward: Vec<u32>,
}

/// How one feature becomes bytes.
struct Feature {
    index: usize,
    /// Absent for a factor, whose keys are its bytes.
    thresholds: Option<SortedNumbers>,
    /// For a factor of more levels than a byte test takes: by window, each level's byte, whose bits
    /// answer some tests.
    answers: Vec<Vec<u8>>,
    /// By window and by the way of missing values.
    columns: BTreeMap<(usize, bool), u32>,
}

#[derive(Default)]
struct Scratch {
    columns: Vec<Bytes>,
    cells: Vec<f64>,
    ranks: Vec<u32>,
    sums: Vec<[f64; BLOCK_ROWS]>,
    opinion: Vec<f64>,
}

impl Bytewise {
    /// `None` if a tree or a factor is too large.
    pub fn new(trees: &Trees) -> Option<Self> {
        let fits =
            |member: &&Arc<Member>| member.outputs(trees.width()).len() <= MAX_OUTPUTS_PER_TREE;
        let tops = trees.members().iter().map(|member| Top::of(Some(member).filter(fits)?));
        let tops = tops.collect::<Option<Vec<_>>>()?;
        let thresholds = thresholds_by_feature(trees, &tops)?;
        let mut columns = vec![BTreeMap::new(); thresholds.len()];
        let mut n_columns = 0;
        let mut column_for = |feature: usize, variant| {
            *columns[feature].entry(variant).or_insert_with(|| {
                n_columns += 1;
                n_columns - 1
            })
        };
        let mut level_tests = vec![Vec::new(); thresholds.len()];
        let compile = |(member, top): (&Arc<Member>, &Top)| {
            let node = |id: u32| member.tree.nodes()[id as usize];
            let split = |&(id, mark): &(u32, u8)| {
                let feature = node(id).feature();
                let (variant, test) = match (member.tree.test(node(id)), trees.kinds()[feature]) {
                    (Test::Levels(keys), FeatureKind::Factor(MAX_BYTE_LEVELS..)) => {
                        level_tests[feature].push(keys);
                        answer_test(level_tests[feature].len() - 1)
                    }
                    (test, _) => byte_test(test, &thresholds[feature]),
                };
                (mark, column_for(feature, variant), test)
            };
            let ends = top.ends.iter().filter(|_| top.ends.len() < member.tree.n_leaves());
            Compiled {
                top: ByteTree::new(
                    top.splits.iter().map(split).collect(),
                    values_by_mark(trees, member, top),
                ),
                onward: ends.map(|&id| if node(id).is_leaf() { 0 } else { id }).collect(),
            }
        };
        let compiled = trees.members().iter().zip(&tops).map(compile).collect();

        let used = columns.into_iter().enumerate().filter(|(_, columns)| !columns.is_empty());
        let features = used.map(|(index, columns)| {
            let is_ordered = trees.kinds()[index] == FeatureKind::Ordered;
            let numbers = thresholds[index].iter().map(|key| key.number());
            Feature {
                index,
                thresholds: is_ordered.then(|| SortedNumbers::new(numbers.collect())),
                answers: level_tests[index]
                    .chunks(ANSWERS_PER_BYTE)
                    .map(answers_by_level)
                    .collect(),
                columns,
            }
        });
        Some(Self { features: features.collect(), n_columns: n_columns as usize, trees: compiled })
    }

    /// The number of features that it reads for each row.
    pub fn n_features(&self) -> usize {
        self.features.len()
    }

    /// As [`Trees::sums`], to the bit, for the `model` that it was made from.
    pub fn sums(
        &self,
        model: &Trees,
        table: &Table,
        trees: Range<usize>,
        control: &Control,
    ) -> Result<Vec<f64>> {
        let (cpu, width) = (Cpu::current()?, model.width());
        let fill = |scratch: &mut Scratch, rows: Range<usize>, output: &mut [f64]| {
            control.check()?;
            scratch.columns.resize(self.n_columns, Bytes([0; BLOCK_ROWS]));
            scratch.cells.resize(BLOCK_ROWS, 0.0);
            scratch.ranks.resize(BLOCK_ROWS, 0);
            table.warm(rows.clone(), self.features.len());
            self.features
                .iter()
                .for_each(|feature| feature.code(cpu, table, rows.clone(), scratch));
            let Scratch { columns, sums, opinion, .. } = scratch;
            sums.clear();
            sums.resize(width, [0.0; BLOCK_ROWS]);
            opinion.resize(width, 0.0);
            let mut marks = Bytes([0; BLOCK_ROWS]);
            let members = &model.members()[trees.clone()];
            for (tree, member) in self.trees[trees.clone()].iter().zip(members) {
                let outputs = member.outputs(width);
                let own = (&mut sums[outputs.clone()], &mut marks);
                cpu.add_leaf_values(&tree.top, (columns, rows.len()), own);
                let arrive = |place: usize, leaf: usize| {
                    member.add_opinion(leaf, model.voting(), opinion);
                    outputs.clone().for_each(|k| sums[k][place] += take(&mut opinion[k]));
                };
                if !tree.onward.is_empty() {
                    tree.go_on((table, rows.start), &marks.0[..rows.len()], member, arrive);
                }
            }
            for (index, sums) in sums.iter().enumerate() {
                output[index..]
                    .iter_mut()
                    .step_by(width)
                    .zip(sums)
                    .for_each(|(to, sum)| *to = *sum);
            }
            Ok(())
        };
        fill_by_rows((table.n_rows(), width), BLOCK_ROWS, fill)
    }
}

impl Compiled {
    /// Calls `arrive` with the place and the leaf of each row, from `first` on, that goes further.
    fn go_on(
        &self,
        (table, first): (&Table, usize),
        marks: &[u8],
        member: &Member,
        mut arrive: impl FnMut(usize, usize),
    ) {
        // Every trip is written and only real ones are kept: a branch would often be mispredicted.
        let (mut trips, mut n_trips) = ([(0, 0); BLOCK_ROWS], 0);
        for (place, &mark) in (0u16..).zip(marks) {
            trips[n_trips % BLOCK_ROWS] = (place, mark);
            n_trips += usize::from(self.onward[usize::from(mark)] > 0);
        }
        let start = |trip: usize| {
            (first + usize::from(trips[trip].0), self.onward[usize::from(trips[trip].1)])
        };
        let ids = &mut [0; BLOCK_ROWS][..n_trips];
        finish_trips_in_place(table, &member.tree, start, ids);
        trips.iter().zip(ids).for_each(|(trip, id)| arrive(trip.0.into(), member.leaf_number(*id)));
    }
}

impl Feature {
    fn code(&self, cpu: Cpu, table: &Table, rows: Range<usize>, scratch: &mut Scratch) {
        let Scratch { columns, cells, ranks, .. } = scratch;
        let (cells, ranks) = (&mut cells[..rows.len()], &mut ranks[..rows.len()]);
        table.read(self.index, rows, cells, |cell| cell);
        match (&self.thresholds, table.kinds()[self.index]) {
            (Some(sorted), _) => sorted.count_below(cpu, cells, ranks),
            (None, kind) => ranks
                .iter_mut()
                .zip(&*cells)
                .for_each(|(rank, &cell)| *rank = kind.key(cell).0 as u32),
        }
        cpu.vectorize(
            #[inline(always)]
            || {
                for (&(window, missing_goes_right), &column) in &self.columns {
                    let (bytes, first) =
                        (&mut columns[column as usize].0, (window * WINDOW) as u32);
                    if let Some(answers) = self.answers.get(window) {
                        let answer = |level: u32| answers[(level as usize).min(answers.len() - 1)];
                        bytes
                            .iter_mut()
                            .zip(&*ranks)
                            .for_each(|(byte, &level)| *byte = answer(level));
                        continue;
                    }
                    for ((byte, &rank), cell) in bytes.iter_mut().zip(&*ranks).zip(&*cells) {
                        let rank = if missing_goes_right & cell.is_nan() { u32::MAX } else { rank };
                        *byte = rank.saturating_sub(first).min(WINDOW as u32) as u8;
                    }
                }
            },
        );
    }
}

/// The distinct thresholds of each feature in order, if all trees can be compiled.
fn thresholds_by_feature(trees: &Trees, tops: &[Top]) -> Option<Vec<Vec<Key>>> {
    let (mut thresholds, mut room) = (vec![Vec::new(); trees.kinds().len()], MAX_ANSWER_BYTES);
    for (member, top) in trees.members().iter().zip(tops) {
        for node in top.splits.iter().map(|split| member.tree.nodes()[split.0 as usize]) {
            match (member.tree.test(node), trees.kinds()[node.feature()]) {
                (Test::Threshold { threshold, .. }, _) => {
                    thresholds[node.feature()].push(Key::of_number(threshold));
                }
                (_, FeatureKind::Factor(..MAX_BYTE_LEVELS)) => {}
                (_, FeatureKind::Factor(n_levels)) => {
                    room = room.checked_sub((n_levels as usize + BLOCK_ROWS) / ANSWERS_PER_BYTE)?;
                }
                _ => return None,
            }
        }
    }
    for keys in &mut thresholds {
        keys.sort_unstable();
        keys.dedup();
    }
    Some(thresholds)
}

/// Which column of its feature a test reads, and what it asks there.
fn byte_test(test: Test, thresholds: &[Key]) -> ((usize, bool), ByteTest) {
    match test {
        Test::Threshold { threshold, missing_goes_right } => {
            let rank = thresholds.partition_point(|&key| key < Key::of_number(threshold));
            ((rank / WINDOW, missing_goes_right), ByteTest::Above((rank % WINDOW) as u8))
        }
        Test::Levels(keys) => {
            let set = keys.iter().fold(0u128, |set, key| set | 1 << key);
            ((0, false), ByteTest::Among(set.to_le_bytes()))
        }
    }
}

/// The same for a factor of many levels, from the number of its earlier tests.
fn answer_test(index: usize) -> ((usize, bool), ByteTest) {
    let has_bit = |byte: &u32| byte >> (index % ANSWERS_PER_BYTE) & 1 == 1;
    let set: u128 = (0..MAX_BYTE_LEVELS).filter(has_bit).map(|byte| 1 << byte).sum();
    ((index / ANSWERS_PER_BYTE, false), ByteTest::Among(set.to_le_bytes()))
}

/// For each level a bit for each of the `tests`, and a last byte for all higher levels.
fn answers_by_level(tests: &[Vec<u32>]) -> Vec<u8> {
    let mut answers = vec![0; tests.iter().flatten().max().map_or(1, |&last| last as usize + 2)];
    for (bit, levels) in tests.iter().enumerate() {
        levels.iter().for_each(|&level| answers[level as usize] |= 1 << bit);
    }
    answers
}

/// Outputs × marks, with 0 for rows that go on.
fn values_by_mark(trees: &Trees, member: &Member, top: &Top) -> Vec<f64> {
    let (outputs, n_marks) = (member.outputs(trees.width()), top.ends.len());
    let (mut values, mut opinion) = (vec![0.0; outputs.len() * n_marks], vec![0.0; trees.width()]);
    for (mark, &id) in top.ends.iter().enumerate() {
        if member.tree.nodes()[id as usize].is_leaf() {
            member.add_opinion(member.leaf_number(id), trees.voting(), &mut opinion);
        }
        let column = values[mark..].iter_mut().step_by(n_marks);
        column.zip(&mut opinion[outputs.clone()]).for_each(|(value, part)| *value = take(part));
    }
    values
}
