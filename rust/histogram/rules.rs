//! Which splits a boosted tree may make.

use serde::Deserialize;

use super::Penalty;
use crate::error::{Result, ensure};
use crate::tree::Test;

/// The settings of the search.
#[derive(Clone, Default, Deserialize)]
pub struct HistogramRules {
    /// The rows that a node needs to be split.
    pub min_samples_split: u32,
    /// The rows that each child needs.
    pub min_samples_leaf: u32,
    /// The sum of Hessians that each child needs.
    pub min_child_weight: f64,
    /// A split must gain more than this.
    pub min_split_gain: f64,
    /// The penalty on steps.
    pub penalty: Penalty,
    /// The number of the tree's features drawn at each node.
    pub features_per_split: usize,
    /// If set, a node tries only this many random cuts of each ordered feature.
    pub max_thresholds: Option<u32>,
    /// For each feature, 1 or -1 if steps must rise or fall with it, or else 0. May be empty.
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

    /// The features that a node may test below the different ones on its `path`, unless any may be.
    pub fn allowed_below<'a>(&'a self, path: &'a [u32]) -> Option<impl Iterator<Item = &'a u32>> {
        let is_full = self.max_features_per_path.is_some_and(|most| path.len() >= most);
        let holds_path = |group: &&Vec<u32>| path.iter().all(|feature| group.contains(feature));
        let grouped = self.interactions.iter().filter(holds_path).flatten();
        (is_full || !self.interactions.is_empty()).then(|| grouped.chain(path))
    }

    /// The way in which steps must go with a feature.
    #[inline]
    pub fn direction(&self, feature: usize) -> f64 {
        self.monotone.get(feature).map_or(0.0, |&direction| direction.into())
    }

    /// The same across a test. One that only parts missing from present values is free.
    pub fn direction_at(&self, feature: usize, test: &Test) -> f64 {
        let parts_values =
            matches!(test, Test::Threshold { threshold, .. } if *threshold < f64::INFINITY);
        if parts_values { self.direction(feature) } else { 0.0 }
    }

    /// The limits on the steps of two children, given theirs and those on their parent's.
    pub fn bounds_of_children(direction: f64, steps: [f64; 2], bounds: [f64; 2]) -> [[f64; 2]; 2] {
        let [low, high] = bounds;
        let middle = steps[0].midpoint(steps[1]).clamp(low, high);
        match direction.partial_cmp(&0.0) {
            Some(std::cmp::Ordering::Greater) => [[low, middle], [middle, high]],
            Some(std::cmp::Ordering::Less) => [[middle, high], [low, middle]],
            _ => [bounds; 2],
        }
    }
}
