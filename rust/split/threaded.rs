//! Searching many nodes at once, for a tree that has all threads to itself.

use rayon::prelude::*;

use super::{FeatureDraw, NodeSearch, Planned, Problem, Search, Site, Split};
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
        let by_thread = ByThread::new(|| NodeSearch::new(problem, FeatureDraw::default()));
        Self { features, by_thread }
    }
}

impl Search for ThreadedSearch<'_> {
    fn find(&mut self, rows: &[u32], sites: &mut [Site], found: &mut Vec<Planned>) -> Result<()> {
        let n_features = self.features.len();
        let batch_rows: usize = sites.iter().map(|site| site.rows.len()).sum();
        let mut parts = Vec::with_capacity(sites.len());
        for (index, site) in sites.iter().enumerate() {
            let n_rows = site.rows.len();
            let is_large =
                n_rows * n_features >= MIN_CELLS_TO_DIVIDE && n_rows * PARTS > batch_rows;
            let step = if is_large { n_features.div_ceil(PARTS) } else { n_features };
            parts
                .extend(self.features.chunks(step).map(|features| (index, site.clone(), features)));
        }

        let search_part = |(_, site, features): &mut (usize, Site, &[u32])| {
            let mut search = self.by_thread.own();
            search.features.draw.fix(features);
            search.best_split(rows, site)
        };
        let splits: Vec<_> = parts.par_iter_mut().map(search_part).collect();

        let mut best: Vec<Option<Split>> = vec![None; sites.len()];
        for ((index, site, _), split) in parts.into_iter().zip(splits) {
            sites[index].heritage.constant.add_all(site.heritage.constant);
            let is_better =
                |new: &Split| best[index].as_ref().is_none_or(|old| new.gain > old.gain);
            if let Some(split) = split?.filter(is_better) {
                best[index] = Some(split);
            }
        }
        found.extend(sites.iter().zip(best).filter_map(|(site, split)| Some(site.plan(split?))));
        Ok(())
    }
}
