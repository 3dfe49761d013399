//! The order in which found splits are made.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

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
const ROWS_PER_BATCH: usize = 8192;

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
pub(super) enum Frontier {
    All(Order, Vec<Planned>),
    BestFirst { waiting: BinaryHeap<Planned>, splits_left: u32 },
}

impl Frontier {
    pub fn new(order: Order, max_leaves: Option<u32>) -> Self {
        match max_leaves {
            None => Self::All(order, Vec::new()),
            Some(leaves) => Self::BestFirst {
                waiting: BinaryHeap::new(),
                splits_left: leaves.saturating_sub(1),
            },
        }
    }

    #[inline]
    pub fn push(&mut self, planned: Planned) {
        match self {
            Self::All(_, waiting) => waiting.push(planned),
            Self::BestFirst { waiting, .. } => waiting.push(planned),
        }
    }

    /// Whether the tree has all the leaves that it may have.
    #[inline]
    pub fn is_spent(&self) -> bool {
        matches!(self, Self::BestFirst { splits_left: 0, .. })
    }

    /// Moves the splits to be made next into `batch`.
    #[inline]
    pub fn take_batch(&mut self, batch: &mut Vec<Planned>) {
        match self {
            Self::All(Order::DepthFirst, waiting) => {
                let mut n_rows = 0;
                let fitting = waiting.iter().rev().take_while(|planned| {
                    n_rows += planned.n_rows;
                    n_rows <= ROWS_PER_BATCH
                });
                batch.extend(waiting.drain(waiting.len().saturating_sub(fitting.count().max(1))..));
            }
            Self::All(Order::ByLevel, waiting) => batch.append(waiting),
            Self::BestFirst { splits_left: 0, .. } => {}
            Self::BestFirst { waiting, splits_left } => {
                *splits_left -= 1;
                batch.extend(waiting.pop());
            }
        }
    }
}
