//! A booster as it is stored.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::tree::{StoredTree, is_weight};
use super::{Real, require};
use crate::boost::{Booster, Head};
use crate::data::FeatureKind;
use crate::error::Result;
use crate::limits::{MAX_CLASSES, MAX_FEATURES};
use crate::loss::Link;
use crate::model::Member;
use crate::predict::Decision;
use crate::tree::{Leaves, StepLeaves};

#[derive(Serialize, Deserialize)]
pub(super) struct Stored {
    kinds: Vec<FeatureKind>,
    head: Head,
    members: Vec<StoredMember>,
}

#[derive(Serialize, Deserialize)]
struct StoredMember {
    tree: StoredTree,
    gains: Vec<Real>,
    first_output: usize,
    steps: Vec<f64>,
    /// Each leaf's count and weight.
    sizes: Vec<(u32, Real)>,
}

impl Stored {
    pub fn new(booster: &Booster) -> Self {
        let store = |member: &Arc<Member>| {
            let Leaves::Steps(leaves) = &member.leaves else { unreachable!("a booster has steps") };
            let weights = leaves.weights.iter().copied().map(Real::new);
            StoredMember {
                tree: StoredTree::new(&member.tree),
                gains: leaves.gains.iter().copied().map(Real::new).collect(),
                first_output: leaves.outputs.start,
                steps: leaves.steps.clone(),
                sizes: leaves.counts.iter().copied().zip(weights).collect(),
            }
        };
        let (trees, head) = (booster.trees(), booster.head().clone());
        Self {
            kinds: trees.kinds().to_vec(),
            head,
            members: trees.members().iter().map(store).collect(),
        }
    }

    pub fn restore(self) -> Result<Booster> {
        let Self { kinds, head, members } = self;
        let width = head.start.len();
        require((1..=MAX_FEATURES).contains(&kinds.len()), "its features")?;
        let widest = if head.link == Link::Softmax { MAX_CLASSES } else { 1 };
        require(
            (1..=widest).contains(&width) && head.start.iter().all(|x| x.is_finite()),
            "its start",
        )?;
        let n_classes = if head.link == Link::Logit { 2 } else { width };
        require(head.decision.validate(n_classes).is_ok(), "its settings")?;
        let has_whole_rounds =
            !members.is_empty() && members.len().is_multiple_of(head.trees_per_round);
        require(has_whole_rounds, "its number of trees")?;
        let members = members.into_iter().map(|member| member.restore(&kinds, width));
        Ok(Booster::new(&kinds, head, members.collect::<Result<_>>()?))
    }
}

impl StoredMember {
    fn restore(self, kinds: &[FeatureKind], width: usize) -> Result<Arc<Member>> {
        let tree = self.tree.restore(kinds)?;
        let (n_leaves, n_outputs) = (tree.n_leaves(), self.steps.len() / tree.n_leaves());
        let leaves = StepLeaves {
            outputs: self.first_output..self.first_output.saturating_add(n_outputs),
            counts: self.sizes.iter().map(|size| size.0).collect(),
            weights: self.sizes.iter().map(|size| size.1.get()).collect(),
            gains: self.gains.into_iter().map(Real::get).collect(),
            steps: self.steps,
        };
        let lengths = [leaves.steps.len(), leaves.counts.len(), leaves.gains.len() + 1];
        let is_sound = lengths == [n_leaves * n_outputs, n_leaves, n_leaves]
            && n_outputs > 0
            && leaves.outputs.end <= width
            && leaves.steps.iter().chain(&leaves.gains).all(|number| number.is_finite())
            && leaves.weights.iter().all(|&weight| is_weight(weight));
        require(is_sound, "a leaf")?;
        Ok(Arc::new(Member::new(tree, Leaves::Steps(leaves), width, &Decision::Likeliest)))
    }
}
