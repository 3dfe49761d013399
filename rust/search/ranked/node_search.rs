//! Searching a batch of nodes on one thread: the small ones together, the others one by one.

use super::candidate::SplitCandidate;
use super::column::{ColumnBuffers, ColumnSearch};
use super::context::SearchContext;
use super::feature_draw::FeatureDraw;
use super::feature_search::{FeatureSearch, SplitCriteria};
use super::open_node::{NodeState, OpenNode};
use super::small_nodes::{SmallNode, SmallNodeSearch};
use super::splitter::BatchSearch;
use crate::kernels::{MAX_SMALL_NODE_ROWS, SmallNodeBatch};
use crate::search::PendingSplit;
use crate::util::error::Result;

/// The [`BatchSearch`] of one thread.
pub struct NodeSearch<'a> {
    criteria: &'a mut dyn SplitCriteria,
    features: FeatureSearch<'a>,
    small_nodes: Option<SmallNodeSearch<'a>>,
    /// Positions in the batch of nodes.
    order: &'a mut Vec<u32>,
    kernel_results: &'a mut Vec<KernelResult>,
}

/// What the small-node kernel found for one node.
#[derive(Clone, Copy)]
struct KernelResult {
    position: u32,
    best: SplitCandidate,
    /// Whether the node drew columns that the kernel does not take.
    has_other_columns: bool,
}

/// One thread's buffers, which outlast a tree.
pub struct SearchBuffers {
    criteria: Box<dyn SplitCriteria>,
    columns: ColumnBuffers,
    small_nodes: Option<Box<SmallNodeBatch>>,
    order: Vec<u32>,
    kernel_results: Vec<KernelResult>,
}

impl SearchBuffers {
    /// For trees that are scored by these criteria.
    pub fn new(criteria: Box<dyn SplitCriteria>) -> Self {
        let (order, kernel_results) = (Vec::new(), Vec::new());
        Self {
            criteria,
            columns: ColumnBuffers::default(),
            small_nodes: None,
            order,
            kernel_results,
        }
    }
}

impl<'a> NodeSearch<'a> {
    /// A search for one tree.
    pub fn new(
        context: SearchContext<'a>,
        draw: FeatureDraw,
        buffers: &'a mut SearchBuffers,
    ) -> Self {
        let SearchBuffers { criteria, columns, small_nodes, order, kernel_results } = buffers;
        let columns = ColumnSearch::new(context, columns);
        let small_nodes = (criteria.small_node_input(context.bag.targets))
            .and_then(|input| SmallNodeSearch::new(context, input, &columns.limits, small_nodes));
        let features = FeatureSearch { draw, columns };
        Self { criteria: &mut **criteria, features, small_nodes, order, kernel_results }
    }

    /// Leaves the nodes that may be split in `order`, by size, and counts the small ones.
    fn select_nodes(&mut self, rows: &[u32], nodes: &[OpenNode]) -> usize {
        let (context, order) = (&self.features.columns.context, &mut *self.order);
        order_by_size(nodes, order);
        let (mut n_kept, mut n_small) = (0, 0);
        for turn in 0..order.len() {
            let own = nodes[order[turn] as usize].rows_among(rows);
            let kernel = self.small_nodes.as_ref().filter(|kernel| own.len() <= kernel.max_rows);
            let is_kept = context.has_enough_rows(own) & kernel.is_none_or(|k| k.may_be_mixed(own));
            // A branch here would often be mispredicted, so every node is written, and the counts
            // advance only for those that are kept.
            order[n_kept] = order[turn];
            n_kept += usize::from(is_kept);
            n_small += usize::from(is_kept & kernel.is_some());
        }
        order.truncate(n_kept);
        n_small
    }

    /// Sends the first `n_small` nodes of `order` through the kernel. Its results are used only
    /// afterwards, which gives the values of their thresholds time to reach the cache.
    fn run_kernel(&mut self, rows: &[u32], nodes: &mut [OpenNode], n_small: usize) -> Result<()> {
        self.kernel_results.clear();
        let Some(kernel) = &mut self.small_nodes else { return Ok(()) };
        let mut waiting = &self.order[..n_small];
        while !waiting.is_empty() {
            let searched = kernel.search(rows, nodes, waiting, &self.features.draw)?;
            for (&position, node) in waiting.iter().zip(searched) {
                let &SmallNode { best, has_other_columns, constant, .. } = node;
                nodes[position as usize].state.constant = constant;
                best.prefetch_values(self.features.columns.context.table);
                self.kernel_results.push(KernelResult { position, best, has_other_columns });
            }
            waiting = &waiting[searched.len()..];
        }
        Ok(())
    }
}

impl BatchSearch for NodeSearch<'_> {
    fn find(
        &mut self,
        rows: &[u32],
        nodes: &mut [OpenNode],
        found: &mut Vec<PendingSplit<NodeState>>,
    ) -> Result<()> {
        let n_small = self.select_nodes(rows, nodes);
        self.run_kernel(rows, nodes, n_small)?;
        let Self { criteria, features, order, kernel_results, .. } = self;
        for &KernelResult { position, mut best, has_other_columns } in kernel_results.iter() {
            let node = &mut nodes[position as usize];
            if has_other_columns {
                best = features.best_cut(*criteria, rows, node, Some(&best))?;
            }
            if !best.is_none() {
                found.push(node.with_split(features.columns.split(best)));
            }
        }
        for &position in &order[n_small..] {
            let node = &mut nodes[position as usize];
            let best = features.best_cut(*criteria, rows, node, None)?;
            if !best.is_none() {
                found.push(node.with_split(features.columns.split(best)));
            }
        }
        Ok(())
    }
}

/// Lists the positions of the nodes of more than one row, with the small ones first and by size.
/// Loops over the rows of consecutive nodes then have the same length, so their ends are predicted.
fn order_by_size(nodes: &[OpenNode], order: &mut Vec<u32>) {
    let size = |node: &OpenNode| node.rows.len().min(MAX_SMALL_NODE_ROWS + 1);
    let mut starts = [0u32; MAX_SMALL_NODE_ROWS + 2];
    nodes.iter().for_each(|node| starts[size(node)] += 1);
    starts.iter_mut().fold(0, |sum, start| sum + std::mem::replace(start, sum));
    let n_single = starts[2] as usize;
    order.resize(nodes.len(), 0);
    for (position, node) in (0..).zip(nodes) {
        order[starts[size(node)] as usize] = position;
        starts[size(node)] += 1;
    }
    order.drain(..n_single);
}
