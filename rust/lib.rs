//! Decision trees and their ensembles: the core of the `hornbeam` Python package.
//!
//! It is usable alone: describe the features as a [`data::Table`], then call
//! [`learner::forest::Forest::fit`], or make a [`learner::boosting::BoostRun`] and pass it to
//! [`learner::boosting::boost`]. Work runs on the current rayon pool. `examples/forest.rs` is a
//! whole program, and `docs/architecture.md` follows a table through the modules.
//!
//! A module imports only from the groups above its own.

pub mod util;

pub mod kernels;

pub mod data;

pub mod metric;
pub mod sampling;

pub mod criterion;
pub mod tree;

pub mod predict;
pub mod search;

pub mod grow;
pub mod model;

pub mod objective;
pub mod task;

pub mod learner;

pub mod explain;
pub mod format;

#[cfg(feature = "python")]
mod python;
