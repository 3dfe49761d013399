//! Finding the best split of each node, and dividing its rows.
//!
//! There are two searches behind one [`Splitter`] trait. [`ranked`] serves trees and forests, and
//! [`histogram`] serves gradient boosting. The files at this level hold what they share: the rules
//! for missing values and for the size of leaves, and the ways to keep track of each node's rows.

mod code_condition;
pub mod histogram;
mod node_bins;
mod node_rows;
pub mod ranked;
mod row_partition;
mod rules;
mod split;
mod splitter;

pub(crate) use node_bins::NodeBins;
pub use node_rows::{BagRows, NodeRows};
pub use row_partition::{PreparedSplit, RowPartition};
pub use rules::RowLimits;
pub(crate) use rules::is_lighter;
pub(crate) use split::CodeCut;
pub use split::Split;
pub use splitter::{NewLeaf, PendingSplit, Splitter};
