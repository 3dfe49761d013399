//! Blocks of rows, each sent through one tree at a time.

use std::hint::select_unpredictable;
use std::ops::Range;

use rayon::prelude::*;

use crate::data::{Key, Table};
use crate::error::{Result, try_buffer};
use crate::kernels::warm;
use crate::tree::{Cases, NUMBERS, OR_FACTORS, OR_MISSING, Tree};

/// Rows in flight at once, so that one's wait for memory overlaps the others'.
const LANES: usize = 8;
/// Steps between looks at which rows have arrived.
const STEPS: usize = 4;
/// About how many cache lines of a deep tree a row is the first to need.
const MISSES_PER_ROW: usize = 4;

/// Some consecutive rows of a table, as keys.
#[derive(Default)]
pub struct Block {
    /// By row, then by feature.
    keys: Vec<Key>,
    n_features: usize,
    has_missing: bool,
    leaves: Vec<u32>,
}

impl Block {
    fn load(&mut self, table: &Table, rows: Range<usize>) {
        // Short runs of rows keep both sides of this transposition in the cache.
        const RUN: usize = 128;

        let n_features = table.kinds().len();
        self.n_features = n_features;
        self.keys.resize(rows.len() * n_features, Key::MISSING);
        self.leaves.resize(rows.len(), 0);
        for (keys, start) in self.keys.chunks_mut(RUN * n_features).zip(rows.step_by(RUN)) {
            let run = start..start + keys.len() / n_features;
            for feature in 0..n_features {
                table.read_keys(
                    feature,
                    run.clone(),
                    keys[feature..].iter_mut().step_by(n_features),
                );
            }
        }
        self.has_missing = self.keys.contains(&Key::MISSING);
    }

    /// The id of the leaf that each row reaches in `tree`.
    pub fn leaf_ids(&mut self, tree: &Tree) -> &[u32] {
        warm(tree.nodes(), self.leaves.len() * MISSES_PER_ROW);
        if self.leaves.len() < LANES {
            self.descend::<1, OR_FACTORS>(tree);
        } else if tree.tests_factors() {
            self.descend::<LANES, OR_FACTORS>(tree);
        } else if self.has_missing {
            self.descend::<LANES, OR_MISSING>(tree);
        } else {
            self.descend::<LANES, NUMBERS>(tree);
        }
        &self.leaves
    }

    /// A lane whose row has arrived takes the next row, so deep rows hold up no others.
    fn descend<const N: usize, const CASES: Cases>(&mut self, tree: &Tree) {
        let (nodes, n_rows) = (tree.nodes(), self.leaves.len());
        let mut rows: [usize; N] = std::array::from_fn(|lane| lane);
        let mut ids = [0; N];
        let mut next_row = N;
        // Lanes with nothing left to do repeat the last row.
        while rows.iter().any(|&row| row < n_rows) {
            let starts = rows.map(|row| row.min(n_rows - 1) * self.n_features);
            for _ in 0..STEPS {
                for (id, start) in ids.iter_mut().zip(starts) {
                    let node = nodes[*id as usize];
                    let key = self.keys[start + node.feature()];
                    *id = node.left() + u32::from(tree.sends_right::<CASES>(node, key));
                }
            }
            for (id, row) in ids.iter_mut().zip(&mut rows) {
                let has_arrived = nodes[*id as usize].is_leaf();
                if let Some(leaf) = self.leaves.get_mut(*row) {
                    *leaf = *id;
                }
                *row = select_unpredictable(has_arrived, next_row, *row);
                *id = select_unpredictable(has_arrived, 0, *id);
                next_row += usize::from(has_arrived);
            }
        }
    }
}

/// A matrix of `width` values per row of `table`, which `fill` computes block by block.
///
/// It uses threads only when called within a pool, so that a few rows can do without one.
pub fn for_each_block<T: Clone + Default + Send>(
    table: &Table,
    width: usize,
    fill: impl Fn(&mut Block, &mut [T]) -> Result<()> + Sync,
) -> Result<Vec<T>> {
    // Long blocks use each tree for longer once it is in the cache.
    const MAX_KEYS: usize = 1 << 17;
    const MAX_ROWS: usize = 4096;

    let mut output = try_buffer(table.n_rows(), width)?;
    if output.is_empty() {
        return Ok(output);
    }
    let in_pool = rayon::current_thread_index().is_some();
    let n_threads = if in_pool { rayon::current_num_threads() } else { 1 };
    let longest = (MAX_KEYS / table.kinds().len()).clamp(LANES, MAX_ROWS);
    let n_blocks = table.n_rows().div_ceil(longest).next_multiple_of(n_threads);
    let length = table.n_rows().div_ceil(n_blocks);

    let run = |block: &mut Block, (index, output): (usize, &mut [T])| {
        block.load(table, index * length..index * length + output.len() / width);
        fill(block, output)
    };
    if in_pool {
        output.par_chunks_mut(length * width).enumerate().try_for_each_init(Block::default, run)?;
    } else {
        let mut block = Block::default();
        output.chunks_mut(length * width).enumerate().try_for_each(|part| run(&mut block, part))?;
    }
    Ok(output)
}
