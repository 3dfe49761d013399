//! The search that suits any column and any node: gather the rows' codes, and bin just those.

use super::candidate::{BinNumbering, CutPosition, Division, ScoredDivision};
use super::column::{ColumnSearch, NodeInSearch};
use super::threshold::BinCut;
use crate::criterion::Criterion;
use crate::data::FeatureKind;
use crate::kernels::CodeRange;

impl ColumnSearch<'_> {
    /// Replaces the node's best cut if this feature has a better one.
    pub fn search_gathered(
        &mut self,
        criterion: &mut impl Criterion,
        node: &mut NodeInSearch,
        feature: u32,
    ) {
        if !std::mem::replace(&mut self.has_row_set, true) {
            self.cpu.load_rows(node.rows, self.row_set);
        }
        let (rows, to_beat) = (node.rows, node.best.gain);
        let column = &self.context.table.columns[feature as usize];
        let range = column.gather(self.cpu, self.row_set, &mut self.current.bins.codes);
        if range.is_constant() {
            return node.state.constant.insert(feature);
        }
        self.rng = node.state.split_rng(feature);
        let found = if column.kind != FeatureKind::Ordered {
            self.current.bins.assign(self.cpu, range, None);
            self.fill_node_bins(criterion, rows);
            let bins = 0..self.current.bins.n_bins as u32;
            self.best_levels(criterion, rows, column, bins, BinNumbering::OfNode, to_beat)
        } else if self.context.rules.random_splits && range.low < range.high {
            self.try_random_threshold(criterion, rows, column, range, to_beat)
        } else {
            self.best_gathered_threshold(criterion, rows, range, to_beat)
        };
        self.keep(feature, found, &mut node.best);
    }

    #[inline]
    fn best_gathered_threshold(
        &mut self,
        criterion: &mut impl Criterion,
        rows: &[u32],
        codes: CodeRange,
        to_beat: f64,
    ) -> Option<ScoredDivision> {
        self.current.bins.assign(self.cpu, codes, self.context.rules.max_bins);
        self.fill_node_bins(criterion, rows);
        let high = self.current.bins.n_bins as u32 - 1;
        let occupied = CodeRange { low: codes.has_missing.into(), high, ..codes };
        let BinCut { gain, last_left, missing_goes_right } =
            self.best_threshold(criterion, 0, occupied, to_beat)?;
        let position = CutPosition::AfterBin(last_left);
        let division = Division::Ordered { position, missing_goes_right, drawn_threshold: None };
        Some(ScoredDivision { gain, division })
    }
}
