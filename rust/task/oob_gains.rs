//! What a tree's splits gain on the rows that it left out: an importance without bias.
//!
//! In the bag, a split lowers the squared error by `w_l w_r / (w_l + w_r) × gap²`, with `w` for the
//! children's weights and `gap` for the difference of their means. Here the weights and one of the
//! two gaps come from the left-out rows. If the feature means nothing, that gap averages zero
//! however the split was chosen. Gini impurity is the squared error of each class's indicator.
//!
//! All trees see the same table, and so share its chance patterns: the spread between trees is far
//! smaller than the spread between tables. To measure the latter, as in a wild bootstrap, each gain
//! is taken a second time with a random sign on each row's part in it.

use super::oob_tree::RowInLeaf;
use crate::data::Targets;
use crate::kernels::{Cpu, add_parts};
use crate::tree::{ClassLeaves, Member, Node};

/// Classes are added up in this many lanes, whatever the instruction set.
const LANES: usize = 4;
/// Ends a list of rows.
const END: u32 = u32::MAX;

/// Three sums over a node's rows: those in the bag, those out of it, and the latter times their
/// random signs.
pub(super) type BagSums<T = f64> = [T; 3];

/// One pass up a tree, from its leaves to its root, which adds each split's gains to its feature's.
///
/// The children of the `i`th split are the nodes `2i + 1` and `2i + 2`, so in reverse order each
/// split comes after those below it.
pub struct GainPass<'a> {
    /// The labels and weights of all training rows.
    pub targets: &'a Targets,
    /// The tree.
    pub member: &'a Member,
    pub(super) out_of_bag: &'a [RowInLeaf],
    /// For each row, a bit for each set of random signs. `sign_bit` picks this tree's set.
    pub(super) signs: &'a [u16],
    pub(super) sign_bit: u16,
    pub(super) cpu: Cpu,
    /// By feature: the gain, and the gain under random signs.
    pub(super) by_feature: Vec<[f64; 2]>,
    pub(super) root_weights: BagSums,
}

impl GainPass<'_> {
    /// Scores the splits by the squared error of one number. `of_leaf` gives the weight of a leaf's
    /// rows in the bag and their weighted sum of that number, and `of_row` gives one row's.
    pub fn score_one_output(
        &mut self,
        of_leaf: impl Fn(usize) -> [f64; 2],
        of_row: impl Fn(usize) -> f64,
    ) {
        // Each node's weights, and its sums of the output.
        let mut nodes = vec![[[0.0; 3]; 2]; self.member.tree.nodes().len()];
        let leaf_ids = self.member.tree.leaf_ids();
        for (leaf, &id) in leaf_ids.iter().enumerate() {
            nodes[id as usize] = of_leaf(leaf).map(|in_bag| [in_bag, 0.0, 0.0]);
        }
        for &RowInLeaf { row, leaf } in self.out_of_bag {
            let [weights, sums] = &mut nodes[leaf_ids[leaf as usize] as usize];
            let (own, output) = (self.weights_of(row), of_row(row as usize));
            *weights = add_parts(*weights, own);
            *sums = add_parts(*sums, own.map(|weight| weight * output));
        }
        for (split, id) in self.member.tree.splits_in_order().into_iter().enumerate().rev() {
            let [left, right] = [nodes[2 * split + 1], nodes[2 * split + 2]];
            let total = &mut self.by_feature[self.member.tree.nodes()[id as usize].feature()];
            *total = add_parts(*total, Siblings::new(left[0], right[0]).gains(left[1], right[1]));
            nodes[id as usize] = [0, 1].map(|part| add_parts(left[part], right[part]));
        }
        self.root_weights = nodes[0][0];
    }

    /// Scores the splits by the squared error of each class's indicator, which is the Gini
    /// impurity.
    pub fn score_classes(&mut self, leaves: &ClassLeaves, classes: &[u16], n_classes: usize) {
        let mut by_feature = std::mem::take(&mut self.by_feature);
        self.root_weights = self.cpu.vectorize(
            #[inline(always)]
            || self.of_classes(leaves, classes, n_classes, &mut by_feature),
        );
        self.by_feature = by_feature;
    }

    /// Returns the root's weights. Sums by class for all nodes would not fit the cache, so a leaf
    /// gets its sums only when its parent is reached, and a parent reuses its left child's buffer.
    #[inline(always)]
    fn of_classes(
        &self,
        leaves: &ClassLeaves,
        classes: &[u16],
        n_classes: usize,
        by_feature: &mut [[f64; 2]],
    ) -> BagSums {
        // Each leaf's left-out rows, as a linked list of their positions.
        let mut firsts = vec![END; self.member.tree.n_leaves()];
        let link = |(position, &RowInLeaf { leaf, .. }): (u32, &RowInLeaf)| {
            std::mem::replace(&mut firsts[leaf as usize], position)
        };
        let nexts = Vec::from_iter((0..).zip(self.out_of_bag).map(link));
        let fill = |leaf: usize, node: &mut ClassTotals| {
            let (own, weights) = leaves.entries(leaf);
            own.iter()
                .zip(weights)
                .for_each(|(&class, &weight)| node.add(class, [weight, 0.0, 0.0]));
            let mut position = firsts[leaf];
            while let Some(&RowInLeaf { row, .. }) = self.out_of_bag.get(position as usize) {
                node.add(classes[row as usize], self.weights_of(row));
                position = nexts[position as usize];
            }
        };

        let nodes = self.member.tree.nodes();
        let (mut of_split, mut spares) =
            (vec![ClassTotals::default(); nodes.len() / 2], Vec::new());
        for (split, id) in self.member.tree.splits_in_order().into_iter().enumerate().rev() {
            let mut sums_of = |child: Node| {
                if !child.is_leaf() {
                    return std::mem::take(&mut of_split[child.left() as usize / 2]);
                }
                let mut sums = spares.pop().unwrap_or_else(|| ClassTotals::new(n_classes));
                fill(child.leaf_number(), &mut sums);
                sums
            };
            let (mut left, mut right) =
                (sums_of(nodes[2 * split + 1]), sums_of(nodes[2 * split + 2]));
            let total = &mut by_feature[nodes[id as usize].feature()];
            *total = add_parts(*total, left.absorb(&mut right));
            of_split[split] = left;
            spares.push(right);
        }
        of_split.first().map_or([0.0; 3], |root| root.weights)
    }

    /// What a left-out row adds to its node's weights.
    #[inline(always)]
    fn weights_of(&self, row: u32) -> BagSums {
        let Self { targets, signs, .. } = self;
        let sign = [1.0, -1.0][usize::from(signs[row as usize] & self.sign_bit == 0)];
        [0.0, 1.0, sign].map(|factor| factor * targets.weight(row as usize))
    }
}

/// A node's weights, in all and by class.
#[derive(Clone, Default)]
struct ClassTotals {
    weights: BagSums,
    by_class: Vec<BagSums<[f64; LANES]>>,
}

impl ClassTotals {
    fn new(n_classes: usize) -> Self {
        Self { weights: [0.0; 3], by_class: vec![Default::default(); n_classes.div_ceil(LANES)] }
    }

    #[inline(always)]
    fn add(&mut self, class: u16, weights: BagSums) {
        let (block, lane) = (usize::from(class) / LANES, usize::from(class) % LANES);
        (0..3).for_each(|part| self.by_class[block][part][lane] += weights[part]);
        self.weights = add_parts(self.weights, weights);
    }

    /// Becomes the parent of itself and its `right` sibling, which is left empty. Returns the
    /// gains.
    #[inline(always)]
    fn absorb(&mut self, right: &mut Self) -> [f64; 2] {
        let siblings = Siblings::new(self.weights, right.weights);
        let mut by_lane = [[0.0; LANES]; 2];
        for (own, other) in self.by_class.iter_mut().zip(&mut right.by_class) {
            let other = std::mem::take(other);
            for lane in 0..LANES {
                let [left, right] = [&*own, &other].map(|sums| sums.map(|lanes| lanes[lane]));
                let gains = siblings.gains(left, right);
                (0..2).for_each(|part| by_lane[part][lane] += gains[part]);
            }
            *own = [0, 1, 2].map(|part| add_parts(own[part], other[part]));
        }
        self.weights = add_parts(self.weights, std::mem::take(&mut right.weights));
        by_lane.map(|lanes| lanes.iter().sum())
    }
}

/// What the gains of a split need to know of its children's weights.
struct Siblings {
    /// One over each child's weight in the bag.
    per_bag_weight: [f64; 2],
    /// Each child's share of the weight that was left out.
    shares: [f64; 2],
    /// The contrast of the signed weights, over all weight that was left out.
    imbalance: f64,
}

impl Siblings {
    #[inline(always)]
    fn new(left: BagSums, right: BagSums) -> Self {
        let per_weight = (left[1] + right[1]).max(f64::MIN_POSITIVE).recip();
        let shares = [left[1] * per_weight, right[1] * per_weight];
        Self {
            per_bag_weight: [left[0].recip(), right[0].recip()],
            shares,
            imbalance: (shares[1] * left[2] - shares[0] * right[2]) * per_weight,
        }
    }

    /// The plain and the signed gain in one output, from the children's sums of it.
    #[inline(always)]
    fn gains(&self, left: BagSums, right: BagSums) -> [f64; 2] {
        let gap = left[0] * self.per_bag_weight[0] - right[0] * self.per_bag_weight[1];
        let contrast = |part: usize| self.shares[1] * left[part] - self.shares[0] * right[part];
        // The signs must multiply each row's distance from the node's mean, not its label. The last
        // term makes that correction.
        [gap * contrast(1), gap * (contrast(2) - self.imbalance * (left[1] + right[1]))]
    }
}
