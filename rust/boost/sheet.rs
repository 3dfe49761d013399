//! The current scores of some rows, and what the loss says of them.

use std::ops::Range;

use rayon::prelude::*;

use crate::data::{Labels, Table, Target};
use crate::error::{Result, ensure};
use crate::histogram::Magnitudes;
use crate::kernels::{Cpu, lane_sums};
use crate::loss::Loss;
use crate::memory::try_buffer;
use crate::model::{Member, Trees};
use crate::parallel::{Control, fill_by_rows};
use crate::peers::{Peers, add_up};
use crate::predict::Block;
use crate::split::NodeRows;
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
    totals: Vec<[f64; 3]>,
}

impl Shard {
    pub fn scores(&self, output: usize) -> &[f64] {
        &self.scores[output * self.rows.len()..][..self.rows.len()]
    }

    pub fn derivatives(&self, output: usize) -> &[[f64; 2]] {
        &self.derivatives[output * self.rows.len()..][..self.rows.len()]
    }

    /// Adds a tree's steps to the scores of the rows in its leaves.
    pub fn add_steps(&mut self, member: &Member, rows: &NodeRows) {
        let Leaves::Steps(leaves) = &member.leaves else { unreachable!("a booster has steps") };
        let by_output = self.scores.chunks_mut(self.rows.len()).skip(leaves.outputs.start);
        for (output, scores) in by_output.take(leaves.outputs.len()).enumerate() {
            for (leaf, rows) in rows.by_leaf(&member.tree).enumerate() {
                let step = leaves.of(leaf)[output];
                rows.iter().for_each(|&row| scores[row as usize - self.rows.start] += step);
            }
        }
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
    totals: Vec<[f64; 3]>,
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
        let initial = initial_scores(rows, start, earlier, control)?;
        let n_shards = n_rows
            .div_ceil(MAX_SHARD_ROWS)
            .next_multiple_of(2)
            .min(n_rows.div_ceil(MIN_SHARD_ROWS));
        let length = n_rows.div_ceil(n_shards);
        let new_shard = |(index, initial): (usize, &[f64])| {
            let rows = index * length..index * length + initial.len() / width;
            let mut scores = try_buffer(width, rows.len())?;
            let by_output = (0..width).flat_map(|output| initial[output..].iter().step_by(width));
            scores.iter_mut().zip(by_output).for_each(|(score, initial)| *score = *initial);
            let derivatives = try_buffer(width, rows.len())?;
            Ok(Shard { rows, scores, derivatives, totals: Vec::new() })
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
            shards: initial
                .par_chunks(length * width)
                .enumerate()
                .map(new_shard)
                .collect::<Result<_>>()?,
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
        self.totals[0][0] / self.totals[0][1]
    }

    /// The number of rows, with those of any peers.
    pub fn n_rows(&self) -> usize {
        self.totals[0][2] as usize
    }

    pub fn magnitudes(&self, output: usize) -> Magnitudes {
        let [gradient, hessian, squares] = self.totals[1 + output];
        Magnitudes { gradient, hessian, squares }
    }

    /// Evaluates the loss at the current scores. `custom` derivatives, rows × outputs, replace its own.
    pub fn refresh(
        &mut self,
        cpu: Cpu,
        (loss, bends): (Loss, [f64; 2]),
        custom: Option<&[[f64; 2]]>,
        peers: Option<&Peers>,
    ) -> Result<()> {
        let Self { labels, weights, width, weights_are_repeats, .. } = self;
        self.shards.par_iter_mut().for_each_init(Vec::new, |losses, shard| {
            let Shard { rows, scores, derivatives, .. } = shard;
            losses.resize(rows.len(), 0.0);
            loss.evaluate(cpu, (&labels[rows.clone()], scores), bends, (derivatives, losses));
            if let Some(custom) = custom {
                let own = &custom[rows.start * *width..rows.end * *width];
                let by_output = (0..*width).flat_map(|output| own[output..].iter().step_by(*width));
                derivatives.iter_mut().zip(by_output).for_each(|(pair, custom)| *pair = *custom);
            }
            let weights = weights.as_ref().map(|weights| &weights[rows.clone()]);
            shard.measure(cpu, losses, weights, *weights_are_repeats);
        });
        self.totals = vec![[0.0; 3]; 1 + self.width];
        self.totals[0] = [0.0, self.total_weight, self.labels.len() as f64];
        for shard in &self.shards {
            let parts = self.totals.as_flattened_mut().iter_mut().zip(shard.totals.as_flattened());
            parts.for_each(|(total, part)| *total += part);
        }
        add_up(peers, self.totals.as_flattened_mut())
    }
}

impl Shard {
    fn measure(&mut self, cpu: Cpu, losses: &[f64], weights: Option<&[f64]>, are_repeats: bool) {
        // Repeated rows are independent evidence; a heavy row is one noisy piece of it.
        let terms = |[gradient, hessian]: [f64; 2], weight: f64| {
            let noise = if are_repeats { weight } else { weight * weight };
            [weight * gradient.abs(), weight * hessian, noise * gradient * gradient]
        };
        self.totals.clear();
        cpu.vectorize(
            #[inline(always)]
            || {
                let [loss] = lane_sums(losses, weights, |loss, weight| [loss * weight]);
                self.totals.push([loss, 0.0, 0.0]);
                for derivatives in self.derivatives.chunks(losses.len()) {
                    self.totals.push(lane_sums(derivatives, weights, terms));
                }
            },
        );
    }
}

/// Rows × outputs, added up in the order in which the rounds would have added them.
fn initial_scores(
    rows: &Rows,
    start: &[f64],
    earlier: Option<&Trees>,
    control: &Control,
) -> Result<Vec<f64>> {
    const BLOCK_ROWS: usize = 1024;

    let fill = |block: &mut Block, range: Range<usize>, scores: &mut [f64]| {
        for (row, scores) in range.clone().zip(scores.chunks_mut(start.len())) {
            let offset = rows.offsets.as_ref().map_or(0.0, |offsets| offsets[row]);
            scores.iter_mut().zip(start).for_each(|(score, start)| *score = start + offset);
        }
        let Some(trees) = earlier else { return Ok(()) };
        block.load(rows.table, range);
        for member in trees.members() {
            control.check()?;
            for (&id, scores) in
                block.leaf_ids(&member.tree).iter().zip(scores.chunks_mut(start.len()))
            {
                member.leaves.add_prediction(member.leaf_number(id), scores);
            }
        }
        Ok(())
    };
    fill_by_rows((rows.table.n_rows(), start.len()), BLOCK_ROWS, fill)
}
