//! Held-out rows, which are scored after each round.

use std::sync::Arc;

use super::dataset::Dataset;
use super::pivot::{shifted_by, subtract_pivot};
use super::score_cache::{IndexedValues, ScoreCache, Shard, StartingPoint};
use crate::data::{CodedTable, Targets};
use crate::metric::{Decision, Metric, PredictedClasses, Predictions};
use crate::objective::{LossChange, Objective, ScoreBlock};
use crate::search::{PreparedSplit, RowPartition};
use crate::tree::Member;
use crate::util::all_reduce::{AllReduce, mean_over_processes};
use crate::util::error::Result;
use crate::util::parallel::{BufferPool, Control};

/// What picks the best round.
pub enum EvalMetric {
    /// The objective's loss.
    Loss,
    /// One of the core's metrics.
    Builtin {
        /// The metric.
        metric: Metric,
        /// The rows' weights in it: those of the loss, less any class weights.
        weights: Option<Vec<f64>>,
    },
    /// The change since the start in a loss of which only the derivatives are known.
    LossChange(LossChange),
    /// A function of rows × predictions. In a distributed fit it must give every process the score
    /// of all their rows.
    Custom(Box<dyn Fn(Vec<f64>) -> Result<f64> + Send + Sync>),
}

/// Held-out rows, and how they are scored.
pub struct ValidationSet<'a, 'cells> {
    /// The rows.
    pub data: Dataset<'a, 'cells>,
    /// What picks the best round.
    pub metric: EvalMetric,
}

/// The results of one round on the held-out rows.
#[derive(Clone, Copy)]
pub struct ValidationScores {
    /// The objective's mean loss.
    pub loss: f64,
    /// The value of the [`EvalMetric`].
    pub metric: f64,
}

/// What scoring needs of the run.
#[derive(Clone, Copy)]
pub(super) struct Scoring<'a> {
    pub objective: &'a dyn Objective,
    pub decision: &'a Decision,
    pub all_reduce: Option<&'a AllReduce>,
}

pub(super) struct Validation {
    table: CodedTable,
    /// With the weights that the metric uses.
    targets: Targets,
    cache: ScoreCache,
    metric: EvalMetric,
    /// What has been taken off the labels and the scores.
    pivot: f64,
    partitions: BufferPool<RowPartition>,
    /// Rows × outputs of scores, at the best round so far.
    pub best_scores: Vec<f64>,
}

impl Validation {
    pub fn new(
        set: ValidationSet,
        start: StartingPoint,
        pivot: f64,
        control: &Control,
    ) -> Result<Self> {
        let ValidationSet { mut data, mut metric } = set;
        subtract_pivot(&mut data.targets, pivot);
        let table = CodedTable::new(data.table, control)?;
        let (cache, mut targets) = (ScoreCache::new(&data, start, control)?, data.targets);
        match &mut metric {
            EvalMetric::Builtin { weights, .. } => {
                targets.weights = weights.take();
                targets.validate(table.n_rows)?;
            }
            EvalMetric::LossChange(change) => _ = change.move_to(cache.scores(), &targets)?,
            EvalMetric::Loss | EvalMetric::Custom(_) => {}
        }
        let (partitions, best_scores) = Default::default();
        Ok(Self { table, targets, cache, metric, pivot, partitions, best_scores })
    }

    /// Adds the trees of a round, which have these `values`, and scores the rows anew.
    pub fn add_round(
        &mut self,
        scoring: Scoring,
        members: &[Arc<Member>],
        values: &[IndexedValues],
    ) -> Result<ValidationScores> {
        let splits = Vec::from_iter(members.iter().map(|member| {
            let ids = member.tree.splits_in_order().into_iter();
            Vec::from_iter(ids.map(|id| PreparedSplit::new(&self.table, &member.tree, id)))
        }));
        let update = |_, shard: &mut Shard| {
            let mut rows = self.partitions.take();
            for (splits, values) in splits.iter().zip(values) {
                rows.restart(shard.rows.clone(), splits.len() + 1);
                splits.iter().for_each(|split| rows.divide(split));
                rows.finish();
                shard.add_tree(values, &rows);
            }
            self.partitions.give(rows);
        };
        let evaluate = |block: ScoreBlock| scoring.objective.held_out_loss(block);
        self.cache.refresh(self.table.cpu, update, evaluate, scoring.all_reduce)?;
        Ok(ValidationScores { loss: self.cache.summary.mean_loss, metric: self.measure(scoring)? })
    }

    /// Remembers the present scores as the best.
    pub fn keep_scores(&mut self) {
        self.best_scores = self.cache.scores();
    }

    fn measure(&mut self, scoring: Scoring) -> Result<f64> {
        let (cache, all_reduce) = (&self.cache, scoring.all_reduce);
        let outputs =
            || scoring.objective.link().invert(self.table.cpu, cache.scores(), cache.n_scores);
        match &mut self.metric {
            EvalMetric::Loss => Ok(cache.summary.mean_loss),
            EvalMetric::Builtin { metric, .. } => {
                let classes = PredictedClasses::DecidedBy(scoring.decision);
                metric.measure(
                    Predictions { outputs: &outputs(), classes },
                    &self.targets,
                    all_reduce,
                )
            }
            EvalMetric::LossChange(change) => {
                let (own, weight) =
                    (change.move_to(cache.scores(), &self.targets)?, cache.total_weight);
                all_reduce
                    .map_or(Ok(own), |_| mean_over_processes(all_reduce, own * weight, weight))
            }
            // The caller's function has the labels as they were given, with the pivot.
            EvalMetric::Custom(score) => score(shifted_by(outputs(), self.pivot)),
        }
    }
}
