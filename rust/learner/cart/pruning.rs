//! Cost-complexity pruning, with the meaning that `cp` has in rpart.
//!
//! A tree's risk is its loss on the training rows, as its task defines that. Pruning at `cp` gives
//! the smallest subtree that minimises the risk plus `cp` × the root's risk for each split. Those
//! subtrees are nested, so one number for each split describes them all: the `cp` at which it goes.

use std::collections::BinaryHeap;

use serde::Serialize;

use crate::data::{Key, Targets, select};
use crate::kernels::add_parts;
use crate::task::ForestTask;
use crate::tree::{Member, NodeStats, Tree, TreeBuilder};
use crate::util::error::Result;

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
    /// For each old leaf, the number of the leaf that it is now part of.
    pub new_leaves: Vec<u32>,
    /// For each leaf, the node id that it had.
    pub old_ids: Vec<u32>,
}

/// A tree with the risk and the complexity of each node.
pub struct Pruning<'a> {
    member: &'a Member,
    task: &'a dyn ForestTask,
    stats: NodeStats,
    risk: Vec<f64>,
    /// The `cp` from which each node is a leaf or is gone. It never exceeds the parent's.
    complexity: Vec<f64>,
}

impl<'a> Pruning<'a> {
    /// Analyses a tree that was grown for this task.
    pub fn new(member: &'a Member, task: &'a dyn ForestTask) -> Result<Self> {
        let stats = NodeStats::new(member)?;
        let risk = task.risks(member, &stats);
        let complexity = complexities(&member.tree, &risk);
        Ok(Self { member, task, stats, risk, complexity })
    }

    /// The risk of the tree without splits.
    pub fn root_risk(&self) -> f64 {
        self.risk[0]
    }

    /// The subtrees, from the root alone to the one that `least_cp` gives.
    pub fn table(&self, least_cp: f64) -> Vec<CpRow> {
        let tree = &self.member.tree;
        let mut splits = Vec::from_iter(tree.splits_in_order().into_iter().map(|id| id as usize));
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
            let mut children = [own; 2];
            if self.survives(id as usize, cp) {
                let new_left =
                    builder.split(own, node.feature() as u32, &old.condition(node)).left();
                children = [new_left, new_left + 1];
                old_ids.extend([node.left(), node.left() + 1]);
            }
            new_ids[node.left() as usize..][..2].copy_from_slice(&children);
        }
        let tree = builder.finish();
        let number = |id: u32| tree.nodes()[new_ids[id as usize] as usize].leaf_number() as u32;
        let new_leaves = old.leaf_ids().into_iter().map(number).collect();
        let old_ids = select(&old_ids, &tree.leaf_ids());
        let member = self.task.merge_leaves(tree, self.member, &self.stats, &old_ids);
        Pruned { member, new_leaves, old_ids }
    }

    /// For each of the descending `cps`: the weighted sums of the losses of some held-out rows, and
    /// of their squares. `leaf_ids` says where each row ends in the whole tree.
    pub fn held_out_losses(
        &self,
        leaf_ids: &[i64],
        targets: &Targets,
        cps: &[f64],
    ) -> Vec<[f64; 2]> {
        let (tree, by_node) = (&self.member.tree, self.losses_as_leaves(leaf_ids, targets));
        // From the first `cp` that a split survives, its children's losses replace its own.
        let mut changes = vec![[0.0; 2]; cps.len() + 1];
        for id in tree.splits_in_order().into_iter().map(|id| id as usize) {
            let left = tree.nodes()[id].left() as usize;
            let change = &mut changes[cps.partition_point(|&cp| !self.survives(id, cp))];
            for part in 0..2 {
                change[part] += by_node[left][part] + by_node[left + 1][part] - by_node[id][part];
            }
        }
        let mut sums = by_node[0];
        let apply = |&change: &[f64; 2]| {
            sums = add_parts(sums, change);
            sums
        };
        changes[..cps.len()].iter().map(apply).collect()
    }

    /// For each node, those two sums over the rows that pass it, if it were a leaf.
    fn losses_as_leaves(&self, leaf_ids: &[i64], targets: &Targets) -> Vec<[f64; 2]> {
        let (parents, predictions) =
            (self.member.tree.parents(), self.task.best_predictions(&self.stats));
        let (row_loss, mut by_node) = (self.task.row_loss(targets), vec![[0.0; 2]; parents.len()]);
        let parent = |&id: &usize| (id > 0).then(|| parents[id] as usize);
        for (row, &leaf) in leaf_ids.iter().enumerate() {
            for id in std::iter::successors(Some(leaf as usize), parent) {
                let (weight, loss) = (targets.weight(row), row_loss(row, predictions[id]));
                by_node[id] = add_parts(by_node[id], [weight * loss, weight * loss * loss]);
            }
        }
        by_node
    }

    fn survives(&self, id: usize, cp: f64) -> bool {
        self.complexity[id] > cp * (1.0 + TOLERANCE)
    }
}

fn drop_in_risk(tree: &Tree, risk: &[f64], id: usize) -> f64 {
    let left = tree.nodes()[id].left() as usize;
    let drop = risk[id] - risk[left] - risk[left + 1];
    if drop > risk[id] * TOLERANCE { drop } else { 0.0 }
}

/// Splits that are pruned away together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct SplitGroup {
    /// Their drop in risk for each split, as a key so that a heap can order it.
    drop_per_split: Key,
    n_splits: u32,
}

/// Weakest-link pruning in one pass from the leaves up.
///
/// Each subtree keeps a heap of its groups. A split cannot go before those below it, so it joins
/// every group below it whose drop per split is at least its own.
fn complexities(tree: &Tree, risk: &[f64]) -> Vec<f64> {
    let nodes = tree.nodes();
    let mut complexity = vec![0.0; nodes.len()];
    if risk[0] <= 0.0 {
        return complexity;
    }
    let mut groups: Vec<BinaryHeap<SplitGroup>> = vec![BinaryHeap::new(); nodes.len()];
    for (id, node) in nodes.iter().enumerate().rev().filter(|(_, node)| !node.is_leaf()) {
        let left = node.left() as usize;
        let mut below = std::mem::take(&mut groups[left]);
        below.append(&mut std::mem::take(&mut groups[left + 1]));
        let (mut drop, mut size) = (drop_in_risk(tree, risk, id), 1);
        while let Some(&SplitGroup { drop_per_split, n_splits }) = below.peek()
            && drop_per_split.number() >= drop / f64::from(size)
        {
            drop += drop_per_split.number() * f64::from(n_splits);
            size += n_splits;
            below.pop();
        }
        below.push(SplitGroup {
            drop_per_split: Key::of_number(drop / f64::from(size)),
            n_splits: size,
        });
        complexity[id] = drop / f64::from(size) / risk[0];
        groups[id] = below;
    }
    for (id, parent) in tree.parents().into_iter().enumerate() {
        complexity[id] = complexity[id].min(complexity[parent as usize]);
    }
    complexity
}
