//! Which splits a boosted tree may make.

use serde::Deserialize;

use super::penalty::Penalty;
use crate::search::RowLimits;
use crate::tree::SplitCondition;
use crate::util::error::{Result, ensure};

/// The settings of the search.
#[derive(Clone, Default, Deserialize)]
pub struct HistogramRules {
    /// The rows that a node and its children need.
    pub rows: RowLimits,
    /// The sum of Hessians that each child needs.
    pub min_child_weight: f64,
    /// A split must gain more than this.
    pub min_split_gain: f64,
    /// The penalties on leaf values.
    pub penalty: Penalty,
    /// The number of the tree's features drawn at each node.
    pub features_per_split: usize,
    /// If set, a node tries only this many random cuts of each ordered feature.
    pub max_thresholds: Option<u32>,
    /// For each feature, 1 or -1 if leaf values must rise or fall with it, or else 0. May be empty.
    pub monotone: Vec<i8>,
    /// If there are any groups, the features on a path must all lie within one.
    pub interactions: Vec<Vec<u32>>,
    /// If set, a path may test only this many different features.
    pub max_features_per_path: Option<usize>,
}

impl HistogramRules {
    /// Checks the rules against the number of features.
    pub fn validate(&self, n_features: usize) -> Result<()> {
        ensure!([0, n_features].contains(&self.monotone.len()), "monotonic_cst does not fit X");
        let in_range = self.interactions.iter().flatten().all(|&f| (f as usize) < n_features);
        ensure!(in_range, "interaction_cst does not fit X");
        Ok(())
    }

    /// Whether the features that a node may test depend on those above it.
    pub fn limits_interactions(&self) -> bool {
        !self.interactions.is_empty() || self.max_features_per_path.is_some()
    }

    /// The features that a node may split on, given the different ones on its `path` from the root.
    /// `None` if it may split on any.
    pub fn allowed_below<'a>(&'a self, path: &'a [u32]) -> Option<impl Iterator<Item = &'a u32>> {
        let is_full = self.max_features_per_path.is_some_and(|most| path.len() >= most);
        let holds_path = |group: &&Vec<u32>| path.iter().all(|feature| group.contains(feature));
        let grouped = self.interactions.iter().filter(holds_path).flatten();
        (is_full || !self.interactions.is_empty()).then(|| grouped.chain(path))
    }

    /// 1 or -1 if leaf values must rise or fall with a feature, and otherwise 0.
    #[inline]
    pub fn direction(&self, feature: usize) -> f64 {
        self.monotone.get(feature).map_or(0.0, |&direction| direction.into())
    }

    /// The same for one split. A split that only sets missing values apart is not constrained.
    pub fn direction_at(&self, feature: usize, condition: &SplitCondition) -> f64 {
        let parts_values = matches!(condition, SplitCondition::Threshold { threshold, .. } if *threshold < f64::INFINITY);
        if parts_values { self.direction(feature) } else { 0.0 }
    }
}
