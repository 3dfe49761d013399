//! Searching two siblings together, so that one's histogram gives the other's.

use std::mem::take;

use super::Few;
use super::scan::Found;
use super::task::{Target, Task};
use crate::kernels::Sums;

/// The root, or two siblings with the smaller first.
pub(super) struct Family<'a, S> {
    pub targets: Few<Target<'a, S>>,
    pub n_rows_to_add: usize,
    pub depth: u32,
    pub keeps_histograms: bool,
}

/// For each member of a family, its best split within a panel and its histogram if that is kept.
pub(super) type Outcome<S> = [(Option<Found<S>>, Vec<S>); 2];

impl<S: Sums> Family<'_, S> {
    /// Each histogram comes from `built` if it is there, or else from the parent's or the rows.
    pub fn search(
        &self,
        task: &Task<S>,
        parent: Option<Vec<S>>,
        built: &mut [Vec<S>],
    ) -> Outcome<S> {
        let [built_smaller, built_larger] = built else { unreachable!("a family has two places") };
        let build = |target, built: &mut Vec<S>| {
            if built.is_empty() { task.build(target) } else { take(built) }
        };
        let (smaller, ()) = task.both(
            || build(&self.targets[0], built_smaller),
            || task.foresee_noise(&self.targets[0]),
        );
        let search_larger = || {
            let Some(target) = self.targets.get(1) else { return Default::default() };
            let subtract = |mut parent: Vec<S>| {
                task.subtract(&mut parent, &smaller);
                parent
            };
            let larger = parent.map_or_else(|| build(target, built_larger), subtract);
            (task.scan(target, &larger), larger)
        };
        let (found, larger) = task.both(|| task.scan(&self.targets[0], &smaller), search_larger);
        let mut outcome = [(found, smaller), larger];
        if !self.keeps_histograms {
            task.problem
                .workspace
                .pool
                .give(outcome.iter_mut().map(|(_, histogram)| take(histogram)));
        }
        outcome
    }
}

/// A family member's best split in any panel, and its histograms if they are kept.
pub(super) fn best_of<'a, S: Sums + 'a>(
    by_panel: impl Iterator<Item = &'a mut Outcome<S>>,
    member: usize,
) -> (Option<Found<S>>, Few<Vec<S>>) {
    let order = |found: &Option<Found<S>>| {
        found.as_ref().map(|found| (found.split.gain.to_bits(), found.rank))
    };
    let (mut best, mut histograms) = (None, Few::new());
    for (found, histogram) in by_panel.map(|outcome| take(&mut outcome[member])) {
        best = std::cmp::max_by_key(best, found, order);
        histograms.push(histogram);
    }
    (best, histograms)
}
