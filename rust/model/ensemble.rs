//! A list of trees, and what they say about new rows.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::transform::OutputTransform;
use crate::data::{FeatureKind, Table};
use crate::kernels::ByteTree;
use crate::predict::{CELLS_PER_TREE, CompiledPredictor, TreeList};
use crate::tree::{Member, Voting};
use crate::util::error::{Result, ensure};
use crate::util::parallel::Control;

/// A block of bytes costs much the same however few rows it holds.
const MIN_ROWS_TO_COMPILE: usize = 16;

/// Trees over the same features, whose leaves are added up and then transformed.
///
/// It holds nothing of how it was trained. Prediction, SHAP values and partial dependence need no
/// more than this, so they serve any model that an [`super::EnsembleBuilder`] can describe.
///
/// Invariants: there is at least one tree, and only whole rounds of them; every split suits the
/// kind of its feature; and every leaf adds only to outputs that the transform has.
pub struct Ensemble {
    layout: EnsembleLayout,
    members: Vec<Arc<Member>>,
    compiled: OnceLock<Option<CompiledPredictor>>,
    used_features: OnceLock<Vec<u32>>,
}

/// Everything about an [`Ensemble`] but its trees.
#[derive(Clone)]
pub struct EnsembleLayout {
    /// The kind of each feature.
    pub kinds: Vec<FeatureKind>,
    /// What a leaf of class weights adds to the sums.
    pub voting: Voting,
    /// How the sums become predictions.
    pub transform: OutputTransform,
    /// The number of consecutive trees that make one round, such as one for each class.
    pub trees_per_round: usize,
}

impl Ensemble {
    /// For a learner, whose trees keep the invariants by construction.
    pub(crate) fn new(layout: EnsembleLayout, members: Vec<Arc<Member>>) -> Self {
        Self { layout, members, compiled: OnceLock::new(), used_features: OnceLock::new() }
    }

    /// Everything but the trees.
    pub fn layout(&self) -> &EnsembleLayout {
        &self.layout
    }

    /// The kind of each feature.
    pub fn kinds(&self) -> &[FeatureKind] {
        &self.layout.kinds
    }

    /// The number of sums for each row.
    pub fn n_outputs(&self) -> usize {
        self.layout.transform.n_outputs()
    }

    /// What a leaf of class weights adds to them.
    pub fn voting(&self) -> Voting {
        self.layout.voting
    }

    /// How they become predictions.
    pub fn transform(&self) -> &OutputTransform {
        &self.layout.transform
    }

    /// The trees.
    pub fn members(&self) -> &[Arc<Member>] {
        &self.members
    }

    /// The features that some split reads, in order. A model without splits lists the first, so
    /// that a table of just these features always has a column.
    pub fn used_features(&self) -> &[u32] {
        self.used_features.get_or_init(|| {
            let mut is_used = vec![false; self.kinds().len()];
            let nodes = self.members.iter().flat_map(|member| member.tree.nodes());
            nodes.for_each(|node| is_used[node.feature()] |= !node.is_leaf());
            is_used[0] |= !is_used.contains(&true);
            (0..).zip(is_used).filter_map(|(feature, is_used)| is_used.then_some(feature)).collect()
        })
    }

    /// Rows × outputs: the sums of the leaves that each row reaches in `trees`, added in order.
    pub fn sums(&self, table: &Table, trees: Range<usize>, control: &Control) -> Result<Vec<f64>> {
        self.check(table, &trees)?;
        if let Some(compiled) = self.compiled_for(table.n_rows(), trees.len()) {
            return compiled.sums(self.list(0..self.members.len()), table, trees, control);
        }
        let voting = self.voting();
        self.list(trees).visit_leaves(table, self.n_outputs(), control, |arrival, sums| {
            arrival.member.add_leaf(arrival.leaf(), voting, sums);
        })
    }

    /// Rows × [`OutputTransform::n_predictions`], from the first `n_trees`.
    pub fn predict(
        &self,
        table: &Table,
        n_trees: usize,
        offsets: Option<&[f64]>,
        control: &Control,
    ) -> Result<Vec<f64>> {
        let (transform, sums) = (self.transform(), self.sums(table, 0..n_trees, control)?);
        transform.predictions(transform.scores(sums, n_trees, offsets)?)
    }

    /// Rows × trees: each tree's [`Member::prediction`].
    pub fn predict_trees(
        &self,
        table: &Table,
        trees: Range<usize>,
        control: &Control,
    ) -> Result<Vec<f64>> {
        self.check(table, &trees)?;
        self.list(trees.clone()).visit_leaves(table, trees.len(), control, |arrival, row| {
            row[arrival.position] = arrival.member.prediction(arrival.leaf());
        })
    }

    /// Rows × trees: the node id of the leaf that each row reaches.
    pub fn apply(&self, table: &Table, trees: Range<usize>, control: &Control) -> Result<Vec<i64>> {
        self.check(table, &trees)?;
        self.list(trees.clone()).visit_leaves(table, trees.len(), control, |arrival, row| {
            row[arrival.position] = arrival.id.into();
        })
    }

    /// Checks that the table and the range of trees suit the model.
    pub fn check(&self, table: &Table, trees: &Range<usize>) -> Result<()> {
        let is_own = std::ptr::eq(table.kinds(), self.kinds()) || table.kinds() == self.kinds();
        ensure!(is_own, "the table's columns are not the model's");
        let n_trees = self.members.len();
        ensure!(!trees.is_empty() && trees.end <= n_trees, "the model has {n_trees} trees");
        Ok(())
    }

    /// Roughly the nanoseconds that one thread takes to send rows through some of the trees.
    pub fn cost(&self, n_rows: usize, n_trees: usize) -> usize {
        let is_compiled =
            n_rows >= MIN_ROWS_TO_COMPILE && matches!(self.compiled.get(), Some(Some(_)));
        let per_tree = if is_compiled { 2 } else { 10 };
        n_rows.saturating_mul(n_trees * per_tree + self.kinds().len().min(CELLS_PER_TREE * n_trees))
    }

    fn list(&self, trees: Range<usize>) -> TreeList<'_> {
        TreeList {
            kinds: self.kinds(),
            members: &self.members[trees],
            n_outputs: self.n_outputs(),
            voting: self.voting(),
        }
    }

    /// The compiled predictor, if it is the faster way for this many rows and trees.
    ///
    /// Compiling costs a pass over all nodes, once. That pays if enough rows go through a good
    /// share of the trees, or if the table is so wide that reading only the used features is a
    /// gain.
    fn compiled_for(&self, n_rows: usize, n_trees: usize) -> Option<&CompiledPredictor> {
        let (n_leaves, n_members) = (self.members[0].tree.n_leaves(), self.members.len());
        let has_enough_rows = if n_leaves > ByteTree::MAX_SPLITS + 1 {
            n_rows >= n_leaves
        } else {
            n_rows >= MIN_ROWS_TO_COMPILE || self.kinds().len() > CELLS_PER_TREE * n_members
        };
        if !has_enough_rows || n_trees * 16 < n_members {
            return None;
        }
        let compiled =
            self.compiled.get_or_init(|| CompiledPredictor::new(self.list(0..n_members)));
        compiled.as_ref().filter(|own| own.n_features() <= CELLS_PER_TREE / 2 * n_trees)
    }
}
