//! Searching several ordered columns of a small node at once.

use std::hint::select_unpredictable;

use super::Heritage;
use super::candidate::{ColumnSearch, Division, Offer, Parting};
use super::ordered::draw_threshold;
use crate::criterion::Criterion;
use crate::data::{CodedColumn, FeatureKind, Key, with_codes};
use crate::kernels::{FEW_ROWS, FewCodes, FewRows};

/// Stands for a missing row that goes right.
const ABOVE_ALL: i64 = u32::MAX as i64;

/// The columns that wait to be searched.
#[derive(Default)]
pub(super) struct FewSearch {
    /// Whether the node is one that `rows` can describe.
    pub is_in_use: bool,
    rows: FewRows,
    queued: Vec<Queued>,
    /// Those of the queued columns come first.
    codes: Vec<FewCodes>,
}

#[derive(Clone, Copy)]
struct Queued {
    feature: u32,
    missing_goes_right: bool,
    drawn_threshold: Option<f64>,
}

impl ColumnSearch<'_> {
    #[inline]
    pub(super) fn start_few(&mut self, criterion: &impl Criterion, rows: &[u32]) {
        let most = self.problem.rules.max_bins.map_or(FEW_ROWS, |bins| FEW_ROWS.min(bins as usize));
        self.few.is_in_use = rows.len() <= most
            && self.limits.go_by_weight()
            && criterion.lay_out(rows, &mut self.few.rows);
    }

    /// Takes on a feature for [`Self::improve_among_few`], if it can.
    #[inline]
    #[allow(clippy::useless_conversion, reason = "one body serves every width")]
    pub(super) fn queue_among_few(&mut self, feature: u32, heritage: &mut Heritage) -> bool {
        let FewSearch { rows, queued, codes, .. } = &mut self.few;
        let column = &self.problem.table.columns[feature as usize];
        if column.kind != FeatureKind::Ordered {
            return false;
        }
        if codes.len() < queued.len() + 2 {
            codes.resize(queued.len() + 2, FewCodes::default());
        }
        let [own, mirrored, ..] = &mut codes[queued.len()..] else { unreachable!("there is room") };
        let (codes, offset) = (&mut own.codes[..rows.ids.len()], i64::from(column.offset));
        with_codes!(&column.stored, stored => {
            for (code, &row) in codes.iter_mut().zip(&rows.ids) {
                *code = i64::from(stored[row as usize]) + offset;
            }
        }, _ => return false);

        let mut drawn_threshold = None;
        if self.problem.rules.random_splits {
            let (low, high) = extremes(codes);
            if high == 0 || (low == high && offset > 0) {
                heritage.constant.insert(feature);
                return true;
            }
            let max_bins = self.problem.rules.max_bins;
            drawn_threshold =
                (low < high).then(|| draw_threshold(column, (low, high), max_bins, &mut self.rng));
            own.only_cut =
                Some(drawn_threshold.map_or(0, |threshold| last_left(codes, column, threshold)));
        }
        queued.push(Queued { feature, missing_goes_right: false, drawn_threshold });
        if offset == 0 {
            for (mirrored, &code) in mirrored.codes.iter_mut().zip(&*codes) {
                *mirrored = if code == 0 { ABOVE_ALL } else { code };
            }
            mirrored.only_cut = own.only_cut;
            queued.push(Queued { feature, missing_goes_right: true, drawn_threshold });
        }
        true
    }

    /// Replaces `best` by any better offer of the queued features.
    #[inline]
    pub(super) fn improve_among_few(&mut self, criterion: &impl Criterion, best: &mut Offer) {
        let FewSearch { rows, queued, codes, .. } = &mut self.few;
        if queued.is_empty() {
            return;
        }
        let limits = [self.limits.min_weight, criterion.rounder()];
        let cut = self.cpu.best_of_few(rows, &codes[..queued.len()], limits);
        if cut.gain > best.gain {
            let Queued { feature, mut missing_goes_right, drawn_threshold } = queued[cut.column];
            let (mut above, mut left_weight, mut has_missing) = (u32::MAX, 0.0, false);
            for (&code, item) in codes[cut.column].codes.iter().zip(&rows.items) {
                let is_left = code as u32 <= cut.last_left;
                above = above.min(select_unpredictable(is_left, u32::MAX, code as u32));
                left_weight += f64::from(u8::from(is_left)) * item[0];
                has_missing |= code == 0;
            }
            // With no missing row to learn from, a later one follows the heavier child.
            missing_goes_right |= !has_missing & (left_weight < criterion.weight() / 2.0);
            // Missing against present goes by the code 0, on whichever side rounding favoured.
            let below = if above == u32::MAX { 0 } else { cut.last_left };
            let parting = Parting::Between(below, above);
            let division = Division::Ordered { parting, missing_goes_right, drawn_threshold };
            *best = Offer { feature, gain: cut.gain, division };
        }
        queued.clear();
    }
}

/// The lowest and the highest code, missing aside. Without any, both are 0.
#[inline]
fn extremes(codes: &[i64]) -> (u32, u32) {
    let (below_low, high) = codes.iter().fold((u32::MAX, 0), |(below_low, high), &code| {
        (below_low.min((code as u32).wrapping_sub(1)), high.max(code as u32))
    });
    (below_low.wrapping_add(1), high)
}

/// The highest of the codes whose value is at most `threshold`.
#[inline]
fn last_left(codes: &[i64], column: &CodedColumn, threshold: f64) -> u32 {
    let limit = Key::of_number(threshold);
    let if_left =
        |&code: &i64| select_unpredictable(column.keys[code as usize] > limit, 0, code as u32);
    codes.iter().map(if_left).fold(0, u32::max)
}
