//! The search of gradient boosting: histograms of quantized gradients and Hessians.
//!
//! Columns are binned once and stored in [`FeatureGroup`]s. One task takes one group for a pair of
//! sibling nodes. It builds the histogram of the smaller sibling, subtracts that from the parent's
//! to get the other's, and scans both while they are in the cache. A scan first scores all cuts
//! roughly in 32-bit vectors, and then scores exactly only the few that might be the best.

mod buffers;
mod bundle;
mod bundle_block;
mod byte_column;
mod context;
mod cumulative;
mod distributed;
mod factor;
mod feature_group;
mod gradient_scale;
mod group_search;
mod newton;
mod penalty;
mod pool;
mod rules;
mod scan;
mod short_vec;
mod sibling_pair;
mod splitter;
mod variance;

pub use buffers::HistogramBuffers;
pub use context::HistogramContext;
pub use distributed::all_reduce_histograms;
pub use feature_group::{FeatureGroup, group_features, group_features_by_position};
pub use gradient_scale::{GradientScale, Magnitudes, Quantized};
pub use penalty::{Penalty, ValueBounds};
pub use rules::HistogramRules;
pub use splitter::HistogramSplitter;
