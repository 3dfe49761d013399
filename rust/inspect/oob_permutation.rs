//! What each tree loses on the rows that it left out when some columns are shuffled.

use std::hint::select_unpredictable;

use super::importance::by_tree;
use crate::data::{Labels, Table, Target};
use crate::error::{Result, ensure};
use crate::forest::Forest;
use crate::model::Member;
use crate::parallel::Control;
use crate::predict::Block;
use crate::prune::Regrets;
use crate::rng::{Purpose, Rng};
use crate::tree::{OR_FACTORS, Tree};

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
    // Features in no group share a last one, which is ignored.
    let mut group_of = vec![groups.len() as u32; table.kinds().len()];
    for (group, &feature) in (0..).zip(groups).flat_map(|(g, all)| all.iter().map(move |f| (g, f)))
    {
        let is_free = group_of.get(feature) == Some(&(groups.len() as u32));
        ensure!(is_free, "groups must not overlap, and must list features of the model");
        group_of[feature] = group;
    }
    let n_classes = target.labels.n_classes().unwrap_or(0);
    let regrets = Regrets::new(&forest.settings().member_decision, n_classes);
    let all_rows = Block::of_all(table)?;

    by_tree(forest.trees(), groups.len() * (1 + n_classes), control, |index, member, output| {
        let (mut rows, mut rng) = (bags.left_out(index), Rng::new(seed, index, Purpose::Shuffles));
        let shuffle = Shuffle::new(&mut rows, groups.len(), &mut rng);
        let judge = Judge::new(member, target, &rows, &regrets);
        let mut block = all_rows.select(&rows);
        let leaves = block.leaf_ids(&member.tree).to_vec();
        let detours = detours(&member.tree, &block, &leaves, &group_of, &shuffle);
        let key = |Detour { row, donor, group, .. }: Detour, feature: usize| {
            block.row(select_unpredictable(group_of[feature] == group, donor, row) as usize)
                [feature]
        };
        let mut ends = vec![0; detours.len()];
        block.travel(&member.tree, |trip| (detours[trip], detours[trip].start), key, &mut ends);

        for (detour, end) in detours.iter().zip(ends) {
            let rises = output.chunks_mut(1 + n_classes).nth(detour.group as usize);
            rises.into_iter().for_each(|rises| {
                judge.add(detour.row as usize, [leaves[detour.row as usize], end], rises)
            });
        }
        output.chunks_mut(1 + n_classes).for_each(|rises| judge.average(rises));
        Ok(())
    })
}

/// With the rows in a random order, a rotation for each group is a shuffle that reads in sequence.
struct Shuffle {
    n_rows: u32,
    shifts: Vec<u32>,
}

impl Shuffle {
    fn new(rows: &mut [u32], n_groups: usize, rng: &mut Rng) -> Self {
        let n_rows = rng.choose(rows, rows.len()).len();
        Self {
            n_rows: n_rows as u32,
            shifts: (0..=n_groups).map(|_| rng.below(n_rows) as u32).collect(),
        }
    }

    #[inline]
    fn donor(&self, row: u32, group: u32) -> u32 {
        let donor = row + self.shifts[group as usize];
        donor.min(donor.wrapping_sub(self.n_rows))
    }
}

/// A row that leaves its path for node `start` when it has a group's cells from `donor`.
#[derive(Clone, Copy, Default)]
struct Detour {
    row: u32,
    donor: u32,
    group: u32,
    start: u32,
}

/// Most shuffles leave a row on its path, and the others need to be followed only from there.
fn detours(
    tree: &Tree,
    block: &Block,
    leaves: &[u32],
    group_of: &[u32],
    shuffle: &Shuffle,
) -> Vec<Detour> {
    let (parents, mut detours, mut path) = (tree.parents(), Vec::new(), Vec::new());
    // The last row that each group has sent astray.
    let mut strayed = vec![u32::MAX; shuffle.shifts.len()];
    let mut n_detours = 0;
    for (row, &leaf) in (0..).zip(leaves) {
        path.clear();
        path.extend(
            std::iter::successors(Some(leaf), |&id| Some(parents[id as usize]))
                .take_while(|&id| id > 0),
        );
        if detours.len() < n_detours + path.len() {
            detours.resize(2 * (n_detours + path.len()), Detour::default());
        }
        let mut node = tree.nodes()[0];
        for &next in path.iter().rev() {
            let group = group_of[node.feature()];
            let donor = shuffle.donor(row, group);
            let goes_right =
                tree.sends_right::<OR_FACTORS>(node, block.row(donor as usize)[node.feature()]);
            let (start, strayed) =
                (node.left() + u32::from(goes_right), &mut strayed[group as usize]);
            // Every step is written and few are kept: a branch would often be mispredicted.
            detours[n_detours] = Detour { row, donor, group, start };
            n_detours += usize::from((start != next) & (*strayed != row));
            *strayed = select_unpredictable(start != next, row, *strayed);
            node = tree.nodes()[next as usize];
        }
    }
    detours.truncate(n_detours);
    detours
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

    /// Adds what a row loses by moving from one leaf to another.
    #[inline]
    fn add(&self, row: usize, leaves: [u32; 2], rises: &mut [f64]) {
        let [label, weight] = self.rows[row];
        let [before, after] = leaves.map(|id| self.predictions[id as usize]);
        if let [rise] = rises {
            *rise += weight * ((label - after).powi(2) - (label - before).powi(2));
        } else {
            let regret = |vote: f64| self.regrets.of(label as usize, vote as usize);
            rises[1 + label as usize] += weight * (regret(after) - regret(before));
        }
    }

    fn average(&self, rises: &mut [f64]) {
        rises[0] = rises.iter().sum();
        rises.iter_mut().zip(&self.totals).for_each(|(rise, total)| *rise /= total);
    }
}
