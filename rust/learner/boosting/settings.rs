//! How a booster is grown.

use serde::Deserialize;

use crate::grow::SizeLimits;
use crate::metric::Decision;
use crate::search::histogram::HistogramRules;
use crate::util::error::{Result, ensure};

/// Everything that shapes a booster, except its rows, its objective and its number of rounds.
#[derive(Clone, Deserialize)]
pub struct BoostSettings {
    /// Whether a round grows one tree for all scores, rather than one for each.
    pub shares_trees: bool,
    /// Multiplies every leaf value.
    pub learning_rate: f64,
    /// The size of each tree.
    pub size: SizeLimits,
    /// The choice of splits.
    pub rules: HistogramRules,
    /// The most bins in a column. Without it the search is exact.
    pub max_bins: Option<usize>,
    /// The share of the rows drawn for each round.
    pub subsample: f64,
    /// The number of features drawn for each tree.
    pub features_per_tree: usize,
    /// Seeds all draws, and the order in which features win ties.
    pub seed: u64,
    /// For classes: how to decide from the probabilities.
    pub decision: Decision,
}

impl BoostSettings {
    pub(super) fn validate(&self, n_features: usize, n_scores: usize) -> Result<()> {
        ensure!(self.max_bins.is_none_or(|bins| bins >= 2), "max_bins must be at least 2");
        ensure!(0.0 < self.subsample && self.subsample <= 1.0, "subsample must be a share");
        let per_tree = self.features_per_tree;
        ensure!(
            (1..=n_features).contains(&per_tree),
            "cannot draw {per_tree} of {n_features} features"
        );
        ensure!(
            self.rules.monotone.is_empty() || n_scores == 1,
            "monotonic_cst needs a single score"
        );
        self.rules.validate(n_features)
    }
}
