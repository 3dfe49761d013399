//! Ruling out cuts that would leave a child too small.

use super::SplitRules;
use crate::criterion::{Bins, Slots};
use crate::kernels::Cuts;
use crate::sample::Bag;

/// The least weight and number of draws in a child.
///
/// Without row weights, a child's weight is its number of draws, and one limit serves for both.
/// Only where they differ are draws counted separately.
pub(super) struct LeafLimits {
    pub min_weight: f64,
    /// Whether the limits can rule out a cut that has rows on both sides.
    pub can_bind: bool,
    min_count: Option<u32>,
    counts: Vec<u32>,
    total: u32,
}

impl LeafLimits {
    pub fn new(rules: &SplitRules, bag: Bag, bag_weight: f64) -> Self {
        let is_weighted = bag.target.weights.is_some();
        let floor =
            if is_weighted { f64::MIN_POSITIVE } else { rules.min_samples_leaf.max(1).into() };
        Self {
            min_weight: floor.max(rules.min_weight_fraction_leaf * bag_weight),
            can_bind: rules.min_samples_leaf > 1 || rules.min_weight_fraction_leaf > 0.0,
            min_count: Some(rules.min_samples_leaf).filter(|&count| is_weighted && count > 1),
            counts: Vec::new(),
            total: 0,
        }
    }

    /// Whether the weights of a cut's sides alone decide if it is allowed.
    #[inline]
    pub fn go_by_weight(&self) -> bool {
        self.min_count.is_none()
    }

    /// Counts the draws in each slot, if that is needed.
    #[inline]
    pub fn tally(&mut self, bag: Bag, rows: &[u32], slots: Slots, n_slots: usize) {
        if self.min_count.is_some() {
            self.counts.clear();
            self.counts.resize(n_slots, 0);
            slots.for_each(rows, |bin, row| self.counts[bin] += bag.counts[row as usize]);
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
        let Some(min_count) = self.min_count else { return };
        for (position, left) in left_counts.enumerate() {
            if left.min(self.total - left) < min_count {
                cuts.forbid(position);
            }
        }
    }
}
