//! Any fitted model.

use crate::learner::boosting::Booster;
use crate::learner::forest::Forest;
use crate::metric::Decision;
use crate::model::Ensemble;
use crate::tree::{Member, NodeImpurities, NodeStats};
use crate::util::error::Result;

/// What the learners make, and what a model file holds.
#[expect(clippy::large_enum_variant, reason = "there is one per estimator")]
pub enum Model {
    /// A single tree, a bagged ensemble or AdaBoost.
    Forest(Forest),
    /// Gradient boosting.
    Booster(Booster),
}

impl Model {
    /// Its trees.
    pub fn ensemble(&self) -> &Ensemble {
        match self {
            Self::Forest(forest) => forest.ensemble(),
            Self::Booster(booster) => &booster.ensemble,
        }
    }

    /// The rule by which it was fitted to pick classes.
    pub fn decision(&self) -> &Decision {
        match self {
            Self::Forest(forest) => &forest.settings().task.decision,
            Self::Booster(booster) => &booster.decision,
        }
    }

    /// The rule by which a leaf of class weights votes.
    pub fn member_decision(&self) -> &Decision {
        match self {
            Self::Forest(forest) => &forest.settings().task.member_decision,
            Self::Booster(_) => &Decision::Likeliest,
        }
    }

    /// One output of tree `index`, as a single tree. A forest's trees have all outputs at once.
    pub fn member(&self, index: usize, output: usize) -> Result<Forest> {
        match self {
            Self::Forest(forest) => forest.member(index),
            Self::Booster(booster) => Forest::of_output(&booster.ensemble, index, output),
        }
    }

    /// The impurities and gains of one of its trees. A boosted tree has gains, but NaN impurities.
    pub fn impurities(&self, member: &Member, stats: &NodeStats) -> NodeImpurities {
        match self {
            Self::Forest(forest) => forest.task().impurities(member, stats),
            Self::Booster(_) => NodeImpurities {
                impurity: vec![f64::NAN; stats.count.len()],
                gain: member.tree.map_splits(|_, left| member.leaves.as_vectors().gains[left / 2]),
            },
        }
    }
}
