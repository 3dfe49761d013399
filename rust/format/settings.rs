//! The features and settings as they are stored.
//!
//! These types are the file's own, so that the live ones are free to change.

use serde::{Deserialize, Serialize};

use super::require;
use crate::criterion::Impurity;
use crate::data::FeatureKind;
use crate::error::Result;
use crate::forest::{Ensemble, Settings};
use crate::grow::SizeLimits;
use crate::limits::{MAX_FEATURES, MAX_ROWS};
use crate::model::Voting;
use crate::predict::Decision;
use crate::split::SplitRules;

/// For each feature, the number of its levels if it is a factor.
pub(super) type StoredFeatures = Vec<Option<u32>>;

pub(super) fn write_features(kinds: &[FeatureKind]) -> StoredFeatures {
    let n_levels = |kind: &FeatureKind| match *kind {
        FeatureKind::Ordered => None,
        FeatureKind::Factor(n_levels) => Some(n_levels),
    };
    kinds.iter().map(n_levels).collect()
}

pub(super) fn read_features(features: StoredFeatures) -> Result<Vec<FeatureKind>> {
    let is_sound = (1..=MAX_FEATURES).contains(&features.len())
        && features.iter().flatten().all(|&n_levels| n_levels as usize <= MAX_ROWS);
    require(is_sound, "its features")?;
    let kind = |n_levels: Option<u32>| n_levels.map_or(FeatureKind::Ordered, FeatureKind::Factor);
    Ok(features.into_iter().map(kind).collect())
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
            &Decision::From(class, probability) => Self::Cutoff { class, probability },
        }
    }
}

impl From<StoredDecision> for Decision {
    fn from(stored: StoredDecision) -> Self {
        match stored {
            StoredDecision::Likeliest => Self::Likeliest,
            StoredDecision::Costs(costs) => Self::Costs(costs),
            StoredDecision::Shares(shares) => Self::Shares(shares),
            StoredDecision::Cutoff { class, probability } => Self::From(class, probability),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct StoredEnsemble {
    seed: u64,
    features_per_tree: usize,
    features_per_split: usize,
    oob: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredSettings {
    max_depth: Option<u32>,
    max_leaf_nodes: Option<u32>,
    uses_entropy: bool,
    min_samples_split: u32,
    min_samples_leaf: u32,
    min_weight_fraction_leaf: f64,
    max_bins: Option<u32>,
    random_splits: bool,
    draws_once: bool,
    discount_levels: bool,
    cp: Option<f64>,
    ensemble: Option<StoredEnsemble>,
    counts_votes: bool,
    member_decision: StoredDecision,
    decision: StoredDecision,
}

impl From<&Settings> for StoredSettings {
    fn from(settings: &Settings) -> Self {
        // With no `..` here, a new setting does not compile until it has a place in the file.
        let Settings { size, rules, cp, ensemble, voting, member_decision, decision } = settings;
        Self {
            max_depth: size.max_depth,
            max_leaf_nodes: size.max_leaf_nodes,
            uses_entropy: rules.impurity == Impurity::Entropy,
            min_samples_split: rules.min_samples_split,
            min_samples_leaf: rules.min_samples_leaf,
            min_weight_fraction_leaf: rules.min_weight_fraction_leaf,
            max_bins: rules.max_bins,
            random_splits: rules.random_splits,
            draws_once: rules.draws_once,
            discount_levels: rules.discount_levels,
            cp: *cp,
            ensemble: ensemble.map(|live| StoredEnsemble {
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

impl From<StoredSettings> for Settings {
    fn from(stored: StoredSettings) -> Self {
        Self {
            size: SizeLimits { max_depth: stored.max_depth, max_leaf_nodes: stored.max_leaf_nodes },
            rules: SplitRules {
                impurity: if stored.uses_entropy { Impurity::Entropy } else { Impurity::Gini },
                min_samples_split: stored.min_samples_split,
                min_samples_leaf: stored.min_samples_leaf,
                min_weight_fraction_leaf: stored.min_weight_fraction_leaf,
                max_bins: stored.max_bins,
                random_splits: stored.random_splits,
                draws_once: stored.draws_once,
                discount_levels: stored.discount_levels,
            },
            cp: stored.cp,
            ensemble: stored.ensemble.map(|stored| Ensemble {
                seed: stored.seed,
                features_per_tree: stored.features_per_tree,
                features_per_split: stored.features_per_split,
                oob: stored.oob,
            }),
            voting: if stored.counts_votes { Voting::Hard } else { Voting::Soft },
            member_decision: stored.member_decision.into(),
            decision: stored.decision.into(),
        }
    }
}
