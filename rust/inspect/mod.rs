//! What can be read from a fitted model.

mod importance;
mod nodes;

pub use importance::{impurity_decreases, split_counts};
pub use nodes::NodeStats;
