//! One tree of a model.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::NodeEntries;
use crate::error::Result;
use crate::predict::Decision;
use crate::tree::{Leaves, Tree};

/// How the members' opinions become class probabilities.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Voting {
    /// The mean of the leaves' class shares.
    #[default]
    Soft,
    /// The share of the votes.
    Hard,
}

/// A tree with its leaves' statistics.
pub struct Member {
    /// The shape.
    pub tree: Tree,
    /// The statistics.
    pub leaves: Leaves,
    /// How much its vote counts: 1, except in AdaBoost.
    pub say: f64,
    /// For classes, the one that each leaf votes for.
    votes: Vec<u16>,
}

impl Member {
    pub(crate) fn new(tree: Tree, leaves: Leaves, n_classes: usize, decision: &Decision) -> Self {
        let mut votes = Vec::new();
        if let Leaves::Classes(leaves) = &leaves {
            let mut proba = vec![0.0; n_classes];
            votes.extend((0..tree.n_leaves()).map(|leaf| {
                match (leaves.entries(leaf).0, decision) {
                    ([only], Decision::Likeliest) => *only,
                    _ => {
                        proba.fill(0.0);
                        leaves.add_shares(leaf, &mut proba);
                        decision.decide(&proba)
                    }
                }
            }));
        }
        Self { tree, leaves, say: 1.0, votes }
    }

    /// Adds a leaf's opinion to a row's sums.
    #[inline]
    pub fn add_opinion(&self, leaf: usize, voting: Voting, sums: &mut [f64]) {
        match voting {
            Voting::Soft => self.leaves.add_prediction(leaf, sums),
            Voting::Hard => sums[usize::from(self.votes[leaf])] += self.say,
        }
    }

    /// Which of a model's `width` sums its opinions touch.
    pub fn outputs(&self, width: usize) -> Range<usize> {
        match &self.leaves {
            Leaves::Steps(leaves) => leaves.outputs.clone(),
            _ => 0..width,
        }
    }

    /// Each leaf's opinion, for the outputs that it adds to. A split lists those of its leaves.
    pub fn opinions(&self, voting: Voting, width: usize) -> Result<NodeEntries> {
        let mut sums = vec![0.0; width];
        let of_leaf = |leaf: usize| {
            self.add_opinion(leaf, voting, &mut sums);
            let outputs: SmallVec<u16, 8> = match (voting, &self.leaves) {
                (Voting::Hard, _) => [self.votes[leaf]].into_iter().collect(),
                (_, Leaves::Classes(leaves)) => leaves.entries(leaf).0.into(),
                _ => self.outputs(width).map(|output| output as u16).collect(),
            };
            let entry = |output: u16| (output, std::mem::take(&mut sums[usize::from(output)]));
            SmallVec::<_, 8>::from_iter(outputs.into_iter().map(entry)).into_iter()
        };
        NodeEntries::from_leaves(&self.tree, of_leaf, |_, _| 0.0)
    }

    /// A leaf's mean, the class that it votes for, or its first step.
    #[inline]
    pub fn prediction(&self, leaf: usize) -> f64 {
        match &self.leaves {
            Leaves::Means(leaves) => leaves.means()[leaf],
            Leaves::Classes(_) => self.votes[leaf].into(),
            Leaves::Steps(leaves) => leaves.of(leaf)[0],
        }
    }

    /// The number of the leaf with node id `id`.
    #[inline]
    pub fn leaf_number(&self, id: u32) -> usize {
        self.tree.nodes()[id as usize].leaf_number()
    }
}
