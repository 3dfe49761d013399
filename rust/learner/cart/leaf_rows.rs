//! The training rows in each leaf of a tree, from which a forest predicts quantiles.

use crate::tree::MeanLeaves;

/// A larger leaf keeps an even sample of its draws. Other trees' samples make up for the rest.
const MAX_DRAWS_PER_LEAF: usize = 64;

/// The rows drawn into a tree's leaves. A leaf whose labels are all equal is left out, since its
/// mean says as much.
#[derive(Default)]
pub(crate) struct LeafRows {
    /// Ascending leaf numbers.
    pub leaves: Vec<u32>,
    /// For each of those, where its part of `rows` ends.
    pub ends: Vec<u32>,
    pub rows: Vec<u32>,
}

impl LeafRows {
    /// `rows_of` a leaf were drawn `counts` times. `phase` varies the samples between trees.
    pub(super) fn new<'a>(
        means: &MeanLeaves,
        rows_of: impl Fn(usize) -> &'a [u32],
        counts: &[u32],
        phase: usize,
    ) -> Self {
        let mut kept = Self::default();
        for leaf in (0..means.means().len()).filter(|&leaf| means.get(leaf).squared_error > 0.0) {
            let step = (means.get(leaf).count as usize).div_ceil(MAX_DRAWS_PER_LEAF);
            let draws = rows_of(leaf)
                .iter()
                .flat_map(|&row| std::iter::repeat_n(row, counts[row as usize] as usize));
            kept.rows.extend(draws.skip(phase % step).step_by(step));
            kept.leaves.push(leaf as u32);
            kept.ends.push(kept.rows.len() as u32);
        }
        kept.rows.shrink_to_fit();
        kept
    }

    /// One leaf's rows.
    pub fn of(&self, leaf: usize) -> &[u32] {
        let Ok(place) = self.leaves.binary_search(&(leaf as u32)) else { return &[] };
        let start = place.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.rows[start as usize..self.ends[place] as usize]
    }

    /// Whether every index is within its own lists and a table of `n_rows`.
    pub fn are_valid(&self, n_rows: usize) -> bool {
        self.ends.is_sorted()
            && self.ends.iter().all(|&end| end as usize <= self.rows.len())
            && self.rows.iter().all(|&row| (row as usize) < n_rows)
    }
}
