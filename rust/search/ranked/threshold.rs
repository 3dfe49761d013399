//! The best threshold in the histogram of an ordered column.

use super::column::ColumnSearch;
use crate::criterion::Criterion;
use crate::kernels::{CodeRange, Cut};
use crate::search::is_lighter;

/// The best cut between the bins of an ordered column.
pub(super) struct BinCut {
    pub gain: f64,
    /// The last bin on the left.
    pub last_left: u32,
    pub missing_goes_right: bool,
}

impl ColumnSearch<'_> {
    /// The best cut of the histogram, if it beats `to_beat`. Present values lie in the `occupied`
    /// bins, and missing ones in an earlier bin. Those are tried on the left and then on the right.
    #[inline]
    pub fn best_threshold(
        &mut self,
        criterion: &mut impl Criterion,
        missing_bin: u32,
        occupied: CodeRange,
        to_beat: f64,
    ) -> Option<BinCut> {
        let CodeRange { low, high, has_missing } = occupied;
        let after = |first: u32, cut: Cut, missing_goes_right| BinCut {
            gain: cut.gain,
            last_left: first + cut.position as u32,
            missing_goes_right,
        };
        let first = if has_missing { missing_bin } else { low };
        let missing_left = self.best_in_sweep(criterion, first..high, to_beat);
        if !has_missing {
            let weight = criterion.weight();
            return missing_left.map(|cut| after(low, cut, is_lighter(cut.left_weight, weight)));
        }
        let to_beat = missing_left.map_or(to_beat, |cut| cut.gain);
        let missing_right = self.best_in_sweep(criterion, low..high, to_beat);
        (missing_right.map(|cut| after(low, cut, true)))
            .or(missing_left.map(|cut| after(missing_bin, cut, false)))
    }
}
