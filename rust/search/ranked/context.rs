//! What is fixed while one tree grows.

use serde::{Deserialize, Serialize};

use crate::data::CodedTable;
use crate::kernels::{Cpu, GainRounder};
use crate::sampling::Bag;
use crate::search::RowLimits;
use crate::util::parallel::Control;

/// Which splits are allowed, and how they are looked for.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SplitRules {
    /// The rows that a node and its children need.
    pub rows: RowLimits,
    /// The share of the bag's weight that each child needs.
    pub min_weight_fraction_leaf: f64,
    /// The most bins that a node forms of a column's values. Without it the search is exact.
    pub max_bins: Option<u32>,
    /// Whether each feature offers one random split, as in extra trees, rather than its best.
    pub random_splits: bool,
    /// Whether a node whose drawn features have no split becomes a leaf, rather than drawing more.
    pub draws_once: bool,
    /// Whether a factor of many levels has the gain taken off that it would get by chance.
    pub discount_levels: bool,
}

/// What all searches within one tree share.
#[derive(Clone, Copy)]
pub struct SearchContext<'a> {
    /// The features.
    pub table: &'a CodedTable,
    /// The labels, the weights and the numbers of draws.
    pub bag: Bag<'a>,
    /// The weight of the whole bag.
    pub bag_weight: f64,
    /// Whether a row of weight 3 is as much evidence as three rows.
    pub weights_are_repeats: bool,
    /// The rows of the whole fit, with any such repeats. `table` may be a copy of only some.
    pub n_training_rows: f64,
    /// A node with no more weighted impurity than this is not searched.
    pub min_impurity: f64,
    /// The settings.
    pub rules: &'a SplitRules,
    /// The instruction set.
    pub cpu: Cpu,
    /// Checked every few columns.
    pub control: &'a Control,
}

impl SearchContext<'_> {
    /// Whether a node of these rows is large enough to be split.
    #[inline]
    pub(super) fn has_enough_rows(&self, rows: &[u32]) -> bool {
        let limits = self.rules.rows;
        limits.allow_node(rows.len() as u64) || limits.allow_node(self.bag.count(rows))
    }

    /// The gain at which the search of a node can stop: no split can remove more than the whole
    /// impurity. It is minus infinity for a node that is not to be searched at all.
    #[inline]
    pub(super) fn enough_gain(&self, impurity: f64) -> f64 {
        let perfect = GainRounder::for_impurity(impurity).round(impurity);
        if impurity <= self.min_impurity { f64::NEG_INFINITY } else { perfect }
    }
}
