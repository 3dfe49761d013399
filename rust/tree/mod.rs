//! A fitted tree: its shape, and what its leaves hold.

mod leaves;
mod node;
mod shape;

pub use leaves::{ClassLeaves, Leaves, MeanLeaf};
pub use node::{Node, Test, threshold_between};
pub use shape::{Tree, TreeBuilder};
