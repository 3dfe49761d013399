//! Searching many nodes at once, for a tree that has all threads to itself.

use rayon::prelude::*;

use super::{FeatureDraw, NodeSearch, Planned, Problem, Search, SearchBuffers, Site};
use crate::error::Result;
use crate::parallel::ByThread;

/// A node with this many cells, and a large share of the batch, is divided by features.
const MIN_CELLS_TO_DIVIDE: usize = 1 << 15;
/// Other nodes go to threads in runs of about this many cells.
const CELLS_PER_RUN: usize = 1 << 15;
/// The parts of a divided node. It does not depend on the threads, so neither does the result.
const PARTS: usize = 8;

/// Tries every feature of every node, in a fixed order.
pub struct ThreadedSearch<'a> {
    problem: Problem<'a>,
    features: Vec<u32>,
    buffers: &'a ByThread<SearchBuffers>,
}

impl<'a> ThreadedSearch<'a> {
    /// A search on the current thread pool. Of two equally good `features` the first wins.
    pub fn new(
        problem: Problem<'a>,
        features: Vec<u32>,
        buffers: &'a ByThread<SearchBuffers>,
    ) -> Self {
        Self { problem, features, buffers }
    }
}

impl Search for ThreadedSearch<'_> {
    fn find(&mut self, rows: &[u32], sites: &mut [Site], found: &mut Vec<Planned>) -> Result<()> {
        let n_features = self.features.len();
        let batch_rows: usize = sites.iter().map(|site| site.rows.len()).sum();
        let is_large = |site: &Site| {
            site.rows.len() * n_features >= MIN_CELLS_TO_DIVIDE
                && site.rows.len() * PARTS > batch_rows
        };
        let mut n_cells = 0;
        let shares_run = |site: &Site, next: &Site| {
            n_cells += site.rows.len() * n_features;
            let shares = n_cells < CELLS_PER_RUN && !is_large(site) && !is_large(next);
            n_cells *= usize::from(shares);
            shares
        };
        let mut parts = Vec::new();
        for run in sites.chunk_by(shares_run) {
            let step = if is_large(&run[0]) { n_features.div_ceil(PARTS) } else { n_features };
            parts.extend(self.features.chunks(step).map(|features| (run.to_vec(), features)));
        }

        let search_part = |(sites, features): &mut (Vec<Site>, &[u32])| {
            let (buffers, mut plans) = (&mut self.buffers.own(), Vec::new());
            let mut search =
                NodeSearch::new(self.problem, FeatureDraw::in_order(features), buffers);
            search.find(rows, sites, &mut plans).map(|()| plans)
        };
        let plans: Vec<_> = parts.par_iter_mut().map(search_part).collect::<Result<_>>()?;

        let place_of = |sites: &[Site], id: u32| sites.partition_point(|site| site.id < id);
        for part in parts.iter().filter(|part| part.1.len() < n_features).map(|part| &part.0[0]) {
            sites[place_of(sites, part.id)].heritage.constant.add_all(part.heritage.constant);
        }
        let mut plans = Vec::from_iter(plans.into_iter().flatten());
        plans.sort_by(|a, b| a.id.cmp(&b.id).then(b.split.gain.total_cmp(&a.split.gain)));
        plans.dedup_by_key(|plan| plan.id);
        for plan in &mut plans {
            plan.heritage.constant.add_all(sites[place_of(sites, plan.id)].heritage.constant);
        }
        found.append(&mut plans);
        Ok(())
    }
}
