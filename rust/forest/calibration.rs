//! Where left-out rows fall among their neighbours' labels, which calibrates the quantiles.

use std::f64::consts::GOLDEN_RATIO;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::Forest;
use super::oob::Opinions;
use super::quantiles::Neighbours;
use crate::error::Result;
use crate::model::Member;
use crate::parallel::{Control, fill_by_rows};

/// This many rows place a 5% tail to within about half a point.
const MAX_ROWS: usize = 2048;
/// The numbers that [`Forest::oob_quantile_ranks`] gives for a row.
pub const RANK_COLUMNS: usize = 6;

/// A sample of the training rows, and their leaves in the trees that left them out.
#[derive(Clone)]
pub(crate) struct CalibrationRows {
    /// In ascending order.
    pub rows: Vec<u32>,
    /// The weight that each stands for.
    pub weights: Vec<f64>,
    /// By tree: ascending positions in `rows`, each with its leaf.
    pub leaves: Vec<Vec<(u32, u32)>>,
}

impl CalibrationRows {
    /// Takes all rows of a small table. Of a larger one it takes a row from each stretch of equal
    /// weight, at a varying place, so that no period in the rows' order can bias the sample.
    pub(super) fn new(n_rows: usize, weights: Option<&[f64]>) -> Self {
        let weight = |row: usize| weights.map_or(1.0, |weights| weights[row]);
        let mut sample = Self { rows: Vec::new(), weights: Vec::new(), leaves: Vec::new() };
        let stretch = (0..n_rows).map(weight).sum::<f64>() / MAX_ROWS as f64;
        let point = |index: usize| stretch * (index as f64 + (index as f64 * GOLDEN_RATIO).fract());
        let (mut passed, mut n_points) = (0.0, 0);
        for row in 0..n_rows {
            passed += weight(row);
            let n_own = (n_points..MAX_ROWS).take_while(|&index| point(index) < passed).count();
            n_points += n_own;
            if n_rows <= MAX_ROWS || n_own > 0 {
                sample.rows.push(row as u32);
                sample.weights.push(if n_rows <= MAX_ROWS { weight(row) } else { n_own as f64 });
            }
        }
        sample
    }

    pub(super) fn add(&mut self, trees: &[Opinions], n_rows: usize) {
        let mut positions = vec![u32::MAX; n_rows];
        (0..).zip(&self.rows).for_each(|(position, &row)| positions[row as usize] = position);
        self.leaves.par_extend(trees.par_iter().map(|(_, left_out)| {
            // Every row is written and only some are kept: a branch would often be mispredicted.
            let (mut kept, mut n_kept) = (vec![(0, 0); self.rows.len() + 1], 0);
            for &(row, leaf) in left_out {
                kept[n_kept] = (positions[row as usize], leaf);
                n_kept += usize::from(positions[row as usize] != u32::MAX);
            }
            kept[..n_kept].to_vec()
        }));
    }

    /// Whether every index is within the forest's rows and trees.
    pub(super) fn fit(&self, n_rows: usize, members: &[Arc<Member>]) -> bool {
        let is_sound = |(leaves, member): (&Vec<(u32, u32)>, &Arc<Member>)| {
            leaves.iter().all(|&(_, leaf)| (leaf as usize) < member.tree.n_leaves())
        };
        self.rows.iter().all(|&row| (row as usize) < n_rows)
            && (self.weights.len(), self.leaves.len()) == (self.rows.len(), members.len())
            && self.leaves.iter().zip(members).all(is_sound)
    }
}

impl Forest {
    /// A line of [`RANK_COLUMNS`] for each calibration row: its weight and its label; the shares of
    /// its out-of-bag neighbours that lie below that label, and at or below it; and their quantiles
    /// at `tail` and `1 - tail`. The weight is 0 if no tree left the row out.
    ///
    /// It is empty if the forest kept no such rows.
    pub fn oob_quantile_ranks(&self, tail: f64, control: &Control) -> Result<Vec<f64>> {
        let Some(sample) = self.oob().and_then(|oob| oob.calibration.as_ref()) else {
            return Ok(Vec::new());
        };
        let source = self.neighbour_source()?;
        let fill = |neighbours: &mut Neighbours, positions: Range<usize>, lines: &mut [f64]| {
            for (position, line) in positions.zip(lines.as_chunks_mut::<RANK_COLUMNS>().0) {
                control.check()?;
                let leaves = sample.leaves.iter().enumerate().filter_map(|(tree, leaves)| {
                    let place = leaves.binary_search_by_key(&(position as u32), |entry| entry.0);
                    Some((tree, leaves[place.ok()?].1 as usize))
                });
                neighbours.collect(&source, leaves);
                if !neighbours.is_empty() {
                    let label = source.labels[sample.rows[position] as usize];
                    let [below, up_to] = neighbours.shares_around(label);
                    let [low, high] = [tail, 1.0 - tail].map(|share| neighbours.quantile(share));
                    *line = [sample.weights[position], label, below, up_to, low, high];
                }
            }
            Ok(())
        };
        fill_by_rows((sample.rows.len(), RANK_COLUMNS), 64, fill)
    }
}
