//! Splitting a factor by a subset of the levels in the node. Missing counts as one more level.

use std::ops::Range;

use super::Problem;
use super::candidate::{ColumnSearch, Division};
use crate::criterion::Criterion;
use crate::data::{CodedColumn, FEW_LEVELS};
use crate::kernels::Cut;
use crate::tree::Test;

/// Up to this many levels, trying every subset is faster than sorting.
const VERY_FEW_LEVELS: usize = 5;
/// Levels of fewer rows than this are told apart mostly by their noise,
const MIN_ROWS_PER_LEVEL: f64 = 4.0;
/// unless that is under this share of the node's impurity.
const LITTLE_NOISE: f64 = 0.2;

impl ColumnSearch<'_> {
    /// The best subset of the tallied `bins`, or a random one, if it beats `to_beat`.
    pub(super) fn offer_levels(
        &mut self,
        criterion: &mut impl Criterion,
        rows: &[u32],
        (column, bins, bins_count_codes): (&CodedColumn, Range<u32>, bool),
        to_beat: f64,
    ) -> Option<(f64, Division)> {
        let mut levels = std::mem::take(&mut self.current.levels);
        levels.clear();
        levels.extend(bins.clone().filter(|&bin| !criterion.is_empty(bin)));

        let rules = self.problem.rules;
        let is_wary = rules.discount_levels && column.has_many_levels() && !rules.random_splits;
        let charge =
            if is_wary { self.charge(criterion, (rows, column), &levels) } else { Some(0.0) };
        let (is_shuffled, charge) = (charge.is_none(), charge.unwrap_or(0.0));
        let to_beat = if is_wary && !is_shuffled { to_beat.max(0.0) + charge } else { to_beat };
        let n_levels = levels.len();
        let order_suffices = criterion.order_is_optimal() && !self.limits.can_bind;
        let best = if rules.random_splits {
            self.draw_subset(criterion, &mut levels, to_beat)
        } else if !is_shuffled
            && n_levels <= if order_suffices { VERY_FEW_LEVELS } else { FEW_LEVELS }
        {
            self.best_subset(criterion, &mut levels, to_beat)
        } else {
            if is_shuffled {
                self.rng.choose(&mut levels, n_levels);
            } else {
                criterion.order_bins(&mut levels);
            }
            self.best_in_sweep(criterion, levels[..n_levels - 1].iter().copied(), to_beat)
        };

        let offer = best.map(|cut| {
            // The lighter side goes right, so that levels the node never saw follow the heavier.
            let mut n_right = cut.position + 1;
            if cut.left_weight >= criterion.weight() / 2.0 {
                levels.reverse();
                n_right = levels.len() - n_right;
            }
            (
                cut.gain - charge,
                Division::Levels { n_right, bin_of_code_0: bins_count_codes.then_some(bins.start) },
            )
        });
        self.current.levels = levels;
        offer
    }

    /// What many `levels` would gain if they meant nothing: as in an analysis of variance, their
    /// degrees of freedom times the noise within them.
    ///
    /// `None` if the order of their labels would learn those by heart. In a random order, the factor
    /// gains little until a node is small, and then still keeps the rows of each level together.
    fn charge(
        &self,
        criterion: &mut impl Criterion,
        (rows, column): (&[u32], &CodedColumn),
        levels: &[u32],
    ) -> Option<f64> {
        // Levels of one row show no noise, so the node's own impurity counts for this many rows.
        const PRIOR_ROWS: f64 = 2.0;
        // Settles exact ties against the factor, which rounding would otherwise do at random.
        const MARGIN: f64 = 1.0 + 1e-5;

        let Problem { weights_are_repeats, n_training_rows, .. } = self.problem;
        let n_rows = if weights_are_repeats { criterion.weight() } else { rows.len() as f64 };
        let n_levels = levels.len() as f64;
        let within = (criterion.impurity() - criterion.gain_of_separating(levels)).max(0.0);
        let prior = criterion.impurity() / (n_rows - 1.0);
        let noise = (within + PRIOR_ROWS * prior) / (n_rows - n_levels + PRIOR_ROWS);
        let is_thin = n_training_rows < MIN_ROWS_PER_LEVEL * column.n_values() as f64;
        // Any column may choose between two groups for free.
        (!is_thin || noise * MARGIN < LITTLE_NOISE * prior)
            .then_some((n_levels - 2.0) * noise * MARGIN)
    }

    /// Tries every subset, and reorders `levels` so that the best one is a cut of their sweep.
    fn best_subset(
        &mut self,
        criterion: &mut impl Criterion,
        levels: &mut [u32],
        to_beat: f64,
    ) -> Option<Cut> {
        // The last level stays on the right: mirror images need no trying.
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

    /// The best column's test.
    pub(super) fn levels_test(
        &self,
        column: &CodedColumn,
        n_right: usize,
        bin_of_code_0: Option<u32>,
    ) -> Test {
        let slots = self.best.levels[..n_right].iter().copied();
        if let Some(first) = bin_of_code_0 {
            return levels_test(column, slots.map(|bin| bin - first));
        }
        let codes = self.best.column.code_of_each_slot();
        levels_test(column, slots.map(|slot| codes[slot as usize]))
    }
}

/// The test that sends the levels with these codes right.
pub(crate) fn levels_test(column: &CodedColumn, codes: impl Iterator<Item = u32>) -> Test {
    let mut right: Vec<u32> = codes.map(|code| column.keys[code as usize].0 as u32).collect();
    right.sort_unstable();
    Test::Levels(right)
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
