//! The current scores of some rows, and what the loss says of them.

use std::ops::Range;

use rayon::prelude::*;

use crate::data::{Labels, Table, Target};
use crate::error::{Result, ensure};
use crate::histogram::Magnitudes;
use crate::kernels::{Cpu, WORD_ROWS};
use crate::loss::Loss;
use crate::memory::try_buffer;
use crate::model::{Member, Trees};
use crate::parallel::{ByThread, Control};
use crate::peers::{Peers, add_up};
use crate::predict::Block;
use crate::split::Places;
use crate::tree::Leaves;

/// A shard's scores and derivatives fit the second-level cache.
const MAX_SHARD_ROWS: usize = 1 << 14;
/// Below this, threads would cost more than they save.
const MIN_SHARD_ROWS: usize = 1 << 10;
/// Whole weights of up to this total are treated exactly as repeated rows.
const MAX_REPEATS: f64 = (1 << 20) as f64;

/// Rows to learn from or to validate on.
pub struct Rows<'a, 'cells> {
    /// The features.
    pub table: &'a Table<'cells>,
    /// The labels and weights.
    pub target: Target,
    /// A known part of each row's score.
    pub offsets: Option<Vec<f64>>,
}

impl Rows<'_, '_> {
    pub(super) fn validate(&self) -> Result<()> {
        let n_rows = self.table.n_rows();
        ensure!(
            self.offsets.as_ref().is_none_or(|all| all.len() == n_rows),
            "each row needs an offset"
        );
        self.target.validate(n_rows)
    }
}

/// Consecutive rows, which one thread works on at a time.
///
/// The shards depend on the number of rows alone, so no sum depends on the number of threads.
pub(super) struct Shard {
    pub rows: Range<usize>,
    /// Outputs × rows.
    scores: Vec<f64>,
    /// Outputs × rows, before weighting.
    derivatives: Vec<[f64; 2]>,
    /// Its part of [`Sheet::totals`].
    totals: Vec<f64>,
}

impl Shard {
    pub fn scores(&self, output: usize) -> &[f64] {
        &self.scores[output * self.rows.len()..][..self.rows.len()]
    }

    pub fn derivatives(&self, output: usize) -> &[[f64; 2]] {
        &self.derivatives[output * self.rows.len()..][..self.rows.len()]
    }

    /// Adds a tree's steps to the scores of the rows in its leaves.
    pub fn add_steps(&mut self, steps: &Steps, rows: &Places) {
        let by_output = self.scores.chunks_mut(self.rows.len()).skip(steps.first_output);
        by_output.zip(&steps.by_mark).for_each(|(scores, steps)| rows.add_steps(steps, scores));
    }
}

/// A tree's steps for each of its outputs, by the marks of its leaves.
pub(super) struct Steps {
    first_output: usize,
    by_mark: Vec<Vec<f64>>,
}

impl Steps {
    pub fn of(member: &Member) -> Self {
        let Leaves::Steps(leaves) = &member.leaves else { unreachable!("a booster has steps") };
        let (ids, marks) = (member.tree.leaf_ids(), member.tree.marks());
        let mut by_mark = vec![vec![0.0; ids.len()]; leaves.outputs.len()];
        for (leaf, id) in ids.into_iter().enumerate() {
            by_mark
                .iter_mut()
                .zip(leaves.of(leaf))
                .for_each(|(steps, &step)| steps[marks[id as usize] as usize] = step);
        }
        Self { first_output: leaves.outputs.start, by_mark }
    }
}

pub(super) struct Sheet {
    pub labels: Vec<f64>,
    pub weights: Option<Vec<f64>>,
    pub weights_are_repeats: bool,
    pub width: usize,
    pub shards: Vec<Shard>,
    pub total_weight: f64,
    /// The loss, the weight and the number of rows, and then each output's [`Magnitudes`].
    totals: Vec<f64>,
    losses: ByThread<Vec<f64>>,
}

impl Sheet {
    /// The sheet after the `earlier` trees, if any. It has yet to be refreshed.
    pub fn new(
        rows: &Rows,
        start: &[f64],
        earlier: Option<&Trees>,
        control: &Control,
    ) -> Result<Self> {
        let (n_rows, width, target) = (rows.table.n_rows(), start.len(), &rows.target);
        let n_shards = n_rows
            .div_ceil(MAX_SHARD_ROWS)
            .next_multiple_of(2)
            .min(n_rows.div_ceil(MIN_SHARD_ROWS));
        let length = n_rows.div_ceil(n_shards).next_multiple_of(WORD_ROWS);
        let new_shard = |first: usize| {
            let range = first..n_rows.min(first + length);
            let scores = initial_scores((rows, range.clone()), start, earlier, control)?;
            let derivatives = try_buffer(width, range.len())?;
            Ok(Shard { rows: range, scores, derivatives, totals: Vec::new() })
        };
        let total_weight = (0..n_rows).map(|row| target.weight(row)).sum();
        Ok(Self {
            labels: match &target.labels {
                Labels::Numbers(numbers) => numbers.clone(),
                Labels::Classes { classes, .. } => {
                    classes.iter().map(|&class| class.into()).collect()
                }
            },
            weights: target.weights.clone(),
            weights_are_repeats: target.has_whole_weights() && total_weight <= MAX_REPEATS,
            width,
            shards: (0..n_rows)
                .into_par_iter()
                .step_by(length)
                .map(new_shard)
                .collect::<Result<_>>()?,
            losses: ByThread::new(Vec::new),
            total_weight,
            totals: Vec::new(),
        })
    }

    #[inline]
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    pub fn weights_of(&self, shard: &Shard) -> Option<&[f64]> {
        self.weights.as_ref().map(|weights| &weights[shard.rows.clone()])
    }

    /// Rows × outputs.
    pub fn scores(&self) -> Vec<f64> {
        let mut matrix = vec![0.0; self.labels.len() * self.width];
        for (shard, output) in
            self.shards.iter().flat_map(|shard| (0..self.width).map(move |k| (shard, k)))
        {
            let column =
                matrix[shard.rows.start * self.width + output..].iter_mut().step_by(self.width);
            column.zip(shard.scores(output)).for_each(|(cell, score)| *cell = *score);
        }
        matrix
    }

    /// The label less the score, and the weight, of one of a shard's rows.
    #[inline]
    pub fn residual(&self, shard: &Shard, row: usize) -> [f64; 2] {
        [self.labels[row] - shard.scores[row - shard.rows.start], self.weight(row)]
    }

    /// The weighted mean loss, as of the last refresh.
    pub fn loss(&self) -> f64 {
        self.totals[0] / self.totals[1]
    }

    /// The number of rows, with those of any peers.
    pub fn n_rows(&self) -> usize {
        self.totals[2] as usize
    }

    pub fn magnitudes(&self, output: usize) -> Magnitudes {
        let [gradient, hessian] = self.totals[3..].as_chunks().0[output];
        Magnitudes { gradient, hessian }
    }

    /// Lets `update` change each shard's scores, and evaluates the loss at them while they are in
    /// the cache. `custom` derivatives, rows × outputs, replace its own.
    pub fn refresh(
        &mut self,
        (cpu, update): (Cpu, impl Fn(usize, &mut Shard) + Sync),
        (loss, bends): (Loss, [f64; 2]),
        custom: Option<&[[f64; 2]]>,
        peers: Option<&Peers>,
    ) -> Result<()> {
        let Self { labels, weights, width, .. } = self;
        self.shards.par_iter_mut().enumerate().for_each(|(index, shard)| {
            update(index, shard);
            let Shard { rows, scores, derivatives, totals } = shard;
            let weights = weights.as_ref().map(|weights| &weights[rows.clone()]);
            let own = (&labels[rows.clone()], weights, scores.as_slice());
            let loss = loss.evaluate(cpu, own, bends, (derivatives, &mut self.losses.own()));
            if let Some(custom) = custom {
                let own = &custom[rows.start * *width..rows.end * *width];
                let by_output = (0..*width).flat_map(|output| own[output..].iter().step_by(*width));
                derivatives.iter_mut().zip(by_output).for_each(|(pair, custom)| *pair = *custom);
            }
            totals.clear();
            totals.extend([loss, 0.0, 0.0]);
            totals.extend(
                derivatives.chunks(rows.len()).flat_map(|pairs| cpu.magnitudes(pairs, weights)),
            );
        });
        self.totals = vec![0.0, self.total_weight, self.labels.len() as f64];
        self.totals.resize(3 + 2 * self.width, 0.0);
        for shard in &self.shards {
            self.totals.iter_mut().zip(&shard.totals).for_each(|(total, part)| *total += part);
        }
        add_up(peers, &mut self.totals)
    }
}

/// Outputs × rows, added up in the order in which the rounds would have added them.
fn initial_scores(
    (rows, range): (&Rows, Range<usize>),
    start: &[f64],
    earlier: Option<&Trees>,
    control: &Control,
) -> Result<Vec<f64>> {
    const BLOCK_ROWS: usize = 1024;

    let mut scores = try_buffer(start.len(), range.len())?;
    let offset = |row: usize| rows.offsets.as_ref().map_or(0.0, |offsets| offsets[row]);
    for (scores, start) in scores.chunks_mut(range.len()).zip(start) {
        scores.iter_mut().zip(range.clone()).for_each(|(score, row)| *score = start + offset(row));
    }
    let (mut block, Some(trees)) = (Block::default(), earlier) else { return Ok(scores) };
    for first in range.clone().step_by(BLOCK_ROWS) {
        block.load(rows.table, first..range.end.min(first + BLOCK_ROWS))?;
        for member in trees.members() {
            control.check()?;
            let Leaves::Steps(leaves) = &member.leaves else { unreachable!("a booster has steps") };
            for (place, &id) in (first - range.start..).zip(block.leaf_ids(&member.tree)) {
                let steps = leaves.outputs.clone().zip(leaves.of(member.leaf_number(id)));
                steps.for_each(|(output, step)| scores[output * range.len() + place] += step);
            }
        }
    }
    Ok(scores)
}
