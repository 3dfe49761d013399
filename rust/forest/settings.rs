//! How a forest is grown and how it decides.

use serde::{Deserialize, Serialize};

use crate::error::{Result, ensure};
use crate::grow::SizeLimits;
use crate::model::Voting;
use crate::predict::Decision;
use crate::split::SplitRules;

/// The randomness in an ensemble's choice of features.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Ensemble {
    /// Seeds every tree's bag and features.
    pub seed: u64,
    /// The number of features drawn for each tree.
    pub features_per_tree: usize,
    /// The number of those drawn at each node.
    pub features_per_split: usize,
    /// Whether to gather out-of-bag results.
    pub oob: bool,
}

/// Everything that shapes a forest, except its rows and its number of trees.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// The size of each tree.
    pub size: SizeLimits,
    /// The choice of splits.
    pub rules: SplitRules,
    /// Each tree is pruned at this complexity.
    pub cp: Option<f64>,
    /// Absent for a single tree, which tries every feature and breaks ties by column.
    pub ensemble: Option<Ensemble>,
    /// For classes: how probabilities are formed.
    pub voting: Voting,
    /// For classes: how a member casts its vote. It is also grown and pruned under any costs.
    pub member_decision: Decision,
    /// For classes: how the forest decides from its probabilities.
    pub decision: Decision,
}

impl Settings {
    pub(crate) fn validate(&self, n_features: usize, n_classes: Option<usize>) -> Result<()> {
        ensure!(self.rules.max_bins.is_none_or(|bins| bins >= 2), "max_bins must be at least 2");
        ensure!(self.cp.is_none_or(|cp| cp >= 0.0), "cp must be at least 0");
        if let Some(Ensemble { features_per_tree, features_per_split, .. }) = self.ensemble {
            ensure!(
                (1..=n_features).contains(&features_per_tree)
                    && (1..=features_per_tree).contains(&features_per_split),
                "cannot draw {features_per_split} of {features_per_tree} of {n_features} features"
            );
        }
        ensure!(n_classes.is_some() || self.voting == Voting::Soft, "only classes can be voted on");
        self.member_decision.validate(n_classes.unwrap_or(0))?;
        self.decision.validate(n_classes.unwrap_or(0))
    }
}
