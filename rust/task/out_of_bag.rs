//! Out-of-bag results: what the trees that left a row out say about it, added up tree by tree.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::calibration_rows::CalibrationRows;
use super::oob_tree::OobTree;
use crate::data::{Labels, Targets};
use crate::tree::Member;
use crate::util::error::Result;
use crate::util::memory::try_buffer;

/// Which results a task keeps.
#[derive(Clone, Copy)]
pub struct OobLayout {
    /// The sums for each row.
    pub n_outputs: usize,
    /// The classes, each of which has votes and an error curve of its own. It may be 0.
    pub n_classes: usize,
    /// Whether the spread of each row's leaves is kept, with the rows that calibrate quantiles.
    pub has_spread: bool,
}

/// The out-of-bag results of a forest.
#[derive(Clone)]
pub struct OutOfBag {
    /// The training labels.
    pub labels: Arc<dyn Labels>,
    /// The number of trees that left each row out.
    pub counts: Vec<u32>,
    /// Rows × outputs: the sum of those trees' predictions or class shares.
    pub sums: Vec<f64>,
    /// Rows × classes: their votes.
    pub votes: Vec<u32>,
    /// If the spread is kept: each row's sum of squares within and between those trees' leaves.
    pub squares: Vec<f64>,
    /// After each tree: the mean error, and then each class's. It covers the rows left out so far.
    pub curve: Vec<f64>,
    /// Each row's present error.
    pub(crate) errors: Vec<f64>,
    pub(crate) calibration: Option<CalibrationRows>,
}

/// The weighted error of some rows.
#[derive(Clone, Copy, Default)]
pub struct ErrorSum {
    /// The weight of those that some tree has left out.
    pub weight: f64,
    /// The weighted sum of their errors.
    pub error: f64,
}

impl std::iter::Sum for ErrorSum {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let add = |a: Self, b: Self| Self { weight: a.weight + b.weight, error: a.error + b.error };
        parts.fold(Self::default(), add)
    }
}

/// The results of some consecutive rows, which stay in one thread's cache for a batch of trees.
#[expect(missing_docs, reason = "the slices are parts of the fields of `OutOfBag`")]
pub struct OobPart<'a> {
    /// The rows. Within the part they are numbered from 0.
    pub rows: Range<usize>,
    /// The labels of all rows.
    pub targets: &'a Targets,
    /// The weights of the part's rows in the errors.
    pub weights: Option<&'a [f64]>,
    pub counts: &'a mut [u32],
    pub sums: &'a mut [f64],
    pub votes: &'a mut [u32],
    pub squares: &'a mut [f64],
    pub errors: &'a mut [f64],
}

impl OobPart<'_> {
    /// The weight of one of its rows.
    #[inline]
    pub fn weight(&self, place: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[place])
    }

    /// The present errors of its rows, by the group that each row is in.
    pub fn error_sums(&self, n_groups: usize, group_of: impl Fn(usize) -> usize) -> Vec<ErrorSum> {
        let mut sums = vec![ErrorSum::default(); n_groups];
        for (place, (&count, &error)) in self.counts.iter().zip(&*self.errors).enumerate() {
            let sum = &mut sums[group_of(place)];
            sum.weight += self.weight(place) * f64::from(count > 0);
            sum.error += self.weight(place) * error;
        }
        sums
    }
}

impl OutOfBag {
    /// The results of no trees. `weights` are the rows' weights in the errors.
    pub(crate) fn new(
        labels: Arc<dyn Labels>,
        layout: OobLayout,
        weights: Option<&[f64]>,
    ) -> Result<Self> {
        let n_rows = labels.n_rows();
        Ok(Self {
            labels,
            counts: vec![0; n_rows],
            sums: try_buffer(n_rows, layout.n_outputs)?,
            votes: try_buffer(n_rows, layout.n_classes)?,
            squares: try_buffer(n_rows, layout.has_spread.into())?,
            curve: Vec::new(),
            errors: vec![0.0; n_rows],
            calibration: layout.has_spread.then(|| CalibrationRows::new(n_rows, weights)),
        })
    }

    /// Whether results from a file have the lengths and the ranges that their forest implies.
    pub(crate) fn are_valid(
        &self,
        n_rows: usize,
        layout: OobLayout,
        members: &[Arc<Member>],
    ) -> bool {
        let n_trees = members.len();
        self.calibration.as_ref().is_none_or(|rows| rows.are_valid(n_rows, members))
            && [self.labels.n_rows(), self.counts.len(), self.errors.len()] == [n_rows; 3]
            && self.counts.iter().chain(&self.votes).all(|&count| count as usize <= n_trees)
            && self.sums.len() == n_rows * layout.n_outputs
            && self.votes.len() == n_rows * layout.n_classes
            && self.squares.len() == n_rows * usize::from(layout.has_spread)
            && self.curve.len() == n_trees * (1 + layout.n_classes)
    }

    /// Adds the next trees. `add_to_part` is the task's [`super::ForestTask::add_oob`].
    pub(crate) fn add(
        &mut self,
        trees: &[OobTree],
        layout: OobLayout,
        weights: Option<&[f64]>,
        add_to_part: impl Fn(OobPart, &[OobTree]) -> Vec<ErrorSum> + Sync,
    ) {
        let targets = Targets { labels: self.labels.clone(), weights: None };
        let parts = self.parts(&targets, layout.n_outputs, weights);
        let by_part: Vec<_> = parts.into_par_iter().map(|part| add_to_part(part, trees)).collect();

        let total = |place: usize| by_part.iter().map(|part| part[place]).sum::<ErrorSum>();
        for first in (0..trees.len()).map(|tree| tree * layout.n_outputs) {
            let by_class = Vec::from_iter((first..first + layout.n_outputs).map(total));
            let overall: ErrorSum = by_class.iter().copied().sum();
            let shown = std::iter::once(&overall).chain(&by_class[..layout.n_classes]);
            self.curve.extend(shown.map(|sum| sum.error / sum.weight));
        }
        self.calibration.iter_mut().for_each(|rows| rows.add(trees, self.counts.len()));
    }

    /// The parts depend on the table alone, so no sum depends on the number of threads.
    fn parts<'a>(
        &'a mut self,
        targets: &'a Targets,
        width: usize,
        weights: Option<&'a [f64]>,
    ) -> Vec<OobPart<'a>> {
        const MAX_PARTS: usize = 32;

        let length = self.counts.len().div_ceil(MAX_PARTS).max(16 * width).max(512);
        let mut votes = self.votes.chunks_mut(length * width);
        let mut squares = self.squares.chunks_mut(length);
        let rows = self.counts.chunks_mut(length).zip(self.errors.chunks_mut(length));
        let parts = (0..).step_by(length).zip(rows.zip(self.sums.chunks_mut(length * width)));
        Vec::from_iter(parts.map(|(first, ((counts, errors), sums))| OobPart {
            rows: first..first + counts.len(),
            targets,
            weights: weights.map(|all| &all[first..first + counts.len()]),
            counts,
            sums,
            votes: votes.next().unwrap_or_default(),
            squares: squares.next().unwrap_or_default(),
            errors,
        }))
    }
}

/// The `trees` in batches for [`OutOfBag::add`], which takes one pass through memory for each.
pub(crate) fn oob_batches(
    trees: Range<usize>,
    n_rows: usize,
) -> impl Iterator<Item = Range<usize>> {
    const TREES_TIMES_ROWS: usize = 1 << 22;

    let length = (TREES_TIMES_ROWS / n_rows).max(8 * rayon::current_num_threads());
    trees.clone().step_by(length).map(move |first| first..trees.end.min(first + length))
}
