//! One fitted tree: its structure, what its leaves hold, and what follows for its inner nodes.

mod class_leaves;
mod leaves;
mod mean_leaves;
mod member;
mod node;
mod node_stats;
mod node_values;
mod structure;
mod vector_leaves;

pub use class_leaves::ClassLeaves;
pub use leaves::Leaves;
pub use mean_leaves::{MeanLeaf, MeanLeaves};
pub use member::{Member, Voting};
pub use node::{Cases, NUMBERS, Node, OR_FACTORS, OR_MISSING, SplitCondition};
pub use node_stats::{NodeImpurities, NodeStats};
pub use node_values::NodeValues;
pub use structure::{Tree, TreeBuilder};
pub use vector_leaves::VectorLeaves;
