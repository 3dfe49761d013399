//! The sections of a booster.

use std::io::Write;

use serde::{Deserialize, Serialize};

use super::sections::{SectionWriter, Tag};
use super::settings::StoredDecision;
use super::tree::{Real, StoredTree, TREE};
use crate::data::FeatureKind;
use crate::learner::boosting::Booster;
use crate::metric::Decision;
use crate::model::{EnsembleBuilder, EnsembleLayout, Link, OutputTransform};
use crate::tree::{Leaves, Member, VectorLeaves, Voting};
use crate::util::error::Result;

pub(super) const BOOSTER: Tag = Tag::needed("booster");

#[derive(Serialize, Deserialize)]
pub(super) struct StoredBooster {
    link: StoredLink,
    base_score: Vec<f64>,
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
pub(super) struct StoredBoostedTree {
    tree: StoredTree,
    gains: Vec<Real>,
    first_output: usize,
    values: Vec<f64>,
    sizes: Vec<StoredLeafSize>,
}

#[derive(Serialize, Deserialize)]
struct StoredLeafSize {
    count: u32,
    weight: Real,
}

pub(super) fn write_booster(file: &mut SectionWriter<impl Write>, booster: &Booster) -> Result<()> {
    let EnsembleLayout { transform, trees_per_round, .. } = booster.ensemble.layout();
    let stored = StoredBooster {
        link: match transform.link {
            Link::Identity => StoredLink::Identity,
            Link::Log => StoredLink::Log,
            Link::Logit => StoredLink::Logit,
            Link::Softmax => StoredLink::Softmax,
        },
        base_score: transform.base_score.clone(),
        trees_per_round: *trees_per_round,
        decision: (&booster.decision).into(),
    };
    file.add(BOOSTER, &stored)?;
    booster
        .ensemble
        .members()
        .iter()
        .try_for_each(|member| file.add(TREE, &StoredBoostedTree::new(member)))
}

impl StoredBoostedTree {
    fn new(member: &Member) -> Self {
        let leaves = member.leaves.as_vectors();
        let size = |(&count, &weight)| StoredLeafSize { count, weight: Real::new(weight) };
        Self {
            tree: StoredTree::new(&member.tree),
            gains: leaves.gains.iter().copied().map(Real::new).collect(),
            first_output: leaves.outputs.start,
            values: leaves.values.clone(),
            sizes: leaves.counts.iter().zip(&leaves.weights).map(size).collect(),
        }
    }
}

/// A booster whose trees are still arriving.
pub(super) struct BoosterReader {
    builder: EnsembleBuilder,
    decision: Decision,
}

impl BoosterReader {
    pub fn new(kinds: Vec<FeatureKind>, stored: StoredBooster) -> Result<Self> {
        let link = match stored.link {
            StoredLink::Identity => Link::Identity,
            StoredLink::Log => Link::Log,
            StoredLink::Logit => Link::Logit,
            StoredLink::Softmax => Link::Softmax,
        };
        let (transform, decision) =
            (OutputTransform::sum(stored.base_score, link), Decision::from(stored.decision));
        decision.validate(transform.n_predictions())?;
        let layout = EnsembleLayout {
            kinds,
            voting: Voting::Soft,
            transform,
            trees_per_round: stored.trees_per_round,
        };
        Ok(Self { builder: EnsembleBuilder::new(layout, Decision::Likeliest)?, decision })
    }

    pub fn add_tree(&mut self, stored: StoredBoostedTree) -> Result<()> {
        let n_outputs = stored.values.len() / stored.sizes.len().max(1);
        let leaves = VectorLeaves {
            outputs: stored.first_output..stored.first_output.saturating_add(n_outputs),
            values: stored.values,
            counts: stored.sizes.iter().map(|size| size.count).collect(),
            weights: stored.sizes.iter().map(|size| size.weight.get()).collect(),
            gains: stored.gains.into_iter().map(Real::get).collect(),
        };
        self.builder.add_tree(stored.tree.into_splits(), Leaves::Vectors(leaves), 1.0)
    }

    pub fn finish(self) -> Result<Booster> {
        Ok(Booster { ensemble: self.builder.finish()?, decision: self.decision })
    }
}
