//! What each tree loses on the rows that it left out when some columns are shuffled.

use std::hint::select_unpredictable;

use super::ByTree;
use crate::data::{Key, Labels, Table, Target};
use crate::error::{Result, ensure};
use crate::forest::Forest;
use crate::memory::try_buffer;
use crate::model::Member;
use crate::parallel::Control;
use crate::predict::{Block, travel};
use crate::prune::Regrets;
use crate::rng::{Purpose, Rng};
use crate::tree::{OR_FACTORS, Tree};

/// What to shuffle, and what to report.
pub struct Permutation<'a> {
    /// Each feature's group, numbered from 0. The features of a group are shuffled together.
    pub group_of: &'a [u32],
    /// Whether each class's loss is reported beside the overall one.
    pub by_class: bool,
    /// The seed of the shuffles.
    pub seed: u64,
}

/// Trees × ((groups + 1) × losses): the rise in the mean loss when a group is shuffled. The losses
/// are the overall one and perhaps each class's. After the groups comes a 1 for each loss that the
/// tree left out any rows for.
///
/// The loss is the squared error, or the error or cost of the tree's vote.
pub fn oob_permutation_losses(
    forest: &Forest,
    (table, target): (&Table, &Target),
    Permutation { group_of, by_class, seed }: Permutation,
    control: &Control,
) -> Result<ByTree> {
    let bags = forest.bags_of((table, Some(target)), "out-of-bag importance", control)?;
    ensure!(group_of.len() == table.kinds().len(), "each feature needs a group");
    let n_groups = group_of.iter().max().map_or(0, |&last| last as usize + 1);
    let n_classes = target.labels.n_classes().unwrap_or(0);
    let n_losses = if by_class { 1 + n_classes } else { 1 };
    let regrets = Regrets::new(&forest.settings().member_decision, n_classes);
    // Keys are quicker to read than cells, but would make a sparse table dense.
    let all_rows = (!table.is_sparse()).then(|| Block::of_all(table)).transpose()?;

    ByTree::collect(forest.trees(), control, |index, member| {
        let (mut rows, mut rng) = (bags.left_out(index), Rng::new(seed, index, Purpose::Shuffles));
        let shuffle = Shuffle::new(&mut rows, n_groups, &mut rng);
        let (tree, judge) = (&member.tree, Judge::new(member, target, &rows, &regrets));
        let moves = match all_rows.as_ref().map(|all| all.select(&rows)) {
            Some(block) => {
                let key = |row: u32, feature: usize| block.row(row as usize)[feature];
                moves((tree, block.has_missing()), key, group_of, &shuffle)
            }
            None => {
                let key = |row: u32, feature| table.key(rows[row as usize] as usize, feature);
                moves((tree, true), key, group_of, &shuffle)
            }
        };

        // Only the groups that moved a row get a line of rises.
        let (mut line_of, mut groups) = (vec![0u32; n_groups], Vec::new());
        for Move { group, .. } in &moves {
            if line_of[*group as usize] == 0 {
                groups.push(*group as usize);
                line_of[*group as usize] = groups.len() as u32;
            }
        }
        let mut rises = try_buffer(groups.len(), n_losses)?;
        for Move { row, group, leaves } in moves {
            let line = line_of[group as usize] as usize - 1;
            judge.add(row as usize, leaves, &mut rises[line * n_losses..][..n_losses]);
        }
        let judged = || (0..n_losses).filter(|&loss| judge.totals[loss] > 0.0);
        let mut entries = Vec::from_iter(judged().map(|loss| (n_groups * n_losses + loss, 1.0)));
        for (group, rises) in groups.into_iter().zip(rises.chunks(n_losses)) {
            let mean = |loss: usize| (group * n_losses + loss, rises[loss] / judge.totals[loss]);
            entries.extend(judged().filter(|&loss| rises[loss] != 0.0).map(mean));
        }
        Ok(entries)
    })
}

/// A row that goes from one leaf to another when a group is shuffled.
struct Move {
    row: u32,
    group: u32,
    leaves: [u32; 2],
}

/// `key` gives the cells of the shuffle's rows.
fn moves(
    (tree, has_missing): (&Tree, bool),
    key: impl Fn(u32, usize) -> Key + Copy,
    group_of: &[u32],
    shuffle: &Shuffle,
) -> Vec<Move> {
    let mut leaves = vec![0; shuffle.n_rows as usize];
    travel((tree, has_missing), |row| (row as u32, 0), key, &mut leaves);
    let detours = detours(tree, key, &leaves, group_of, shuffle);
    let shuffled = |Detour { row, donor, group, .. }: Detour, feature: usize| {
        key(select_unpredictable(group_of[feature] == group, donor, row), feature)
    };
    let mut ends = vec![0; detours.len()];
    travel((tree, has_missing), |trip| (detours[trip], detours[trip].start), shuffled, &mut ends);
    let as_move =
        |(Detour { row, group, .. }, end)| Move { row, group, leaves: [leaves[row as usize], end] };
    detours.into_iter().zip(ends).map(as_move).collect()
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
            shifts: (0..n_groups).map(|_| rng.below(n_rows) as u32).collect(),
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
    key: impl Fn(u32, usize) -> Key,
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
            let goes_right = tree.sends_right::<OR_FACTORS>(node, key(donor, node.feature()));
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
        if self.totals.len() == 1 {
            rises[0] += weight * ((label - after).powi(2) - (label - before).powi(2));
            return;
        }
        let regret = |vote: f64| self.regrets.of(label as usize, vote as usize);
        let rise = weight * (regret(after) - regret(before));
        rises[0] += rise;
        rises.get_mut(1 + label as usize).into_iter().for_each(|of_class| *of_class += rise);
    }
}
