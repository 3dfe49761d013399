//! What every fitted model is at heart: trees whose leaves add up.

mod byte_columns;
mod bytewise;
mod entries;
mod member;
mod stats;
mod top;
mod trees;

pub use entries::NodeEntries;
pub use member::{Member, Voting};
pub use stats::NodeStats;
pub use trees::Trees;
