//! One tree of an ensemble, with its leaves and its weight.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::leaves::Leaves;
use super::node_values::NodeValues;
use super::structure::Tree;
use crate::metric::Decision;
use crate::util::error::Result;

/// What a leaf of class weights adds to the ensemble's sums.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Voting {
    /// Its share of each class. Leaves of other kinds always add their values in this way.
    #[default]
    Soft,
    /// The tree's weight, for the one class that the leaf votes for.
    Hard,
}

/// A tree with its leaves.
pub struct Member {
    /// The structure.
    pub tree: Tree,
    /// The leaves.
    pub leaves: Leaves,
    /// How much its vote counts: 1, except in AdaBoost.
    pub weight: f64,
    /// For leaves of class weights, the class that each votes for.
    votes: Vec<u16>,
}

impl Member {
    /// A tree whose leaves cast no votes.
    pub(crate) fn new(tree: Tree, leaves: Leaves) -> Self {
        Self { tree, leaves, weight: 1.0, votes: Vec::new() }
    }

    /// Lets any leaves of class weights vote by this rule.
    pub(crate) fn voting_by(mut self, decision: &Decision, n_classes: usize) -> Self {
        if let Leaves::Classes(leaves) = &self.leaves {
            self.votes = leaves.votes(decision, n_classes);
        }
        self
    }

    /// Adds what a leaf contributes to a row's `sums`, which has a place for each output.
    #[inline]
    pub fn add_leaf(&self, leaf: usize, voting: Voting, sums: &mut [f64]) {
        match voting {
            Voting::Soft => self.leaves.add_prediction(leaf, sums),
            Voting::Hard => sums[usize::from(self.votes[leaf])] += self.weight,
        }
    }

    /// The outputs that a leaf contributes to, each with its value. `zeros` is a buffer with a 0
    /// for each output, and is left so.
    pub fn leaf_entries(
        &self,
        leaf: usize,
        voting: Voting,
        zeros: &mut [f64],
    ) -> impl ExactSizeIterator<Item = (u16, f64)> + use<> {
        self.add_leaf(leaf, voting, zeros);
        let outputs: SmallVec<u16, 8> = match (voting, &self.leaves) {
            (Voting::Hard, _) => [self.votes[leaf]].into_iter().collect(),
            (_, Leaves::Classes(leaves)) => leaves.entries(leaf).0.into(),
            (_, leaves) => leaves.outputs(zeros.len()).map(|output| output as u16).collect(),
        };
        let entry = |output: u16| (output, std::mem::take(&mut zeros[usize::from(output)]));
        SmallVec::<_, 8>::from_iter(outputs.into_iter().map(entry)).into_iter()
    }

    /// [`Self::leaf_entries`] by node id. An inner node lists its leaves' outputs, with zeros.
    pub fn leaf_values(&self, voting: Voting, n_outputs: usize) -> Result<NodeValues> {
        let mut zeros = vec![0.0; n_outputs];
        let of_leaf = |leaf: usize| self.leaf_entries(leaf, voting, &mut zeros);
        NodeValues::from_leaves(&self.tree, of_leaf, |_, _| 0.0)
    }

    /// A leaf's mean, the class that it votes for, or its first value.
    #[inline]
    pub fn prediction(&self, leaf: usize) -> f64 {
        match &self.leaves {
            Leaves::Means(leaves) => leaves.means()[leaf],
            Leaves::Classes(_) => self.votes[leaf].into(),
            Leaves::Vectors(leaves) => leaves.of(leaf)[0],
        }
    }

    /// The class that a leaf of class weights votes for.
    #[inline]
    pub fn vote(&self, leaf: usize) -> usize {
        self.votes[leaf].into()
    }

    /// The number of the leaf with node id `id`.
    #[inline]
    pub fn leaf_number(&self, id: u32) -> usize {
        self.tree.nodes()[id as usize].leaf_number()
    }
}
