//! What each tree loses on the rows that it left out when some columns are shuffled.

use super::importance::by_tree;
use crate::data::{Key, Labels, Table, Target};
use crate::error::{Result, ensure};
use crate::forest::Forest;
use crate::model::Member;
use crate::parallel::Control;
use crate::predict::Block;
use crate::prune::Regrets;
use crate::rng::{Purpose, Rng};
use crate::tree::Tree;

/// Trees × groups × (1 + classes): the rise in the mean loss, overall and within each class, when
/// the features of a group are shuffled together. It is NaN where a tree left out no such rows.
///
/// The loss is the squared error, or the error or cost of the tree's vote.
pub fn oob_permutation_losses(
    forest: &Forest,
    (table, target): (&Table, &Target),
    (groups, seed): (&[Vec<usize>], u64),
    control: &Control,
) -> Result<Vec<f64>> {
    let bags = forest.bags_of((table, Some(target)), "out-of-bag importance", control)?;
    let mut groups_of = vec![Vec::new(); table.kinds().len()];
    for (group, &feature) in
        groups.iter().enumerate().flat_map(|(g, all)| all.iter().map(move |f| (g, f)))
    {
        ensure!(feature < groups_of.len(), "there is no feature {feature}");
        groups_of[feature].push(group);
    }
    let n_classes = target.labels.n_classes().unwrap_or(0);
    let regrets = Regrets::new(&forest.settings().member_decision, n_classes);
    let all_rows = Block::of_all(table)?;

    by_tree(forest.trees(), groups.len() * (1 + n_classes), control, |index, member, output| {
        let rows = bags.left_out(index);
        let judge = Judge::new(member, target, &rows, &regrets);
        let mut block = all_rows.select(&rows);
        let leaves = block.leaf_ids(&member.tree).to_vec();
        let trips = trips_by_group(&member.tree, &leaves, &groups_of, groups.len());
        let mut rng = Rng::new(seed, index, Purpose::Shuffles);
        let mut donors = Vec::from_iter(0..rows.len() as u32);
        let mut ends = Vec::new();
        for ((features, trips), rises) in
            groups.iter().zip(trips).zip(output.chunks_mut(1 + n_classes))
        {
            control.check()?;
            let donors = rng.choose(&mut donors, trips.len());
            let lend = |block: &mut Block, key: &dyn Fn(usize, usize) -> Key| {
                for &feature in features {
                    (0..trips.len()).for_each(|trip| {
                        block.set(trips[trip].0 as usize, feature, key(trip, feature))
                    });
                }
            };
            let cell = |position: u32, feature: usize| {
                all_rows.row(rows[position as usize] as usize)[feature]
            };
            lend(&mut block, &|trip, feature| cell(donors[trip], feature));
            ends.resize(trips.len(), 0);
            block.finish_trips(
                &member.tree,
                |trip| (trips[trip].0 as usize, trips[trip].1),
                &mut ends,
            );
            lend(&mut block, &|trip, feature| cell(trips[trip].0, feature));
            let moves = trips
                .iter()
                .zip(&ends)
                .map(|(&(row, _), &end)| (row as usize, leaves[row as usize], end));
            judge.mean_rises(moves, rises);
        }
        Ok(())
    })
}

/// For each group, the rows whose path tests it, each with the first node that does.
/// Only those need to travel again, and only from there.
fn trips_by_group(
    tree: &Tree,
    leaves: &[u32],
    groups_of: &[Vec<usize>],
    n_groups: usize,
) -> Vec<Vec<(u32, u32)>> {
    // Each node points into linked lists of (group, its first node, next link), shared with its
    // ancestors. Link 0 is the end.
    let mut links = vec![(0, 0, 0)];
    let mut heads = vec![0; tree.nodes().len()];
    fn walk(links: &[(usize, u32, usize)], head: usize) -> impl Iterator<Item = (usize, u32)> {
        std::iter::successors(Some(head), |&link| Some(links[link].2))
            .take_while(|&link| link > 0)
            .map(|link| (links[link].0, links[link].1))
    }
    for id in tree.splits_in_order() {
        let (node, mut head) = (tree.nodes()[id as usize], heads[id as usize]);
        for &group in &groups_of[node.feature()] {
            if walk(&links, head).all(|(earlier, _)| earlier != group) {
                links.push((group, id, head));
                head = links.len() - 1;
            }
        }
        heads[node.left() as usize..][..2].fill(head);
    }
    let mut trips = vec![Vec::new(); n_groups];
    for (row, &leaf) in (0..).zip(leaves) {
        walk(&links, heads[leaf as usize]).for_each(|(group, id)| trips[group].push((row, id)));
    }
    trips
}

/// The losses of one tree on its left-out rows.
struct Judge<'a> {
    /// By node id, for leaves.
    predictions: Vec<f64>,
    /// Each row's label and weight.
    rows: Vec<[f64; 2]>,
    /// The weight of all rows, and then of each class.
    totals: Vec<f64>,
    regrets: &'a Regrets,
}

impl<'a> Judge<'a> {
    fn new(member: &Member, target: &Target, rows: &[u32], regrets: &'a Regrets) -> Self {
        let mut predictions = vec![0.0; member.tree.nodes().len()];
        for (leaf, id) in member.tree.leaf_ids().into_iter().enumerate() {
            predictions[id as usize] = member.prediction(leaf);
        }
        let mut totals = vec![0.0; 1 + target.labels.n_classes().unwrap_or(0)];
        let describe = |&row: &u32| {
            let weight = target.weight(row as usize);
            totals[0] += weight;
            match &target.labels {
                Labels::Numbers(numbers) => [numbers[row as usize], weight],
                Labels::Classes { classes, .. } => {
                    totals[1 + usize::from(classes[row as usize])] += weight;
                    [classes[row as usize].into(), weight]
                }
            }
        };
        Self { predictions, rows: rows.iter().map(describe).collect(), totals, regrets }
    }

    /// `moves` are rows, each with its old and its new leaf.
    fn mean_rises(&self, moves: impl Iterator<Item = (usize, u32, u32)>, rises: &mut [f64]) {
        let is_regression = rises.len() == 1;
        for (row, before, after) in moves {
            let [label, weight] = self.rows[row];
            let [before, after] = [before, after].map(|id| self.predictions[id as usize]);
            if is_regression {
                rises[0] += weight * ((label - after).powi(2) - (label - before).powi(2));
            } else {
                let regret = |vote: f64| self.regrets.of(label as usize, vote as usize);
                rises[1 + label as usize] += weight * (regret(after) - regret(before));
            }
        }
        rises[0] = rises.iter().sum();
        rises.iter_mut().zip(&self.totals).for_each(|(rise, total)| *rise /= total);
    }
}
