//! The state of one tree's search: its leaves' sums, bounds and histograms.

use std::mem::take;

use rayon::prelude::*;

use super::context::HistogramContext;
use super::distributed::all_reduce_histograms;
use super::feature_group::FeatureGroup;
use super::group_search::{GroupSearch, OpenLeaf};
use super::newton::NewtonScorer;
use super::penalty::ValueBounds;
use super::scan::BestSplit;
use super::short_vec::ShortVec;
use super::sibling_pair::{GroupResult, SiblingPair, best_of_groups};
use super::variance::GradientVariance;
use crate::data::CodedColumn;
use crate::kernels::GradHess;
use crate::search::{NewLeaf, PendingSplit, PreparedSplit, RowPartition, Split, Splitter};
use crate::tree::Tree;
use crate::util::all_reduce::AllReduce;
use crate::util::error::Result;
use crate::util::rng::Rng;

/// The most memory for histograms that are kept for subtraction. Beyond it, both children's are
/// built from their rows.
const MAX_KEPT_BYTES: usize = 128 << 20;
/// Less work than this, in cells and bins, would be finished before another thread could start on
/// it.
const MIN_SHARED_WORK: usize = 1 << 14;
/// The same for dividing rows, in rows times splits.
const MIN_ROWS_TO_DIVIDE: usize = 1 << 16;

#[derive(Default)]
struct NodeRecord<S> {
    parent: usize,
    totals: ShortVec<S>,
    bounds: ValueBounds,
    /// The different features that the nodes above it test, if interactions are limited.
    path: Vec<u32>,
    /// The sums of the left child under the pending split.
    left: ShortVec<S>,
    /// By feature group, if kept.
    histograms: ShortVec<Vec<S>>,
}

/// One feature group of one pair of siblings.
struct PairTask<'a, S: GradHess> {
    search: GroupSearch<'a, S>,
    pair: &'a SiblingPair<'a, S>,
    /// Their parent's histogram, if it was kept.
    parent: Option<Vec<S>>,
}

/// A leaf that has a split.
struct SearchedLeaf<S> {
    leaf: NewLeaf,
    best: BestSplit<S>,
    histograms: ShortVec<Vec<S>>,
}

/// The [`Splitter`] of gradient boosting. The rows lie in shards, which threads divide on their
/// own.
pub struct HistogramSplitter<'a, S: GradHess> {
    context: &'a HistogramContext<'a, S>,
    /// Those with any of the tree's features.
    feature_groups: Vec<&'a FeatureGroup>,
    shards: &'a mut [RowPartition],
    nodes: Vec<NodeRecord<S>>,
    variance: GradientVariance,
    rng: Rng,
    /// How many more leaves may keep their histograms.
    room: usize,
    gains: Vec<f64>,
}

impl<'a, S: GradHess> HistogramSplitter<'a, S> {
    /// Starts from the roots of `shards`, whose rows in the bag add up to `totals`.
    pub fn new(
        context: &'a HistogramContext<'a, S>,
        shards: &'a mut [RowPartition],
        totals: Vec<S>,
        rng: Rng,
    ) -> Self {
        let in_tree = mask(context.table.columns.len(), context.features);
        let is_used = |feature_group: &&FeatureGroup| {
            feature_group.columns.iter().any(|column| in_tree[column.feature])
        };
        let feature_groups: Vec<&FeatureGroup> =
            context.feature_groups.iter().filter(is_used).collect();
        let n_bins: usize = feature_groups.iter().map(|feature_group| feature_group.n_bins).sum();
        let room = MAX_KEPT_BYTES / (n_bins * size_of_val(&totals[..])).max(1);
        let bounds = ValueBounds::symmetric(context.max_leaf_value);
        let mut nodes = Vec::with_capacity(128);
        nodes.push(NodeRecord { totals: totals.into(), bounds, ..NodeRecord::default() });
        Self {
            context,
            feature_groups,
            shards,
            nodes,
            variance: GradientVariance::new(),
            rng,
            room,
            gains: Vec::new(),
        }
    }

    /// The gain of each split that was made.
    pub fn finish(mut self) -> Vec<f64> {
        let kept = self.nodes.iter_mut().flat_map(|node| take(&mut node.histograms));
        self.context.buffers.pool.give(kept);
        self.gains
    }

    fn n_rows(&self, id: u32) -> usize {
        match self.nodes[id as usize].totals[0].count(self.context.scale.count_bits) {
            Some(count) => count as usize,
            None => self.shards.iter().map(|shard| shard.count(id)).sum(),
        }
    }

    /// The root or two siblings, unless none may be split. Keeping their histograms takes `room`.
    fn pair(
        &self,
        siblings: &[NewLeaf],
        room: &mut usize,
        rng: &mut Rng,
    ) -> Option<SiblingPair<'_, S>> {
        let mut leaves =
            ShortVec::from_iter(siblings.iter().map(|leaf| self.open_leaf(leaf.id, rng)));
        if !leaves.iter().any(|leaf| leaf.may_split) {
            return None;
        }
        leaves.sort_by_key(|leaf| self.n_rows(leaf.id));
        let depth = siblings[0].depth;
        let keeps_histograms = *room >= leaves.len()
            && self.context.max_depth.is_none_or(|deepest| depth + 1 < deepest);
        *room -= if keeps_histograms { leaves.len() } else { 0 };
        Some(SiblingPair {
            n_rows_to_add: self.n_rows(leaves[0].id),
            leaves,
            depth,
            keeps_histograms,
        })
    }

    fn open_leaf(&self, id: u32, rng: &mut Rng) -> OpenLeaf<'_, S> {
        let (rules, node) = (self.context.rules, &self.nodes[id as usize]);
        let newton = NewtonScorer::new(self.context, &node.totals, node.bounds);

        let may_split = newton.may_split() && rules.rows.allow_node(self.n_rows(id) as u64);
        OpenLeaf { id, newton, may_split, allowed: self.allowed(node, rng), seed: rng.bits() }
    }

    /// The features that a node may test, unless that is all of them.
    fn allowed(&self, node: &NodeRecord<S>, rng: &mut Rng) -> Option<Vec<bool>> {
        let HistogramContext { rules, features, table, .. } = *self.context;
        let n_features = table.columns.len();
        let interacting = rules.allowed_below(&node.path);
        if interacting.is_none() && rules.features_per_split.min(features.len()) == n_features {
            return None;
        }
        let mut features = features.to_vec();
        if let Some(interacting) = interacting {
            let grouped = mask(n_features, interacting);
            features.retain(|&feature| grouped[feature as usize]);
        }
        let count = rules.features_per_split.min(features.len());
        Some(mask(n_features, rng.choose(&mut features, count)))
    }

    /// Searches every feature group of every pair, and returns groups × pairs of results.
    /// `inherited` has each pair's parent's histograms, if they were kept.
    fn search(
        &self,
        pairs: &[SiblingPair<S>],
        inherited: &mut [ShortVec<Vec<S>>],
    ) -> Result<Vec<[GroupResult<S>; 2]>> {
        let (groups, n_threads) = (&self.feature_groups, rayon::current_num_threads());
        let n_rows: usize = pairs.iter().map(|pair| pair.n_rows_to_add).sum();
        let cost =
            |group: &&FeatureGroup| n_rows * group.cells_per_row() + 2 * pairs.len() * group.n_bins;
        let uses_threads =
            n_threads > 1 && groups.iter().map(cost).sum::<usize>() >= MIN_SHARED_WORK;
        let grain =
            if uses_threads { (n_rows * groups.len() / n_threads).max(2048) } else { usize::MAX };

        // Tasks go group by group, so that a thread tends to get the histograms that it built.
        let (context, shards, variance) = (self.context, &*self.shards, &self.variance);
        let mut tasks = Vec::with_capacity(groups.len() * pairs.len());
        for (index, &group) in groups.iter().enumerate() {
            for (pair, histograms) in pairs.iter().zip(&mut *inherited) {
                let search = GroupSearch { context, shards, variance, group, grain };
                tasks.push(PairTask { search, pair, parent: histograms.get_mut(index).map(take) });
            }
        }
        let mut built = vec![Vec::new(); 2 * tasks.len()];
        if let Some(all_reduce) = context.all_reduce {
            self.build_distributed(all_reduce, pairs, &tasks, &mut built)?;
        }
        let run = |(task, built): (PairTask<S>, &mut [Vec<S>])| {
            context.control.check()?;
            Ok(task.pair.search(&task.search, task.parent, built))
        };
        if uses_threads {
            tasks.into_par_iter().zip(built.par_chunks_mut(2)).map(run).collect()
        } else {
            tasks.into_iter().zip(built.chunks_mut(2)).map(run).collect()
        }
    }

    /// Builds all histograms that cannot be found by subtraction before any is scanned, so that one
    /// exchange between the processes serves the whole level.
    fn build_distributed(
        &self,
        all_reduce: &AllReduce,
        pairs: &[SiblingPair<S>],
        tasks: &[PairTask<S>],
        built: &mut [Vec<S>],
    ) -> Result<()> {
        built.par_chunks_mut(2).zip(tasks).for_each(|(built, task)| {
            let leaves = task.pair.leaves.iter().take(if task.parent.is_some() { 1 } else { 2 });
            built.iter_mut().zip(leaves).for_each(|(own, leaf)| *own = task.search.build(leaf));
        });
        all_reduce_histograms(all_reduce, built)?;
        if self.context.table.columns.iter().any(CodedColumn::has_many_levels) {
            let ids =
                Vec::from_iter(pairs.iter().flat_map(|pair| &pair.leaves).map(|leaf| leaf.id));
            self.variance.share(self.context, self.shards, &ids, all_reduce)?;
        }
        Ok(())
    }

    /// Each leaf's best split over all groups, by node id. A leaf without one gives back its
    /// histograms, and the `room` that they took.
    fn best_splits(
        &self,
        pairs: &[SiblingPair<S>],
        results: &mut [[GroupResult<S>; 2]],
        room: &mut usize,
    ) -> Vec<SearchedLeaf<S>> {
        let mut searched = Vec::with_capacity(2 * pairs.len());
        for (index, pair) in pairs.iter().enumerate() {
            for (sibling, leaf) in pair.leaves.iter().enumerate() {
                let by_group = results[index..].iter_mut().step_by(pairs.len());
                let (best, histograms) = best_of_groups(by_group.map(|own| &mut own[sibling]));
                if let Some(best) = best {
                    let histograms =
                        if pair.keeps_histograms { histograms } else { ShortVec::new() };
                    searched.push(SearchedLeaf {
                        leaf: NewLeaf { id: leaf.id, depth: pair.depth },
                        best,
                        histograms,
                    });
                } else {
                    *room += usize::from(pair.keeps_histograms);
                    self.context.buffers.pool.give(histograms);
                }
            }
        }
        // A pair has its smaller sibling first. The order of the splits must not follow that, or a
        // row of weight 2 could give other node ids than two rows do.
        searched.sort_unstable_by_key(|own| own.leaf.id);
        searched
    }

    /// Records the two children that a split has made.
    fn add_children(&mut self, parent: usize, split: &Split) {
        let (rules, left) = (self.context.rules, take(&mut self.nodes[parent].left));
        let node = &self.nodes[parent];
        let right = node.totals.iter().zip(&left).map(|(&total, &left)| total - left).collect();
        let mut bounds = [node.bounds; 2];
        if !rules.monotone.is_empty() {
            let scorer = NewtonScorer::new(self.context, &node.totals, node.bounds);
            let [left_value, right_value] = scorer.child_values(left[0]);
            let direction = rules.direction_at(split.feature as usize, &split.condition);
            bounds = node.bounds.of_children(direction, left_value, right_value);
        }
        let mut path = node.path.clone();
        if rules.limits_interactions() && !path.contains(&split.feature) {
            path.push(split.feature);
        }
        for (totals, bounds) in [left, right].into_iter().zip(bounds) {
            self.nodes.push(NodeRecord {
                parent,
                totals,
                bounds,
                path: path.clone(),
                ..NodeRecord::default()
            });
        }
        self.variance.add_children(parent);
        self.gains.push(split.gain);
    }
}

impl<S: GradHess> Splitter for HistogramSplitter<'_, S> {
    type State = ();

    fn find(&mut self, leaves: &[NewLeaf], found: &mut Vec<PendingSplit<()>>) -> Result<()> {
        let of_parent = |siblings: &[NewLeaf]| {
            let parent = self.nodes[siblings[0].id as usize].parent;
            take(&mut self.nodes[parent].histograms)
        };
        let mut inherited = Vec::from_iter(leaves.chunks(2).map(of_parent));
        let mut room = self.room + inherited.iter().filter(|kept| !kept.is_empty()).count();

        let (mut rng, mut siblings) = (self.rng.clone(), leaves.chunks(2));
        let mut pairs = Vec::with_capacity(inherited.len());
        inherited.retain_mut(|histograms| {
            let pair = siblings.next().and_then(|own| self.pair(own, &mut room, &mut rng));
            if pair.is_none() {
                self.context.buffers.pool.give(take(histograms));
            }
            pair.map(|pair| pairs.push(pair)).is_some()
        });
        let mut results = self.search(&pairs, &mut inherited)?;
        let searched = self.best_splits(&pairs, &mut results, &mut room);
        drop(pairs);

        for SearchedLeaf { leaf, best: BestSplit { split, left, .. }, histograms } in searched {
            let node = &mut self.nodes[leaf.id as usize];
            (node.left, node.histograms) = (left, histograms);
            found.push(PendingSplit { leaf, n_rows: self.n_rows(leaf.id), state: (), split });
        }
        (self.rng, self.room) = (rng, room);
        Ok(())
    }

    fn divide(&mut self, tree: &Tree, made: &[PendingSplit<()>]) {
        let table = self.context.table;
        let splits =
            Vec::from_iter(made.iter().map(|own| PreparedSplit::new(table, tree, own.leaf.id)));
        let min_len = if table.n_rows * splits.len() < MIN_ROWS_TO_DIVIDE { usize::MAX } else { 1 };
        let shards = self.shards.par_iter_mut().with_min_len(min_len);
        shards.for_each(|shard| splits.iter().for_each(|split| shard.divide(split)));
        made.iter().for_each(|own| self.add_children(own.leaf.id as usize, &own.split));
    }
}

fn mask<'a>(n_features: usize, features: impl IntoIterator<Item = &'a u32>) -> Vec<bool> {
    let mut mask = vec![false; n_features];
    features.into_iter().for_each(|&feature| mask[feature as usize] = true);
    mask
}
