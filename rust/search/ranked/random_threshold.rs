//! Splitting a column at a threshold that is drawn at random, as extra trees do.

use super::candidate::{CutPosition, Division, ScoredDivision};
use super::column::ColumnSearch;
use crate::criterion::{BinIndices, Criterion};
use crate::data::{CodedColumn, Key, threshold_between};
use crate::kernels::{CodeRange, Cut};
use crate::search::is_lighter;
use crate::util::rng::NodeRng;

/// The two bins of the histogram: one side of the threshold, and the missing rows.
const SIDE: u32 = 0;
const MISSING: u32 = 1;

impl ColumnSearch<'_> {
    /// A random threshold of the current column, if it beats `to_beat`. The node's `codes` must
    /// have two different values.
    pub fn try_random_threshold(
        &mut self,
        criterion: &mut impl Criterion,
        rows: &[u32],
        column: &CodedColumn,
        codes: CodeRange,
        mut to_beat: f64,
    ) -> Option<ScoredDivision> {
        let (CodeRange { low, high, .. }, max_bins) = (codes, self.context.rules.max_bins);
        let threshold = draw_threshold(column, low, high, max_bins, self.rng.clone());
        let last_left = column.last_code_up_to(Key::of_number(threshold), low..high);
        let side_is_left = self.fill_smaller_side(criterion, rows, codes, last_left);

        let ordered = |below, missing_goes_right| Division::Ordered {
            position: CutPosition::Between { below, above: below + 1 },
            missing_goes_right,
            drawn_threshold: Some(threshold),
        };
        if !codes.has_missing {
            let Cut { gain, left_weight: side, .. } =
                self.best_in_sweep(criterion, SIDE..SIDE + 1, to_beat)?;
            let left = if side_is_left { side } else { criterion.weight() - side };
            let division = ordered(last_left, is_lighter(left, criterion.weight()));
            return Some(ScoredDivision { gain, division });
        }
        // Whichever side was added up, the sweeps give three cuts in this order: the missing rows
        // alone, the missing rows on the left, and the missing rows on the right.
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
        Some(ScoredDivision { gain: to_beat, division: best? })
    }

    /// Adds up the missing rows and one side of the cut after `last_left`, and says whether that
    /// side is the left. A random threshold mostly lies in a tail, so the smaller side is far less
    /// work than all rows. A sample shows which it is.
    #[inline]
    fn fill_smaller_side(
        &mut self,
        criterion: &mut impl Criterion,
        rows: &[u32],
        CodeRange { low, high, has_missing }: CodeRange,
        last_left: u32,
    ) -> bool {
        let (codes, [side, missing]) = (self.current.bins.codes.as_slice(), &mut *self.picked);
        let sample = codes.iter().step_by(codes.len().div_ceil(16));
        let is_left = 2 * sample.clone().filter(|&&code| code > last_left).count() > sample.len();
        self.cpu.find_within(
            codes,
            if is_left { low..=last_left } else { last_left + 1..=high },
            side,
        );
        self.cpu.find_within(if has_missing { codes } else { &[] }, 0..=0, missing);
        let bins = [side.as_slice(), missing.as_slice()];
        criterion.build_histogram(BinIndices::Picked(&bins), bins.len());
        self.limits.count_rows(self.context.bag, rows, BinIndices::Picked(&bins), bins.len());
        is_left
    }
}

/// A random threshold between the values of two different codes. With `max_bins` it is one of the
/// points that divide their range into that many equal parts.
#[inline]
pub(super) fn draw_threshold(
    column: &CodedColumn,
    low: u32,
    high: u32,
    max_bins: Option<u32>,
    mut rng: NodeRng,
) -> f64 {
    let keys = &column.keys[low as usize..=high as usize];
    let (low, high) = (keys[0].number(), keys[keys.len() - 1].number());
    let share = match max_bins {
        Some(n_bins) => (1 + rng.below(n_bins as usize - 1)) as f64 / f64::from(n_bins),
        None => rng.unit(),
    };
    // An infinite end would make every draw infinite, so the next value takes its place.
    let finite = |end: f64, next: usize| if end.is_finite() { end } else { keys[next].number() };
    let drawn = finite(low, 1) * (1.0 - share) + finite(high, keys.len() - 2) * share;
    if low <= drawn && drawn < high { drawn } else { threshold_between(low, high) }
}
