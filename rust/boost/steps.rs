//! The steps in a grown tree's leaves, from the true derivatives rather than the rounded ones.

use std::ops::Range;

use rayon::prelude::*;

use super::sheet::Shard;
use super::sprout::Round;
use crate::error::Result;
use crate::histogram::HistogramRules;
use crate::peers::{add_up, average};
use crate::split::BagRows;
use crate::tree::{StepLeaves, Tree};

pub(super) struct Stepper<'a> {
    pub round: &'a Round<'a>,
    pub tree: &'a Tree,
    pub rows: &'a [BagRows],
    pub outputs: Range<usize>,
}

impl Stepper<'_> {
    pub fn leaves(&self, gains: Vec<f64>) -> Result<StepLeaves> {
        let Round { sheet, settings, is_custom, peers, .. } = *self.round;
        let ids = self.tree.leaf_ids();
        let count =
            |&id: &u32| self.rows.iter().map(|rows| rows.learners.of(id).len() as f64).sum();
        let by_shard: Vec<_> = sheet
            .shards
            .par_iter()
            .zip(self.rows)
            .map(|(shard, rows)| self.sums(shard, rows, &ids))
            .collect();
        let total = |place: usize| {
            let parts = by_shard.iter().map(|sums| sums[place]);
            parts.fold([0.0; 3], |sum, part| std::array::from_fn(|index| sum[index] + part[index]))
        };
        let mut sums: Vec<[f64; 3]> = (0..by_shard[0].len()).map(total).collect();
        let own_weights = Vec::from_iter(sums.iter().map(|sums| sums[2]));
        // The counts ride along, so that peers need only one message.
        sums.extend(ids.iter().map(|id| [count(id), 0.0, 0.0]));
        add_up(peers, sums.as_flattened_mut())?;
        let counts = sums.drain(own_weights.len()..).map(|[count, ..]| count as u32).collect();

        let bounds = [-settings.loss.max_step(), settings.loss.max_step()];
        let mut steps: Vec<f64> = if settings.loss.searches_line() && !is_custom {
            // Across processes, the mean of their own minima stands in for the true one.
            let mut steps: Vec<f64> = ids.par_iter().map(|&id| self.search_line(id)).collect();
            average(peers, &mut steps, |leaf| own_weights[leaf])?;
            steps
        } else {
            sums.iter().map(|&[g, h, _]| settings.rules.penalty.step([g, h], bounds)).collect()
        };
        if !settings.rules.monotone.is_empty() {
            self.make_monotone(&mut steps, &sums);
        }
        steps.iter_mut().for_each(|step| *step *= settings.learning_rate);
        let weights = sums.iter().step_by(self.outputs.len()).map(|sums| sums[2]).collect();
        Ok(StepLeaves { outputs: self.outputs.clone(), steps, counts, weights, gains })
    }

    /// Leaves × outputs: the gradient, the Hessian and the weight of one shard's learners.
    fn sums(&self, shard: &Shard, rows: &BagRows, ids: &[u32]) -> Vec<[f64; 3]> {
        let weights = self.round.sheet.weights_of(shard);
        let mut sums = Vec::with_capacity(ids.len() * self.outputs.len());
        for (&id, output) in ids.iter().flat_map(|id| self.outputs.clone().map(move |k| (id, k))) {
            let (rows, pairs) = (rows.learners.of(id), shard.derivatives(output));
            let place = |row: u32| row as usize - shard.rows.start;
            sums.push(if let Some(weights) = weights {
                sum_in_turns(rows, |row| {
                    let ([gradient, hessian], weight) = (pairs[place(row)], weights[place(row)]);
                    [gradient * weight, hessian * weight, weight]
                })
            } else {
                let [gradient, hessian] = sum_in_turns(rows, |row| pairs[place(row)]);
                [gradient, hessian, rows.len() as f64]
            });
        }
        sums
    }

    fn search_line(&self, id: u32) -> f64 {
        let Round { sheet, settings, bend, .. } = *self.round;
        let mut residuals = Vec::new();
        for (shard, rows) in sheet.shards.iter().zip(self.rows) {
            residuals.extend(
                rows.learners.of(id).iter().map(|&row| sheet.residual(shard, row as usize)),
            );
        }
        if residuals.is_empty() { 0.0 } else { settings.loss.centre(&mut residuals, bend) }
    }

    /// Keeps the leaves on either side of each constrained split apart, at a value between their
    /// means. The search only steers towards this: its sums are rounded, and know no line search.
    fn make_monotone(&self, steps: &mut [f64], sums: &[[f64; 3]]) {
        let nodes = self.tree.nodes();
        // Each node's mean step, and the Hessian that weights it.
        let mut means = vec![[0.0; 2]; nodes.len()];
        for (id, node) in nodes.iter().enumerate().rev() {
            means[id] = if node.is_leaf() {
                [steps[node.leaf_number()], sums[node.leaf_number()][1].max(f64::MIN_POSITIVE)]
            } else {
                let [[low, left], [high, right]] =
                    [0, 1].map(|side| means[node.left() as usize + side]);
                [low + (high - low) * (right / (left + right)), left + right]
            };
        }
        let mut bounds = vec![[f64::NEG_INFINITY, f64::INFINITY]; nodes.len()];
        for (id, &node) in nodes.iter().enumerate() {
            let (left, own @ [low, high]) = (node.left() as usize, bounds[id]);
            if node.is_leaf() {
                steps[node.leaf_number()] = means[id][0].clamp(low, high);
            } else {
                let direction =
                    self.round.settings.rules.direction_at(node.feature(), &self.tree.test(node));
                let children = HistogramRules::bounds_of_children(
                    direction,
                    [means[left][0], means[left + 1][0]],
                    own,
                );
                bounds[left..left + 2].copy_from_slice(&children);
            }
        }
    }
}

/// Several running sums take turns, so that no addition waits for the one before.
#[inline]
fn sum_in_turns<const N: usize>(rows: &[u32], terms: impl Fn(u32) -> [f64; N]) -> [f64; N] {
    let add = |a: [f64; N], b: [f64; N]| std::array::from_fn(|index| a[index] + b[index]);
    let (whole, tail) = rows.as_chunks::<4>();
    let mut sums = [[0.0; N]; 4];
    for rows in whole {
        sums = std::array::from_fn(|turn| add(sums[turn], terms(rows[turn])));
    }
    sums.into_iter().chain(tail.iter().map(|&row| terms(row))).fold([0.0; N], add)
}
