//! The columns of bytes that wait to have their histograms built in one pass.

use super::context::SearchContext;
use super::open_node::NodeState;
use crate::criterion::ByteBins;
use crate::data::{COARSE_BUCKETS, Codes, FeatureKind};
use crate::kernels::MAX_BYTE_COLUMNS;

/// Once a pass has this many bins, its histograms about fill the first-level cache.
const ENOUGH_BINS: usize = 1100;

/// The columns share one histogram, in which each has a range of bins.
#[derive(Default)]
pub(super) struct ByteQueue<'a> {
    pub columns: Vec<QueuedColumn>,
    /// The bytes of the same columns.
    pub bytes: Vec<ByteBins<'a>>,
}

#[derive(Clone, Copy)]
pub(super) struct QueuedColumn {
    pub feature: u32,
    /// The first of its bins, which holds the missing rows.
    pub missing_bin: u32,
    pub last_bin: u32,
    /// The number of codes in each bin. It is above 1 for a coarse coding.
    pub run: u32,
}

impl<'a> ByteQueue<'a> {
    /// Adds a column if this way pays for a node of `n_rows`, and keeps to the rules.
    #[inline]
    pub fn try_push(
        &mut self,
        context: &SearchContext<'a>,
        feature: u32,
        n_rows: usize,
        state: &NodeState,
    ) -> bool {
        let (rules, column) = (context.rules, &context.table.columns[feature as usize]);
        let (bytes, offset, run) = match (&column.stored, &column.coarse) {
            (Codes::U8(bytes), _) => (bytes, column.offset, 1),
            (_, Some(coarse)) if !state.needs_fine_codes.contains(feature) => {
                (&coarse.bytes, 0, coarse.run)
            }
            _ => return false,
        };
        let n_bins = if run == 1 { column.n_values() as u32 } else { COARSE_BUCKETS };
        let is_allowed = column.kind != FeatureKind::Ordered
            || (!rules.random_splits && rules.max_bins.is_none_or(|most| n_bins <= most));
        let pays = is_allowed && n_rows >= n_bins as usize;
        if pays {
            let missing_bin = self.n_bins() as u32;
            let last_bin = missing_bin + n_bins;
            self.columns.push(QueuedColumn { feature, missing_bin, last_bin, run });
            let bins = (missing_bin + offset) as usize..last_bin as usize + 1;
            self.bytes.push(ByteBins { bytes, bins });
        }
        pays
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.columns.len() == MAX_BYTE_COLUMNS || self.n_bins() >= ENOUGH_BINS
    }

    #[inline]
    pub fn n_bins(&self) -> usize {
        self.bytes.last().map_or(0, |column| column.bins.end)
    }

    #[inline]
    pub fn clear(&mut self) {
        self.columns.clear();
        self.bytes.clear();
    }
}
