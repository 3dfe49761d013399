//! Ways to search a node for its best split.

mod candidate;
mod factor;
mod leaf_limits;
mod node;
mod ordered;
mod slots;
mod threaded;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use node::{FeatureDraw, NodeSearch, Problem};
pub use threaded::ThreadedSearch;

use crate::criterion::Impurity;
use crate::error::Result;
use crate::tree::Test;

/// Which splits are allowed, and how they are looked for.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SplitRules {
    /// The measure for classes. Numbers are always scored by squared error.
    pub impurity: Impurity,
    /// The draws that a node needs to be split.
    pub min_samples_split: u32,
    /// The draws that each child needs.
    pub min_samples_leaf: u32,
    /// The share of the bag's weight that each child needs.
    pub min_weight_fraction_leaf: f64,
    /// The most groups that a node forms of a column's values. Without it the search is exact.
    pub max_bins: Option<u32>,
    /// Whether each feature offers one random split rather than its best.
    pub random_splits: bool,
    /// Whether a factor of many levels is charged for what they would gain by chance.
    pub discount_levels: bool,
}

/// The split chosen for a node.
#[derive(Clone, Debug)]
pub struct Split {
    /// The column to test.
    pub feature: u32,
    /// The test.
    pub test: Test,
    /// For a threshold, the highest code on the left among the node's rows.
    pub last_left_code: u32,
    /// The fall in weighted impurity.
    pub gain: f64,
}

/// Finds splits for the grower.
pub trait Search {
    /// Appends the best split, if any, of each node in turn. A node is a range of `rows`.
    fn find(
        &mut self,
        rows: &[u32],
        nodes: &[Range<usize>],
        splits: &mut Vec<Option<Split>>,
    ) -> Result<()>;
}
