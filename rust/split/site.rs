//! Handing a tree's nodes to a search that visits their rows.

use std::ops::Range;

use super::{BagRows, Planned, Split, Splitter};
use crate::data::CodedTable;
use crate::error::Result;
use crate::kernels::FEW_ROWS;
use crate::rng::NodeRng;
use crate::tree::Tree;

/// A leaf that is about to be searched.
#[derive(Clone)]
pub struct Site {
    /// Its id.
    pub id: u32,
    /// Its depth.
    pub depth: u32,
    /// Its part of the tree's rows.
    pub rows: Range<u32>,
    /// What its ancestors left it. The search adds to that.
    pub heritage: Heritage,
}

/// What a node passes on to its children.
#[derive(Clone, Copy, Default)]
pub struct Heritage {
    /// Seeds its draws. It follows from the path alone, so nodes can be searched in any order.
    pub(super) seed: u64,
    /// Features with a single value.
    pub(super) constant: FeatureSet,
    /// Features whose values span too few coarse buckets.
    pub(super) narrow: FeatureSet,
}

impl Heritage {
    /// The stream that draws the node's features.
    #[inline]
    pub(super) fn feature_rng(&self) -> NodeRng {
        NodeRng::of_node(self.seed)
    }

    /// The stream that draws a feature's random split, whichever search asks for it.
    #[inline]
    pub(super) fn split_rng(&self, feature: u32) -> NodeRng {
        NodeRng::of_node(self.seed.rotate_left(32) ^ u64::from(feature))
    }
}

impl Site {
    /// The root of a tree of these rows.
    pub fn root(rows: &BagRows, seed: u64) -> Self {
        Self {
            id: 0,
            depth: 0,
            rows: rows.learners.range(0),
            heritage: Heritage { seed, ..Heritage::default() },
        }
    }

    /// Its rows, out of all of the tree's.
    #[inline]
    pub(super) fn rows_among<'a>(&self, rows: &'a [u32]) -> &'a [u32] {
        &rows[self.rows.start as usize..self.rows.end as usize]
    }

    #[inline]
    pub(super) fn plan(&self, split: Split) -> Planned {
        let Self { id, depth, heritage, .. } = *self;
        Planned { id, depth, n_rows: self.rows.len(), heritage, split }
    }
}

/// A set that holds only the first features. Of the others, a search finds out again.
#[derive(Clone, Copy, Default)]
pub(super) struct FeatureSet([u64; 2]);

impl FeatureSet {
    #[inline]
    pub(super) fn insert(&mut self, feature: u32) {
        self.insert_if(feature, true);
    }

    #[inline]
    pub(super) fn insert_if(&mut self, feature: u32, belongs: bool) {
        if let Some(word) = self.0.get_mut(feature as usize / 64) {
            *word |= u64::from(belongs) << (feature % 64);
        }
    }

    pub(super) fn add_all(&mut self, other: Self) {
        self.0 = [0, 1].map(|word| self.0[word] | other.0[word]);
    }

    #[inline]
    pub(super) fn contains(&self, feature: u32) -> bool {
        self.0.get(feature as usize / 64).is_some_and(|word| word >> (feature % 64) & 1 == 1)
    }
}

/// Searches nodes by visiting their rows.
pub trait Search {
    /// Appends a plan for each of the `sites` that has an allowed split.
    fn find(&mut self, rows: &[u32], sites: &mut [Site], found: &mut Vec<Planned>) -> Result<()>;
}

/// The positions of the sites of more than one row, with small ones of equal size together.
/// Every loop over their rows then ends where the processor expects it to.
pub(super) fn order_by_size(sites: &[Site], order: &mut Vec<u32>) {
    let class = |site: &Site| site.rows.len().min(FEW_ROWS + 1);
    let mut starts = [0u32; FEW_ROWS + 2];
    sites.iter().for_each(|site| starts[class(site)] += 1);
    starts.iter_mut().fold(0, |sum, start| sum + std::mem::replace(start, sum));
    let n_single = starts[2] as usize;
    order.resize(sites.len(), 0);
    for (position, site) in (0..).zip(sites) {
        order[starts[class(site)] as usize] = position;
        starts[class(site)] += 1;
    }
    order.drain(..n_single);
}

/// A [`Splitter`] with one list of rows, for a [`Search`].
pub struct RowSplitter<'a, S> {
    table: &'a CodedTable,
    search: S,
    /// The rows, by node.
    pub rows: BagRows,
    /// The newest leaves, in the order of their ids.
    sites: Vec<Site>,
    /// Leaves of these sizes are not searched, but set aside.
    pub sizes_to_postpone: Range<usize>,
    /// Those leaves.
    pub postponed: Vec<Site>,
}

impl<'a, S> RowSplitter<'a, S> {
    /// Starts from one leaf.
    pub fn new(table: &'a CodedTable, search: S, rows: BagRows, leaf: Site) -> Self {
        Self {
            table,
            search,
            rows,
            sites: vec![leaf],
            sizes_to_postpone: 0..0,
            postponed: Vec::new(),
        }
    }
}

impl<S: Search> Splitter for RowSplitter<'_, S> {
    fn find(&mut self, leaves: &[(u32, u32)], found: &mut Vec<Planned>) -> Result<()> {
        if leaves.len() < self.sites.len() {
            self.sites.retain(|site| leaves.binary_search(&(site.id, site.depth)).is_ok());
        }
        if !self.sizes_to_postpone.is_empty() {
            let is_postponed = |site: &mut Site| self.sizes_to_postpone.contains(&site.rows.len());
            self.postponed.extend(self.sites.extract_if(.., is_postponed));
        }
        self.search.find(self.rows.learners.all(), &mut self.sites, found)
    }

    fn divide(&mut self, tree: &Tree, made: &[Planned]) {
        self.rows.divide(self.table, tree, made);
        self.sites.clear();
        for &Planned { id, depth, heritage, .. } in made {
            let (left, mut seeds) =
                (tree.nodes()[id as usize].left(), NodeRng::of_node(!heritage.seed));
            for id in [left, left + 1] {
                let heritage = Heritage { seed: seeds.bits(), ..heritage };
                self.sites.push(Site {
                    id,
                    depth: depth + 1,
                    rows: self.rows.learners.range(id),
                    heritage,
                });
            }
        }
    }
}
