//! What the grower asks of a search, and the searches that visit a node's rows.

mod candidate;
mod factor;
mod leaf_limits;
mod node;
mod ordered;
mod rows;
mod slots;
mod threaded;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub(crate) use factor::{FEW_LEVELS, levels_test};
pub use node::{FeatureDraw, NodeSearch, Problem};
pub(crate) use ordered::threshold_test;
pub use rows::{BagRows, NodeRows};
pub(crate) use slots::Slotted;
pub use threaded::ThreadedSearch;

use crate::criterion::Impurity;
use crate::data::CodedTable;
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
    /// For a threshold, a code that parts the node's rows as it does: those up to it go left.
    pub last_left_code: u32,
    /// The fall in weighted impurity.
    pub gain: f64,
}

/// A leaf and the split that was found for it.
pub struct Planned {
    /// The leaf's node id.
    pub id: u32,
    /// Its depth.
    pub depth: u32,
    /// The split.
    pub split: Split,
}

/// The training rows of one tree, as the grower sees them. It sets their layout in memory.
pub trait Splitter {
    /// Appends a plan for each of the new leaves `(id, depth)` that has an allowed split.
    /// They are the root, or pairs of siblings.
    fn find(&mut self, leaves: &[(u32, u32)], found: &mut Vec<Planned>) -> Result<()>;

    /// Divides the rows of the leaves that `tree` has just split, in this order.
    fn divide(&mut self, tree: &Tree, made: &[Planned]);
}

/// Searches nodes by visiting their rows.
pub trait Search {
    /// Appends the best split, if any, of each node in turn. A node is a range of `rows`.
    fn find(
        &mut self,
        rows: &[u32],
        nodes: &[Range<usize>],
        splits: &mut Vec<Option<Split>>,
    ) -> Result<()>;
}

/// A [`Splitter`] with one list of rows, for a [`Search`].
pub struct RowSplitter<'a, S> {
    table: &'a CodedTable,
    search: S,
    /// The rows, by node.
    pub rows: BagRows,
    ranges: Vec<Range<usize>>,
    splits: Vec<Option<Split>>,
}

impl<'a, S> RowSplitter<'a, S> {
    /// Starts with all `rows` in the root.
    pub fn new(table: &'a CodedTable, search: S, rows: BagRows) -> Self {
        Self { table, search, rows, ranges: Vec::new(), splits: Vec::new() }
    }
}

impl<S: Search> Splitter for RowSplitter<'_, S> {
    #[inline]
    fn find(&mut self, leaves: &[(u32, u32)], found: &mut Vec<Planned>) -> Result<()> {
        let learners = &self.rows.learners;
        self.ranges.clear();
        self.ranges.extend(leaves.iter().map(|&(id, _)| learners.range(id)));
        self.search.find(learners.all(), &self.ranges, &mut self.splits)?;
        for (&(id, depth), split) in leaves.iter().zip(self.splits.drain(..)) {
            found.extend(split.map(|split| Planned { id, depth, split }));
        }
        Ok(())
    }

    #[inline]
    fn divide(&mut self, tree: &Tree, made: &[Planned]) {
        self.rows.divide(self.table, tree, made);
    }
}
