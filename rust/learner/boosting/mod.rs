//! Gradient boosting: rounds of trees, each of which takes a Newton step on the loss.
//!
//! A [`BoostRun`] keeps every training row's scores, and their gradients and Hessians. In each
//! round it quantizes those, grows a tree on their histograms, fits the leaves to the exact
//! derivatives, and adds the leaves to the scores. [`boost`] advances several runs in step, one for
//! each fold of a cross-validation, and picks the round to stop at.

mod booster;
mod dataset;
mod early_stopping;
mod leaf_values;
mod pivot;
mod round;
mod run;
mod score_cache;
mod settings;
mod tree_trainer;
mod validation;

pub use booster::Booster;
pub use dataset::Dataset;
pub use early_stopping::{History, Schedule, boost};
pub use round::Worker;
pub use run::{BoostJob, BoostRun, Distributed, RoundRecord};
pub use settings::BoostSettings;
pub use validation::{EvalMetric, ValidationScores, ValidationSet};
