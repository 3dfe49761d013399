//! The steps in a grown tree's leaves, from the true derivatives rather than the rounded ones.

use std::ops::Range;

use rayon::prelude::*;

use super::sheet::Shard;
use super::sprout::Round;
use crate::error::Result;
use crate::histogram::HistogramRules;
use crate::kernels::{RowList, add_parts};
use crate::loss::Residuals;
use crate::peers::add_up;
use crate::split::Places;
use crate::tree::{StepLeaves, Tree};

pub(super) struct Stepper<'a> {
    pub round: &'a Round<'a>,
    pub tree: &'a Tree,
    pub rows: &'a mut [Places],
    pub outputs: Range<usize>,
}

impl Stepper<'_> {
    pub fn leaves(self, gains: Vec<f64>) -> Result<StepLeaves> {
        let Round { sheet, settings, is_custom, peers, .. } = *self.round;
        let ids = self.tree.leaf_ids();
        let marks = self.tree.marks();
        let marks = Vec::from_iter(ids.iter().map(|&id| marks[id as usize]));
        let sum_up = |(shard, rows): (&Shard, &mut Places)| {
            rows.finish();
            sums_by_leaf(
                (shard, sheet.weights_of(shard)),
                rows,
                (&ids, &marks),
                self.outputs.clone(),
            )
        };
        let by_shard: Vec<_> = sheet.shards.par_iter().zip(&mut *self.rows).map(sum_up).collect();
        let count = |&id: &u32| self.rows.iter().map(|rows| rows.count(id) as f64).sum();
        let total = |place: usize| {
            let parts = by_shard.iter().map(|sums| sums[place]);
            parts.fold([0.0; 3], add_parts)
        };
        let mut sums: Vec<[f64; 3]> = (0..by_shard[0].len()).map(total).collect();
        let n_sums = sums.len();
        // The counts ride along, so that peers need only one message.
        sums.extend(ids.iter().map(|id| [count(id), 0.0, 0.0]));
        add_up(peers, sums.as_flattened_mut())?;
        let counts = sums.drain(n_sums..).map(|[count, ..]| count as u32).collect();

        let bounds = [-settings.loss.max_step(), settings.loss.max_step()];
        let mut steps: Vec<f64> = if settings.loss.searches_line() && !is_custom {
            self.search_lines(&ids)?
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

    fn search_lines(&self, ids: &[u32]) -> Result<Vec<f64>> {
        let Round { settings, bend, peers, .. } = *self.round;
        let search = |ids: &[u32]| {
            let mut lists = Vec::from_iter(ids.iter().map(|&id| self.residuals(id)));
            settings.loss.centres(&mut lists, bend, peers)
        };
        // Peers search all leaves together, so that each step takes one exchange.
        let n_together = if peers.is_some() { ids.len() } else { 1 };
        Ok(ids.par_chunks(n_together).map(search).collect::<Result<Vec<_>>>()?.concat())
    }

    fn residuals(&self, id: u32) -> Residuals {
        let Round { sheet, cpu, .. } = *self.round;
        let (mut residuals, mut list) = (Vec::new(), RowList::default());
        for (shard, rows) in sheet.shards.iter().zip(&*self.rows) {
            list.clear();
            rows.list(cpu, id, &mut list);
            residuals
                .extend(list.as_slice().iter().map(|&row| sheet.residual(shard, row as usize)));
        }
        residuals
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

/// Leaves × outputs: the gradient, the Hessian and the weight of one shard's drawn rows.
fn sums_by_leaf(
    (shard, weights): (&Shard, Option<&[f64]>),
    rows: &Places,
    (ids, marks): (&[u32], &[u32]),
    outputs: Range<usize>,
) -> Vec<[f64; 3]> {
    let mut sums = vec![[0.0; 3]; ids.len() * outputs.len()];
    for (position, pairs) in outputs.clone().map(|output| shard.derivatives(output)).enumerate() {
        let leaves = sums[position..].iter_mut().step_by(outputs.len()).zip(marks);
        if let Some(weights) = weights {
            let by_mark = rows.sums(move |row| {
                [pairs[row][0], pairs[row][1], 1.0].map(|part| part * weights[row])
            });
            leaves.for_each(|(sum, &mark)| *sum = by_mark[mark as usize]);
        } else {
            let by_mark = rows.sums(move |row| pairs[row]);
            for ((sum, &mark), &id) in leaves.zip(ids) {
                *sum =
                    [by_mark[mark as usize][0], by_mark[mark as usize][1], rows.count(id) as f64];
            }
        }
    }
    sums
}
