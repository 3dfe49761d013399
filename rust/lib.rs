//! Decision trees and their ensembles: the core of the `hornbeam` Python package.
//!
//! It is usable alone: describe the features as a [`data::Table`], then call
//! [`forest::Forest::fit`], or make a [`boost::Run`] and pass it to [`boost::boost`]. Work runs on
//! the current rayon pool. `examples/forest.rs` is a whole program.
//!
//! Each group of modules below imports only from the groups above it.

pub mod error;
pub mod kernels;
pub mod limits;
mod memory;
pub mod parallel;
pub mod peers;
pub mod rng;

pub mod criterion;
pub mod data;
pub mod sample;
pub mod tree;

pub mod predict;
pub mod split;

pub mod grow;
pub mod histogram;
pub mod loss;
pub mod model;

pub mod prune;

pub mod boost;
pub mod forest;

pub mod format;
pub mod inspect;

#[cfg(feature = "python")]
mod python;
