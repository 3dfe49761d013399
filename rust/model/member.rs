//! One tree of a model.

use std::ops::Range;

use serde::{Deserialize, Serialize};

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

    /// Leaves × [`Member::outputs`]: every leaf's opinion.
    pub fn opinions(&self, voting: Voting, width: usize) -> Vec<f64> {
        if let Leaves::Steps(leaves) = &self.leaves {
            return leaves.steps.clone();
        }
        let mut opinions = vec![0.0; self.tree.n_leaves() * width];
        for (leaf, opinion) in opinions.chunks_exact_mut(width).enumerate() {
            self.add_opinion(leaf, voting, opinion);
        }
        opinions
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
