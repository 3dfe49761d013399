//! What the grower asks of a search, and the searches that visit a node's rows.

mod bytes;
mod candidate;
mod draw;
mod drawn;
mod factor;
mod few;
mod leaf_limits;
mod node;
mod ordered;
mod places;
mod rows;
mod rule;
mod site;
mod slots;
mod threaded;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use draw::FeatureDraw;
pub(crate) use factor::levels_test;
pub use node::{NodeSearch, Problem, SearchBuffers};
pub(crate) use ordered::threshold_test;
pub use places::{Fork, Places};
pub use rows::{BagRows, NodeRows};
pub use site::{Heritage, RowSplitter, Search, Site};
pub(crate) use slots::Slotted;
pub use threaded::ThreadedSearch;

use crate::criterion::Impurity;
use crate::error::Result;
use crate::tree::{Test, Tree};

/// Which splits are allowed, and how they are looked for.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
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
    /// Whether a node is a leaf if its drawn features offer no split, rather than drawing on.
    pub draws_once: bool,
    /// Whether a factor of many levels is kept from gaining by chance.
    pub discount_levels: bool,
}

/// The split chosen for a node.
#[derive(Clone, Debug)]
pub struct Split {
    /// The column to test.
    pub feature: u32,
    /// The test.
    pub test: Test,
    /// For a threshold, codes that each part the node's rows as it does: those up to it go left.
    /// One of them parts all other rows so too.
    pub last_left_codes: Range<u32>,
    /// The fall in weighted impurity.
    pub gain: f64,
}

/// A leaf and the split that was found for it.
pub struct Planned {
    /// The leaf's node id.
    pub id: u32,
    /// Its depth.
    pub depth: u32,
    /// The number of its rows.
    pub n_rows: usize,
    /// What a search that visits the rows has learned there.
    pub heritage: Heritage,
    /// The split.
    pub split: Split,
}

/// The training rows of one tree, as the grower sees them. It sets their layout in memory.
pub trait Splitter {
    /// Appends a plan for each of the new leaves `(id, depth)` that has an allowed split.
    /// They are the root, or pairs of siblings in the order of their ids.
    fn find(&mut self, leaves: &[(u32, u32)], found: &mut Vec<Planned>) -> Result<()>;

    /// Divides the rows of the leaves that `tree` has just split, in this order.
    fn divide(&mut self, tree: &Tree, made: &[Planned]);
}
