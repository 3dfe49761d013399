//! A fitted tree: its shape, and what its leaves hold.

mod leaves;
mod node;
mod shape;

pub use leaves::{ClassLeaves, Leaves, MeanLeaf, MeanLeaves, StepLeaves};
pub use node::{Cases, NUMBERS, Node, OR_FACTORS, OR_MISSING, Test};
pub use shape::{Tree, TreeBuilder};
