//! AdaBoost for any number of classes: SAMME (Zhu, Zou, Rosset and Hastie, 2009).

use std::sync::Arc;

use serde::Deserialize;

use super::planter::{Approach, Planter};
use super::{Forest, Job};
use crate::data::{CodedTable, Labels, Table, Target};
use crate::error::{Error, Result};
use crate::memory::ensure_room;
use crate::model::Member;
use crate::parallel::Control;
use crate::predict::Decision;
use crate::rng::{Purpose, Rng};
use crate::split::NodeRows;

/// A sample on which no tree beats chance may just be unlucky, so this many are drawn.
const ATTEMPTS: usize = 10;
/// Past this rate each round overshoots so far that it raises the exponential loss.
const LAST_STABLE_RATE: f64 = 2.0;

/// The settings that AdaBoost adds to a [`Job`].
#[derive(Clone, Copy, Deserialize)]
pub struct AdaBoost {
    /// Multiplies each tree's say.
    pub learning_rate: f64,
    /// Whether rows are drawn by weight instead of being weighted.
    pub resample: bool,
    /// Seeds the draws and the order in which features are tried.
    pub seed: u64,
}

impl AdaBoost {
    /// The forest, and each round's weighted error and the training error after it.
    ///
    /// It stops early at a perfect tree, or at one that is no better than chance.
    pub fn fit(
        self,
        table: &Table,
        job: Job,
        control: &Control,
    ) -> Result<(Forest, Vec<[f64; 2]>)> {
        job.validate(table)?;
        let Labels::Classes { classes, n_classes } = &job.target.labels else {
            return Err(Error::Invalid("AdaBoost needs classes".into()));
        };
        let coded = CodedTable::new(table, control)?;
        ensure_room(coded.n_rows * (128 + 8 * n_classes))?;
        let mut state = State::new(&job.target, classes, *n_classes);
        let (mut members, mut errors) = (Vec::new(), Vec::new());
        let mut failures = 0;
        while members.len() < job.n_trees {
            let mut rng = Rng::new(self.seed, members.len() * ATTEMPTS + failures, Purpose::Rows);
            let mut member = self.grow(&coded, &job, &mut state.reweighted, &mut rng, control)?;
            let error = state.judge(&coded, &member);
            let odds = (1.0 - error) / error * (*n_classes - 1) as f64;
            let is_useless = error > 0.0 && odds <= 1.0 + 1e-12;
            failures = if is_useless { failures + 1 } else { 0 };
            if is_useless && self.resample && failures < ATTEMPTS {
                continue;
            }
            if is_useless && !members.is_empty() {
                break;
            }
            // A perfect tree outvotes all others, with the odds of half a row going wrong.
            let decisive = || {
                let earlier: f64 = members.iter().map(|member: &Arc<Member>| member.say).sum();
                earlier + libm::log((2 * coded.n_rows * *n_classes) as f64)
            };
            member.say = if error > 0.0 {
                self.learning_rate * libm::log(odds.max(1.0))
            } else {
                decisive()
            };
            errors.push([error, state.add(member.say)]);
            members.push(Arc::new(member));
            control.advance(1);
            if is_useless || error == 0.0 {
                break;
            }
        }
        if self.learning_rate > LAST_STABLE_RATE {
            let best = (0..errors.len()).min_by(|&a, &b| errors[a][1].total_cmp(&errors[b][1]));
            errors.truncate(best.unwrap_or(0) + 1);
            members.truncate(errors.len());
        }
        Ok((Forest::new(table.kinds(), Some(*n_classes), job.settings, members), errors))
    }

    fn grow(
        self,
        table: &CodedTable,
        job: &Job,
        target: &mut Target,
        rng: &mut Rng,
        control: &Control,
    ) -> Result<Member> {
        let mut features = Vec::from_iter(0..table.columns.len() as u32);
        rng.choose(&mut features, table.columns.len());
        // A sample takes the place of the weights.
        let drawn_by = target.weights.take_if(|_| self.resample);
        let counts = drawn_by.as_ref().map_or_else(|| vec![1; table.n_rows], |w| draw_by(w, rng));
        let planter = Planter::new((table, target), &job.settings, true, control)?;
        let member = planter.grow(&counts, Approach::InOrder(features), None)?.member;
        target.weights = drawn_by.or(target.weights.take());
        Ok(member)
    }
}

/// How often each row comes up in as many draws as there are rows.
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
struct State<'a> {
    target: &'a Target,
    classes: &'a [u16],
    /// The labels, with weights that sum to 1.
    reweighted: Target,
    /// The latest tree's class for each row.
    predicted: Vec<u16>,
    /// Rows × classes.
    votes: Vec<f64>,
    rows: NodeRows,
}

impl<'a> State<'a> {
    fn new(target: &'a Target, classes: &'a [u16], n_classes: usize) -> Self {
        let weights = normalised((0..classes.len()).map(|row| target.weight(row)).collect());
        Self {
            target,
            classes,
            reweighted: Target { labels: target.labels.clone(), weights: Some(weights) },
            predicted: vec![0; classes.len()],
            votes: vec![0.0; classes.len() * n_classes],
            rows: NodeRows::default(),
        }
    }

    /// The weight of the rows that a new tree gets wrong.
    fn judge(&mut self, table: &CodedTable, member: &Member) -> f64 {
        self.rows.replay(table, &member.tree);
        for (leaf, rows) in self.rows.by_leaf(&member.tree).enumerate() {
            let class = member.prediction(leaf) as u16;
            rows.iter().for_each(|&row| self.predicted[row as usize] = class);
        }
        let misses = self.predicted.iter().zip(self.classes).map(|(a, b)| u8::from(a != b));
        misses.enumerate().map(|(row, miss)| f64::from(miss) * self.reweighted.weight(row)).sum()
    }

    /// Accepts the latest tree, and returns the ensemble's training error.
    fn add(&mut self, say: f64) -> f64 {
        // Shrinking the rows that it got right cannot overflow, as growing the others could.
        let factors = [libm::exp(-say), 1.0];
        let mut weights = self.reweighted.weights.take().expect("set in every round");
        let (mut wrong, mut total) = (0.0, 0.0);
        let width = self.votes.len() / self.classes.len();
        for (row, votes) in self.votes.chunks_exact_mut(width).enumerate() {
            let (predicted, class) = (self.predicted[row], self.classes[row]);
            weights[row] *= factors[usize::from(predicted != class)];
            votes[usize::from(predicted)] += say;
            let is_wrong = Decision::Likeliest.decide(votes) != class;
            wrong += f64::from(u8::from(is_wrong)) * self.target.weight(row);
            total += self.target.weight(row);
        }
        self.reweighted.weights = Some(normalised(weights));
        wrong / total
    }
}

/// The floor keeps every row in play, and every say finite.
fn normalised(mut weights: Vec<f64>) -> Vec<f64> {
    let scale = weights.iter().sum::<f64>().max(f64::MIN_POSITIVE).recip();
    weights.iter_mut().for_each(|weight| *weight = (*weight * scale).max(f64::EPSILON));
    weights
}
