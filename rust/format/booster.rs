//! The sections of a booster.

use std::io::Write;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::sections::SectionWriter;
use super::settings::StoredDecision;
use super::tree::{Real, StoredTree, is_weight};
use super::{BOOSTER, TREE, require};
use crate::boost::{Booster, Head};
use crate::data::FeatureKind;
use crate::error::Result;
use crate::limits::MAX_CLASSES;
use crate::loss::Link;
use crate::model::Member;
use crate::predict::Decision;
use crate::tree::{Leaves, StepLeaves};

#[derive(Serialize, Deserialize)]
pub(super) struct StoredBooster {
    link: StoredLink,
    start: Vec<f64>,
    trees_per_round: usize,
    decision: StoredDecision,
}

#[derive(Serialize, Deserialize)]
enum StoredLink {
    Identity,
    Log,
    Logit,
    Softmax,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredMember {
    tree: StoredTree,
    gains: Vec<Real>,
    first_output: usize,
    steps: Vec<f64>,
    /// Each leaf's count and weight.
    sizes: Vec<(u32, Real)>,
}

pub(super) fn write(file: &mut SectionWriter<impl Write>, booster: &Booster) -> Result<()> {
    let Head { link, start, trees_per_round, decision } = booster.head().clone();
    let link = match link {
        Link::Identity => StoredLink::Identity,
        Link::Log => StoredLink::Log,
        Link::Logit => StoredLink::Logit,
        Link::Softmax => StoredLink::Softmax,
    };
    let decision = (&decision).into();
    file.add(BOOSTER, &StoredBooster { link, start, trees_per_round, decision })?;
    let mut members = booster.trees().members().iter();
    members.try_for_each(|member| file.add(TREE, &StoredMember::new(member)))
}

/// A booster whose trees are still arriving.
pub(super) struct BoosterReader {
    kinds: Vec<FeatureKind>,
    head: Head,
    members: Vec<Arc<Member>>,
}

impl BoosterReader {
    pub fn new(kinds: Vec<FeatureKind>, stored: StoredBooster) -> Result<Self> {
        let StoredBooster { link, start, trees_per_round, decision } = stored;
        let (link, widest, n_classes) = match link {
            StoredLink::Identity => (Link::Identity, 1, 1),
            StoredLink::Log => (Link::Log, 1, 1),
            StoredLink::Logit => (Link::Logit, 1, 2),
            StoredLink::Softmax => (Link::Softmax, MAX_CLASSES, start.len()),
        };
        let is_sound = (1..=widest).contains(&start.len()) && start.iter().all(|x| x.is_finite());
        require(is_sound, "its start")?;
        let head = Head { link, start, trees_per_round, decision: decision.into() };
        require(head.decision.validate(n_classes).is_ok(), "its settings")?;
        Ok(Self { kinds, head, members: Vec::new() })
    }

    pub fn add_tree(&mut self, stored: StoredMember) -> Result<()> {
        self.members.push(stored.restore(&self.kinds, self.head.start.len())?);
        Ok(())
    }

    pub fn finish(self) -> Result<Booster> {
        let Self { kinds, head, members } = self;
        let has_whole_rounds =
            !members.is_empty() && members.len().is_multiple_of(head.trees_per_round);
        require(has_whole_rounds, "its number of trees")?;
        Ok(Booster::new(&kinds, head, members))
    }
}

impl StoredMember {
    fn new(member: &Member) -> Self {
        let Leaves::Steps(leaves) = &member.leaves else { unreachable!("a booster has steps") };
        let weights = leaves.weights.iter().copied().map(Real::new);
        Self {
            tree: StoredTree::new(&member.tree),
            gains: leaves.gains.iter().copied().map(Real::new).collect(),
            first_output: leaves.outputs.start,
            steps: leaves.steps.clone(),
            sizes: leaves.counts.iter().copied().zip(weights).collect(),
        }
    }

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
