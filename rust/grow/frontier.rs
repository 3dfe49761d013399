//! The order in which found splits are made.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::vec::Drain;

use crate::split::Planned;

/// How to go through a tree that has no limit on its leaves.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    /// Subtree by subtree, which keeps their rows in the cache. Small ones go a level at a time.
    DepthFirst,
    /// A whole level at a time, which gives threads many nodes to share.
    ByLevel,
}

/// The rows of the nodes that a depth-first tree splits together.
const ROWS_PER_BATCH: usize = 1 << 14;

impl Ord for Planned {
    fn cmp(&self, other: &Self) -> Ordering {
        self.split.gain.total_cmp(&other.split.gain).then(other.id.cmp(&self.id))
    }
}

impl PartialOrd for Planned {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Planned {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Planned {}

/// The splits that wait to be made.
pub(super) struct Frontier {
    /// The newest are last.
    pub found: Vec<Planned>,
    order: Order,
    /// Under a limit on leaves, the splits still allowed, and the earlier finds by their gain.
    best_first: Option<(u32, BinaryHeap<Planned>)>,
}

impl Frontier {
    pub fn new(order: Order, max_leaves: Option<u32>) -> Self {
        let best_first = max_leaves.map(|leaves| (leaves.saturating_sub(1), BinaryHeap::new()));
        Self { found: Vec::new(), order, best_first }
    }

    /// Whether the tree will then have all the leaves that it may have.
    #[inline]
    pub fn ends_with_next_batch(&self) -> bool {
        matches!(self.best_first, Some((..=1, _)))
    }

    /// The splits to be made next.
    #[inline]
    pub fn take_batch(&mut self) -> Drain<'_, Planned> {
        let mut first = 0;
        if let Some((splits_left, waiting)) = &mut self.best_first {
            waiting.extend(self.found.drain(..));
            self.found.extend(waiting.pop().filter(|_| *splits_left > 0));
            *splits_left = splits_left.saturating_sub(1);
        } else if self.order == Order::DepthFirst {
            let mut n_rows = 0;
            let fitting = self.found.iter().rev().take_while(|planned| {
                n_rows += planned.n_rows;
                n_rows <= ROWS_PER_BATCH
            });
            first = self.found.len().saturating_sub(fitting.count().max(1));
        }
        self.found.drain(first..)
    }
}
