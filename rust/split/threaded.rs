//! Searching many nodes at once, for a tree that has all threads to itself.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::{FeatureDraw, NodeSearch, Problem, Search, Split};
use crate::error::Result;

/// A node with this many cells, and a large share of the batch, is divided by features.
const MIN_CELLS_TO_DIVIDE: usize = 1 << 15;
/// The parts of a divided node. It does not depend on the threads, so neither does the result.
const PARTS: usize = 8;

/// Tries every feature of every node, in the order of the columns.
pub struct ThreadedSearch<'a> {
    problem: Problem<'a>,
    by_thread: Vec<Mutex<NodeSearch<'a>>>,
}

impl<'a> ThreadedSearch<'a> {
    /// A search on the current thread pool.
    pub fn new(problem: Problem<'a>) -> Self {
        let new_search = |_| {
            let draw = FeatureDraw { features: Vec::new(), per_split: 0, rng: None };
            Mutex::new(NodeSearch::new(problem, draw))
        };
        Self { problem, by_thread: (0..rayon::current_num_threads()).map(new_search).collect() }
    }
}

impl Search for ThreadedSearch<'_> {
    fn find(
        &mut self,
        rows: &[u32],
        nodes: &[Range<usize>],
        splits: &mut Vec<Option<Split>>,
    ) -> Result<()> {
        let n_features = self.problem.table.columns.len();
        let batch_rows: usize = nodes.iter().map(Range::len).sum();
        let mut parts = Vec::with_capacity(nodes.len());
        for (index, node) in nodes.iter().enumerate() {
            let is_large =
                node.len() * n_features >= MIN_CELLS_TO_DIVIDE && node.len() * PARTS > batch_rows;
            let step = if is_large { n_features.div_ceil(PARTS) } else { n_features };
            let starts = (0..n_features).step_by(step);
            parts.extend(starts.map(|start| (index, start..n_features.min(start + step))));
        }

        let search_part = |(index, features): &(usize, Range<usize>)| {
            let own = &self.by_thread[rayon::current_thread_index().unwrap_or(0)];
            let mut search = own.lock().unwrap_or_else(PoisonError::into_inner);
            search.set_features(features.clone());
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
