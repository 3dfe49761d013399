//! Blocks of rows that are converted to keys once, and then sent down one tree after another.

use std::ops::{Range, RangeInclusive};

use super::traversal::{LANES, Path, descend_trees, traverse};
use crate::data::{Key, Table};
use crate::kernels::{Cpu, warm};
use crate::tree::{NUMBERS, OR_FACTORS, OR_MISSING, Tree};
use crate::util::error::Result;
use crate::util::memory::{ensure_room, try_reserve};
use crate::util::parallel::fill_by_rows;

/// About how many cache lines of a deep tree a row is the first to need.
const MISSES_PER_ROW: usize = 4;

/// Some consecutive rows of a table, as keys.
#[derive(Default)]
pub struct RowBlock {
    /// By row, then by feature.
    keys: Vec<Key>,
    n_features: usize,
    has_missing: bool,
    leaves: Vec<u32>,
}

impl RowBlock {
    /// A block of all rows. It fails unless the memory also has room for each thread to select
    /// half.
    pub fn of_all(table: &Table) -> Result<Self> {
        let bytes = table.n_rows().saturating_mul(table.kinds().len() * size_of::<Key>());
        ensure_room(bytes.saturating_add(bytes / 2 * rayon::current_num_threads()))?;
        let mut block = Self::default();
        block.load(table, 0..table.n_rows())?;
        Ok(block)
    }

    /// Replaces the contents with these rows of `table`.
    pub fn load(&mut self, table: &Table, rows: Range<usize>) -> Result<()> {
        let cpu = Cpu::current()?;
        self.n_features = table.kinds().len();
        let n_keys = rows.len() * self.n_features;
        let n_new = n_keys.saturating_sub(self.keys.len());
        try_reserve(&mut self.keys, n_new)?;
        self.keys.resize(n_keys, Key::MISSING);
        self.leaves.resize(rows.len(), 0);
        cpu.vectorize(
            #[inline(always)]
            || {
                if table.read_rows(rows.clone(), &mut self.keys).is_none() {
                    self.load_by_columns(table, rows);
                }
                self.has_missing =
                    self.keys.iter().fold(false, |any, &key| any | (key == Key::MISSING));
            },
        );
        Ok(())
    }

    #[inline(always)]
    fn load_by_columns(&mut self, table: &Table, rows: Range<usize>) {
        // Short runs of rows keep both sides of this transposition in the cache.
        const RUN: usize = 128;

        let (n_features, mut column) = (self.n_features, [Key::MISSING; RUN]);
        for (keys, start) in self.keys.chunks_mut(RUN * n_features).zip(rows.step_by(RUN)) {
            let run = start..start + keys.len() / n_features;
            table.warm(run.clone(), n_features);
            for feature in 0..n_features {
                table.read_keys(feature, run.clone(), &mut column);
                keys.chunks_exact_mut(n_features)
                    .zip(&column)
                    .for_each(|(row, &key)| row[feature] = key);
            }
        }
    }

    /// A block of just these of its rows.
    pub fn select(&self, rows: &[u32]) -> Self {
        let keys = rows.iter().flat_map(|&row| self.row(row as usize)).copied().collect();
        Self { keys, leaves: vec![0; rows.len()], ..*self }
    }

    /// One row's keys.
    #[inline]
    pub fn row(&self, row: usize) -> &[Key] {
        &self.keys[row * self.n_features..][..self.n_features]
    }

    /// The id of the leaf that each row reaches in `tree`.
    #[inline]
    pub fn leaf_ids(&mut self, tree: &Tree) -> &[u32] {
        let mut leaves = std::mem::take(&mut self.leaves);
        warm(tree.nodes(), leaves.len() * MISSES_PER_ROW);
        let key = |row: usize, feature| self.keys[row * self.n_features + feature];
        traverse(tree, self.has_missing, Path::from_root, key, &mut leaves);
        self.leaves = leaves;
        &self.leaves
    }

    /// Whether any of its cells is missing.
    pub fn has_missing(&self) -> bool {
        self.has_missing
    }

    /// The id of the leaf that one row reaches in each of some trees, which travel side by side.
    #[inline]
    pub fn leaf_ids_of_row(&self, row: usize, trees: [&Tree; LANES]) -> [u32; LANES] {
        if trees.iter().any(|tree| tree.splits_factors()) {
            descend_trees::<OR_FACTORS>(self.row(row), trees)
        } else if self.has_missing {
            descend_trees::<OR_MISSING>(self.row(row), trees)
        } else {
            descend_trees::<NUMBERS>(self.row(row), trees)
        }
    }
}

/// A matrix of `width` values per row of `table`, which `fill` computes block by block.
/// The blocks suit trees like the `typical` one.
pub fn for_each_block<T: Clone + Default + Send>(
    table: &Table,
    width: usize,
    typical: &Tree,
    fill: impl Fn(&mut RowBlock, &mut [T]) -> Result<()> + Sync,
) -> Result<Vec<T>> {
    // A longer block makes more use of each tree while that is in the cache. The block itself is
    // kept within the second-level cache, unless the trees are far larger than that.
    const KEYS: RangeInclusive<usize> = 1 << 17..=1 << 20;
    const MIN_LONGEST: usize = 4096;

    let n_nodes = typical.nodes().len();
    let n_keys = (16 * n_nodes).clamp(*KEYS.start(), *KEYS.end());
    let longest = (n_keys / table.kinds().len()).clamp(LANES, MIN_LONGEST.max(n_nodes / 4));
    fill_by_rows(table.n_rows(), width, longest, |block: &mut RowBlock, rows, output| {
        block.load(table, rows)?;
        fill(block, output)
    })
}
