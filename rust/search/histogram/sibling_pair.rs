//! Searching two siblings together, so that one's histogram gives the other's by subtraction.

use std::mem::take;

use super::group_search::{GroupSearch, OpenLeaf};
use super::scan::BestSplit;
use super::short_vec::ShortVec;
use crate::kernels::GradHess;

/// Two siblings with the smaller first, or the root alone.
pub(super) struct SiblingPair<'a, S> {
    pub leaves: ShortVec<OpenLeaf<'a, S>>,
    /// The rows of the smaller sibling.
    pub n_rows_to_add: usize,
    pub depth: u32,
    /// Whether their histograms are kept, for their own children's subtraction.
    pub keeps_histograms: bool,
}

/// What the search of one feature group leaves for one leaf.
#[derive(Default)]
pub(super) struct GroupResult<S> {
    pub best: Option<BestSplit<S>>,
    /// Empty unless it is kept.
    pub histogram: Vec<S>,
}

impl<S: GradHess> SiblingPair<'_, S> {
    /// Searches one feature group for both siblings. `parent` is their parent's histogram, if it
    /// was kept. `built` has a place for each sibling, with its histogram if that is already built.
    pub fn search(
        &self,
        group: &GroupSearch<S>,
        parent: Option<Vec<S>>,
        built: &mut [Vec<S>],
    ) -> [GroupResult<S>; 2] {
        let [built_smaller, built_larger] = built else { unreachable!("a pair has two places") };
        let build = |leaf, built: &mut Vec<S>| {
            if built.is_empty() { group.build(leaf) } else { take(built) }
        };
        let (smaller, ()) = group.both(
            || build(&self.leaves[0], built_smaller),
            || group.precompute_noise(&self.leaves[0]),
        );
        let search_larger = || {
            let Some(leaf) = self.leaves.get(1) else { return GroupResult::default() };
            let subtract = |mut parent: Vec<S>| {
                group.subtract(&mut parent, &smaller);
                parent
            };
            let histogram = parent.map_or_else(|| build(leaf, built_larger), subtract);
            GroupResult { best: group.scan(leaf, &histogram), histogram }
        };
        let (best, larger) = group.both(|| group.scan(&self.leaves[0], &smaller), search_larger);
        let mut results = [GroupResult { best, histogram: smaller }, larger];
        if !self.keeps_histograms {
            group.context.buffers.pool.give(results.iter_mut().map(|own| take(&mut own.histogram)));
        }
        results
    }
}

/// One leaf's best split in any feature group, and its histogram of each group.
pub(super) fn best_of_groups<'a, S: GradHess + 'a>(
    by_group: impl Iterator<Item = &'a mut GroupResult<S>>,
) -> (Option<BestSplit<S>>, ShortVec<Vec<S>>) {
    let order = |best: &Option<BestSplit<S>>| {
        best.as_ref().map(|best| (best.split.gain.to_bits(), best.rank))
    };
    let (mut best, mut histograms) = (None, ShortVec::new());
    for result in by_group.map(take) {
        best = std::cmp::max_by_key(best, result.best, order);
        histograms.push(result.histogram);
    }
    (best, histograms)
}
