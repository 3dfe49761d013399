//! Searching many nodes at once, for a tree that has all threads to itself.

use rayon::prelude::*;

use super::context::SearchContext;
use super::feature_draw::FeatureDraw;
use super::node_search::{NodeSearch, SearchBuffers};
use super::open_node::{NodeState, OpenNode};
use super::splitter::BatchSearch;
use crate::search::PendingSplit;
use crate::util::error::Result;
use crate::util::parallel::PerThread;

/// A node with this many cells, and a large share of the batch, is divided by features.
const MIN_CELLS_TO_DIVIDE: usize = 1 << 15;
/// Other nodes go to threads in runs of about this many cells.
const CELLS_PER_RUN: usize = 1 << 15;
/// The parts of a divided node. It does not depend on the threads, so neither does the result.
const PARTS: usize = 8;

/// The [`BatchSearch`] of all threads. It tries every feature of every node, in a fixed order.
pub struct ThreadedSearch<'a> {
    context: SearchContext<'a>,
    features: Vec<u32>,
    buffers: &'a PerThread<SearchBuffers>,
}

/// One thread's work: all features of some nodes, or some features of one large node.
struct Part<'a> {
    nodes: Vec<OpenNode>,
    features: &'a [u32],
}

impl<'a> ThreadedSearch<'a> {
    /// A search on the current thread pool. Of two equally good `features` the first wins.
    pub fn new(
        context: SearchContext<'a>,
        features: Vec<u32>,
        buffers: &'a PerThread<SearchBuffers>,
    ) -> Self {
        Self { context, features, buffers }
    }

    fn divide_work(&self, nodes: &[OpenNode]) -> Vec<Part<'_>> {
        let n_features = self.features.len();
        let batch_rows: usize = nodes.iter().map(|node| node.rows.len()).sum();
        let is_large = |node: &OpenNode| {
            node.rows.len() * n_features >= MIN_CELLS_TO_DIVIDE
                && node.rows.len() * PARTS > batch_rows
        };
        let mut n_cells = 0;
        let shares_run = |node: &OpenNode, next: &OpenNode| {
            n_cells += node.rows.len() * n_features;
            let shares = n_cells < CELLS_PER_RUN && !is_large(node) && !is_large(next);
            n_cells *= usize::from(shares);
            shares
        };
        let mut parts = Vec::new();
        for run in nodes.chunk_by(shares_run) {
            let step = if is_large(&run[0]) { n_features.div_ceil(PARTS) } else { n_features };
            let part = |features| Part { nodes: run.to_vec(), features };
            parts.extend(self.features.chunks(step).map(part));
        }
        parts
    }
}

impl BatchSearch for ThreadedSearch<'_> {
    fn find(
        &mut self,
        rows: &[u32],
        nodes: &mut [OpenNode],
        found: &mut Vec<PendingSplit<NodeState>>,
    ) -> Result<()> {
        let search = |part: &mut Part| {
            let (buffers, mut splits) = (&mut self.buffers.own(), Vec::new());
            let mut search =
                NodeSearch::new(self.context, FeatureDraw::in_order(part.features), buffers);
            search.find(rows, &mut part.nodes, &mut splits).map(|()| splits)
        };
        let mut parts = self.divide_work(nodes);
        let by_part: Vec<_> = parts.par_iter_mut().map(search).collect::<Result<_>>()?;

        // The sort is stable, so of a node's equally good parts the one with earlier features wins.
        let mut splits = Vec::from_iter(by_part.into_iter().flatten());
        splits
            .sort_by(|a, b| a.leaf.id.cmp(&b.leaf.id).then(b.split.gain.total_cmp(&a.split.gain)));
        splits.dedup_by_key(|pending| pending.leaf.id);

        // Each part of a divided node has found only some of its constant features.
        for part in parts.iter().filter(|part| part.features.len() < self.features.len()) {
            let OpenNode { leaf, state, .. } = &part.nodes[0];
            if let Ok(place) = splits.binary_search_by_key(leaf, |pending| pending.leaf) {
                splits[place].state.constant.add_all(state.constant);
            }
        }
        found.append(&mut splits);
        Ok(())
    }
}
