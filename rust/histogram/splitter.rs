//! The state of one tree's search: its leaves' sums, bounds and histograms.

use std::mem::take;

use rayon::prelude::*;

use super::family::{Family, Outcome, best_of};
use super::newton::Newton;
use super::noise::Scatter;
use super::scan::Found;
use super::task::{Target, Task};
use super::{Few, HistogramRules, Panel, TreeProblem};
use crate::data::CodedColumn;
use crate::error::Result;
use crate::kernels::Sums;
use crate::rng::Rng;
use crate::split::{Fork, Places, Planned, Splitter};
use crate::tree::Tree;

/// Past this many bytes of histograms kept for subtraction, both children are added up.
const MAX_KEPT_BYTES: usize = 128 << 20;
/// Less work than this, in cells and bins, is done before another thread could start.
const MIN_SHARED_WORK: usize = 1 << 14;
/// The same for dividing, in rows times splits.
const MIN_ROWS_TO_DIVIDE: usize = 1 << 16;

#[derive(Default)]
struct Node<S> {
    parent: usize,
    totals: Few<S>,
    bounds: [f64; 2],
    /// The different features that the nodes above it test, if interactions are limited.
    path: Vec<u32>,
    /// The sums of the left child under the planned split.
    left: Few<S>,
    /// By panel, if kept.
    histograms: Few<Vec<S>>,
}

/// A [`Splitter`] whose rows lie in shards that threads divide on their own.
pub struct HistogramSplitter<'a, S: Sums> {
    problem: &'a TreeProblem<'a, S>,
    /// Those with any of the tree's features.
    panels: Vec<&'a Panel>,
    shards: &'a mut [Places],
    nodes: Vec<Node<S>>,
    scatter: Scatter,
    rng: Rng,
    /// How many more leaves may keep their histograms.
    room: usize,
    gains: Vec<f64>,
}

impl<'a, S: Sums> HistogramSplitter<'a, S> {
    /// Starts from the roots of `shards`, whose drawn rows add up to `totals`.
    pub fn new(
        problem: &'a TreeProblem<'a, S>,
        shards: &'a mut [Places],
        totals: Vec<S>,
        rng: Rng,
    ) -> Self {
        let in_tree = mask(problem.table.columns.len(), problem.features);
        let is_used = |panel: &&Panel| panel.columns.iter().any(|column| in_tree[column.feature]);
        let panels: Vec<&Panel> = problem.panels.iter().filter(is_used).collect();
        let n_bins: usize = panels.iter().map(|panel| panel.n_bins).sum();
        let room = MAX_KEPT_BYTES / (n_bins * size_of_val(&totals[..])).max(1);
        let bounds = [-problem.max_step, problem.max_step];
        let mut nodes = Vec::with_capacity(128);
        nodes.push(Node { totals: totals.into(), bounds, ..Node::default() });
        Self {
            problem,
            panels,
            shards,
            nodes,
            scatter: Scatter::new(),
            rng,
            room,
            gains: Vec::new(),
        }
    }

    /// The gain of each split that was made.
    pub fn finish(mut self) -> Vec<f64> {
        let kept = self.nodes.iter_mut().flat_map(|node| take(&mut node.histograms));
        self.problem.workspace.pool.give(kept);
        self.gains
    }

    fn n_rows(&self, id: u32) -> usize {
        match self.nodes[id as usize].totals[0].count(self.problem.quantum.count_bits) {
            Some(count) => count as usize,
            None => self.shards.iter().map(|shard| shard.count(id)).sum(),
        }
    }

    /// The root or two siblings, unless none may be split. Keeping their histograms takes `room`.
    fn family(
        &self,
        leaves: &[(u32, u32)],
        room: &mut usize,
        rng: &mut Rng,
    ) -> Option<Family<'_, S>> {
        let mut targets = Few::from_iter(leaves.iter().map(|&(id, _)| self.target(id, rng)));
        if !targets.iter().any(|target| target.may_split) {
            return None;
        }
        targets.sort_by_key(|target| self.n_rows(target.id));
        let depth = leaves[0].1;
        let keeps_histograms = *room >= leaves.len()
            && self.problem.max_depth.is_none_or(|deepest| depth + 1 < deepest);
        *room -= if keeps_histograms { leaves.len() } else { 0 };
        Some(Family { n_rows_to_add: self.n_rows(targets[0].id), targets, depth, keeps_histograms })
    }

    fn target(&self, id: u32, rng: &mut Rng) -> Target<'_, S> {
        let (rules, node) = (self.problem.rules, &self.nodes[id as usize]);
        let newton = Newton::new(self.problem, &node.totals, node.bounds);
        let needed = (rules.min_samples_split as usize).max(2 * rules.min_samples_leaf as usize);
        let may_split = newton.may_split() && self.n_rows(id) >= needed.max(2);
        Target { id, newton, may_split, allowed: self.allowed(node, rng), seed: rng.bits() }
    }

    /// The features that a node may test, unless that is all of them.
    fn allowed(&self, node: &Node<S>, rng: &mut Rng) -> Option<Vec<bool>> {
        let TreeProblem { rules, features, table, .. } = *self.problem;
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

    /// Searches every panel of every family. `inherited` has the parents' histograms, if kept.
    fn search(
        &self,
        families: &[Family<S>],
        inherited: &mut [Few<Vec<S>>],
    ) -> Result<Vec<Outcome<S>>> {
        let n_rows: usize = families.iter().map(|family| family.n_rows_to_add).sum();
        let cost =
            |panel: &&Panel| n_rows * panel.cells_per_row() + 2 * families.len() * panel.n_bins;
        let n_threads = rayon::current_num_threads();
        let is_shared =
            n_threads > 1 && self.panels.iter().map(cost).sum::<usize>() >= MIN_SHARED_WORK;
        let grain =
            if is_shared { (n_rows * self.panels.len() / n_threads).max(2048) } else { usize::MAX };

        // Panel by panel, so that a thread tends to meet its own histograms again.
        let mut tasks = Vec::with_capacity(self.panels.len() * families.len());
        for (index, &panel) in self.panels.iter().enumerate() {
            for (family, parent) in families.iter().zip(&mut *inherited) {
                tasks.push((panel, family, parent.get_mut(index).map(take)));
            }
        }
        let (problem, shards, scatter) = (self.problem, &*self.shards, &self.scatter);
        let task = |panel| Task { problem, shards, scatter, panel, grain };

        // With peers, all histograms of the level are built first, to travel in one message.
        let mut built = vec![Vec::new(); 2 * tasks.len()];
        if let Some(peers) = problem.peers {
            built.par_chunks_mut(2).zip(&tasks).for_each(|(built, (panel, family, parent))| {
                let targets = family.targets.iter().take(if parent.is_some() { 1 } else { 2 });
                built
                    .iter_mut()
                    .zip(targets)
                    .for_each(|(sums, target)| *sums = task(panel).build(target));
            });
            peers.add_sums(&mut built)?;
            if problem.table.columns.iter().any(CodedColumn::has_many_levels) {
                let targets = families.iter().flat_map(|family| &family.targets);
                scatter.share(
                    (problem, shards),
                    &Vec::from_iter(targets.map(|target| target.id)),
                    peers,
                )?;
            }
        }
        let run = |((panel, family, parent), built): ((_, &Family<S>, _), &mut [Vec<S>])| {
            problem.control.check()?;
            Ok(family.search(&task(panel), parent, built))
        };
        if is_shared {
            tasks.into_par_iter().zip(built.par_chunks_mut(2)).map(run).collect()
        } else {
            tasks.into_iter().zip(built.chunks_mut(2)).map(run).collect()
        }
    }
}

impl<S: Sums> Splitter for HistogramSplitter<'_, S> {
    fn find(&mut self, leaves: &[(u32, u32)], found: &mut Vec<Planned>) -> Result<()> {
        let pool = &self.problem.workspace.pool;
        let of_parent = |pair: &[(u32, u32)]| {
            let parent = self.nodes[pair[0].0 as usize].parent;
            take(&mut self.nodes[parent].histograms)
        };
        let mut inherited = Vec::from_iter(leaves.chunks(2).map(of_parent));
        let mut room = self.room + inherited.iter().filter(|kept| !kept.is_empty()).count();

        let (mut rng, mut pairs) = (self.rng.clone(), leaves.chunks(2));
        let mut families = Vec::with_capacity(inherited.len());
        inherited.retain_mut(|histograms| {
            let family = pairs.next().and_then(|pair| self.family(pair, &mut room, &mut rng));
            if family.is_none() {
                pool.give(take(histograms));
            }
            family.map(|family| families.push(family)).is_some()
        });
        let mut outcomes = self.search(&families, &mut inherited)?;

        let mut searched = Vec::with_capacity(leaves.len());
        for (index, family) in families.iter().enumerate() {
            for (member, target) in family.targets.iter().enumerate() {
                let (best, histograms) =
                    best_of(outcomes[index..].iter_mut().step_by(families.len()), member);
                match best {
                    Some(best) => {
                        let kept = if family.keeps_histograms { histograms } else { Few::new() };
                        searched.push((target.id, family.depth, best, kept));
                    }
                    None => {
                        room += usize::from(family.keeps_histograms);
                        pool.give(histograms);
                    }
                }
            }
        }
        drop(families);
        // Node ids must not depend on which sibling has fewer rows: weights may stand for rows.
        searched.sort_unstable_by_key(|entry| entry.0);
        for (id, depth, Found { split, left, .. }, histograms) in searched {
            let node = &mut self.nodes[id as usize];
            (node.left, node.histograms) = (left, histograms);
            found.push(Planned {
                id,
                depth,
                n_rows: self.n_rows(id),
                heritage: Default::default(),
                split,
            });
        }
        (self.rng, self.room) = (rng, room);
        Ok(())
    }

    fn divide(&mut self, tree: &Tree, made: &[Planned]) {
        let TreeProblem { table, rules, .. } = *self.problem;
        let forks = Vec::from_iter(made.iter().map(|planned| Fork::new(table, tree, planned.id)));
        let min_len = if table.n_rows * forks.len() < MIN_ROWS_TO_DIVIDE { usize::MAX } else { 1 };
        self.shards
            .par_iter_mut()
            .with_min_len(min_len)
            .for_each(|shard| forks.iter().for_each(|fork| shard.divide(fork)));

        for Planned { id, split, .. } in made {
            let parent = *id as usize;
            let left = take(&mut self.nodes[parent].left);
            let node = &self.nodes[parent];
            let right = node.totals.iter().zip(&left).map(|(&total, &left)| total - left).collect();
            let mut bounds = [node.bounds; 2];
            if !rules.monotone.is_empty() {
                let steps = Newton::new(self.problem, &node.totals, node.bounds).steps(left[0]);
                let direction = rules.direction_at(split.feature as usize, &split.test);
                bounds = HistogramRules::bounds_of_children(direction, steps, node.bounds);
            }
            let mut path = node.path.clone();
            if rules.limits_interactions() && !path.contains(&split.feature) {
                path.push(split.feature);
            }
            for (totals, bounds) in [left, right].into_iter().zip(bounds) {
                self.nodes.push(Node {
                    parent,
                    totals,
                    bounds,
                    path: path.clone(),
                    ..Node::default()
                });
            }
            self.scatter.add_children(parent);
            self.gains.push(split.gain);
        }
    }
}

fn mask<'a>(n_features: usize, features: impl IntoIterator<Item = &'a u32>) -> Vec<bool> {
    let mut mask = vec![false; n_features];
    features.into_iter().for_each(|&feature| mask[feature as usize] = true);
    mask
}
