//! Single trees, bagged ensembles and AdaBoost. A single tree is a forest of one, on every row.

mod adaboost;
mod calibration;
mod decimals;
mod derive;
mod fit;
mod oob;
mod oob_gains;
mod planter;
mod quantiles;
mod settings;
mod subtrees;
mod training;

use std::sync::Arc;

pub use adaboost::AdaBoost;
pub(crate) use calibration::CalibrationRows;
pub use calibration::RANK_COLUMNS;
pub use fit::Job;
pub use oob::OutOfBag;
pub(crate) use oob_gains::GainScorer;
pub use oob_gains::{FeatureGains, SIGN_SETS};
pub use quantiles::means_and_spreads;
pub(crate) use quantiles::{LeafRows, Samples};
pub use settings::{Ensemble, Settings};
pub use training::Bags;
pub(crate) use training::Training;

use crate::data::FeatureKind;
use crate::model::{Member, Trees, Voting};
use crate::tree::{Leaves, MeanLeaf};

/// A fitted model.
pub struct Forest {
    trees: Trees,
    pub(crate) n_classes: Option<usize>,
    pub(crate) settings: Settings,
    /// For each tree, if they were gathered with the out-of-bag results; otherwise empty.
    pub(crate) oob_gains: Vec<FeatureGains>,
    pub(crate) training: Option<Training>,
}

impl Forest {
    pub(crate) fn new(
        kinds: &[FeatureKind],
        n_classes: Option<usize>,
        settings: Settings,
        members: Vec<Arc<Member>>,
    ) -> Self {
        let scoring = (settings.voting, settings.rules.impurity);
        let trees = Trees::new(kinds.to_vec(), n_classes.unwrap_or(1), scoring, members);
        Self { trees, n_classes, settings, oob_gains: Vec::new(), training: None }
    }

    /// The trees. Their sums, divided by their number, are the probabilities or the prediction.
    pub fn trees(&self) -> &Trees {
        &self.trees
    }

    /// The settings that it was fitted with.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The out-of-bag results, if they were gathered and kept.
    pub fn oob(&self) -> Option<&OutOfBag> {
        self.training.as_ref()?.oob.as_ref()
    }

    /// The weight of each row in the out-of-bag errors, unless all count the same.
    pub fn oob_weights(&self) -> Option<&[f64]> {
        self.training.as_ref()?.oob_weights.as_deref()
    }

    /// Each tree's gains on the rows that it left out. Empty unless the fit gathered them.
    pub fn oob_gains(&self) -> &[FeatureGains] {
        &self.oob_gains
    }

    /// Member `index` as a single tree.
    pub fn member(&self, index: usize) -> Option<Self> {
        let decision = self.settings.member_decision.clone();
        let settings =
            Settings { ensemble: None, voting: Voting::Soft, decision, ..self.settings.clone() };
        let member = self.trees.members().get(index)?.clone();
        Some(Self::new(self.trees.kinds(), self.n_classes, settings, vec![member]))
    }

    /// One output of a boosted tree, as a regression tree that predicts its steps.
    pub fn of_steps(trees: &Trees, index: usize, output: usize) -> Option<Self> {
        let Member { tree, leaves: Leaves::Steps(leaves), .. } = &**trees.members().get(index)?
        else {
            return None;
        };
        let place = leaves.outputs.clone().position(|own| own == output)?;
        let means = (0..tree.n_leaves()).map(|leaf| MeanLeaf {
            count: leaves.counts[leaf],
            weight: leaves.weights[leaf],
            mean: leaves.of(leaf)[place],
            squared_error: 0.0,
        });
        let settings = Settings::default();
        let member =
            Member::new(tree.clone(), Leaves::Means(means.collect()), 1, &settings.decision);
        Some(Self::new(trees.kinds(), None, settings, vec![Arc::new(member)]))
    }
}
