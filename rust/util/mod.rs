//! Plumbing that knows nothing of trees.

pub mod all_reduce;
pub mod error;
pub mod limits;
pub mod memory;
pub mod parallel;
pub mod rng;
