//! The values of a grown tree's leaves, from the exact derivatives rather than the quantized ones.

use std::ops::Range;

use rayon::prelude::*;

use super::round::Round;
use super::score_cache::Shard;
use crate::data::select;
use crate::kernels::{RowList, add_parts};
use crate::objective::{LineSearch, Residual};
use crate::search::RowPartition;
use crate::search::histogram::ValueBounds;
use crate::tree::{Tree, VectorLeaves};
use crate::util::all_reduce::sum_over_processes;
use crate::util::error::Result;

pub(super) struct LeafFitter<'a> {
    pub round: &'a Round<'a>,
    pub tree: &'a Tree,
    /// By shard.
    pub rows: &'a mut [RowPartition],
    pub outputs: Range<usize>,
}

/// The gradient, the Hessian and the weight of a leaf's rows in the bag, for one output.
type LeafSums = [f64; 3];

impl LeafFitter<'_> {
    /// `gains` are those of the tree's splits.
    pub fn fit(mut self, gains: Vec<f64>) -> Result<VectorLeaves> {
        let (&Round { settings, objective, .. }, ids) = (self.round, self.tree.leaf_ids());
        let (sums, counts) = self.add_up_leaves(&ids)?;
        let bounds = ValueBounds::symmetric(objective.max_leaf_value());
        let newton_step = |&[gradient, hessian, _]: &LeafSums| {
            settings.rules.penalty.leaf_value([gradient, hessian], bounds)
        };
        let mut values = match objective.line_search() {
            Some(search) => self.search_lines(search, &ids)?,
            None => sums.iter().map(newton_step).collect(),
        };
        if !settings.rules.monotone.is_empty() {
            self.make_monotone(&mut values, &sums);
        }
        values.iter_mut().for_each(|value| *value *= settings.learning_rate);
        let weights = sums.iter().step_by(self.outputs.len()).map(|&[.., weight]| weight).collect();
        Ok(VectorLeaves { outputs: self.outputs, values, counts, weights, gains })
    }

    /// Leaves × outputs of sums, and the number of rows in each leaf, over all processes.
    fn add_up_leaves(&mut self, ids: &[u32]) -> Result<(Vec<LeafSums>, Vec<u32>)> {
        let (cache, indices) = (self.round.cache, select(&self.tree.leaf_indices(), ids));
        let of_shard = |(shard, rows): (&Shard, &mut RowPartition)| {
            rows.finish();
            sums_by_leaf(shard, cache.weights_of(shard), rows, ids, &indices, self.outputs.clone())
        };
        let by_shard: Vec<_> = cache.shards.par_iter().zip(&mut *self.rows).map(of_shard).collect();
        let total =
            |place: usize| by_shard.iter().map(|sums| sums[place]).fold([0.0; 3], add_parts);
        let mut sums = Vec::from_iter((0..by_shard[0].len()).map(total));

        // The counts join the same list, so that a distributed fit needs only one exchange.
        let (n_sums, count) =
            (sums.len(), |id| self.rows.iter().map(|rows| rows.count(id) as f64).sum());
        sums.extend(ids.iter().map(|&id| [count(id), 0.0, 0.0]));
        sum_over_processes(self.round.all_reduce(), sums.as_flattened_mut())?;
        let counts = sums.drain(n_sums..).map(|[count, ..]| count as u32).collect();
        Ok((sums, counts))
    }

    fn search_lines(&self, search: &dyn LineSearch, ids: &[u32]) -> Result<Vec<f64>> {
        let all_reduce = self.round.all_reduce();
        let of_leaves = |ids: &[u32]| {
            search.leaf_values(
                &mut Vec::from_iter(ids.iter().map(|&id| self.residuals(id))),
                all_reduce,
            )
        };
        // A distributed fit searches all leaves together, so that each step takes one exchange.
        let n_together = if all_reduce.is_some() { ids.len() } else { 1 };
        Ok(ids.par_chunks(n_together).map(of_leaves).collect::<Result<Vec<_>>>()?.concat())
    }

    fn residuals(&self, id: u32) -> Vec<Residual> {
        let Round { cache, data, .. } = *self.round;
        let (mut residuals, mut list) = (Vec::new(), RowList::default());
        for (shard, rows) in cache.shards.iter().zip(&*self.rows) {
            list.clear();
            rows.list(data.table.cpu, id, &mut list);
            residuals
                .extend(list.as_slice().iter().map(|&row| cache.residual(shard, row as usize)));
        }
        residuals
    }

    /// Clamps the leaves on either side of each constrained split at a value between the two sides'
    /// means. The search aims for that too, but it sees only quantized sums and no line search.
    fn make_monotone(&self, values: &mut [f64], sums: &[LeafSums]) {
        let (tree, rules) = (self.tree, &self.round.settings.rules);
        // Each node's mean value, and the Hessian that weights it.
        let of_leaf = |leaf: usize| [values[leaf], sums[leaf][1].max(f64::MIN_POSITIVE)];
        let means = tree.merge_upwards(of_leaf, |[low, left], [high, right]| {
            [low + (high - low) * (right / (left + right)), left + right]
        });
        let mut bounds = vec![ValueBounds::symmetric(f64::INFINITY); means.len()];
        for (id, &node) in tree.nodes().iter().enumerate() {
            let (left, own) = (node.left() as usize, bounds[id]);
            if node.is_leaf() {
                values[node.leaf_number()] = means[id][0].clamp(own.low, own.high);
            } else {
                let direction = rules.direction_at(node.feature(), &tree.condition(node));
                let children = own.of_children(direction, means[left][0], means[left + 1][0]);
                bounds[left..left + 2].copy_from_slice(&children);
            }
        }
    }
}

/// Leaves × outputs, for one shard. The leaves have these node `ids` and leaf `indices`.
fn sums_by_leaf(
    shard: &Shard,
    weights: Option<&[f64]>,
    rows: &RowPartition,
    ids: &[u32],
    indices: &[u32],
    outputs: Range<usize>,
) -> Vec<LeafSums> {
    let mut sums = vec![[0.0; 3]; ids.len() * outputs.len()];
    for (position, pairs) in outputs.clone().map(|output| shard.derivatives(output)).enumerate() {
        let leaves = sums[position..].iter_mut().step_by(outputs.len()).zip(indices);
        if let Some(weights) = weights {
            let by_index = rows.sums(move |row| {
                [pairs[row][0], pairs[row][1], 1.0].map(|part| part * weights[row])
            });
            leaves.for_each(|(sum, &index)| *sum = by_index[index as usize]);
        } else {
            let by_index = rows.sums(move |row| pairs[row]);
            for ((sum, &index), &id) in leaves.zip(ids) {
                let [gradient, hessian] = by_index[index as usize];
                *sum = [gradient, hessian, rows.count(id) as f64];
            }
        }
    }
    sums
}
