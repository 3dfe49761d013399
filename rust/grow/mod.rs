//! The one grower of trees. It decides which splits are made and when, and sees no rows or labels.

mod frontier;
mod grower;

pub use frontier::GrowthOrder;
pub use grower::{SizeLimits, grow_subtree, grow_tree};
