//! The arithmetic of splitting in trees and forests: what rows add up to, and what a cut gains.
//!
//! The search gives each of a node's rows a bin. A [`Criterion`] adds the rows up in a histogram
//! and sweeps over its bins. It never sees a feature's values.

mod class_histogram;
mod classes;
mod contract;
mod deviance;
mod histogram;
mod impurity;
mod means;
mod squared_error;

pub use classes::ClassCriterion;
pub use contract::{Bins, Criterion};
pub use deviance::{Deviance, DevianceImpurity};
pub use histogram::{BinIndices, ByteBins};
pub use impurity::Impurity;
pub use means::{MeanCriterion, MeanImpurity, WeightedLabel, WeightedSum};
pub use squared_error::SquaredError;
