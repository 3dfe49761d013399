//! One tree of a forest.

use super::Voting;
use crate::predict::Decision;
use crate::tree::{Leaves, Tree};

/// A tree with its leaves' statistics.
pub struct Member {
    /// The shape.
    pub tree: Tree,
    /// The statistics.
    pub leaves: Leaves,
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
        Self { tree, leaves, votes }
    }

    /// Adds a leaf's opinion to a row's sums.
    #[inline]
    pub(super) fn add_opinion(&self, leaf: usize, voting: Voting, sums: &mut [f64]) {
        match voting {
            Voting::Soft => self.leaves.add_prediction(leaf, sums),
            Voting::Hard => sums[usize::from(self.votes[leaf])] += 1.0,
        }
    }

    /// A leaf's mean, or the class that it votes for.
    #[inline]
    pub(super) fn prediction(&self, leaf: usize) -> f64 {
        match &self.leaves {
            Leaves::Means(leaves) => leaves.means()[leaf],
            Leaves::Classes(_) => self.votes[leaf].into(),
        }
    }
}
