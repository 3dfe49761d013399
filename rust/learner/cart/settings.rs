//! How the trees of a forest are grown.

use serde::{Deserialize, Serialize};

use crate::data::FeatureKind;
use crate::grow::SizeLimits;
use crate::model::{EnsembleLayout, Link, OutputTransform};
use crate::search::ranked::SplitRules;
use crate::task::TaskSettings;
use crate::util::error::{Result, ensure};

/// How the trees of a [`crate::learner::forest::Forest`] relate to one another.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "name")]
pub enum ForestKind {
    /// There is one, which tries every feature and breaks ties by column.
    Tree,
    /// They are independent, and their predictions are averaged.
    Bagging(Bagging),
    /// Each corrects the earlier ones, and casts a weighted vote.
    Adaboost,
}

/// The randomness of a bagged ensemble.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Bagging {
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
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ForestSettings {
    /// The kind of forest.
    pub kind: ForestKind,
    /// What it learns.
    pub task: TaskSettings,
    /// The size of each tree.
    pub size: SizeLimits,
    /// The choice of splits.
    pub rules: SplitRules,
    /// Each tree is pruned at this complexity.
    pub cp: Option<f64>,
}

impl ForestSettings {
    /// Trees of any size, with exact splits under this criterion.
    pub fn new(kind: ForestKind, criterion: &str) -> Self {
        let (size, rules) = Default::default();
        Self { kind, task: TaskSettings::new(criterion), size, rules, cp: None }
    }

    /// The settings of the bagging, if there is any.
    pub fn bagging(&self) -> Option<Bagging> {
        if let ForestKind::Bagging(bagging) = self.kind { Some(bagging) } else { None }
    }

    /// Everything about the forest's ensemble but its trees.
    pub fn layout(&self, kinds: &[FeatureKind], n_outputs: usize) -> EnsembleLayout {
        let transform = match self.kind {
            ForestKind::Tree | ForestKind::Bagging(_) => OutputTransform::mean(n_outputs),
            // These are the probabilities that minimise AdaBoost's exponential loss.
            ForestKind::Adaboost => OutputTransform::sum(vec![0.0; n_outputs], Link::Softmax),
        };
        EnsembleLayout {
            kinds: kinds.to_vec(),
            voting: self.task.voting,
            transform,
            trees_per_round: 1,
        }
    }

    pub(crate) fn validate(&self, n_features: usize) -> Result<()> {
        ensure!(self.rules.max_bins.is_none_or(|bins| bins >= 2), "max_bins must be at least 2");
        ensure!(self.cp.is_none_or(|cp| cp >= 0.0), "cp must be at least 0");
        if let Some(Bagging { features_per_tree, features_per_split, .. }) = self.bagging() {
            ensure!(
                (1..=n_features).contains(&features_per_tree)
                    && (1..=features_per_tree).contains(&features_per_split),
                "cannot draw {features_per_split} of {features_per_tree} of {n_features} features"
            );
        }
        Ok(())
    }
}
