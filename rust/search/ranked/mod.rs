//! The search of trees and forests, whose cost follows the rows in a node.
//!
//! Each column is coded once, by the ranks of its values. A node is then searched in one of three
//! ways, which find the same splits unless `max_bins` merges values:
//!
//! - In a large node, up to eight columns of bytes fill their histograms in one pass over the rows.
//! - Small nodes go eight at a time to a vector kernel, if the criterion has one.
//! - Otherwise the node gathers its rows' codes in one column, and gives bins to just those.
//!
//! Each node has its own random streams, so nodes can be searched in any order.

mod byte_columns;
mod byte_queue;
mod candidate;
mod column;
mod context;
mod factor;
mod feature_draw;
mod feature_search;
mod gathered;
mod leaf_limits;
mod node_search;
mod open_node;
mod random_threshold;
mod small_nodes;
mod splitter;
mod threaded;
mod threshold;

pub use context::{SearchContext, SplitRules};
pub use feature_draw::FeatureDraw;
pub use feature_search::{NodeScan, SplitCriteria};
pub use node_search::{NodeSearch, SearchBuffers};
pub use open_node::{NodeState, OpenNode};
pub use small_nodes::{SmallNodeInput, SmallNodeLabels};
pub use splitter::{BatchSearch, RankedSplitter};
pub use threaded::ThreadedSearch;
