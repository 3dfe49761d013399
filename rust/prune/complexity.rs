//! The `cp` at which each split is pruned away, and the trees that are left.

use std::collections::BinaryHeap;

use serde::Serialize;

use super::Regrets;
use crate::criterion::Impurity;
use crate::data::Key;
use crate::error::Result;
use crate::model::{Member, NodeStats};
use crate::predict::Decision;
use crate::tree::{ClassLeaves, Leaves, MeanLeaf, Tree, TreeBuilder};

/// Values of `cp` that differ by less than this share are one value, parted only by rounding.
const TOLERANCE: f64 = 1e-10;

/// One of the nested subtrees.
#[derive(Serialize)]
pub struct CpRow {
    /// The least `cp` that gives it.
    pub cp: f64,
    /// Its size.
    pub n_splits: usize,
    /// Its risk, as a share of the root's.
    pub rel_error: f64,
}

/// A tree after pruning.
pub struct Pruned {
    /// The tree.
    pub member: Member,
    /// For each old leaf, the number of the leaf that it is part of.
    pub new_leaves: Vec<u32>,
    /// For each leaf, the id that it had.
    pub old_ids: Vec<u32>,
}

/// A tree with the risk and the complexity of each node.
pub struct Pruning<'a> {
    pub(super) member: &'a Member,
    pub(super) stats: NodeStats,
    pub(super) regrets: Regrets,
    decision: &'a Decision,
    risk: Vec<f64>,
    /// The `cp` from which each node is a leaf or is gone. It never exceeds the parent's.
    pub(super) complexity: Vec<f64>,
}

impl<'a> Pruning<'a> {
    /// Analyses a tree of `width` outputs that decides by `decision`.
    pub fn new(member: &'a Member, width: usize, decision: &'a Decision) -> Result<Self> {
        let stats = NodeStats::measure(member, Impurity::Gini)?;
        let regrets = Regrets::new(decision, width);
        let risk = match member.leaves {
            Leaves::Classes(_) => {
                (0..stats.count.len()).map(|id| regrets.least(stats.value.of(id)).1).collect()
            }
            _ => stats.impurity.clone(),
        };
        let complexity = complexities(&member.tree, &risk);
        Ok(Self { member, stats, regrets, decision, risk, complexity })
    }

    /// The risk of the tree without splits.
    pub fn root_risk(&self) -> f64 {
        self.risk[0]
    }

    /// The subtrees, from the root alone to the one that `least_cp` gives.
    pub fn table(&self, least_cp: f64) -> Vec<CpRow> {
        let tree = &self.member.tree;
        let mut splits: Vec<usize> =
            tree.splits_in_order().into_iter().map(|id| id as usize).collect();
        splits.retain(|&id| self.survives(id, least_cp));
        splits.sort_by(|&a, &b| self.complexity[b].total_cmp(&self.complexity[a]));

        let (mut rows, mut n_splits, mut rel_error) = (Vec::new(), 0, 1.0);
        for together in splits.chunk_by(|&a, &b| !self.survives(a, self.complexity[b])) {
            rows.push(CpRow { cp: self.complexity[together[0]], n_splits, rel_error });
            let drop: f64 = together.iter().map(|&id| drop_in_risk(tree, &self.risk, id)).sum();
            n_splits += together.len();
            rel_error = f64::max(rel_error - drop / self.root_risk(), 0.0);
        }
        rows.push(CpRow { cp: least_cp, n_splits, rel_error });
        rows
    }

    /// The smallest of the best subtrees at `cp`.
    pub fn prune(&self, cp: f64) -> Pruned {
        let old = &self.member.tree;
        let mut builder = TreeBuilder::default();
        // The new id of each old node or of the leaf that absorbs it, and the reverse.
        let (mut new_ids, mut old_ids) = (vec![0; old.nodes().len()], vec![0]);
        for id in old.splits_in_order() {
            let (node, own) = (old.nodes()[id as usize], new_ids[id as usize]);
            let left = node.left() as usize;
            let mut children = [own; 2];
            if self.survives(id as usize, cp) {
                let new_left = builder.split(own, node.feature() as u32, &old.test(node)).left();
                children = [new_left, new_left + 1];
                old_ids.extend([left, left + 1]);
            }
            new_ids[left..left + 2].copy_from_slice(&children);
        }
        let tree = builder.finish();
        let number = |id: u32| tree.nodes()[new_ids[id as usize] as usize].leaf_number() as u32;
        let new_leaves = old.leaf_ids().into_iter().map(number).collect();
        let old_ids =
            Vec::from_iter(tree.leaf_ids().into_iter().map(|id| old_ids[id as usize] as u32));
        let leaves = self.leaves(old_ids.iter().map(|&id| id as usize));
        let width = self.regrets.n_classes();
        Pruned { member: Member::new(tree, leaves, width, self.decision), new_leaves, old_ids }
    }

    pub(super) fn survives(&self, id: usize, cp: f64) -> bool {
        self.complexity[id] > cp * (1.0 + TOLERANCE)
    }

    fn leaves(&self, ids: impl ExactSizeIterator<Item = usize>) -> Leaves {
        let NodeStats { count, weight, value, impurity, .. } = &self.stats;
        if !matches!(self.member.leaves, Leaves::Classes(_)) {
            let leaf = |id: usize| MeanLeaf {
                count: count[id],
                weight: weight[id],
                mean: self.stats.mean(id),
                squared_error: impurity[id],
            };
            return Leaves::Means(ids.map(leaf).collect());
        }
        let mut leaves = ClassLeaves::with_capacity(ids.len());
        for id in ids {
            let (classes, weights) = value.of(id);
            let entries = classes.iter().copied().zip(weights.iter().copied());
            leaves.push(count[id], entries.filter(|&(_, weight)| weight > 0.0));
        }
        Leaves::Classes(leaves)
    }
}

fn drop_in_risk(tree: &Tree, risk: &[f64], id: usize) -> f64 {
    let left = tree.nodes()[id].left() as usize;
    let drop = risk[id] - risk[left] - risk[left + 1];
    if drop > risk[id] * TOLERANCE { drop } else { 0.0 }
}

/// Weakest-link pruning in one pass upwards.
///
/// Each subtree keeps its groups of splits that fall together, by their drop in risk per split. A
/// split joins every group below it that would otherwise outlast it.
fn complexities(tree: &Tree, risk: &[f64]) -> Vec<f64> {
    let nodes = tree.nodes();
    let mut complexity = vec![0.0; nodes.len()];
    if risk[0] <= 0.0 {
        return complexity;
    }
    let mut groups: Vec<BinaryHeap<(Key, u32)>> = vec![BinaryHeap::new(); nodes.len()];
    for (id, node) in nodes.iter().enumerate().rev().filter(|(_, node)| !node.is_leaf()) {
        let left = node.left() as usize;
        let mut below = std::mem::take(&mut groups[left]);
        below.append(&mut std::mem::take(&mut groups[left + 1]));
        let (mut drop, mut size) = (drop_in_risk(tree, risk, id), 1);
        while let Some(&(per_split, n_splits)) = below.peek()
            && per_split.number() >= drop / f64::from(size)
        {
            drop += per_split.number() * f64::from(n_splits);
            size += n_splits;
            below.pop();
        }
        below.push((Key::of_number(drop / f64::from(size)), size));
        complexity[id] = drop / f64::from(size) / risk[0];
        groups[id] = below;
    }
    for (id, parent) in tree.parents().into_iter().enumerate() {
        complexity[id] = complexity[id].min(complexity[parent as usize]);
    }
    complexity
}
