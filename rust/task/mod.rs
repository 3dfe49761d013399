//! What a tree or a forest learns. A [`ForestTask`] holds all that depends on the kind of `y`.

use std::sync::Arc;

mod calibration_rows;
mod classification;
mod contract;
mod gain_scorer;
mod oob_gains;
mod oob_tree;
mod out_of_bag;
mod poisson;
mod regression;

use crate::criterion::{DevianceImpurity, Impurity, SquaredError};
use crate::util::error::{Error, Result};
pub(crate) use calibration_rows::CalibrationRows;
use classification::Classification;
pub use contract::{ForestTask, RowLoss, TaskSettings};
pub(crate) use gain_scorer::GainScorer;
pub use gain_scorer::{FeatureGain, SIGN_SETS};
pub use oob_gains::GainPass;
pub use oob_tree::{OobTree, RowInLeaf};
pub(crate) use out_of_bag::oob_batches;
pub use out_of_bag::{ErrorSum, OobLayout, OobPart, OutOfBag};
use poisson::Poisson;
use regression::Regression;

/// The task that a criterion's name stands for, for a model with `n_outputs`.
///
/// This is the one list of criteria in the core. Model files store the name.
pub fn forest_task(settings: &TaskSettings, n_outputs: usize) -> Result<Arc<dyn ForestTask>> {
    Ok(match settings.criterion.as_str() {
        "gini" => Arc::new(Classification::new(Impurity::Gini, settings, n_outputs)?),
        "entropy" => Arc::new(Classification::new(Impurity::Entropy, settings, n_outputs)?),
        "squared_error" => Arc::new(Regression::<SquaredError>::new(settings, n_outputs)?),
        "poisson" => Arc::new(Regression::<DevianceImpurity<Poisson>>::new(settings, n_outputs)?),
        unknown => return Err(Error::Invalid(format!("the criterion {unknown:?} is unknown"))),
    })
}
