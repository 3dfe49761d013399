//! The steps that every kind of column shares: tally its slots, sweep them, keep the best cut.

use super::leaf_limits::LeafLimits;
use super::slots::Slotted;
use super::{Problem, Split};
use crate::criterion::{Bins, Criterion};
use crate::kernels::{Cpu, Cut, Cuts, RowSet};

/// How a candidate divides its slots.
#[derive(Clone, Copy)]
pub(super) enum Division {
    /// The slots up to `last_left` go left, except perhaps the missing rows.
    Ordered { last_left: u32, missing_goes_right: bool, drawn_threshold: Option<f64> },
    /// The first `n_right` of the candidate's `levels` go right.
    Levels { n_right: usize },
}

/// One column's slots in the node, kept until a better column is found.
#[derive(Default)]
pub(super) struct Candidate {
    pub column: Slotted,
    /// The occupied slots of a factor.
    pub levels: Vec<u32>,
}

/// A column's best cut.
#[derive(Clone, Copy)]
pub(super) struct Offer {
    pub gain: f64,
    pub division: Division,
}

/// What one thread needs to search one column after another.
pub(super) struct ColumnSearch<'a> {
    pub problem: Problem<'a>,
    pub cpu: Cpu,
    pub limits: LeafLimits,
    pub row_set: RowSet,
    pub cuts: Cuts,
    pub current: Box<Candidate>,
    pub best: Box<Candidate>,
}

impl<'a> ColumnSearch<'a> {
    pub fn new(problem: Problem<'a>) -> Self {
        Self {
            problem,
            cpu: problem.cpu,
            limits: LeafLimits::new(problem.rules, problem.bag, problem.bag_weight),
            row_set: RowSet::default(),
            cuts: Cuts::default(),
            current: Box::default(),
            best: Box::default(),
        }
    }

    #[inline]
    pub fn tally(&mut self, criterion: &mut impl Criterion, rows: &[u32]) {
        let Slotted { slots, n_slots, .. } = &self.current.column;
        criterion.tally(self.cpu, slots.as_slice(), *n_slots);
        self.limits.tally(self.problem.bag, rows, slots.as_slice(), *n_slots);
    }

    /// The best cut after one of `bins`, if it gains more than `to_beat`.
    #[inline]
    pub fn best_in_sweep(
        &mut self,
        criterion: &mut impl Criterion,
        bins: impl Bins,
        to_beat: f64,
    ) -> Option<Cut> {
        criterion.sweep(bins.clone(), &mut self.cuts);
        self.limits.restrict_sweep(bins, &mut self.cuts);
        self.cpu.best_cut(&self.cuts, criterion, self.limits.min_weight, to_beat)
    }

    /// Makes the current column the best one.
    #[inline]
    pub fn keep_current(&mut self) {
        std::mem::swap(&mut self.current, &mut self.best);
    }

    /// Turns the best column's offer into a test on real values.
    pub fn split(&self, feature: u32, offer: Offer) -> Split {
        let column = &self.problem.table.columns[feature as usize];
        let (test, last_left_code) = match offer.division {
            Division::Ordered { last_left, missing_goes_right, drawn_threshold } => {
                self.threshold_test(column, last_left, missing_goes_right, drawn_threshold)
            }
            Division::Levels { n_right } => (self.levels_test(column, n_right), 0),
        };
        Split { feature, test, last_left_code, gain: offer.gain }
    }
}
