//! The features and settings as they are stored.
//!
//! These types are the file's own, so that the live ones are free to change.

use serde::{Deserialize, Serialize};

use crate::data::FeatureKind;
use crate::grow::SizeLimits;
use crate::learner::cart::{Bagging, ForestKind, ForestSettings};
use crate::metric::Decision;
use crate::search::RowLimits;
use crate::search::ranked::SplitRules;
use crate::task::TaskSettings;
use crate::tree::Voting;

/// For each feature, the number of its levels if it is a factor.
pub(super) type StoredFeatures = Vec<Option<u32>>;

pub(super) fn write_features(kinds: &[FeatureKind]) -> StoredFeatures {
    let n_levels = |kind: &FeatureKind| match *kind {
        FeatureKind::Ordered => None,
        FeatureKind::Factor(n_levels) => Some(n_levels),
    };
    kinds.iter().map(n_levels).collect()
}

pub(super) fn read_features(features: StoredFeatures) -> Vec<FeatureKind> {
    let kind = |n_levels: Option<u32>| n_levels.map_or(FeatureKind::Ordered, FeatureKind::Factor);
    features.into_iter().map(kind).collect()
}

#[derive(Serialize, Deserialize)]
pub(super) enum StoredDecision {
    Likeliest,
    Costs(Vec<f64>),
    Shares(Vec<f64>),
    Cutoff { class: usize, probability: f64 },
}

impl From<&Decision> for StoredDecision {
    fn from(decision: &Decision) -> Self {
        match decision {
            Decision::Likeliest => Self::Likeliest,
            Decision::Costs(costs) => Self::Costs(costs.clone()),
            Decision::Shares(shares) => Self::Shares(shares.clone()),
            &Decision::Cutoff { class, probability } => Self::Cutoff { class, probability },
        }
    }
}

impl From<StoredDecision> for Decision {
    fn from(stored: StoredDecision) -> Self {
        match stored {
            StoredDecision::Likeliest => Self::Likeliest,
            StoredDecision::Costs(costs) => Self::Costs(costs),
            StoredDecision::Shares(shares) => Self::Shares(shares),
            StoredDecision::Cutoff { class, probability } => Self::Cutoff { class, probability },
        }
    }
}

#[derive(Serialize, Deserialize)]
struct StoredBagging {
    seed: u64,
    features_per_tree: usize,
    features_per_split: usize,
    oob: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredSettings {
    max_depth: Option<u32>,
    max_leaf_nodes: Option<u32>,
    pub uses_entropy: bool,
    min_samples_split: u32,
    min_samples_leaf: u32,
    min_weight_fraction_leaf: f64,
    max_bins: Option<u32>,
    random_splits: bool,
    draws_once: bool,
    discount_levels: bool,
    cp: Option<f64>,
    /// Without it, the forest is AdaBoost if it counts votes, and otherwise a single tree.
    bagging: Option<StoredBagging>,
    counts_votes: bool,
    member_decision: StoredDecision,
    decision: StoredDecision,
}

impl From<&ForestSettings> for StoredSettings {
    fn from(settings: &ForestSettings) -> Self {
        // With no `..` here, a new setting does not compile until it has a place in the file.
        let ForestSettings { kind: _, task, size, rules, cp } = settings;
        let TaskSettings { criterion, voting, member_decision, decision } = task;
        Self {
            max_depth: size.max_depth,
            max_leaf_nodes: size.max_leaf_nodes,
            uses_entropy: criterion == "entropy",
            min_samples_split: rules.rows.min_samples_split,
            min_samples_leaf: rules.rows.min_samples_leaf,
            min_weight_fraction_leaf: rules.min_weight_fraction_leaf,
            max_bins: rules.max_bins,
            random_splits: rules.random_splits,
            draws_once: rules.draws_once,
            discount_levels: rules.discount_levels,
            cp: *cp,
            bagging: settings.bagging().map(|live| StoredBagging {
                seed: live.seed,
                features_per_tree: live.features_per_tree,
                features_per_split: live.features_per_split,
                oob: live.oob,
            }),
            counts_votes: *voting == Voting::Hard,
            member_decision: member_decision.into(),
            decision: decision.into(),
        }
    }
}

impl StoredSettings {
    pub fn restore(self, criterion: &str) -> ForestSettings {
        let Self { max_depth, max_leaf_nodes, min_samples_split, min_samples_leaf, .. } = self;
        ForestSettings {
            kind: match self.bagging {
                Some(StoredBagging { seed, features_per_tree, features_per_split, oob }) => {
                    ForestKind::Bagging(Bagging {
                        seed,
                        features_per_tree,
                        features_per_split,
                        oob,
                    })
                }
                None if self.counts_votes => ForestKind::Adaboost,
                None => ForestKind::Tree,
            },
            task: TaskSettings {
                criterion: criterion.into(),
                voting: if self.counts_votes { Voting::Hard } else { Voting::Soft },
                member_decision: self.member_decision.into(),
                decision: self.decision.into(),
            },
            size: SizeLimits { max_depth, max_leaf_nodes },
            rules: SplitRules {
                rows: RowLimits { min_samples_split, min_samples_leaf },
                min_weight_fraction_leaf: self.min_weight_fraction_leaf,
                max_bins: self.max_bins,
                random_splits: self.random_splits,
                draws_once: self.draws_once,
                discount_levels: self.discount_levels,
            },
            cp: self.cp,
        }
    }
}
