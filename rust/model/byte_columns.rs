//! Restating a model's tests for columns of bytes, and filling those from a block of rows.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Trees;
use super::top::Top;
use crate::data::{FeatureKind, Key, Table};
use crate::kernels::{BLOCK_ROWS, ByteTest, Bytes, Cpu, MAX_BYTE_LEVELS, SortedNumbers};
use crate::tree::Test;

/// A byte tells this many thresholds apart. A feature with more of them takes more columns.
const WINDOW: usize = 255;
/// From this many levels on, the key of a new level is beyond what a byte test takes.
const LONG_FACTOR: u32 = MAX_BYTE_LEVELS - 1;
/// A level's byte answers this many tests, and stays below `MAX_BYTE_LEVELS`.
const ANSWERS_PER_BYTE: usize = 7;
/// The most that the answers and their columns may take.
const MAX_ANSWER_BYTES: usize = 32 << 20;

/// Gives each test its column.
pub(super) struct Planner<'a> {
    kinds: &'a [FeatureKind],
    n_columns: u32,
    // The rest go by feature.
    thresholds: Vec<Vec<Key>>,
    level_tests: Vec<Vec<Vec<u32>>>,
    columns: Vec<BTreeMap<(usize, bool), u32>>,
}

/// How the features that are tested become columns of bytes.
pub(super) struct Coder {
    features: Vec<Feature>,
    n_columns: usize,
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

/// A block of rows as bytes, and the buffers on the way there.
#[derive(Default)]
pub(super) struct ByteBlock {
    pub columns: Vec<Bytes>,
    cells: Vec<f64>,
    ranks: Vec<u32>,
}

impl<'a> Planner<'a> {
    /// For the tests in the `tops` of the trees, unless their factors are too large.
    pub fn new(trees: &'a Trees, tops: &[Top]) -> Option<Self> {
        let (kinds, thresholds) = (trees.kinds(), thresholds_by_feature(trees, tops)?);
        let (level_tests, columns) =
            (vec![Vec::new(); kinds.len()], vec![BTreeMap::new(); kinds.len()]);
        Some(Self { kinds, n_columns: 0, thresholds, level_tests, columns })
    }

    /// The column that one of those tests reads, and what it asks there.
    pub fn restate(&mut self, feature: usize, test: Test) -> (u32, ByteTest) {
        let (variant, test) = match (test, self.kinds[feature]) {
            (Test::Levels(keys), FeatureKind::Factor(LONG_FACTOR..)) => {
                self.level_tests[feature].push(keys);
                answer_test(self.level_tests[feature].len() - 1)
            }
            (test, _) => byte_test(test, &self.thresholds[feature]),
        };
        let column = self.columns[feature].entry(variant).or_insert_with(|| {
            self.n_columns += 1;
            self.n_columns - 1
        });
        (*column, test)
    }

    pub fn finish(self) -> Coder {
        let used = self.columns.into_iter().enumerate().filter(|(_, columns)| !columns.is_empty());
        let features = used.map(|(index, columns)| {
            let is_ordered = self.kinds[index] == FeatureKind::Ordered;
            let numbers = self.thresholds[index].iter().map(|key| key.number());
            Feature {
                index,
                thresholds: is_ordered.then(|| SortedNumbers::new(numbers.collect())),
                answers: self.level_tests[index]
                    .chunks(ANSWERS_PER_BYTE)
                    .map(answers_by_level)
                    .collect(),
                columns,
            }
        });
        Coder { features: features.collect(), n_columns: self.n_columns as usize }
    }
}

impl Coder {
    /// The number of features that it reads for each row.
    pub fn n_features(&self) -> usize {
        self.features.len()
    }

    /// Fills `block` from up to [`BLOCK_ROWS`] rows.
    pub fn code(&self, cpu: Cpu, table: &Table, rows: Range<usize>, block: &mut ByteBlock) {
        block.columns.resize(self.n_columns, Bytes([0; BLOCK_ROWS]));
        block.cells.resize(BLOCK_ROWS, 0.0);
        block.ranks.resize(BLOCK_ROWS, 0);
        table.warm(rows.clone(), self.features.len());
        self.features.iter().for_each(|feature| feature.code(cpu, table, rows.clone(), block));
    }
}

impl Feature {
    fn code(&self, cpu: Cpu, table: &Table, rows: Range<usize>, block: &mut ByteBlock) {
        let ByteBlock { columns, cells, ranks } = block;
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
                (_, FeatureKind::Factor(..LONG_FACTOR)) => {}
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
