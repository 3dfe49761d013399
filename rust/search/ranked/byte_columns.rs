//! Searching a large node straight from columns of bytes, several in one pass over its rows.

use super::byte_queue::QueuedColumn;
use super::candidate::{BinNumbering, CutPosition, Division, ScoredDivision};
use super::column::{ColumnSearch, NodeInSearch};
use super::threshold::BinCut;
use crate::criterion::{BinIndices, Criterion};
use crate::data::FeatureKind;
use crate::kernels::{CodeRange, MAX_BYTE_COLUMNS};

/// A node whose values span fewer coarse buckets than this goes back to the column's own codes.
const MIN_COARSE_SPAN: u32 = 64;

impl ColumnSearch<'_> {
    /// Searches the queued columns in order, and replaces the node's best cut by any better one.
    pub fn search_queued(&mut self, criterion: &mut impl Criterion, node: &mut NodeInSearch) {
        if self.queue.columns.is_empty() {
            return;
        }
        let indices = BinIndices::Bytes(node.rows, &self.queue.bytes);
        criterion.build_histogram(indices, self.queue.n_bins());
        self.limits.count_rows(self.context.bag, node.rows, indices, self.queue.n_bins());

        let mut too_coarse = [None; MAX_BYTE_COLUMNS];
        for (index, too_coarse) in too_coarse.iter_mut().enumerate().take(self.queue.columns.len())
        {
            let column @ QueuedColumn { feature, run, .. } = self.queue.columns[index];
            let occupied = occupied_bins(criterion, column);
            if run > 1 && occupied.high - occupied.low < MIN_COARSE_SPAN {
                node.state.needs_fine_codes.insert(feature);
                *too_coarse = Some(feature);
            } else if occupied.is_constant() {
                node.state.constant.insert(feature);
            } else {
                self.rng = node.state.split_rng(feature);
                let found =
                    self.best_of_bytes(criterion, node.rows, column, occupied, node.best.gain);
                self.keep(feature, found, &mut node.best);
            }
        }
        self.queue.clear();
        for feature in too_coarse.into_iter().flatten() {
            self.search_gathered(criterion, node, feature);
        }
    }

    fn best_of_bytes(
        &mut self,
        criterion: &mut impl Criterion,
        rows: &[u32],
        QueuedColumn { feature, missing_bin, run, .. }: QueuedColumn,
        occupied: CodeRange,
        to_beat: f64,
    ) -> Option<ScoredDivision> {
        let (column, high) = (&self.context.table.columns[feature as usize], occupied.high);
        if column.kind != FeatureKind::Ordered {
            let (bins, numbering) = (missing_bin..high + 1, BinNumbering::FromBin(missing_bin));
            return self.best_levels(criterion, rows, column, bins, numbering, to_beat);
        }
        let BinCut { gain, last_left, missing_goes_right } =
            self.best_threshold(criterion, missing_bin, occupied, to_beat)?;
        let next = (last_left + 1..high).find(|&bin| !criterion.is_empty(bin)).unwrap_or(high);
        let position = CutPosition::Between {
            below: (last_left - missing_bin) * run,
            above: (next - missing_bin - 1) * run + 1,
        };
        let division = Division::Ordered { position, missing_goes_right, drawn_threshold: None };
        Some(ScoredDivision { gain, division })
    }
}

#[inline]
fn occupied_bins(criterion: &impl Criterion, column: QueuedColumn) -> CodeRange {
    let present = column.missing_bin + 1..column.last_bin + 1;
    let mut occupied = present.filter(|&bin| !criterion.is_empty(bin));
    let low = occupied.next().unwrap_or(0);
    let high = occupied.next_back().unwrap_or(low);
    CodeRange { low, high, has_missing: !criterion.is_empty(column.missing_bin) }
}
