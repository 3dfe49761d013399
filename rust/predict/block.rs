//! Blocks of rows, each sent through one tree at a time.

use std::hint::select_unpredictable;
use std::ops::{Range, RangeInclusive};

use crate::data::{Key, Matrix, Table};
use crate::error::Result;
use crate::kernels::{Cpu, warm};
use crate::memory::{ensure_room, try_reserve};
use crate::parallel::fill_by_rows;
use crate::tree::{Cases, NUMBERS, OR_FACTORS, OR_MISSING, Tree};

/// Rows or trees in flight at once, so that one's wait for memory overlaps the others'.
pub const LANES: usize = 8;
/// Steps that only compare keys leave registers for this many.
const PLAIN_LANES: usize = 12;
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
    /// A block of all rows, if the memory has room for it and for each thread's selection.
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
        travel((tree, self.has_missing), |trip| (trip, 0), key, &mut leaves);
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
        if trees.iter().any(|tree| tree.tests_factors()) {
            descend_trees::<OR_FACTORS>(self.row(row), trees)
        } else if self.has_missing {
            descend_trees::<OR_MISSING>(self.row(row), trees)
        } else {
            descend_trees::<NUMBERS>(self.row(row), trees)
        }
    }
}

/// Fills `leaves` with the id at which each trip ends. `start` gives its row and first node, and
/// `key` a row's cells, of which none is missing unless `has_missing` says so.
#[inline]
pub fn travel<R: Copy>(
    (tree, has_missing): (&Tree, bool),
    start: impl Fn(usize) -> (R, u32),
    key: impl Fn(R, usize) -> Key,
    leaves: &mut [u32],
) {
    if leaves.is_empty() {
        return;
    }
    if tree.tests_factors() {
        descend::<OR_FACTORS, LANES, _>(tree, start, key, leaves);
    } else if has_missing {
        descend::<OR_MISSING, PLAIN_LANES, _>(tree, start, key, leaves);
    } else {
        descend::<NUMBERS, PLAIN_LANES, _>(tree, start, key, leaves);
    }
}

/// Fills `leaves` with the id at which each trip ends, reading only the cells on its way.
/// `start` gives its row and first node.
pub fn finish_trips_in_place(
    table: &Table,
    tree: &Tree,
    start: impl Fn(usize) -> (usize, u32),
    leaves: &mut [u32],
) {
    if leaves.is_empty() {
        return;
    }
    // Settling the type of the cells out here halves the work of a step.
    match table.as_matrix().filter(|_| !tree.tests_factors()) {
        Some(Matrix::F32(cells)) => {
            let key = |row, feature| Key::of_number(cells[[row, feature]].into());
            descend::<OR_MISSING, LANES, _>(tree, start, key, leaves);
        }
        Some(Matrix::F64(cells)) => {
            let key = |row, feature| Key::of_number(cells[[row, feature]]);
            descend::<OR_MISSING, LANES, _>(tree, start, key, leaves);
        }
        _ => descend::<OR_FACTORS, LANES, _>(
            tree,
            start,
            |row, feature| table.key(row, feature),
            leaves,
        ),
    }
}

/// A lane whose row has arrived takes the next trip, so deep rows hold up no others.
fn descend<const CASES: Cases, const TRIPS: usize, R: Copy>(
    tree: &Tree,
    start: impl Fn(usize) -> (R, u32),
    key: impl Fn(R, usize) -> Key,
    leaves: &mut [u32],
) {
    let (nodes, n_trips) = (tree.nodes(), leaves.len());
    // Lanes with nothing left to do repeat the last trip.
    let start = |trip: usize| start(trip.min(n_trips - 1));
    let mut trips: [usize; TRIPS] = std::array::from_fn(|lane| lane);
    let mut ids = trips.map(|trip| start(trip).1);
    let mut next_trip = TRIPS;
    while trips.iter().any(|&trip| trip < n_trips) {
        let rows = trips.map(|trip| start(trip).0);
        for _ in 0..STEPS {
            for (id, row) in ids.iter_mut().zip(rows) {
                let node = nodes[*id as usize];
                let key = key(row, node.feature());
                *id = node.left() + u32::from(tree.sends_right::<CASES>(node, key));
            }
        }
        for (id, trip) in ids.iter_mut().zip(&mut trips) {
            let has_arrived = nodes[*id as usize].is_leaf();
            if let Some(leaf) = leaves.get_mut(*trip) {
                *leaf = *id;
            }
            *trip = select_unpredictable(has_arrived, next_trip, *trip);
            *id = select_unpredictable(has_arrived, start(next_trip).1, *id);
            next_trip += usize::from(has_arrived);
        }
    }
}

#[inline]
fn descend_trees<const CASES: Cases>(row: &[Key], trees: [&Tree; LANES]) -> [u32; LANES] {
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

/// A matrix of `width` values per row of `table`, which `fill` computes block by block.
/// The blocks suit trees like the `typical` one.
pub fn for_each_block<T: Clone + Default + Send>(
    table: &Table,
    (width, typical): (usize, &Tree),
    fill: impl Fn(&mut Block, &mut [T]) -> Result<()> + Sync,
) -> Result<Vec<T>> {
    // Long blocks use each tree for longer once it is in the cache. They stay in the second-level
    // cache themselves, unless the trees are far larger than that.
    const KEYS: RangeInclusive<usize> = 1 << 17..=1 << 20;
    const MIN_LONGEST: usize = 4096;

    let n_nodes = typical.nodes().len();
    let n_keys = (16 * n_nodes).clamp(*KEYS.start(), *KEYS.end());
    let longest = (n_keys / table.kinds().len()).clamp(LANES, MIN_LONGEST.max(n_nodes / 4));
    fill_by_rows((table.n_rows(), width), longest, |block: &mut Block, rows, output| {
        block.load(table, rows)?;
        fill(block, output)
    })
}
