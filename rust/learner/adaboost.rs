//! AdaBoost for any number of classes: SAMME (Zhu, Zou, Rosset and Hastie, 2009).
//!
//! Each round grows a tree on weighted rows, gives it a vote that grows with its accuracy, and
//! shifts weight to the rows that it got wrong.

use std::sync::Arc;

use serde::Deserialize;

use crate::data::{ClassLabels, CodedTable, Table, Targets};
use crate::learner::cart::{FeatureOrder, ForestSettings, ForestTrainer, TrainingRows};
use crate::learner::forest::{Forest, ForestJob};
use crate::metric::Decision;
use crate::search::NodeRows;
use crate::task::ForestTask;
use crate::tree::Member;
use crate::util::error::Result;
use crate::util::memory::ensure_room;
use crate::util::parallel::Control;
use crate::util::rng::{Rng, Stream};

/// A sample on which no tree beats chance may just be unlucky, so this many are drawn.
const ATTEMPTS: usize = 10;
/// Past this rate each round overshoots so far that it raises the exponential loss.
const LAST_STABLE_RATE: f64 = 2.0;

/// The settings that AdaBoost adds to a [`ForestJob`].
#[derive(Clone, Copy, Deserialize)]
pub struct AdaBoost {
    /// Multiplies each tree's weight.
    pub learning_rate: f64,
    /// Whether rows are drawn by weight instead of being weighted.
    pub resample: bool,
    /// Seeds the draws and the order in which features are tried.
    pub seed: u64,
}

/// The errors of one round.
#[derive(Clone, Copy)]
pub struct RoundErrors {
    /// Of its tree, on the rows as the round weighted them.
    pub weighted: f64,
    /// Of the ensemble after it, on the training rows.
    pub training: f64,
}

impl AdaBoost {
    /// The forest, and the errors of each round that it keeps.
    ///
    /// It stops early at a perfect tree, or at one that is no better than chance.
    pub fn fit(
        self,
        table: &Table,
        job: ForestJob,
        control: &Control,
    ) -> Result<(Forest, Vec<RoundErrors>)> {
        let task = &*job.checked_task(table)?;
        let labels @ &ClassLabels { n_classes, .. } = job.targets.try_labels()?;
        let coded = CodedTable::new(table, control)?;
        ensure_room(coded.n_rows * (128 + 8 * n_classes))?;
        let mut state = RowState::new(&job.targets, labels);
        let (mut members, mut errors, mut failures) = (Vec::<Arc<Member>>::new(), Vec::new(), 0);
        while members.len() < job.n_trees {
            let mut rng = Rng::new(self.seed, members.len() * ATTEMPTS + failures, Stream::Rows);
            let mut member =
                self.train(&coded, task, &job.settings, &state.reweighted, &mut rng, control)?;
            let weighted = state.weighted_error(&coded, &member);
            let odds = (1.0 - weighted) / weighted * (n_classes - 1) as f64;
            let is_useless = weighted > 0.0 && odds <= 1.0 + 1e-12;
            failures = if is_useless { failures + 1 } else { 0 };
            if is_useless && self.resample && failures < ATTEMPTS {
                continue;
            }
            if is_useless && !members.is_empty() {
                break;
            }
            member.weight = if weighted > 0.0 {
                self.learning_rate * libm::log(odds.max(1.0))
            } else {
                // A perfect tree outvotes all others, by the odds of getting half a row wrong.
                let earlier: f64 = members.iter().map(|member| member.weight).sum();
                earlier + libm::log((2 * coded.n_rows * n_classes) as f64)
            };
            errors.push(RoundErrors { weighted, training: state.add_votes(member.weight) });
            members.push(Arc::new(member));
            control.advance(1);
            if is_useless || weighted == 0.0 {
                break;
            }
        }
        if self.learning_rate > LAST_STABLE_RATE {
            let best = (0..errors.len())
                .min_by(|&a, &b| errors[a].training.total_cmp(&errors[b].training));
            errors.truncate(best.unwrap_or(0) + 1);
            members.truncate(errors.len());
        }
        Ok((Forest::of_members(table.kinds(), n_classes, job.settings.clone(), members)?, errors))
    }

    fn train(
        self,
        table: &CodedTable,
        task: &dyn ForestTask,
        settings: &ForestSettings,
        reweighted: &Targets,
        rng: &mut Rng,
        control: &Control,
    ) -> Result<Member> {
        let mut features = Vec::from_iter(0..table.columns.len() as u32);
        rng.choose(&mut features, table.columns.len());
        let (counts, targets) = match &reweighted.weights {
            Some(weights) if self.resample => {
                (draw_by(weights, rng), &reweighted.with_weights(None))
            }
            _ => (vec![1; table.n_rows], reweighted),
        };
        let rows = TrainingRows { table, targets, weights_may_be_repeats: false };
        let trainer = ForestTrainer::new(rows, task, settings, control);
        Ok(trainer.train(&counts, FeatureOrder::Fixed(features), None)?.member)
    }
}

/// How often each row comes up in as many weighted draws as there are rows.
fn draw_by(weights: &[f64], rng: &mut Rng) -> Vec<u32> {
    let accumulate = |sum: &mut f64, weight| {
        *sum += weight;
        Some(*sum)
    };
    let ends: Vec<f64> = weights.iter().scan(0.0, accumulate).collect();
    let (total, inner_ends) = ends.split_last().expect("a table has rows");
    let mut counts = vec![0; weights.len()];
    for _ in weights {
        let point = rng.unit() * total;
        counts[inner_ends.partition_point(|&end| end <= point)] += 1;
    }
    counts
}

/// The rows' weights and votes between rounds.
struct RowState<'a> {
    targets: &'a Targets,
    classes: &'a [u16],
    /// The labels, with weights that sum to 1.
    reweighted: Targets,
    /// The latest tree's class for each row.
    predicted: Vec<u16>,
    /// Rows × classes.
    votes: Vec<f64>,
    rows: NodeRows,
}

impl<'a> RowState<'a> {
    fn new(targets: &'a Targets, ClassLabels { classes, n_classes }: &'a ClassLabels) -> Self {
        let weights = normalised((0..classes.len()).map(|row| targets.weight(row)).collect());
        Self {
            targets,
            classes,
            reweighted: targets.with_weights(Some(weights)),
            predicted: vec![0; classes.len()],
            votes: vec![0.0; classes.len() * n_classes],
            rows: NodeRows::default(),
        }
    }

    /// Predicts the rows with a new tree, and returns the weight of those that it gets wrong.
    fn weighted_error(&mut self, table: &CodedTable, member: &Member) -> f64 {
        self.rows.replay(table, &member.tree);
        for (leaf, rows) in self.rows.by_leaf(&member.tree).enumerate() {
            let class = member.vote(leaf) as u16;
            rows.iter().for_each(|&row| self.predicted[row as usize] = class);
        }
        let misses = self.predicted.iter().zip(self.classes).map(|(a, b)| u8::from(a != b));
        misses.enumerate().map(|(row, miss)| f64::from(miss) * self.reweighted.weight(row)).sum()
    }

    /// Accepts the latest tree with this weight, and returns the ensemble's training error.
    fn add_votes(&mut self, tree_weight: f64) -> f64 {
        // Shrinking the rows that it got right cannot overflow, as growing the others could.
        let factors = [libm::exp(-tree_weight), 1.0];
        let mut weights = self.reweighted.weights.take().expect("set in every round");
        let (mut wrong, mut total) = (0.0, 0.0);
        let n_classes = self.votes.len() / self.classes.len();
        for (row, votes) in self.votes.chunks_exact_mut(n_classes).enumerate() {
            let (predicted, class) = (self.predicted[row], self.classes[row]);
            weights[row] *= factors[usize::from(predicted != class)];
            votes[usize::from(predicted)] += tree_weight;
            let is_wrong = Decision::Likeliest.decide(votes) != class;
            wrong += f64::from(u8::from(is_wrong)) * self.targets.weight(row);
            total += self.targets.weight(row);
        }
        self.reweighted.weights = Some(normalised(weights));
        wrong / total
    }
}

/// Scales weights to a sum of 1. The floor keeps every row in play, and every tree's weight finite.
fn normalised(mut weights: Vec<f64>) -> Vec<f64> {
    let scale = weights.iter().sum::<f64>().max(f64::MIN_POSITIVE).recip();
    weights.iter_mut().for_each(|weight| *weight = (*weight * scale).max(f64::EPSILON));
    weights
}
