//! The current scores of some rows, and what the objective says of them.

use std::ops::Range;

use rayon::prelude::*;

use super::dataset::Dataset;
use crate::data::select;
use crate::kernels::{Cpu, WORD_ROWS};
use crate::model::Ensemble;
use crate::objective::{Residual, ScoreBlock};
use crate::predict::RowBlock;
use crate::search::RowPartition;
use crate::search::histogram::Magnitudes;
use crate::tree::Member;
use crate::util::all_reduce::{AllReduce, sum_over_processes};
use crate::util::error::Result;
use crate::util::memory::try_buffer;
use crate::util::parallel::{Control, PerThread};

/// A shard's scores and derivatives fit the second-level cache.
const MAX_SHARD_ROWS: usize = 1 << 14;
/// Below this, threads would cost more than they save.
const MIN_SHARD_ROWS: usize = 1 << 10;
/// Whole weights of up to this total are treated exactly as repeated rows.
const MAX_REPEATS: f64 = (1 << 20) as f64;

/// Consecutive rows, which one thread works on at a time.
///
/// The shards depend on the number of rows alone, so no sum depends on the number of threads.
pub(super) struct Shard {
    pub rows: Range<usize>,
    /// Outputs × rows.
    scores: Vec<f64>,
    /// Outputs × rows, before weighting.
    derivatives: Vec<[f64; 2]>,
    /// The weighted sum of its rows' losses, and then the two [`Magnitudes`] of each output.
    totals: Vec<f64>,
}

impl Shard {
    pub fn scores(&self, output: usize) -> &[f64] {
        &self.scores[output * self.rows.len()..][..self.rows.len()]
    }

    pub fn derivatives(&self, output: usize) -> &[[f64; 2]] {
        &self.derivatives[output * self.rows.len()..][..self.rows.len()]
    }

    /// Adds a tree's values to the scores. `rows` says which leaf each row is in.
    pub fn add_tree(&mut self, tree: &IndexedValues, rows: &RowPartition) {
        let by_output = self.scores.chunks_mut(self.rows.len()).skip(tree.first_output);
        by_output
            .zip(&tree.by_output)
            .for_each(|(scores, values)| rows.add_leaf_values(values, scores));
    }
}

/// A tree's leaf values, arranged by the leaf indices that a [`RowPartition`] holds.
pub(super) struct IndexedValues {
    first_output: usize,
    by_output: Vec<Vec<f64>>,
}

impl IndexedValues {
    pub fn of(Member { tree, leaves, .. }: &Member) -> Self {
        let (leaves, indices) =
            (leaves.as_vectors(), select(&tree.leaf_indices(), &tree.leaf_ids()));
        let mut by_output = vec![vec![0.0; indices.len()]; leaves.outputs.len()];
        for (leaf, index) in indices.into_iter().enumerate() {
            let pairs = by_output.iter_mut().zip(leaves.of(leaf));
            pairs.for_each(|(values, &value)| values[index as usize] = value);
        }
        Self { first_output: leaves.outputs.start, by_output }
    }
}

/// Where a fit starts from.
#[derive(Clone, Copy)]
pub(super) struct StartingPoint<'a> {
    pub base_score: &'a [f64],
    /// The trees of a warm start.
    pub earlier: Option<&'a Ensemble>,
}

pub(super) struct ScoreCache {
    pub labels: Vec<f64>,
    pub weights: Option<Vec<f64>>,
    pub weights_are_repeats: bool,
    pub n_scores: usize,
    pub shards: Vec<Shard>,
    pub total_weight: f64,
    /// As of the last refresh, and over the rows of all processes.
    pub summary: LossSummary,
    losses: PerThread<Vec<f64>>,
}

#[derive(Default)]
pub(super) struct LossSummary {
    pub mean_loss: f64,
    pub n_rows: usize,
    /// By output.
    pub magnitudes: Vec<Magnitudes>,
}

impl ScoreCache {
    /// It has scores, but no derivatives until it is refreshed.
    pub fn new(data: &Dataset, start: StartingPoint, control: &Control) -> Result<Self> {
        let (n_rows, n_scores, targets) =
            (data.table.n_rows(), start.base_score.len(), &data.targets);
        let n_shards = n_rows
            .div_ceil(MAX_SHARD_ROWS)
            .next_multiple_of(2)
            .min(n_rows.div_ceil(MIN_SHARD_ROWS));
        let length = n_rows.div_ceil(n_shards).next_multiple_of(WORD_ROWS);
        let new_shard = |first: usize| {
            let rows = first..n_rows.min(first + length);
            let scores = initial_scores(data, rows.clone(), start, control)?;
            Ok(Shard {
                derivatives: try_buffer(n_scores, rows.len())?,
                rows,
                scores,
                totals: Vec::new(),
            })
        };
        let total_weight = targets.total_weight();
        Ok(Self {
            labels: targets.labels.to_numbers(),
            weights: targets.weights.clone(),
            weights_are_repeats: targets.has_whole_weights() && total_weight <= MAX_REPEATS,
            n_scores,
            shards: (0..n_rows)
                .into_par_iter()
                .step_by(length)
                .map(new_shard)
                .collect::<Result<_>>()?,
            total_weight,
            summary: LossSummary::default(),
            losses: PerThread::new(Vec::new),
        })
    }

    pub fn weights_of(&self, shard: &Shard) -> Option<&[f64]> {
        self.weights.as_ref().map(|weights| &weights[shard.rows.clone()])
    }

    /// Rows × outputs.
    pub fn scores(&self) -> Vec<f64> {
        if self.n_scores == 1 {
            return Vec::from_iter(self.shards.iter().map(|shard| shard.scores(0))).concat();
        }
        let mut matrix = vec![0.0; self.labels.len() * self.n_scores];
        for shard in &self.shards {
            for output in 0..self.n_scores {
                let column = matrix[shard.rows.start * self.n_scores + output..].iter_mut();
                column
                    .step_by(self.n_scores)
                    .zip(shard.scores(output))
                    .for_each(|(to, score)| *to = *score);
            }
        }
        matrix
    }

    /// The residual of one of a shard's rows, in its first score.
    #[inline]
    pub fn residual(&self, shard: &Shard, row: usize) -> Residual {
        let weight = self.weights.as_ref().map_or(1.0, |weights| weights[row]);
        Residual { value: self.labels[row] - shard.scores[row - shard.rows.start], weight }
    }

    /// Lets `update` change the scores of each shard, given its position too. Then `evaluate` works
    /// out their losses and derivatives, while the scores are still in the cache.
    pub fn refresh(
        &mut self,
        cpu: Cpu,
        update: impl Fn(usize, &mut Shard) + Sync,
        evaluate: impl Fn(ScoreBlock) -> f64 + Sync,
        all_reduce: Option<&AllReduce>,
    ) -> Result<()> {
        self.shards.par_iter_mut().enumerate().for_each(|(index, shard)| {
            update(index, shard);
            let Shard { rows, scores, derivatives, totals } = shard;
            let (labels, losses) = (&self.labels[rows.clone()], &mut *self.losses.own());
            let weights = self.weights.as_ref().map(|weights| &weights[rows.clone()]);
            losses.resize(rows.len(), 0.0);
            let block = ScoreBlock {
                first_row: rows.start,
                labels,
                weights,
                scores,
                derivatives,
                losses,
                cpu,
            };
            totals.clear();
            totals.push(evaluate(block));
            totals.extend(
                derivatives.chunks(rows.len()).flat_map(|own| cpu.magnitudes(own, weights)),
            );
        });
        self.summarise(all_reduce)
    }

    /// All sums travel in one list, so that a distributed fit needs only one exchange for them.
    fn summarise(&mut self, all_reduce: Option<&AllReduce>) -> Result<()> {
        let mut totals = vec![self.total_weight, self.labels.len() as f64];
        totals.resize(3 + 2 * self.n_scores, 0.0);
        for shard in &self.shards {
            totals[2..].iter_mut().zip(&shard.totals).for_each(|(total, part)| *total += part);
        }
        sum_over_processes(all_reduce, &mut totals)?;
        let (&[weight, n_rows, loss], by_output) =
            totals.split_first_chunk().expect("three totals");
        let magnitudes = by_output
            .as_chunks()
            .0
            .iter()
            .map(|&[gradient, hessian]| Magnitudes { gradient, hessian });
        self.summary = LossSummary {
            mean_loss: loss / weight,
            n_rows: n_rows as usize,
            magnitudes: magnitudes.collect(),
        };
        Ok(())
    }
}

/// Outputs × rows. Trees are added to the base score one by one, as their rounds added them, so
/// that a warm start goes on from exactly the scores that the earlier fit had.
fn initial_scores(
    data: &Dataset,
    rows: Range<usize>,
    start: StartingPoint,
    control: &Control,
) -> Result<Vec<f64>> {
    const ROWS_AT_ONCE: usize = 1024;

    let mut scores = try_buffer(start.base_score.len(), rows.len())?;
    let offset = |row: usize| data.offsets.as_ref().map_or(0.0, |offsets| offsets[row]);
    for (scores, base) in scores.chunks_mut(rows.len()).zip(start.base_score) {
        scores.iter_mut().zip(rows.clone()).for_each(|(score, row)| *score = base + offset(row));
    }
    let (mut block, Some(earlier)) = (RowBlock::default(), start.earlier) else {
        return Ok(scores);
    };
    for first in rows.clone().step_by(ROWS_AT_ONCE) {
        block.load(data.table, first..rows.end.min(first + ROWS_AT_ONCE))?;
        for member in earlier.members() {
            control.check()?;
            let leaves = member.leaves.as_vectors();
            for (place, &id) in (first - rows.start..).zip(block.leaf_ids(&member.tree)) {
                let values = leaves.outputs.clone().zip(leaves.of(member.leaf_number(id)));
                values.for_each(|(output, value)| scores[output * rows.len() + place] += value);
            }
        }
    }
    Ok(scores)
}
