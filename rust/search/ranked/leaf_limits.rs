//! Ruling out cuts that would leave a child too small.

use super::context::SearchContext;
use crate::criterion::{BinIndices, Bins};
use crate::kernels::Cuts;
use crate::sampling::Bag;
use crate::search::RowLimits;

/// The least weight and the least number of rows in a child.
///
/// Without row weights, a child's weight is its number of rows, so one limit serves for both. Only
/// with them are the rows in each bin counted as well.
pub(super) struct LeafLimits {
    pub min_weight: f64,
    /// Whether the limits can rule out a cut that has rows on both sides.
    pub can_rule_out_cuts: bool,
    /// Present if rows are counted.
    counted_limits: Option<RowLimits>,
    /// By bin.
    counts: Vec<u32>,
    total: u32,
}

impl LeafLimits {
    pub fn new(&SearchContext { rules, bag, bag_weight, .. }: &SearchContext) -> Self {
        let is_weighted = bag.targets.weights.is_some();
        let floor =
            if is_weighted { f64::MIN_POSITIVE } else { rules.rows.fewest_in_child() as f64 };
        Self {
            min_weight: floor.max(rules.min_weight_fraction_leaf * bag_weight),
            can_rule_out_cuts: rules.rows.can_rule_out_cuts()
                || rules.min_weight_fraction_leaf > 0.0,
            counted_limits: Some(rules.rows).filter(|rows| is_weighted && rows.can_rule_out_cuts()),
            counts: Vec::new(),
            total: 0,
        }
    }

    /// Whether the weights of a cut's sides alone decide if it is allowed.
    #[inline]
    pub fn go_by_weight(&self) -> bool {
        self.counted_limits.is_none()
    }

    /// Counts the rows in each bin, if that is needed.
    #[inline]
    pub fn count_rows(&mut self, bag: Bag, rows: &[u32], bin_indices: BinIndices, n_bins: usize) {
        if self.counted_limits.is_some() {
            self.counts.clear();
            self.counts.resize(n_bins, 0);
            bin_indices.for_each(rows, |bin, row| self.counts[bin] += bag.counts[row as usize]);
            self.total = bag.count(rows) as u32;
        }
    }

    /// Applies the count limit to the cuts of a sweep over `bins`.
    #[inline]
    pub fn restrict_sweep(&self, bins: impl Bins, cuts: &mut Cuts) {
        let left_counts = bins.scan(0, |left, bin| {
            *left += self.counts[bin as usize];
            Some(*left)
        });
        self.restrict(left_counts, cuts);
    }

    /// Applies the count limit to the cuts for the subsets of `bins`.
    pub fn restrict_subsets(&self, bins: &[u32], cuts: &mut Cuts) {
        let count_of = |subset: usize| {
            let members = bins.iter().enumerate().filter(|(index, _)| subset >> index & 1 == 1);
            members.map(|(_, &bin)| self.counts[bin as usize]).sum()
        };
        self.restrict((0..1 << bins.len()).map(count_of), cuts);
    }

    #[inline]
    fn restrict(&self, left_counts: impl Iterator<Item = u32>, cuts: &mut Cuts) {
        let Some(limits) = self.counted_limits else { return };
        for (position, left) in left_counts.enumerate() {
            if !limits.allow_children(left.into(), (self.total - left).into()) {
                cuts.forbid(position);
            }
        }
    }
}
