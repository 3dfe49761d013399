//! Restating splits as conditions on columns of bytes, and filling those columns from rows.
//!
//! For an ordered feature, a byte is the cell's rank among the feature's thresholds. For a factor
//! of few levels it is the level's key. For a factor of many levels it is looked up by the level,
//! and each of its bits says whether that level goes right at one split.

use std::collections::BTreeMap;
use std::ops::Range;

use super::hot_subtree::HotSubtree;
use super::tree_list::TreeList;
use crate::data::{FeatureKind, Key, Table};
use crate::kernels::{
    BLOCK_ROWS, ByteCondition, ByteSplit, Bytes, Cpu, MAX_BYTE_LEVELS, SortedNumbers,
};
use crate::tree::SplitCondition;

/// A byte tells this many thresholds apart. A feature with more of them takes more columns.
const WINDOW: usize = 255;
/// From this many levels on, the keys of a factor are too high for a set of bytes.
const LONG_FACTOR: u32 = MAX_BYTE_LEVELS - 1;
/// The splits that one looked-up byte has bits for. Such bytes stay below `MAX_BYTE_LEVELS`.
const ANSWERS_PER_BYTE: usize = 7;
/// The most memory that the look-up tables and their columns may take.
const MAX_ANSWER_BYTES: usize = 32 << 20;

/// Tells apart the columns of bytes that one feature needs.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct ColumnKey {
    /// Which run of the feature's thresholds, or of its sets of levels, the column serves.
    window: usize,
    /// Whether a missing cell becomes the highest byte, and not the lowest.
    missing_goes_right: bool,
}

/// Gives each split its column of bytes.
pub(super) struct BytePlanner<'a> {
    kinds: &'a [FeatureKind],
    n_columns: u32,
    // The other fields have an entry for each feature.
    thresholds: Vec<Vec<Key>>,
    level_sets: Vec<Vec<Vec<u32>>>,
    columns: Vec<BTreeMap<ColumnKey, u32>>,
}

/// How the features that the splits read become columns of bytes.
pub(super) struct ByteCoder {
    features: Vec<FeatureCoder>,
    n_columns: usize,
}

/// How one feature becomes bytes.
struct FeatureCoder {
    index: usize,
    /// Absent for a factor, whose keys are its bytes.
    thresholds: Option<SortedNumbers>,
    /// For a factor of many levels: by window, each level's byte.
    answers: Vec<Vec<u8>>,
    /// The positions of its columns in a block.
    columns: BTreeMap<ColumnKey, u32>,
}

/// A block of rows as bytes, and the buffers on the way there.
#[derive(Default)]
pub(super) struct ByteBlock {
    pub columns: Vec<Bytes>,
    cells: Vec<f64>,
    ranks: Vec<u32>,
}

impl<'a> BytePlanner<'a> {
    /// For the splits in the hot subtrees. `None` if their factors are too large.
    pub fn new(list: TreeList<'a>, hot_subtrees: &[HotSubtree]) -> Option<Self> {
        let (kinds, thresholds) = (list.kinds, thresholds_by_feature(list, hot_subtrees)?);
        let (level_sets, columns) =
            (vec![Vec::new(); kinds.len()], vec![BTreeMap::new(); kinds.len()]);
        Some(Self { kinds, n_columns: 0, thresholds, level_sets, columns })
    }

    /// One of those splits, as a condition on a column of bytes.
    pub fn restate(
        &mut self,
        leaf_index: u8,
        feature: usize,
        condition: SplitCondition,
    ) -> ByteSplit {
        let (key, condition) = match (condition, self.kinds[feature]) {
            (SplitCondition::Levels(keys), FeatureKind::Factor(LONG_FACTOR..)) => {
                self.level_sets[feature].push(keys);
                lookup_condition(self.level_sets[feature].len() - 1)
            }
            (condition, _) => byte_condition(condition, &self.thresholds[feature]),
        };
        let column = self.columns[feature].entry(key).or_insert_with(|| {
            self.n_columns += 1;
            self.n_columns - 1
        });
        ByteSplit { leaf_index, column: *column, condition }
    }

    pub fn finish(self) -> ByteCoder {
        let used = self.columns.into_iter().enumerate().filter(|(_, columns)| !columns.is_empty());
        let features = used.map(|(index, columns)| {
            let is_ordered = self.kinds[index] == FeatureKind::Ordered;
            let numbers = self.thresholds[index].iter().map(|key| key.number());
            FeatureCoder {
                index,
                thresholds: is_ordered.then(|| SortedNumbers::new(numbers.collect())),
                answers: self.level_sets[index]
                    .chunks(ANSWERS_PER_BYTE)
                    .map(answers_by_level)
                    .collect(),
                columns,
            }
        });
        ByteCoder { features: features.collect(), n_columns: self.n_columns as usize }
    }
}

impl ByteCoder {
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

impl FeatureCoder {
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
                for (&ColumnKey { window, missing_goes_right }, &column) in &self.columns {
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
fn thresholds_by_feature(list: TreeList, hot_subtrees: &[HotSubtree]) -> Option<Vec<Vec<Key>>> {
    let (mut thresholds, mut room) = (vec![Vec::new(); list.kinds.len()], MAX_ANSWER_BYTES);
    for (member, hot) in list.members.iter().zip(hot_subtrees) {
        for node in hot.splits.iter().map(|split| member.tree.nodes()[split.id as usize]) {
            match (member.tree.condition(node), list.kinds[node.feature()]) {
                (SplitCondition::Threshold { threshold, .. }, _) => {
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

/// The column that a split reads, and its condition there.
fn byte_condition(condition: SplitCondition, thresholds: &[Key]) -> (ColumnKey, ByteCondition) {
    match condition {
        SplitCondition::Threshold { threshold, missing_goes_right } => {
            let rank = thresholds.partition_point(|&key| key < Key::of_number(threshold));
            (
                ColumnKey { window: rank / WINDOW, missing_goes_right },
                ByteCondition::Above((rank % WINDOW) as u8),
            )
        }
        SplitCondition::Levels(keys) => {
            let set = keys.iter().fold(0u128, |set, key| set | 1 << key);
            (ColumnKey::default(), ByteCondition::Among(set.to_le_bytes()))
        }
    }
}

/// The same for split number `index` of a factor of many levels.
fn lookup_condition(index: usize) -> (ColumnKey, ByteCondition) {
    let has_bit = |byte: &u32| byte >> (index % ANSWERS_PER_BYTE) & 1 == 1;
    let set: u128 = (0..MAX_BYTE_LEVELS).filter(has_bit).map(|byte| 1 << byte).sum();
    (
        ColumnKey { window: index / ANSWERS_PER_BYTE, missing_goes_right: false },
        ByteCondition::Among(set.to_le_bytes()),
    )
}

/// For each level, a byte with a bit for each of the sets. A last byte stands for all higher
/// levels.
fn answers_by_level(sets: &[Vec<u32>]) -> Vec<u8> {
    let mut answers = vec![0; sets.iter().flatten().max().map_or(1, |&last| last as usize + 2)];
    for (bit, levels) in sets.iter().enumerate() {
        levels.iter().for_each(|&level| answers[level as usize] |= 1 << bit);
    }
    answers
}
