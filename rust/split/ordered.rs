//! Splitting a column by a threshold.

use std::ops::Range;

use super::candidate::{ColumnSearch, Division, Parting};
use crate::criterion::Criterion;
use crate::data::{CodedColumn, threshold_between};
use crate::kernels::CodeRange;
use crate::tree::Test;

impl ColumnSearch<'_> {
    /// The best threshold of the current column, or a random one, if it beats `to_beat`.
    #[inline]
    pub(super) fn offer_threshold(
        &mut self,
        criterion: &mut impl Criterion,
        rows: &[u32],
        (column, range): (&CodedColumn, CodeRange),
        to_beat: f64,
    ) -> Option<(f64, Division)> {
        if self.problem.rules.random_splits && range.low < range.high {
            return self.offer_drawn_threshold(criterion, rows, (column, range), to_beat);
        }
        self.current.column.assign(self.cpu, range, self.problem.rules.max_bins);
        self.tally_slots(criterion, rows);
        let high = self.current.column.n_slots as u32 - 1;
        let slots = CodeRange { low: range.has_missing.into(), high, ..range };
        let (gain, last_left, missing_goes_right) =
            self.best_threshold(criterion, (0, slots), to_beat)?;
        let parting = Parting::AfterSlot(last_left);
        Some((gain, Division::Ordered { parting, missing_goes_right, drawn_threshold: None }))
    }

    /// The gain of the best cut of the tallied bins if it beats `to_beat`, its last bin on the
    /// left, and whether missing rows go right.
    #[inline]
    pub(super) fn best_threshold(
        &mut self,
        criterion: &mut impl Criterion,
        (missing_bin, CodeRange { low, high, has_missing }): (u32, CodeRange),
        to_beat: f64,
    ) -> Option<(f64, u32, bool)> {
        let missing_left = self.best_in_sweep(
            criterion,
            if has_missing { missing_bin } else { low }..high,
            to_beat,
        );
        if !has_missing {
            // With no missing row to learn from, a later one follows the heavier child.
            let half = criterion.weight() / 2.0;
            return missing_left
                .map(|cut| (cut.gain, low + cut.position as u32, cut.left_weight < half));
        }
        let to_beat = missing_left.map_or(to_beat, |cut| cut.gain);
        let missing_right = self.best_in_sweep(criterion, low..high, to_beat);
        (missing_right.map(|cut| (cut.gain, low + cut.position as u32, true)))
            .or(missing_left.map(|cut| (cut.gain, missing_bin + cut.position as u32, false)))
    }

    /// The best column's test, and its [`super::Split::last_left_codes`].
    #[inline(always)]
    pub(super) fn threshold_test(
        &self,
        column: &CodedColumn,
        parting: Parting,
        missing_goes_right: bool,
        drawn_threshold: Option<f64>,
    ) -> (Test, Range<u32>) {
        let slotted = &self.best.column;
        let (below, above) = match parting {
            Parting::AfterSlot(slot) => self.cpu.neighbours(&slotted.codes, &slotted.slots, slot),
            Parting::Between(below, above) => (below, above),
        };
        match drawn_threshold {
            Some(threshold) if below > 0 => {
                (Test::Threshold { threshold, missing_goes_right }, below..above)
            }
            _ => threshold_test(column, (below, above), missing_goes_right),
        }
    }
}

/// The test that parts two neighbouring codes of a node, and its [`super::Split::last_left_codes`].
#[inline]
pub(crate) fn threshold_test(
    column: &CodedColumn,
    (below, above): (u32, u32),
    missing_goes_right: bool,
) -> (Test, Range<u32>) {
    let value = |code: u32| column.keys[code as usize].number();
    let (threshold, last_left) = if below == 0 {
        // Missing against present. No threshold lies below -∞, so the sides change places.
        let test = Test::Threshold { threshold: f64::INFINITY, missing_goes_right: true };
        return (test, column.n_values() as u32..column.all_codes().end);
    } else if column.is_binned {
        let middle = below.midpoint(above - 1);
        (value(middle), middle..middle + 1)
    } else {
        (threshold_between(value(below), value(above)), below..above)
    };
    (Test::Threshold { threshold, missing_goes_right }, last_left)
}
