//! Searching one node: drawing its features, and sending each to the search that suits it.

use super::candidate::SplitCandidate;
use super::column::{ColumnSearch, NodeInSearch};
use super::context::SearchContext;
use super::feature_draw::FeatureDraw;
use super::open_node::OpenNode;
use super::small_nodes::{SmallNodeInput, suits_kernel};
use crate::criterion::Criterion;
use crate::data::Targets;
use crate::sampling::Bag;
use crate::util::error::Result;

/// Features are drawn this many at a time, so that a perfect split spares most of the others.
const DRAWN_TOGETHER: usize = 8;

/// A forest task's side of the search: one thread's criteria, with their buffers.
///
/// The search calls it once for each node. Everything below that call is compiled for the criterion
/// that it picks, so no loop over rows or cuts goes through this trait.
pub trait SplitCriteria: Send {
    /// Loads the node's rows into a [`Criterion`], and passes that to [`NodeScan::search_with`].
    /// This is the place to relabel the rows, if a task needs that. For a pure node it does
    /// nothing.
    fn search(&mut self, node: &mut NodeScan) -> Result<()>;

    /// Opts in to the small-node kernel, which is right only if the kernel scores cuts exactly as
    /// [`Self::search`] would. Otherwise that gets the nodes of every size.
    fn small_node_input<'a>(&self, targets: &'a Targets) -> Option<SmallNodeInput<'a>>;
}

/// One node on its way through [`SplitCriteria::search`].
pub struct NodeScan<'n, 'a> {
    features: &'n mut FeatureSearch<'a>,
    node: NodeInSearch<'n>,
    /// If the small-node kernel has searched the node: the best cut of the columns that it takes.
    of_kernel: Option<&'n SplitCandidate>,
}

impl<'n, 'a> NodeScan<'n, 'a> {
    /// The labels, the weights and the numbers of draws.
    #[inline]
    pub fn bag(&self) -> Bag<'a> {
        self.features.columns.context.bag
    }

    /// The node's rows, in ascending order. A criterion must keep that order.
    #[inline]
    pub fn rows(&self) -> &'n [u32] {
        self.node.rows
    }

    /// Finds the best cut of the node's drawn features, under a criterion that holds its rows.
    pub fn search_with(&mut self, criterion: &mut impl Criterion) -> Result<()> {
        let (FeatureSearch { draw, columns }, node) = (&mut *self.features, &mut self.node);
        let SearchContext { rules, control, .. } = columns.context;
        let enough = columns.context.enough_gain(criterion.impurity());
        let mut rng = node.state.feature_rng();
        columns.has_row_set = false;
        draw.restart();
        while let due @ 1.. = draw.n_due(node.best.is_none() && !rules.draws_once)
            && node.best.gain < enough
        {
            control.check()?;
            // The kernel may not have seen the features that are drawn beyond the node's share.
            let of_kernel = self.of_kernel.filter(|_| draw.n_due(false) > 0);
            let features = draw.next(due.min(DRAWN_TOGETHER), &mut rng);
            columns.search_features(criterion, node, features, of_kernel);
        }
        Ok(())
    }
}

/// One thread's search of one node after another.
pub(super) struct FeatureSearch<'a> {
    pub draw: FeatureDraw,
    pub columns: ColumnSearch<'a>,
}

impl FeatureSearch<'_> {
    /// The best cut of a node. `rows` is the tree's whole list.
    #[inline]
    pub fn best_cut(
        &mut self,
        criteria: &mut dyn SplitCriteria,
        rows: &[u32],
        node: &mut OpenNode,
        of_kernel: Option<&SplitCandidate>,
    ) -> Result<SplitCandidate> {
        let rows = node.rows_among(rows);
        let node = NodeInSearch { rows, state: &mut node.state, best: SplitCandidate::NONE };
        let mut scan = NodeScan { features: self, node, of_kernel };
        criteria.search(&mut scan)?;
        Ok(scan.node.best)
    }
}

impl ColumnSearch<'_> {
    /// Replaces the node's best cut by any better one of the `features`. Of equally good features
    /// the first must win, so the queue is emptied before any column that does not join it.
    #[inline]
    fn search_features(
        &mut self,
        criterion: &mut impl Criterion,
        node: &mut NodeInSearch,
        features: &[u32],
        of_kernel: Option<&SplitCandidate>,
    ) {
        for &feature in features {
            if node.state.constant.contains(feature) {
                continue;
            }
            let column = &self.context.table.columns[feature as usize];
            match of_kernel.filter(|_| suits_kernel(column)) {
                Some(known) if known.feature == feature => {
                    self.search_queued(criterion, node);
                    if known.gain > node.best.gain {
                        node.best = *known;
                    }
                }
                Some(_) => {}
                None => {
                    let is_queued =
                        self.queue.try_push(&self.context, feature, node.rows.len(), node.state);
                    if !is_queued || self.queue.is_full() {
                        self.search_queued(criterion, node);
                    }
                    if !is_queued {
                        self.search_gathered(criterion, node, feature);
                    }
                }
            }
        }
        self.search_queued(criterion, node);
    }
}
