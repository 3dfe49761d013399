//! Splitting a column by a threshold that is drawn at random.

use super::candidate::{ColumnSearch, Division, Parting, tally};
use crate::criterion::{Criterion, Slots};
use crate::data::{CodedColumn, Key, threshold_between};
use crate::kernels::CodeRange;
use crate::rng::NodeRng;

/// The bins of one side's rows and of the missing rows.
const SIDE: u32 = 0;
const MISSING: u32 = 1;

impl ColumnSearch<'_> {
    /// A random threshold of the current column, which has two values, if it beats `to_beat`.
    ///
    /// Such a threshold mostly lies in a tail, so only the smaller side is added up.
    pub(super) fn offer_drawn_threshold(
        &mut self,
        criterion: &mut impl Criterion,
        rows: &[u32],
        (column, CodeRange { low, high, has_missing }): (&CodedColumn, CodeRange),
        mut to_beat: f64,
    ) -> Option<(f64, Division)> {
        let threshold =
            draw_threshold(column, (low, high), self.problem.rules.max_bins, self.rng.clone());
        let last_left = column.last_code_up_to(Key::of_number(threshold), low..high);

        let (codes, [side, missing]) = (self.current.column.codes.as_slice(), &mut *self.picked);
        let sample = codes.iter().step_by(codes.len().div_ceil(16));
        let side_is_left =
            2 * sample.clone().filter(|&&code| code > last_left).count() > sample.len();
        self.cpu.find_within(
            codes,
            if side_is_left { low..=last_left } else { last_left + 1..=high },
            side,
        );
        self.cpu.find_within(if has_missing { codes } else { &[] }, 0..=0, missing);
        let bins = [side.as_slice(), missing.as_slice()];
        tally(
            &self.problem,
            (criterion, &mut self.limits),
            rows,
            (Slots::Picked(&bins), bins.len()),
        );

        let ordered = |below, missing_goes_right| Division::Ordered {
            parting: Parting::Between(below, below + 1),
            missing_goes_right,
            drawn_threshold: Some(threshold),
        };
        if !has_missing {
            let cut = self.best_in_sweep(criterion, SIDE..SIDE + 1, to_beat)?;
            let left_weight =
                if side_is_left { cut.left_weight } else { criterion.weight() - cut.left_weight };
            // With no missing row to learn from, a later one follows the heavier child.
            return Some((cut.gain, ordered(last_left, left_weight < criterion.weight() / 2.0)));
        }
        // Either way the cuts come in this order: missing rows alone, on the left, on the right.
        let mut divisions =
            [ordered(0, false), ordered(last_left, false), ordered(last_left, true)].into_iter();
        let sweeps: [&[u32]; 2] =
            if side_is_left { [&[MISSING, SIDE], &[SIDE]] } else { [&[MISSING], &[SIDE, MISSING]] };
        let mut best = None;
        for bins in sweeps {
            if let Some(cut) = self.best_in_sweep(criterion, bins.iter().copied(), to_beat) {
                (to_beat, best) = (cut.gain, divisions.clone().nth(cut.position));
            }
            divisions.nth(bins.len() - 1);
        }
        Some((to_beat, best?))
    }
}

/// A random threshold between the values of two different codes.
#[inline]
pub(super) fn draw_threshold(
    column: &CodedColumn,
    (low, high): (u32, u32),
    max_bins: Option<u32>,
    mut rng: NodeRng,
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
