//! The order in which found splits are made.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::vec::Drain;

use crate::search::PendingSplit;

/// How to go through a tree that has no limit on its leaves.
#[derive(Clone, Copy, PartialEq)]
pub enum GrowthOrder {
    /// Subtree by subtree, which keeps their rows in the cache. Small ones go a level at a time.
    DepthFirst,
    /// A whole level at a time, which gives threads many nodes to share.
    ByLevel,
}

/// The rows of the nodes that a depth-first tree splits together.
const ROWS_PER_BATCH: usize = 1 << 14;

/// The splits that wait to be made.
pub(super) struct Frontier<State> {
    /// The newest are last.
    pub found: Vec<PendingSplit<State>>,
    order: GrowthOrder,
    /// Present under a limit on leaves, where it overrides `order`.
    best_first: Option<BestFirst<State>>,
}

struct BestFirst<State> {
    splits_left: u32,
    waiting: BinaryHeap<ByGain<State>>,
}

impl<State> Frontier<State> {
    pub fn new(order: GrowthOrder, max_leaves: Option<u32>) -> Self {
        let best_first = max_leaves.map(|leaves| BestFirst {
            splits_left: leaves.saturating_sub(1),
            waiting: BinaryHeap::new(),
        });
        Self { found: Vec::new(), order, best_first }
    }

    /// Whether the tree will have all the leaves that it may have after the next batch.
    #[inline]
    pub fn ends_with_next_batch(&self) -> bool {
        self.best_first.as_ref().is_some_and(|own| own.splits_left <= 1)
    }

    /// The splits to be made next.
    #[inline]
    pub fn take_batch(&mut self) -> Drain<'_, PendingSplit<State>> {
        let mut first = 0;
        if let Some(BestFirst { splits_left, waiting }) = &mut self.best_first {
            waiting.extend(self.found.drain(..).map(ByGain));
            self.found.extend(waiting.pop().filter(|_| *splits_left > 0).map(|best| best.0));
            *splits_left = splits_left.saturating_sub(1);
        } else if self.order == GrowthOrder::DepthFirst {
            let mut n_rows = 0;
            let fitting = self.found.iter().rev().take_while(|pending| {
                n_rows += pending.n_rows;
                n_rows <= ROWS_PER_BATCH
            });
            first = self.found.len().saturating_sub(fitting.count().max(1));
        }
        self.found.drain(first..)
    }
}

/// Orders splits by their gain. Of equal ones, that of the older leaf is the greater.
struct ByGain<State>(PendingSplit<State>);

impl<State> Ord for ByGain<State> {
    fn cmp(&self, Self(other): &Self) -> Ordering {
        self.0.split.gain.total_cmp(&other.split.gain).then(other.leaf.id.cmp(&self.0.leaf.id))
    }
}

impl<State> PartialOrd for ByGain<State> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<State> PartialEq for ByGain<State> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<State> Eq for ByGain<State> {}
