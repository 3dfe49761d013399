//! Splitting a factor by a subset of the levels in the node. Missing counts as one more level.
//!
//! With few levels every subset is tried. With more, the levels are ordered by their labels, and
//! only the cuts of that order are. A factor of many levels can then fit noise far better than a
//! number can, so ensembles take off the gain that it would get by chance.

use std::ops::Range;

use super::candidate::{BinNumbering, Division, ScoredDivision};
use super::column::ColumnSearch;
use super::context::SearchContext;
use crate::criterion::Criterion;
use crate::data::{CodedColumn, FEW_LEVELS};
use crate::kernels::Cut;
use crate::search::is_lighter;

/// Up to this many levels, trying every subset is faster than sorting.
const VERY_FEW_LEVELS: usize = 5;
/// A factor with fewer training rows per level than this has labels that are mostly noise,
const MIN_ROWS_PER_LEVEL: f64 = 4.0;
/// unless the noise within its levels is below this share of the node's impurity.
const LITTLE_NOISE: f64 = 0.2;

/// How far a factor's labels are believed.
#[derive(Clone, Copy)]
enum Trust {
    /// Its gain is taken as it is.
    Full,
    /// This much of its gain is put down to chance.
    Discounted(f64),
    /// Ordering its levels by their labels would only memorise the rows, so they are shuffled. It
    /// then gains little until a node is small, and still keeps each level's rows together.
    None,
}

impl ColumnSearch<'_> {
    /// The best subset of these `bins` of the histogram, or a random one, if it beats `to_beat`.
    pub fn best_levels(
        &mut self,
        criterion: &mut impl Criterion,
        rows: &[u32],
        column: &CodedColumn,
        bins: Range<u32>,
        numbering: BinNumbering,
        to_beat: f64,
    ) -> Option<ScoredDivision> {
        let mut levels = std::mem::take(&mut self.current.levels);
        levels.clear();
        levels.extend(bins.filter(|&bin| !criterion.is_empty(bin)));

        let trust = self.trust(criterion, rows, column, &levels);
        let (to_beat, discount) = match trust {
            Trust::Discounted(discount) => (to_beat.max(0.0) + discount, discount),
            Trust::Full | Trust::None => (to_beat, 0.0),
        };
        let found = self.cut_levels(criterion, &mut levels, trust, to_beat).map(|cut| {
            // The levels before the cut are listed as going right, so they must be the lighter
            // side.
            let mut n_right = cut.position + 1;
            if !is_lighter(cut.left_weight, criterion.weight()) {
                levels.reverse();
                n_right = levels.len() - n_right;
            }
            ScoredDivision {
                gain: cut.gain - discount,
                division: Division::Levels { n_right, numbering },
            }
        });
        self.current.levels = levels;
        found
    }

    /// Reorders `levels`, and returns the best cut of that order if it beats `to_beat`.
    #[inline]
    fn cut_levels(
        &mut self,
        criterion: &mut impl Criterion,
        levels: &mut [u32],
        trust: Trust,
        to_beat: f64,
    ) -> Option<Cut> {
        let order_suffices = criterion.order_is_optimal() && !self.limits.can_rule_out_cuts;
        let n_levels = levels.len();
        if self.context.rules.random_splits {
            return self.draw_subset(criterion, levels, to_beat);
        } else if let Trust::None = trust {
            self.rng.choose(levels, n_levels);
        } else if n_levels <= if order_suffices { VERY_FEW_LEVELS } else { FEW_LEVELS } {
            return self.best_subset(criterion, levels, to_beat);
        } else {
            criterion.order_bins(levels);
        }
        self.best_in_sweep(criterion, levels[..n_levels - 1].iter().copied(), to_beat)
    }

    /// As in an analysis of variance, levels that mean nothing gain their degrees of freedom times
    /// the noise within them.
    fn trust(
        &self,
        criterion: &mut impl Criterion,
        rows: &[u32],
        column: &CodedColumn,
        levels: &[u32],
    ) -> Trust {
        // A level of one row shows no noise, so the estimate also takes in the impurity of the
        // whole node, with the weight of this many rows.
        const PRIOR_ROWS: f64 = 2.0;
        // Settles exact ties against the factor, which rounding would otherwise do at random.
        const MARGIN: f64 = 1.0 + 1e-5;

        let SearchContext { rules, weights_are_repeats, n_training_rows, .. } = self.context;
        if !(rules.discount_levels && column.has_many_levels()) || rules.random_splits {
            return Trust::Full;
        }
        let n_rows = if weights_are_repeats { criterion.weight() } else { rows.len() as f64 };
        let n_levels = levels.len() as f64;
        let within = (criterion.impurity() - criterion.gain_of_separating(levels)).max(0.0);
        let prior = criterion.impurity() / (n_rows - 1.0);
        let noise = (within + PRIOR_ROWS * prior) / (n_rows - n_levels + PRIOR_ROWS);
        let has_enough_rows = n_training_rows >= MIN_ROWS_PER_LEVEL * column.n_values() as f64;
        if has_enough_rows || noise * MARGIN < LITTLE_NOISE * prior {
            // A split of any column has one degree of freedom, so only the others are taken off.
            Trust::Discounted((n_levels - 2.0) * noise * MARGIN)
        } else {
            Trust::None
        }
    }

    /// Tries every subset, and moves the best one to the front of `levels`.
    fn best_subset(
        &mut self,
        criterion: &mut impl Criterion,
        levels: &mut [u32],
        to_beat: f64,
    ) -> Option<Cut> {
        // The last level stays on the right, since a subset and its complement are the same split.
        let movable = &levels[..levels.len() - 1];
        criterion.sweep_subsets(movable, self.cuts);
        self.limits.restrict_subsets(movable, self.cuts);
        let cut = self.cpu.best_cut(self.cuts, criterion, self.limits.min_weight, to_beat)?;
        let n_left = move_to_front(levels, |index| cut.position >> index & 1 == 1);
        Some(Cut { position: n_left - 1, ..cut })
    }

    /// As [`Self::best_subset`], for one subset drawn uniformly from the proper ones.
    fn draw_subset(
        &mut self,
        criterion: &mut impl Criterion,
        levels: &mut [u32],
        to_beat: f64,
    ) -> Option<Cut> {
        let mut n_left = 0;
        while n_left == 0 || n_left == levels.len() {
            n_left = move_to_front(levels, |_| self.rng.below(2) == 0);
        }
        let left = levels[..n_left].iter().copied();
        criterion.sweep(left.clone(), self.cuts);
        self.limits.restrict_sweep(left, self.cuts);
        (0..n_left - 1).for_each(|position| self.cuts.forbid(position));
        self.cpu.best_cut(self.cuts, criterion, self.limits.min_weight, to_beat)
    }
}

/// Moves the levels whose original index is chosen to the front, and counts them.
fn move_to_front(levels: &mut [u32], mut is_chosen: impl FnMut(usize) -> bool) -> usize {
    let mut n_chosen = 0;
    for index in (0..levels.len()).filter(|&index| is_chosen(index)) {
        levels.swap(n_chosen, index);
        n_chosen += 1;
    }
    n_chosen
}
