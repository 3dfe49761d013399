//! Single trees and bagged ensembles. A single tree is a forest of one, grown on every row.

mod bags;
mod derive;
mod fit;
mod fitted;
mod quantiles;
mod training;

pub use bags::Bags;
pub use fit::ForestJob;
pub use fitted::{Forest, TrainingData};
pub use quantiles::RANK_COLUMNS;
pub(crate) use training::{LeafSamples, TrainingState};
