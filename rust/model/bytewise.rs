//! Fast prediction for many small trees: each cell is coded once, and every test reads a byte.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{Member, Trees};
use crate::data::{FeatureKind, Key, Table};
use crate::error::Result;
use crate::kernels::{BLOCK_ROWS, ByteTest, ByteTree, Bytes, Cpu, MAX_BYTE_LEVELS, SortedNumbers};
use crate::parallel::{Control, fill_by_rows};
use crate::tree::Test;

/// A byte tells this many thresholds apart. A feature with more of them takes more columns.
const WINDOW: usize = 255;
/// Class leaves list only their own classes, which beats a full row of this many.
const MAX_OUTPUTS_PER_TREE: usize = 32;

/// A model's trees as tests on columns of bytes.
pub(super) struct Bytewise {
    features: Vec<Feature>,
    n_columns: usize,
    /// Each with the first of its outputs.
    trees: Vec<(ByteTree, usize)>,
    width: usize,
}

/// How one feature becomes bytes.
struct Feature {
    index: usize,
    /// Absent for a factor, whose keys are its bytes.
    thresholds: Option<SortedNumbers>,
    /// By window and by the way of missing values.
    columns: BTreeMap<(usize, bool), u32>,
}

#[derive(Default)]
struct Scratch {
    columns: Vec<Bytes>,
    cells: Vec<f64>,
    ranks: Vec<u32>,
    sums: Vec<[f64; BLOCK_ROWS]>,
}

impl Bytewise {
    /// A block costs the same however few rows it holds.
    pub const MIN_ROWS: usize = 16;

    /// `None` if a tree or a factor is too large.
    pub fn new(trees: &Trees) -> Option<Self> {
        let thresholds = thresholds_by_feature(trees)?;
        let mut columns = vec![BTreeMap::new(); thresholds.len()];
        let mut n_columns = 0;
        let mut column_for = |feature: usize, variant| {
            *columns[feature].entry(variant).or_insert_with(|| {
                n_columns += 1;
                n_columns - 1
            })
        };
        let mut compile = |member: &Member| {
            let marks = member.tree.marks();
            let split = |id: u32| {
                let node = member.tree.nodes()[id as usize];
                let (variant, test) =
                    byte_test(member.tree.test(node), &thresholds[node.feature()]);
                (marks[id as usize] as u8, column_for(node.feature(), variant), test)
            };
            let splits = member.tree.splits_in_order().into_iter().map(split).collect();
            (
                ByteTree::new(splits, values_by_mark(trees, member, &marks)),
                member.outputs(trees.width()).start,
            )
        };
        let compiled = trees.members().iter().map(|member| compile(member)).collect();

        let used = columns.into_iter().enumerate().filter(|(_, columns)| !columns.is_empty());
        let features = used.map(|(index, columns)| {
            let is_ordered = trees.kinds()[index] == FeatureKind::Ordered;
            let numbers = thresholds[index].iter().map(|key| key.number());
            Feature {
                index,
                thresholds: is_ordered.then(|| SortedNumbers::new(numbers.collect())),
                columns,
            }
        });
        let (n_columns, width) = (n_columns as usize, trees.width());
        Some(Self { features: features.collect(), n_columns, trees: compiled, width })
    }

    /// As [`Trees::sums`], to the bit.
    pub fn sums(&self, table: &Table, trees: Range<usize>, control: &Control) -> Result<Vec<f64>> {
        let (cpu, width) = (Cpu::current()?, self.width);
        let fill = |scratch: &mut Scratch, rows: Range<usize>, output: &mut [f64]| {
            control.check()?;
            scratch.columns.resize(self.n_columns, Bytes([0; BLOCK_ROWS]));
            scratch.cells.resize(BLOCK_ROWS, 0.0);
            scratch.ranks.resize(BLOCK_ROWS, 0);
            table.warm(rows.clone(), self.features.len());
            self.features
                .iter()
                .for_each(|feature| feature.code(cpu, table, rows.clone(), scratch));
            let Scratch { columns, sums, .. } = scratch;
            sums.clear();
            sums.resize(width, [0.0; BLOCK_ROWS]);
            for (tree, first_output) in &self.trees[trees.clone()] {
                cpu.add_leaf_values(tree, (columns, rows.len()), &mut sums[*first_output..]);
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
fn thresholds_by_feature(trees: &Trees) -> Option<Vec<Vec<Key>>> {
    let mut thresholds = vec![Vec::new(); trees.kinds().len()];
    for member in trees.members() {
        if member.tree.n_leaves() > ByteTree::MAX_SPLITS + 1
            || member.outputs(trees.width()).len() > MAX_OUTPUTS_PER_TREE
        {
            return None;
        }
        for &node in member.tree.nodes().iter().filter(|node| !node.is_leaf()) {
            match (member.tree.test(node), trees.kinds()[node.feature()]) {
                (Test::Threshold { threshold, .. }, _) => {
                    thresholds[node.feature()].push(Key::of_number(threshold));
                }
                (_, FeatureKind::Factor(..MAX_BYTE_LEVELS)) => {}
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

/// Outputs × marks.
fn values_by_mark(trees: &Trees, member: &Member, marks: &[u32]) -> Vec<f64> {
    let (n_outputs, n_leaves) = (member.outputs(trees.width()).len(), member.tree.n_leaves());
    let opinions = member.opinions(trees.voting(), trees.width());
    let mut values = vec![0.0; n_outputs * n_leaves];
    for (id, opinion) in member.tree.leaf_ids().into_iter().zip(opinions.chunks(n_outputs)) {
        let column = values[marks[id as usize] as usize..].iter_mut().step_by(n_leaves);
        column.zip(opinion).for_each(|(value, part)| *value = *part);
    }
    values
}
