//! Growing and pruning one classification or regression tree, alone or as a member of a forest.

mod decimals;
mod leaf_rows;
mod pruning;
mod settings;
mod subtrees;
mod trainer;

pub(crate) use decimals::shorten_thresholds;
pub(crate) use leaf_rows::LeafRows;
pub use pruning::{CpRow, Pruned, Pruning};
pub use settings::{Bagging, ForestKind, ForestSettings};
pub(crate) use trainer::{FeatureOrder, ForestTrainer, TrainedTree, TrainingRows};
