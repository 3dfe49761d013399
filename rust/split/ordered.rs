//! Splitting a column by a threshold.

use super::candidate::{ColumnSearch, Division, Parting};
use crate::criterion::Criterion;
use crate::data::{CodedColumn, Key, threshold_between};
use crate::kernels::CodeRange;
use crate::rng::NodeRng;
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
        let drawn_threshold = if self.problem.rules.random_splits && range.low < range.high {
            Some(self.slot_by_drawing(column, range))
        } else {
            self.current.column.assign(self.cpu, range, self.problem.rules.max_bins);
            None
        };
        self.tally_slots(criterion, rows);
        let high = self.current.column.n_slots as u32 - 1;
        let slots = CodeRange { low: range.has_missing.into(), high, ..range };
        let (gain, last_left, missing_goes_right) =
            self.best_threshold(criterion, (0, slots), to_beat)?;
        let parting = Parting::AfterSlot(last_left);
        Some((gain, Division::Ordered { parting, missing_goes_right, drawn_threshold }))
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

    /// Draws a threshold, and slots the rows as missing, left or right.
    fn slot_by_drawing(&mut self, column: &CodedColumn, range: CodeRange) -> f64 {
        let (ends, max_bins) = ((range.low, range.high), self.problem.rules.max_bins);
        let threshold = draw_threshold(column, ends, max_bins, &mut self.rng);
        let (limit, slotted) = (Key::of_number(threshold), &mut self.current.column);
        let keys = &column.keys[range.low as usize..=range.high as usize];
        let first_above = range.low + keys.partition_point(|&key| key <= limit) as u32;
        let slot = move |code: u32| u32::from(code > 0) + u32::from(code >= first_above);
        self.cpu.vectorize(
            #[inline(always)]
            || slotted.slots.map_from(&slotted.codes, slot),
        );
        slotted.n_slots = 3;
        threshold
    }

    /// The best column's test, and the highest code that it sends left.
    #[inline]
    pub(super) fn threshold_test(
        &self,
        column: &CodedColumn,
        parting: Parting,
        missing_goes_right: bool,
        drawn_threshold: Option<f64>,
    ) -> (Test, u32) {
        let slotted = &self.best.column;
        let (below, above) = match parting {
            Parting::AfterSlot(slot) => self.cpu.neighbours(&slotted.codes, &slotted.slots, slot),
            Parting::Between(below, above) => (below, above),
        };
        match drawn_threshold {
            Some(threshold) if below > 0 => {
                (Test::Threshold { threshold, missing_goes_right }, below)
            }
            _ => threshold_test(column, (below, above), missing_goes_right),
        }
    }
}

/// A random threshold between the values of two different codes.
#[inline]
pub(super) fn draw_threshold(
    column: &CodedColumn,
    (low, high): (u32, u32),
    max_bins: Option<u32>,
    rng: &mut NodeRng,
) -> f64 {
    let keys = &column.keys[low as usize..=high as usize];
    let (low, high) = (keys[0].number(), keys[keys.len() - 1].number());
    let share = match max_bins {
        Some(n_bins) => (1 + rng.below(n_bins as usize - 1)) as f64 / f64::from(n_bins),
        None => rng.unit(),
    };
    // An infinite extreme would put every draw next to itself, so its neighbour stands in.
    let finite = |end: f64, next: usize| if end.is_finite() { end } else { keys[next].number() };
    let drawn = finite(low, 1) * (1.0 - share) + finite(high, keys.len() - 2) * share;
    if low <= drawn && drawn < high { drawn } else { threshold_between(low, high) }
}

/// The test that parts two neighbouring codes of a node, and the highest code that it sends left.
#[inline]
pub(crate) fn threshold_test(
    column: &CodedColumn,
    (below, above): (u32, u32),
    missing_goes_right: bool,
) -> (Test, u32) {
    let value = |code: u32| column.keys[code as usize].number();
    let (threshold, last_left) = if below == 0 {
        // Missing against present. No threshold lies below -∞, so the sides change places.
        let test = Test::Threshold { threshold: f64::INFINITY, missing_goes_right: true };
        return (test, column.n_values() as u32);
    } else if column.is_binned {
        let middle = below.midpoint(above - 1);
        (value(middle), middle)
    } else {
        (threshold_between(value(below), value(above)), below)
    };
    (Test::Threshold { threshold, missing_goes_right }, last_left)
}
