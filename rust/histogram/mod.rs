//! The search for Newton boosting: histograms of gradients and Hessians in fixed point.
//!
//! Columns are grouped in panels, and a panel of a pair of siblings is one task. It adds up the
//! smaller sibling, subtracts that from the parent, and scans both while they are in the cache.

mod block;
mod bundle;
mod family;
mod levels;
mod narrow;
mod newton;
mod noise;
mod panel;
mod pool;
mod problem;
mod quantum;
mod rules;
mod scan;
mod splitter;
mod task;

pub use newton::Penalty;
pub use panel::{Panel, panels, panels_for_peers};
pub use problem::TreeProblem;
pub use quantum::{Magnitudes, Quantum};
pub use rules::HistogramRules;
pub use splitter::HistogramSplitter;
pub use task::Workspace;

/// A list that mostly has one or two items, as for each output, and then needs no allocation.
type Few<T> = smallvec::SmallVec<T, 2>;
