//! A leaf that is being searched, and what it inherits from its parent.

use std::ops::Range;

use crate::search::{BagRows, NewLeaf, PendingSplit, Split};
use crate::util::rng::NodeRng;

/// A leaf that is about to be searched.
#[derive(Clone)]
pub struct OpenNode {
    /// Its id and its depth.
    pub leaf: NewLeaf,
    /// Its part of the tree's list of rows.
    pub rows: Range<u32>,
    /// What it inherits. The search adds to that.
    pub state: NodeState,
}

/// What a node passes on to its children.
#[derive(Clone, Copy, Default)]
pub struct NodeState {
    /// Seeds its draws. It depends only on the path from the root.
    pub(super) seed: u64,
    /// Features that have a single value in the node, and so need not be searched again.
    pub(super) constant: FeatureSet,
    /// Features whose values in the node span too few buckets for their coarse coding to serve.
    pub(super) needs_fine_codes: FeatureSet,
}

impl NodeState {
    /// The stream that draws the node's features.
    #[inline]
    pub(super) fn feature_rng(&self) -> NodeRng {
        NodeRng::of_node(self.seed)
    }

    /// The stream that draws a feature's random split. Every way to search gets the same one.
    #[inline]
    pub(super) fn split_rng(&self, feature: u32) -> NodeRng {
        NodeRng::of_node(self.seed.rotate_left(32) ^ u64::from(feature))
    }
}

impl OpenNode {
    /// The root of a tree of these rows.
    pub fn root(rows: &BagRows, seed: u64) -> Self {
        let state = NodeState { seed, ..NodeState::default() };
        Self { leaf: NewLeaf::default(), rows: rows.in_bag.range(0), state }
    }

    /// Its rows, out of the tree's whole list.
    #[inline]
    pub(super) fn rows_among<'a>(&self, rows: &'a [u32]) -> &'a [u32] {
        &rows[self.rows.start as usize..self.rows.end as usize]
    }

    #[inline]
    pub(super) fn with_split(&self, split: Split) -> PendingSplit<NodeState> {
        PendingSplit { leaf: self.leaf, n_rows: self.rows.len(), state: self.state, split }
    }
}

/// A set that can hold only the first 128 features, so that it is cheap to copy. It merely saves
/// work: what it cannot hold, the search finds out again.
#[derive(Clone, Copy, Default)]
pub(super) struct FeatureSet([u64; 2]);

impl FeatureSet {
    #[inline]
    pub fn insert(&mut self, feature: u32) {
        self.insert_if(feature, true);
    }

    #[inline]
    pub fn insert_if(&mut self, feature: u32, belongs: bool) {
        if let Some(word) = self.0.get_mut(feature as usize / 64) {
            *word |= u64::from(belongs) << (feature % 64);
        }
    }

    pub fn add_all(&mut self, other: Self) {
        self.0 = [0, 1].map(|word| self.0[word] | other.0[word]);
    }

    #[inline]
    pub fn contains(&self, feature: u32) -> bool {
        self.0.get(feature as usize / 64).is_some_and(|word| word >> (feature % 64) & 1 == 1)
    }
}
