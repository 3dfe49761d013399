//! The steps that every kind of column shares: tally its slots, sweep them, keep the best cut.

use super::bytes::ByteQueue;
use super::few::suits_lanes;
use super::leaf_limits::LeafLimits;
use super::slots::Slotted;
use super::{Heritage, Problem, Split};
use crate::criterion::{Bins, Criterion, Slots};
use crate::data::{CodedTable, FeatureKind};
use crate::kernels::{Cpu, Cut, Cuts, RowList, RowSet, prefetch, rounder_for};
use crate::rng::NodeRng;

/// Where a column is parted.
#[derive(Clone, Copy)]
pub(super) enum Parting {
    /// After this slot of the candidate.
    AfterSlot(u32),
    /// Between these two codes.
    Between(u32, u32),
}

/// How a candidate divides its slots.
#[derive(Clone, Copy)]
pub(super) enum Division {
    /// The lower codes go left, except perhaps the missing rows.
    Ordered { parting: Parting, missing_goes_right: bool, drawn_threshold: Option<f64> },
    /// The first `n_right` of the candidate's `levels` go right. They are its slots, unless
    /// they count codes from some bin.
    Levels { n_right: usize, bin_of_code_0: Option<u32> },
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
    pub feature: u32,
    pub gain: f64,
    pub division: Division,
}

impl Offer {
    /// What any real offer beats.
    pub const NONE: Self = Self {
        feature: 0,
        gain: f64::NEG_INFINITY,
        division: Division::Levels { n_right: 0, bin_of_code_0: None },
    };

    #[inline]
    pub fn is_none(&self) -> bool {
        self.gain == f64::NEG_INFINITY
    }

    /// Asks for the values that its threshold will lie between.
    #[inline]
    pub fn prefetch(&self, table: &CodedTable) {
        if let Division::Ordered {
            parting: Parting::Between(below, above),
            drawn_threshold: None,
            ..
        } = self.division
        {
            let keys = &table.columns[self.feature as usize].keys;
            [below, above].into_iter().for_each(|code| prefetch(keys, code as usize));
        }
    }
}

/// The gain at which a node of this impurity need look no further.
#[inline]
pub(super) fn enough_gain(impurity: f64, min_impurity: f64) -> f64 {
    let perfect = (impurity + rounder_for(impurity)) - rounder_for(impurity);
    if impurity <= min_impurity { f64::NEG_INFINITY } else { perfect }
}

/// What one thread needs to search one column after another.
pub(super) struct ColumnSearch<'a> {
    pub problem: Problem<'a>,
    pub cpu: Cpu,
    pub limits: LeafLimits,
    /// Draws the current column's random split.
    pub rng: NodeRng,
    /// The rows on one side of a random split, and the missing ones.
    pub picked: &'a mut [RowList; 2],
    pub bytes: ByteQueue<'a>,
    pub cuts: &'a mut Cuts,
    pub current: &'a mut Candidate,
    pub best: &'a mut Candidate,
    row_set: &'a mut RowSet,
    has_row_set: bool,
}

/// The buffers of a [`ColumnSearch`].
#[derive(Default)]
pub(super) struct ColumnBuffers {
    picked: [RowList; 2],
    cuts: Cuts,
    candidates: [Candidate; 2],
    row_set: RowSet,
}

impl<'a> ColumnSearch<'a> {
    pub fn new(problem: Problem<'a>, buffers: &'a mut ColumnBuffers) -> Self {
        let ColumnBuffers { picked, cuts, candidates: [current, best], row_set } = buffers;
        Self {
            problem,
            cpu: problem.cpu,
            limits: LeafLimits::new(problem.rules, problem.bag, problem.bag_weight),
            rng: NodeRng::of_node(0),
            picked,
            bytes: ByteQueue::default(),
            cuts,
            current,
            best,
            row_set,
            has_row_set: false,
        }
    }

    /// Turns to another node.
    #[inline]
    pub fn start(&mut self) {
        self.has_row_set = false;
    }

    /// Replaces `best` by any better offer of the `features`. They take effect in order, so that
    /// the first of equally good ones wins. Those that suit lanes may have a `known` best offer.
    #[inline]
    pub fn improve(
        &mut self,
        criterion: &mut impl Criterion,
        (rows, heritage): (&[u32], &mut Heritage),
        (features, known): (&[u32], Option<&Offer>),
        best: &mut Offer,
    ) {
        for &feature in features {
            if heritage.constant.contains(feature) {
                continue;
            }
            match known.filter(|_| suits_lanes(&self.problem.table.columns[feature as usize])) {
                Some(known) if known.feature == feature => {
                    self.improve_by_bytes(criterion, (rows, heritage), best);
                    if known.gain > best.gain {
                        *best = *known;
                    }
                }
                Some(_) => {}
                None => {
                    let is_queued = self.queue_bytes(feature, rows.len(), heritage);
                    if !is_queued || self.bytes.is_full() {
                        self.improve_by_bytes(criterion, (rows, heritage), best);
                    }
                    if !is_queued {
                        self.improve_by_codes(criterion, (rows, heritage), feature, best);
                    }
                }
            }
        }
        self.improve_by_bytes(criterion, (rows, heritage), best);
    }

    /// The search that suits any column: it collects the node's codes and gives each a slot.
    pub fn improve_by_codes(
        &mut self,
        criterion: &mut impl Criterion,
        (rows, heritage): (&[u32], &mut Heritage),
        feature: u32,
        best: &mut Offer,
    ) {
        if !std::mem::replace(&mut self.has_row_set, true) {
            self.cpu.load_rows(rows, self.row_set);
        }
        let column = &self.problem.table.columns[feature as usize];
        let range = column.gather(self.cpu, self.row_set, &mut self.current.column.codes);
        if range.is_constant() {
            return heritage.constant.insert(feature);
        }
        self.rng = heritage.split_rng(feature);
        let found = if column.kind == FeatureKind::Ordered {
            self.offer_threshold(criterion, rows, (column, range), best.gain)
        } else {
            self.current.column.assign(self.cpu, range, None);
            self.tally_slots(criterion, rows);
            let slots = 0..self.current.column.n_slots as u32;
            self.offer_levels(criterion, rows, (column, slots, false), best.gain)
        };
        self.keep(feature, found, best);
    }

    /// Makes the current column the best one, if it has `found` a better gain.
    #[inline]
    pub fn keep(&mut self, feature: u32, found: Option<(f64, Division)>, best: &mut Offer) {
        if let Some((gain, division)) = found {
            *best = Offer { feature, gain, division };
            std::mem::swap(&mut self.current, &mut self.best);
        }
    }

    #[inline]
    pub fn tally_slots(&mut self, criterion: &mut impl Criterion, rows: &[u32]) {
        let Slotted { slots, n_slots, .. } = &self.current.column;
        tally(
            &self.problem,
            (criterion, &mut self.limits),
            rows,
            (Slots::Listed(slots.as_slice()), *n_slots),
        );
    }

    /// The best cut after one of `bins`, if it gains more than `to_beat`.
    #[inline]
    pub fn best_in_sweep(
        &mut self,
        criterion: &mut impl Criterion,
        bins: impl Bins,
        to_beat: f64,
    ) -> Option<Cut> {
        criterion.sweep(bins.clone(), self.cuts);
        self.limits.restrict_sweep(bins, self.cuts);
        self.cpu.best_cut(self.cuts, criterion, self.limits.min_weight, to_beat)
    }

    /// Turns the best column's offer into a test on real values.
    #[inline(always)]
    pub fn split(&self, Offer { feature, gain, division }: Offer) -> Split {
        let column = &self.problem.table.columns[feature as usize];
        let (test, last_left_codes) = match division {
            Division::Ordered { parting, missing_goes_right, drawn_threshold } => {
                self.threshold_test(column, parting, missing_goes_right, drawn_threshold)
            }
            Division::Levels { n_right, bin_of_code_0 } => {
                (self.levels_test(column, n_right, bin_of_code_0), 0..0)
            }
        };
        Split { feature, test, last_left_codes, gain }
    }
}

/// Adds up the node's rows in `n_slots` bins.
#[inline]
pub(super) fn tally(
    problem: &Problem,
    (criterion, limits): (&mut impl Criterion, &mut LeafLimits),
    rows: &[u32],
    (slots, n_slots): (Slots, usize),
) {
    criterion.tally(slots, n_slots);
    limits.tally(problem.bag, rows, slots, n_slots);
}
