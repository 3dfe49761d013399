//! Out-of-bag results, added up tree by tree.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::quantiles::add_to_spread;
use super::{CalibrationRows, Settings};
use crate::data::Labels;
use crate::error::Result;
use crate::kernels::{add_parts, lane_sums};
use crate::memory::try_buffer;
use crate::model::{Member, Voting};
use crate::predict::Decision;
use crate::tree::Leaves;

/// A tree, and the ascending rows that it left out, each with its leaf.
pub(super) type Opinions = (Arc<Member>, Vec<(u32, u32)>);
/// The weight of the rows that have been left out so far, and the weighted sum of their errors.
type Tally = [f64; 2];

/// The `trees` in runs for [`OutOfBag::add`], which takes each in one pass through memory.
pub(super) fn batches(trees: Range<usize>, n_rows: usize) -> impl Iterator<Item = Range<usize>> {
    const TREES_TIMES_ROWS: usize = 1 << 22;

    let length = (TREES_TIMES_ROWS / n_rows).max(8 * rayon::current_num_threads());
    trees.clone().step_by(length).map(move |first| first..trees.end.min(first + length))
}

/// What the trees that left a row out say about it.
#[derive(Clone)]
pub struct OutOfBag {
    /// The training labels.
    pub labels: Labels,
    /// The number of trees that left each row out.
    pub counts: Vec<u32>,
    /// Rows × classes: the sum of those trees' class shares. For regression, of their predictions.
    pub sums: Vec<f64>,
    /// Rows × classes: their votes. Empty for regression.
    pub votes: Vec<u32>,
    /// For regression: the sum of squares within and between those trees' leaves.
    pub squares: Vec<f64>,
    /// After each tree: the error rate and then each class's, or the mean squared error.
    /// Rows not yet left out count in none of them.
    pub curve: Vec<f64>,
    /// Each row's present error.
    pub(crate) errors: Vec<f64>,
    /// For regression: the leaves of some rows, which calibrate the quantiles.
    pub(crate) calibration: Option<CalibrationRows>,
}

impl OutOfBag {
    pub(super) fn new(labels: Labels, weights: Option<&[f64]>) -> Result<Self> {
        let (n_rows, n_classes) = (labels.n_rows(), labels.n_classes());
        Ok(Self {
            labels,
            counts: vec![0; n_rows],
            sums: try_buffer(n_rows, n_classes.unwrap_or(1))?,
            votes: try_buffer(n_rows, n_classes.unwrap_or(0))?,
            squares: try_buffer(n_rows, usize::from(n_classes.is_none()))?,
            curve: Vec::new(),
            errors: vec![0.0; n_rows],
            calibration: n_classes.is_none().then(|| CalibrationRows::new(n_rows, weights)),
        })
    }

    /// Whether every buffer has the length that the forest implies.
    pub(crate) fn fits(
        &self,
        n_rows: usize,
        n_classes: Option<usize>,
        members: &[Arc<Member>],
    ) -> bool {
        let n_trees = members.len();
        self.labels.validate().is_ok()
            && self.calibration.as_ref().is_none_or(|rows| rows.fit(n_rows, members))
            && self.labels.n_classes() == n_classes
            && [self.labels.n_rows(), self.counts.len(), self.errors.len()] == [n_rows; 3]
            && self.counts.iter().all(|&count| count as usize <= n_trees)
            && self.votes.iter().all(|&votes| votes as usize <= n_trees)
            && self.sums.len() == n_rows * n_classes.unwrap_or(1)
            && self.votes.len() == n_rows * n_classes.unwrap_or(0)
            && self.squares.len() == n_rows * usize::from(n_classes.is_none())
            && self.curve.len() == n_trees * (1 + n_classes.unwrap_or(0))
    }

    /// Adds the next trees' opinions of the rows that they left out.
    pub(super) fn add(&mut self, trees: &[Opinions], settings: &Settings, weights: Option<&[f64]>) {
        // The parts depend on the table alone, so no sum depends on the number of threads.
        const MAX_PARTS: usize = 32;

        let (n_classes, width) = (self.labels.n_classes(), self.labels.n_classes().unwrap_or(1));
        let length = self.counts.len().div_ceil(MAX_PARTS).max(16 * width).max(512);
        let (mut votes, mut squares) =
            (self.votes.chunks_mut(length * width), self.squares.chunks_mut(length));
        let rows = self.counts.chunks_mut(length).zip(self.errors.chunks_mut(length));
        let parts = rows.zip(self.sums.chunks_mut(length * width)).enumerate();
        let parts = Vec::from_iter(parts.map(|(index, ((counts, errors), sums))| Part {
            first_row: index * length,
            labels: &self.labels,
            weights: weights.map(|all| &all[index * length..][..counts.len()]),
            settings,
            counts,
            sums,
            votes: votes.next().unwrap_or_default(),
            squares: squares.next().unwrap_or_default(),
            errors,
            proba: vec![0.0; width],
        }));
        let by_part: Vec<_> = parts.into_par_iter().map(|part| part.add(trees)).collect();

        let total = |place: usize| by_part.iter().map(|part| part[place]).fold([0.0; 2], add_parts);
        for tree in 0..trees.len() {
            let tallies = Vec::from_iter((tree * width..(tree + 1) * width).map(total));
            let overall = tallies.iter().copied().fold([0.0; 2], add_parts);
            let shown = std::iter::once(overall).chain(tallies).take(1 + n_classes.unwrap_or(0));
            self.curve.extend(shown.map(|[seen, errors]| errors / seen));
        }
        self.calibration.iter_mut().for_each(|rows| rows.add(trees, self.counts.len()));
    }
}

/// Consecutive rows, which stay in one thread's cache for a batch of trees.
struct Part<'a> {
    first_row: usize,
    labels: &'a Labels,
    weights: Option<&'a [f64]>,
    settings: &'a Settings,
    counts: &'a mut [u32],
    sums: &'a mut [f64],
    votes: &'a mut [u32],
    squares: &'a mut [f64],
    errors: &'a mut [f64],
    proba: Vec<f64>,
}

impl Part<'_> {
    /// Returns trees × classes: the tallies after each tree.
    fn add(mut self, trees: &[Opinions]) -> Vec<Tally> {
        let rows = self.first_row..self.first_row + self.counts.len();
        let classes = match self.labels {
            Labels::Classes { classes, .. } => &classes[rows.clone()],
            Labels::Numbers(_) => &[],
        };
        let class_of = |place: usize| classes.get(place).map_or(0, |&class| usize::from(class));
        let weights = self.weights;
        let weight = |place: usize| weights.map_or(1.0, |weights| weights[place]);
        let mut tallies = vec![[0.0; 2]; self.proba.len()];
        for (place, (&count, &error)) in self.counts.iter().zip(&*self.errors).enumerate() {
            tallies[class_of(place)][0] += weight(place) * f64::from(count > 0);
            tallies[class_of(place)][1] += weight(place) * error;
        }

        let mut curve = Vec::with_capacity(trees.len() * tallies.len());
        for (member, left_out) in trees {
            let position = |end: usize| left_out.partition_point(|entry| (entry.0 as usize) < end);
            let own = &left_out[position(rows.start)..position(rows.end)];
            // A loop that does nothing else has many of these scattered reads under way at once.
            if let Leaves::Means(leaves) = &member.leaves {
                own.iter()
                    .for_each(|&(_, leaf)| _ = std::hint::black_box(leaves.get(leaf as usize)));
            }
            for &(row, leaf) in own {
                let place = row as usize - rows.start;
                let (is_new, earlier_error) = (self.counts[place] == 0, self.errors[place]);
                self.add_opinion(member, leaf as usize, place);
                let change = self.errors[place] - earlier_error;
                // Most opinions change nothing in a class's tally.
                if is_new || (!classes.is_empty() && change != 0.0) {
                    let [seen, errors] = &mut tallies[class_of(place)];
                    *seen += weight(place) * f64::from(is_new);
                    *errors = (*errors + weight(place) * change).max(0.0);
                }
            }
            // Squared errors differ too much in size to be kept as a running sum.
            if classes.is_empty() {
                tallies[0][1] =
                    lane_sums(self.errors, weights, |error, weight| [error * weight])[0];
            }
            curve.extend(&tallies);
        }
        curve
    }

    #[inline]
    fn add_opinion(&mut self, member: &Member, leaf: usize, place: usize) {
        let (row, width) = (self.first_row + place, self.proba.len());
        self.counts[place] += 1;
        let count = f64::from(self.counts[place]);
        let sums = &mut self.sums[place * width..][..width];
        if let Leaves::Means(leaves) = &member.leaves {
            let earlier = [sums[0] / (count - 1.0).max(1.0), count - 1.0];
            self.squares[place] += add_to_spread(leaves, leaf, earlier);
        }
        member.leaves.add_prediction(leaf, sums);
        self.errors[place] = match self.labels {
            Labels::Numbers(numbers) => (numbers[row] - sums[0] / count).powi(2),
            Labels::Classes { classes, .. } => {
                let Settings { voting, decision, .. } = self.settings;
                let votes = &mut self.votes[place * width..][..width];
                votes[member.prediction(leaf) as usize] += 1;
                let support =
                    |k: usize| if *voting == Voting::Soft { sums[k] } else { votes[k].into() };
                // A clear majority spares a look at many other classes.
                let is_clear = width > 2
                    && matches!(decision, Decision::Likeliest)
                    && support(classes[row].into()) > 0.501 * count;
                if is_clear {
                    0.0
                } else {
                    (0..width).for_each(|class| self.proba[class] = support(class) / count);
                    u8::from(decision.decide(&self.proba) != classes[row]).into()
                }
            }
        };
    }
}
