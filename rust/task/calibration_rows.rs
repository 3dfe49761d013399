//! A sample of out-of-bag rows with their leaves, on which a forest calibrates its quantiles.

use std::f64::consts::GOLDEN_RATIO;
use std::sync::Arc;

use rayon::prelude::*;

use super::oob_tree::{OobTree, RowInLeaf};
use crate::tree::Member;

/// This many rows place a 5% tail to within about half a percentage point.
const SAMPLE_SIZE: usize = 2048;

#[derive(Clone)]
pub(crate) struct CalibrationRows {
    /// In ascending order.
    pub rows: Vec<u32>,
    /// The weight that each stands for.
    pub weights: Vec<f64>,
    /// For each tree, those that it left out, ascending. They are numbered by their place in
    /// `rows`.
    pub leaves: Vec<Vec<RowInLeaf>>,
}

impl CalibrationRows {
    /// Takes all rows of a small table. Of a larger one it takes a row from each stretch of equal
    /// weight, at a varying place, so that no period in the rows' order can bias the sample.
    pub(super) fn new(n_rows: usize, weights: Option<&[f64]>) -> Self {
        let weight = |row: usize| weights.map_or(1.0, |weights| weights[row]);
        let mut sample = Self { rows: Vec::new(), weights: Vec::new(), leaves: Vec::new() };
        let stretch = (0..n_rows).map(weight).sum::<f64>() / SAMPLE_SIZE as f64;
        let point = |index: usize| stretch * (index as f64 + (index as f64 * GOLDEN_RATIO).fract());
        let (mut passed, mut n_points) = (0.0, 0);
        for row in 0..n_rows {
            passed += weight(row);
            let n_own = (n_points..SAMPLE_SIZE).take_while(|&index| point(index) < passed).count();
            n_points += n_own;
            if n_rows <= SAMPLE_SIZE || n_own > 0 {
                sample.rows.push(row as u32);
                sample.weights.push(if n_rows <= SAMPLE_SIZE { weight(row) } else { n_own as f64 });
            }
        }
        sample
    }

    pub(super) fn add(&mut self, trees: &[OobTree], n_rows: usize) {
        let mut places = vec![u32::MAX; n_rows];
        (0..).zip(&self.rows).for_each(|(place, &row)| places[row as usize] = place);
        self.leaves.par_extend(trees.par_iter().map(|tree| {
            // A branch here would often be mispredicted, so every row is written, and the count
            // advances only for those of the sample.
            let (mut kept, mut n_kept) = (vec![RowInLeaf::default(); self.rows.len() + 1], 0);
            for &RowInLeaf { row, leaf } in &tree.rows {
                kept[n_kept] = RowInLeaf { row: places[row as usize], leaf };
                n_kept += usize::from(places[row as usize] != u32::MAX);
            }
            kept[..n_kept].to_vec()
        }));
    }

    /// Whether every index is within the forest's rows and trees.
    pub(super) fn are_valid(&self, n_rows: usize, members: &[Arc<Member>]) -> bool {
        let is_sound = |(rows, member): (&Vec<RowInLeaf>, &Arc<Member>)| {
            rows.iter().all(|own| (own.leaf as usize) < member.tree.n_leaves())
        };
        self.rows.iter().all(|&row| (row as usize) < n_rows)
            && (self.weights.len(), self.leaves.len()) == (self.rows.len(), members.len())
            && self.leaves.iter().zip(members).all(is_sound)
    }
}
