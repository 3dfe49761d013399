//! Searching a large node straight from columns of bytes, several in one pass over its rows.

use std::ops::Range;

use super::Heritage;
use super::candidate::{ColumnSearch, Division, Offer, Parting, tally};
use crate::criterion::{Criterion, Slots};
use crate::data::{COARSE_BUCKETS, Codes, FeatureKind};
use crate::kernels::{CodeRange, MAX_BYTE_COLUMNS};

/// Once a pass has this many bins, its histograms about fill the first-level cache.
const ENOUGH_BINS: usize = 1100;
/// A node whose values span fewer coarse buckets than this forms its own.
const MIN_COARSE_SPAN: u32 = 64;

/// The columns that wait to be tallied.
#[derive(Default)]
pub(super) struct ByteQueue<'a> {
    columns: Vec<ByteColumn>,
    /// Their bytes, and the bins of those.
    bytes: Vec<(&'a [u8], Range<usize>)>,
}

#[derive(Clone, Copy)]
struct ByteColumn {
    feature: u32,
    /// The bins of missing rows and of the highest value.
    missing_bin: u32,
    last_bin: u32,
    /// The codes in each bin.
    run: u32,
}

impl ByteQueue<'_> {
    #[inline]
    pub fn is_full(&self) -> bool {
        self.columns.len() == MAX_BYTE_COLUMNS || self.n_bins() >= ENOUGH_BINS
    }

    #[inline]
    fn n_bins(&self) -> usize {
        self.bytes.last().map_or(0, |(_, bins)| bins.end)
    }
}

impl ColumnSearch<'_> {
    /// Takes on a feature for [`Self::improve_by_bytes`], unless that is too slow or too coarse.
    #[inline]
    pub(super) fn queue_bytes(&mut self, feature: u32, n_rows: usize, heritage: &Heritage) -> bool {
        let (rules, column) = (self.problem.rules, &self.problem.table.columns[feature as usize]);
        let (bytes, offset, run) = match (&column.stored, &column.coarse) {
            (Codes::U8(bytes), _) => (bytes, column.offset, 1),
            (_, Some(coarse)) if !heritage.narrow.contains(feature) => {
                (&coarse.bytes, 0, coarse.run)
            }
            _ => return false,
        };
        let n_bins = if run == 1 { column.n_values() as u32 } else { COARSE_BUCKETS };
        let is_allowed = column.kind != FeatureKind::Ordered
            || (!rules.random_splits && rules.max_bins.is_none_or(|most| n_bins <= most));
        let pays = is_allowed && n_rows >= n_bins as usize;
        if pays {
            let missing_bin = self.bytes.n_bins() as u32;
            let last_bin = missing_bin + n_bins;
            self.bytes.columns.push(ByteColumn { feature, missing_bin, last_bin, run });
            self.bytes.bytes.push((bytes, (missing_bin + offset) as usize..last_bin as usize + 1));
        }
        pays
    }

    /// Replaces `best` by any better offer of the queued features.
    pub(super) fn improve_by_bytes(
        &mut self,
        criterion: &mut impl Criterion,
        (rows, heritage): (&[u32], &mut Heritage),
        best: &mut Offer,
    ) {
        if self.bytes.columns.is_empty() {
            return;
        }
        let slots = (Slots::Bytes(rows, &self.bytes.bytes), self.bytes.n_bins());
        tally(&self.problem, (criterion, &mut self.limits), rows, slots);
        let mut too_coarse = [None; MAX_BYTE_COLUMNS];
        for (position, too_coarse) in
            too_coarse.iter_mut().enumerate().take(self.bytes.columns.len())
        {
            let column @ ByteColumn { feature, missing_bin, last_bin, run } =
                self.bytes.columns[position];
            let mut occupied =
                (missing_bin + 1..last_bin + 1).filter(|&bin| !criterion.is_empty(bin));
            let low = occupied.next().unwrap_or(0);
            let high = occupied.next_back().unwrap_or(low);
            let bins = CodeRange { low, high, has_missing: !criterion.is_empty(missing_bin) };
            if run > 1 && high - low < MIN_COARSE_SPAN {
                heritage.narrow.insert(feature);
                *too_coarse = Some(feature);
            } else if bins.is_constant() {
                heritage.constant.insert(feature);
            } else {
                self.rng = heritage.split_rng(feature);
                let found = self.offer_bytes(criterion, rows, (column, bins), best.gain);
                self.keep(feature, found, best);
            }
        }
        self.bytes.columns.clear();
        self.bytes.bytes.clear();
        for feature in too_coarse.into_iter().flatten() {
            self.improve_by_codes(criterion, (rows, heritage), feature, best);
        }
    }

    /// The best cut of a tallied column whose rows fell in these `bins`, if it beats `to_beat`.
    fn offer_bytes(
        &mut self,
        criterion: &mut impl Criterion,
        rows: &[u32],
        (ByteColumn { feature, missing_bin, run, .. }, bins): (ByteColumn, CodeRange),
        to_beat: f64,
    ) -> Option<(f64, Division)> {
        let column = &self.problem.table.columns[feature as usize];
        if column.kind != FeatureKind::Ordered {
            return self.offer_levels(
                criterion,
                rows,
                (column, missing_bin..bins.high + 1, true),
                to_beat,
            );
        }
        let (gain, last_left, missing_goes_right) =
            self.best_threshold(criterion, (missing_bin, bins), to_beat)?;
        let next =
            (last_left + 1..bins.high).find(|&bin| !criterion.is_empty(bin)).unwrap_or(bins.high);
        let parting =
            Parting::Between((last_left - missing_bin) * run, (next - missing_bin - 1) * run + 1);
        Some((gain, Division::Ordered { parting, missing_goes_right, drawn_threshold: None }))
    }
}
