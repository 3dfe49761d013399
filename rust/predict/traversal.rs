//! Following rows from a node down to their leaves.
//!
//! Each step waits for a node and then for a cell, mostly from outside the cache. So several rows
//! go down together, one in each lane, and their waits overlap. No step branches on the data: a
//! leaf is its own child, so a row that has arrived can take further steps without harm.

use std::hint::select_unpredictable;

use crate::data::{Key, Matrix, Table};
use crate::tree::{Cases, NUMBERS, OR_FACTORS, OR_MISSING, Tree};

/// Rows or trees in flight at once.
pub const LANES: usize = 8;
/// Steps that only compare keys leave registers for this many.
const PLAIN_LANES: usize = 12;
/// Steps between looks at which rows have arrived.
const STEPS: usize = 4;

/// A row on its way down a tree.
#[derive(Clone, Copy)]
pub struct Path<R> {
    /// Whatever the caller needs to find the row's cells.
    pub row: R,
    /// The id of the node that it starts from.
    pub node: u32,
}

impl<R> Path<R> {
    /// The whole path of a row.
    #[inline]
    pub fn from_root(row: R) -> Self {
        Self { row, node: 0 }
    }
}

/// Sets `leaves[i]` to the id of the leaf at the end of `path(i)`. `key` gives a row's cell for a
/// feature, and never a missing one unless `has_missing` says so.
#[inline]
pub fn traverse<R: Copy>(
    tree: &Tree,
    has_missing: bool,
    path: impl Fn(usize) -> Path<R>,
    key: impl Fn(R, usize) -> Key,
    leaves: &mut [u32],
) {
    if tree.splits_factors() {
        descend::<OR_FACTORS, LANES, _>(tree, path, key, leaves);
    } else if has_missing {
        descend::<OR_MISSING, PLAIN_LANES, _>(tree, path, key, leaves);
    } else {
        descend::<NUMBERS, PLAIN_LANES, _>(tree, path, key, leaves);
    }
}

/// As [`traverse`], for rows of the caller's table. It reads only the cells on their paths.
pub fn traverse_table(
    table: &Table,
    tree: &Tree,
    path: impl Fn(usize) -> Path<usize>,
    leaves: &mut [u32],
) {
    // Settling the type of the cells outside the loop halves the work of a step.
    match table.as_matrix().filter(|_| !tree.splits_factors()) {
        Some(Matrix::F32(cells)) => {
            let key = |row, feature| Key::of_number(cells[[row, feature]].into());
            descend::<OR_MISSING, LANES, _>(tree, path, key, leaves);
        }
        Some(Matrix::F64(cells)) => {
            let key = |row, feature| Key::of_number(cells[[row, feature]]);
            descend::<OR_MISSING, LANES, _>(tree, path, key, leaves);
        }
        _ => {
            let key = |row, feature| table.key(row, feature);
            descend::<OR_FACTORS, LANES, _>(tree, path, key, leaves);
        }
    }
}

/// A lane whose row has arrived takes the next path, so a deep row holds up no others.
fn descend<const CASES: Cases, const WIDTH: usize, R: Copy>(
    tree: &Tree,
    path: impl Fn(usize) -> Path<R>,
    key: impl Fn(R, usize) -> Key,
    leaves: &mut [u32],
) {
    let (nodes, n_paths) = (tree.nodes(), leaves.len());
    if n_paths == 0 {
        return;
    }
    // Lanes with nothing left to do repeat the last path.
    let path = |index: usize| path(index.min(n_paths - 1));
    let mut indices: [usize; WIDTH] = std::array::from_fn(|lane| lane);
    let mut ids = indices.map(|index| path(index).node);
    let mut next = WIDTH;
    while indices.iter().any(|&index| index < n_paths) {
        let rows = indices.map(|index| path(index).row);
        for _ in 0..STEPS {
            for (id, row) in ids.iter_mut().zip(rows) {
                let node = nodes[*id as usize];
                let key = key(row, node.feature());
                *id = node.left() + u32::from(tree.sends_right::<CASES>(node, key));
            }
        }
        for (id, index) in ids.iter_mut().zip(&mut indices) {
            let has_arrived = nodes[*id as usize].is_leaf();
            if let Some(leaf) = leaves.get_mut(*index) {
                *leaf = *id;
            }
            *index = select_unpredictable(has_arrived, next, *index);
            *id = select_unpredictable(has_arrived, path(next).node, *id);
            next += usize::from(has_arrived);
        }
    }
}

/// The id of the leaf that one row reaches in each of some trees, with a tree in each lane.
#[inline]
pub(super) fn descend_trees<const CASES: Cases>(
    row: &[Key],
    trees: [&Tree; LANES],
) -> [u32; LANES] {
    let (nodes, mut ids) = (trees.map(Tree::nodes), [0; LANES]);
    loop {
        for _ in 0..3 {
            for lane in 0..LANES {
                let node = nodes[lane][ids[lane] as usize];
                ids[lane] = node.left()
                    + u32::from(trees[lane].sends_right::<CASES>(node, row[node.feature()]));
            }
        }
        if (0..LANES).fold(true, |all, lane| all & nodes[lane][ids[lane] as usize].is_leaf()) {
            return ids;
        }
    }
}
