//! Out-of-bag permutation importance: what each tree loses on the rows that it left out, when some
//! columns are shuffled among those rows.
//!
//! Most shuffles leave most rows on their paths. So each row walks its own path once, and notes for
//! each group of features the first split at which the shuffled cell would turn it off that path.
//! Only those detours are followed to their leaves.

use std::hint::select_unpredictable;

use super::importance::CsrMatrix;
use crate::data::{ClassLabels, Key, Targets};
use crate::learner::forest::{Forest, TrainingData};
use crate::predict::{Path, RowBlock, traverse};
use crate::task::ForestTask;
use crate::tree::{Member, OR_FACTORS, Tree};
use crate::util::error::{Result, ensure};
use crate::util::memory::try_buffer;
use crate::util::parallel::Control;
use crate::util::rng::{Rng, Stream};

/// What to shuffle, and what to report.
pub struct OobPermutation<'a> {
    /// Each feature's group, numbered from 0. The features of a group are shuffled together.
    pub group_of: &'a [u32],
    /// Whether each class's loss is reported beside the overall one. It needs class labels.
    pub by_class: bool,
    /// The seed of the shuffles.
    pub seed: u64,
}

/// Trees × ((groups + 1) × losses): the rise in the task's mean loss when a group is shuffled. The
/// losses are the overall one and perhaps each class's. After the groups comes a 1 for each loss
/// that the tree has any out-of-bag rows for.
pub fn oob_permutation_losses(
    forest: &Forest,
    TrainingData { table, targets }: TrainingData,
    OobPermutation { group_of, by_class, seed }: OobPermutation,
    control: &Control,
) -> Result<CsrMatrix> {
    let bags = forest.bags_of(table, Some(targets), "out-of-bag importance", control)?;
    ensure!(group_of.len() == table.kinds().len(), "each feature needs a group");
    let n_groups = group_of.iter().max().map_or(0, |&last| last as usize + 1);
    // Keys are quicker to read than cells, but would make a sparse table dense.
    let all_rows = (!table.is_sparse()).then(|| RowBlock::of_all(table)).transpose()?;

    CsrMatrix::by_tree(forest.ensemble(), control, |index, member| {
        let (mut rows, mut rng) = (bags.out_of_bag(index), Rng::new(seed, index, Stream::Shuffles));
        let shuffle = Rotations::new(&mut rows, n_groups, &mut rng);
        let moves = match all_rows.as_ref().map(|all| all.select(&rows)) {
            Some(block) => {
                let key = |row: u32, feature: usize| block.row(row as usize)[feature];
                moves(&member.tree, block.has_missing(), key, group_of, &shuffle)
            }
            None => {
                let key = |row: u32, feature| table.key(rows[row as usize] as usize, feature);
                moves(&member.tree, true, key, group_of, &shuffle)
            }
        };
        let targets = targets.select(&rows);
        let classes = by_class.then(|| targets.try_labels()).transpose()?;
        let losses = TreeLosses { member, task: forest.task(), targets: &targets, classes };
        losses.mean_rises(&moves, n_groups)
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
    tree: &Tree,
    has_missing: bool,
    key: impl Fn(u32, usize) -> Key + Copy,
    group_of: &[u32],
    shuffle: &Rotations,
) -> Vec<Move> {
    let mut leaves = vec![0; shuffle.n_rows as usize];
    traverse(tree, has_missing, |row| Path::from_root(row as u32), key, &mut leaves);
    let detours = detours(tree, key, &leaves, group_of, shuffle);
    let shuffled = |Detour { row, donor, group, .. }: Detour, feature: usize| {
        key(select_unpredictable(group_of[feature] == group, donor, row), feature)
    };
    let mut ends = vec![0; detours.len()];
    traverse(
        tree,
        has_missing,
        |index| Path { row: detours[index], node: detours[index].start },
        shuffled,
        &mut ends,
    );
    let as_move =
        |(Detour { row, group, .. }, end)| Move { row, group, leaves: [leaves[row as usize], end] };
    detours.into_iter().zip(ends).map(as_move).collect()
}

/// A shuffle for each group. The rows are put in a random order once, and each group then rotates
/// them by its own random shift, so that the donors' cells are read in sequence.
struct Rotations {
    n_rows: u32,
    shifts: Vec<u32>,
}

impl Rotations {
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

/// For each row and group, the first split on the row's path at which the shuffled cell goes the
/// other way.
fn detours(
    tree: &Tree,
    key: impl Fn(u32, usize) -> Key,
    leaves: &[u32],
    group_of: &[u32],
    shuffle: &Rotations,
) -> Vec<Detour> {
    let (parents, mut detours, mut path) = (tree.parents(), Vec::new(), Vec::new());
    // For each group, the last row that it has turned off its path.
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
            // A branch here would often be mispredicted, so every step is written, and the count
            // advances only for real detours.
            detours[n_detours] = Detour { row, donor, group, start };
            n_detours += usize::from((start != next) & (*strayed != row));
            *strayed = select_unpredictable(start != next, row, *strayed);
            node = tree.nodes()[next as usize];
        }
    }
    detours.truncate(n_detours);
    detours
}

/// The losses of one tree on its out-of-bag rows.
struct TreeLosses<'a> {
    member: &'a Member,
    task: &'a dyn ForestTask,
    /// Those of the out-of-bag rows, in the order of the shuffle.
    targets: &'a Targets,
    /// The same labels, if each class's loss is wanted.
    classes: Option<&'a ClassLabels>,
}

impl TreeLosses<'_> {
    /// The tree's entries in the result of [`oob_permutation_losses`].
    fn mean_rises(&self, moves: &[Move], n_groups: usize) -> Result<Vec<(usize, f64)>> {
        let mut totals = vec![self.targets.total_weight()];
        totals.extend(self.classes.iter().flat_map(|labels| labels.class_weights(self.targets)));
        let n_losses = totals.len();

        // On a wide table few groups move any row, so only those get a line of sums.
        let (mut line_of, mut groups) = (vec![u32::MAX; n_groups], Vec::new());
        for &Move { group, .. } in moves {
            if line_of[group as usize] == u32::MAX {
                line_of[group as usize] = groups.len() as u32;
                groups.push(group as usize);
            }
        }
        let mut rises: Vec<f64> = try_buffer(groups.len(), n_losses)?;
        for (own, rise) in moves.iter().zip(self.rises(moves)) {
            let line = &mut rises[line_of[own.group as usize] as usize * n_losses..][..n_losses];
            line[0] += rise;
            if let Some(labels) = self.classes {
                line[1 + usize::from(labels.classes[own.row as usize])] += rise;
            }
        }

        let known = || (0..n_losses).filter(|&loss| totals[loss] > 0.0);
        let mut entries = Vec::from_iter(known().map(|loss| (n_groups * n_losses + loss, 1.0)));
        for (group, rises) in groups.into_iter().zip(rises.chunks(n_losses)) {
            let mean = |loss: usize| (group * n_losses + loss, rises[loss] / totals[loss]);
            entries.extend(known().filter(|&loss| rises[loss] != 0.0).map(mean));
        }
        Ok(entries)
    }

    /// The weighted loss that each move adds.
    fn rises(&self, moves: &[Move]) -> impl Iterator<Item = f64> {
        let mut predictions = vec![0.0; self.member.tree.nodes().len()];
        for (leaf, id) in self.member.tree.leaf_ids().into_iter().enumerate() {
            predictions[id as usize] = self.member.prediction(leaf);
        }
        let row_loss = self.task.row_loss(self.targets);
        moves.iter().map(move |&Move { row, leaves, .. }| {
            let [before, after] = leaves.map(|id| row_loss(row as usize, predictions[id as usize]));
            self.targets.weight(row as usize) * (after - before)
        })
    }
}
