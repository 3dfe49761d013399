//! Cost-complexity pruning, with the meaning that `cp` has in rpart.
//!
//! A tree's risk is its training loss: squared error, or the cost of its decisions. Pruning at
//! `cp` gives the smallest subtree that minimises the risk plus `cp` × the root's risk per split.

mod complexity;
mod costs;
mod validate;

pub use complexity::{CpRow, Pruned, Pruning};
pub use costs::Regrets;
