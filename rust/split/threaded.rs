//! Searching many nodes at once, for a tree that has all threads to itself.

use std::ops::Range;

use rayon::prelude::*;

use super::{FeatureDraw, NodeSearch, Problem, Search, Split};
use crate::error::Result;
use crate::parallel::ByThread;

/// A node with this many cells, and a large share of the batch, is divided by features.
const MIN_CELLS_TO_DIVIDE: usize = 1 << 15;
/// The parts of a divided node. It does not depend on the threads, so neither does the result.
const PARTS: usize = 8;

/// Tries every feature of every node, in a fixed order.
pub struct ThreadedSearch<'a> {
    features: Vec<u32>,
    by_thread: ByThread<NodeSearch<'a>>,
}

impl<'a> ThreadedSearch<'a> {
    /// A search on the current thread pool. Of two equally good `features` the first wins.
    pub fn new(problem: Problem<'a>, features: Vec<u32>) -> Self {
        let draw = || FeatureDraw { features: Vec::new(), per_split: 0, rng: None };
        Self { features, by_thread: ByThread::new(|| NodeSearch::new(problem, draw())) }
    }
}

impl Search for ThreadedSearch<'_> {
    fn find(
        &mut self,
        rows: &[u32],
        nodes: &[Range<usize>],
        splits: &mut Vec<Option<Split>>,
    ) -> Result<()> {
        let n_features = self.features.len();
        let batch_rows: usize = nodes.iter().map(Range::len).sum();
        let mut parts = Vec::with_capacity(nodes.len());
        for (index, node) in nodes.iter().enumerate() {
            let is_large =
                node.len() * n_features >= MIN_CELLS_TO_DIVIDE && node.len() * PARTS > batch_rows;
            let step = if is_large { n_features.div_ceil(PARTS) } else { n_features };
            parts.extend(self.features.chunks(step).map(|features| (index, features)));
        }

        let search_part = |(index, features): &(usize, &[u32])| {
            let mut search = self.by_thread.own();
            search.set_features(features);
            search.best_split(rows, nodes[*index].clone())
        };
        let found: Vec<_> = parts.par_iter().map(search_part).collect();

        let first = splits.len();
        splits.resize(first + nodes.len(), None);
        for ((index, _), split) in parts.iter().zip(found) {
            let best = &mut splits[first + index];
            let is_better = |split: &Split| best.as_ref().is_none_or(|best| split.gain > best.gain);
            if let Some(split) = split?.filter(is_better) {
                *best = Some(split);
            }
        }
        Ok(())
    }
}
