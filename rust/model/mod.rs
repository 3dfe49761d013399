//! What every fitted model comes down to: an [`Ensemble`] of trees whose leaves add up.

mod builder;
mod ensemble;
mod link;
mod transform;

pub use builder::{EnsembleBuilder, SplitSpec};
pub use ensemble::{Ensemble, EnsembleLayout};
pub use link::{Link, two_probabilities};
pub use transform::{Aggregation, OutputTransform};
