//! Splitting a column by a threshold.

use super::candidate::{ColumnSearch, Division, Offer};
use crate::criterion::Criterion;
use crate::data::{CodedColumn, Key, threshold_between};
use crate::kernels::CodeRange;
use crate::rng::Rng;
use crate::tree::Test;

impl ColumnSearch<'_> {
    /// The best threshold of the current column, or one drawn by `rng`, if it beats `to_beat`.
    #[inline]
    pub(super) fn offer_threshold(
        &mut self,
        criterion: &mut impl Criterion,
        rows: &[u32],
        (column, range): (&CodedColumn, CodeRange),
        rng: Option<&mut Rng>,
        to_beat: f64,
    ) -> Option<Offer> {
        let drawn_threshold = match rng {
            Some(rng) if range.low < range.high => Some(self.slot_by_drawing(column, range, rng)),
            _ => {
                self.current.column.assign(self.cpu, range, self.problem.rules.max_bins);
                None
            }
        };
        self.tally(criterion, rows);
        let offer = |gain, last_left: usize, missing_goes_right| {
            let last_left = last_left as u32;
            Offer {
                gain,
                division: Division::Ordered { last_left, missing_goes_right, drawn_threshold },
            }
        };

        let last_slot = self.current.column.n_slots as u32 - 1;
        let half = criterion.weight() / 2.0;
        let missing_left = self.best_in_sweep(criterion, 0..last_slot, to_beat);
        if !range.has_missing {
            // With no missing row to learn from, a later one follows the heavier child.
            return missing_left.map(|cut| offer(cut.gain, cut.position, cut.left_weight < half));
        }
        let to_beat = missing_left.map_or(to_beat, |cut| cut.gain);
        let missing_right = self.best_in_sweep(criterion, 1..last_slot, to_beat);
        (missing_right.map(|cut| offer(cut.gain, cut.position + 1, true)))
            .or(missing_left.map(|cut| offer(cut.gain, cut.position, false)))
    }

    /// Draws a threshold between the node's extremes, and slots the rows as missing, left or right.
    fn slot_by_drawing(&mut self, column: &CodedColumn, range: CodeRange, rng: &mut Rng) -> f64 {
        let keys = &column.keys[range.low as usize..=range.high as usize];
        let (low, high) = (keys[0].number(), keys[keys.len() - 1].number());
        let share = match self.problem.rules.max_bins {
            Some(n_bins) => (1 + rng.below(n_bins as usize - 1)) as f64 / f64::from(n_bins),
            None => rng.unit(),
        };
        // An infinite extreme would put every draw next to itself, so its neighbour stands in.
        let finite = |end: f64, next: Key| if end.is_finite() { end } else { next.number() };
        let drawn =
            finite(low, keys[1]) * (1.0 - share) + finite(high, keys[keys.len() - 2]) * share;
        let threshold =
            if low <= drawn && drawn < high { drawn } else { threshold_between(low, high) };

        let limit = Key::of_number(threshold);
        let slotted = &mut self.current.column;
        let slot = |code: u32, is_above: bool| u32::from(code > 0) + u32::from(is_above);
        if slotted.codes.as_slice().len() < 2 * keys.len().ilog2() as usize + 8 {
            // A few independent look-ups finish before one binary search would.
            slotted
                .slots
                .map_from(&slotted.codes, |code| slot(code, column.keys[code as usize] > limit));
        } else {
            let first_above = range.low + keys.partition_point(|&key| key <= limit) as u32;
            self.cpu.vectorize(
                #[inline(always)]
                || slotted.slots.map_from(&slotted.codes, |code| slot(code, code >= first_above)),
            );
        }
        slotted.n_slots = 3;
        threshold
    }

    /// The best column's test, and the highest code that it sends left.
    pub(super) fn threshold_test(
        &self,
        column: &CodedColumn,
        last_left: u32,
        missing_goes_right: bool,
        drawn_threshold: Option<f64>,
    ) -> (Test, u32) {
        let slotted = &self.best.column;
        let (below, above) = self.cpu.neighbours(&slotted.codes, &slotted.slots, last_left);
        match drawn_threshold {
            Some(threshold) if below > 0 => {
                (Test::Threshold { threshold, missing_goes_right }, below)
            }
            _ => threshold_test(column, (below, above), missing_goes_right),
        }
    }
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
