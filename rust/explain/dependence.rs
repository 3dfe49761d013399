//! Partial dependence: the prediction for each row at each point of a grid, on which one or two
//! features are set.
//!
//! Rows and each feature's grid values go down a tree together, and a node divides only those that
//! it asks about. A leaf then serves every pairing of what reaches it.

use std::ops::{Range, RangeInclusive};

use crate::data::{Key, Table};
use crate::kernels::partition;
use crate::model::Ensemble;
use crate::predict::RowBlock;
use crate::tree::{Member, OR_FACTORS};
use crate::util::error::{Result, ensure};
use crate::util::memory::try_reserve;
use crate::util::parallel::{Control, fill_by_rows};

/// A block's sums and keys stay in the second-level cache, unless the trees are far larger than
/// that. Then more rows share each wait for a node.
const WORDS_PER_BLOCK: RangeInclusive<usize> = 1 << 16..=1 << 22;
/// Three lists go down a tree: the rows, and the values of each axis.
const ROWS: usize = 0;
const LISTS: usize = 3;

/// A feature, and the cells that it is set to.
pub struct GridAxis {
    /// The feature.
    pub feature: usize,
    /// Its values.
    pub cells: Vec<f64>,
}

/// The same, with the cells as keys.
struct KeyedAxis {
    feature: usize,
    keys: Vec<Key>,
}

/// Rows × points × predictions: what [`Ensemble::predict`] gives, bit for bit, with the features of
/// the `axes` overwritten. The last axis changes fastest.
pub fn predict_on_grid(
    ensemble: &Ensemble,
    table: &Table,
    offsets: Option<&[f64]>,
    axes: &[GridAxis],
    control: &Control,
) -> Result<Vec<f64>> {
    let sums = sums_on_grid(ensemble, table, axes, control)?;
    let n_points = axes.iter().map(|axis| axis.cells.len()).product();
    let at_each_point = |all: &[f64]| {
        Vec::from_iter(all.iter().flat_map(|&own| std::iter::repeat_n(own, n_points)))
    };
    let (transform, offsets) = (ensemble.transform(), offsets.map(at_each_point));
    transform.predictions(transform.scores(sums, ensemble.members().len(), offsets.as_deref())?)
}

fn sums_on_grid(
    ensemble: &Ensemble,
    table: &Table,
    axes: &[GridAxis],
    control: &Control,
) -> Result<Vec<f64>> {
    ensemble.check(table, &(0..ensemble.members().len()))?;
    let is_sound = |GridAxis { feature, cells }: &GridAxis| {
        *feature < ensemble.kinds().len() && !cells.is_empty()
    };
    ensure!(
        (1..LISTS).contains(&axes.len()) && axes.iter().all(is_sound),
        "a grid needs one or two features with values"
    );
    // A grid of one feature is a single line of a grid of two.
    let mut grid =
        [vec![Key::MISSING], Vec::new()].map(|keys| KeyedAxis { feature: usize::MAX, keys });
    for (own, GridAxis { feature, cells }) in grid.iter_mut().rev().zip(axes.iter().rev()) {
        let keys = cells.iter().map(|&cell| ensemble.kinds()[*feature].key(cell)).collect();
        *own = KeyedAxis { feature: *feature, keys };
    }
    let (n_points, width) = (grid[0].keys.len() * grid[1].keys.len(), ensemble.n_outputs());
    let per_row = n_points.saturating_mul(width);

    // A sparse table is read in place, since a block would hold all of its zeros.
    let n_keys = if table.is_sparse() { 0 } else { ensemble.kinds().len() };

    let fill = |(walk, block): &mut (GridWalk, RowBlock),
                rows: Range<usize>,
                output: &mut [f64]| {
        if n_keys > 0 {
            block.load(table, rows.clone())?;
        }
        walk.sums.clear();
        try_reserve(&mut walk.sums, output.len())?;
        walk.sums.resize(output.len(), 0.0);
        for member in ensemble.members() {
            control.check()?;
            let key = |row: usize, feature: usize| match n_keys {
                0 => table.key(rows.start + row, feature),
                _ => block.row(row)[feature],
            };
            walk.add_tree(ensemble, member, &grid, rows.len(), key);
        }
        for (row, sums) in output.chunks_mut(per_row).zip(walk.sums.chunks(per_row)) {
            for (index, sums) in sums.chunks(n_points).enumerate() {
                row[index..].iter_mut().step_by(width).zip(sums).for_each(|(to, sum)| *to = *sum);
            }
        }
        Ok(())
    };
    let n_nodes = ensemble.members()[0].tree.nodes().len();
    let n_words = (16 * n_nodes).clamp(*WORDS_PER_BLOCK.start(), *WORDS_PER_BLOCK.end());
    let longest = (n_words / per_row.saturating_add(n_keys)).max(1);
    fill_by_rows(table.n_rows(), per_row, longest, fill)
}

#[derive(Default)]
struct GridWalk {
    /// Rows × outputs × points.
    sums: Vec<f64>,
    lists: [Vec<u32>; LISTS],
    /// Nodes to visit, with the part of each list that reaches them.
    waiting: Vec<(u32, [Range<usize>; LISTS])>,
    scratch: Vec<u32>,
    leaf_sums: Vec<f64>,
}

impl GridWalk {
    fn add_tree(
        &mut self,
        ensemble: &Ensemble,
        member: &Member,
        grid: &[KeyedAxis; 2],
        n_rows: usize,
        key_of_cell: impl Fn(usize, usize) -> Key,
    ) {
        let (tree, lengths) = (&member.tree, [n_rows, grid[0].keys.len(), grid[1].keys.len()]);
        for (list, length) in self.lists.iter_mut().zip(lengths) {
            list.clear();
            list.extend(0..length as u32);
        }
        self.waiting.push((0, lengths.map(|length| 0..length)));
        while let Some((id, parts)) = self.waiting.pop() {
            let node = tree.nodes()[id as usize];
            if node.is_leaf() {
                self.leaf_sums.resize(ensemble.n_outputs(), 0.0);
                member.add_leaf(node.leaf_number(), ensemble.voting(), &mut self.leaf_sums);
                self.add_leaf(member.leaves.outputs(ensemble.n_outputs()), &parts);
                continue;
            }
            let axis = grid.iter().position(|axis| axis.feature == node.feature());
            let key = |item: u32| match axis {
                Some(axis) => grid[axis].keys[item as usize],
                None => key_of_cell(item as usize, node.feature()),
            };
            let asked = axis.map_or(ROWS, |axis| axis + 1);
            let Range { start, end } = parts[asked];
            let goes_right = |item| tree.sends_right::<OR_FACTORS>(node, key(item));
            let middle = start
                + partition(&mut self.lists[asked][start..end], &mut self.scratch, goes_right);
            for (child, part) in [(node.left(), start..middle), (node.left() + 1, middle..end)] {
                if !part.is_empty() {
                    let mut parts = parts.clone();
                    parts[asked] = part;
                    self.waiting.push((child, parts));
                }
            }
        }
    }

    /// Adds `leaf_sums` to the sums of each row and point that reach the leaf, and clears it.
    fn add_leaf(&mut self, outputs: Range<usize>, parts: &[Range<usize>; LISTS]) {
        let [rows, lines, places] = [0, 1, 2].map(|list| &self.lists[list][parts[list].clone()]);
        let (n_lines, line_length, width) =
            (self.lists[1].len(), self.lists[2].len(), self.leaf_sums.len());
        for output in outputs {
            let value = std::mem::take(&mut self.leaf_sums[output]);
            for run in places.chunk_by(|a, b| a + 1 == *b).filter(|_| value != 0.0) {
                for (&row, &line) in
                    rows.iter().flat_map(|row| lines.iter().map(move |line| (row, line)))
                {
                    let line = (row as usize * width + output) * n_lines + line as usize;
                    let sums = &mut self.sums[line * line_length + run[0] as usize..][..run.len()];
                    sums.iter_mut().for_each(|sum| *sum += value);
                }
            }
        }
    }
}
