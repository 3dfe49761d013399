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

use std::f64::consts::SQRT_2;

use crate::data::{Labels, Target, select};
use crate::error::Result;
use crate::kernels::{Cpu, add_parts};
use crate::model::Member;
use crate::rng::{Purpose, Rng};
use crate::sample::Sampling;
use crate::tree::{ClassLeaves, Leaves, Node, Tree};

/// Tree `t` uses the set of random signs number `t % SIGN_SETS`.
pub const SIGN_SETS: usize = u16::BITS as usize;
/// Classes are added up in this many lanes, whatever the instruction set.
const LANES: usize = 4;
/// Ends a list of rows.
const NONE: u32 = u32::MAX;

/// The features that a tree splits on, in order, each with its gain and its gain under random signs.
pub type FeatureGains = Vec<(u32, [f64; 2])>;

/// Works out the gains of a forest's trees.
pub(crate) struct GainScorer<'a> {
    target: &'a Target,
    /// For each row, a bit for each set of signs.
    signs: Vec<u16>,
    cpu: Cpu,
}

impl<'a> GainScorer<'a> {
    /// Rows that share their bags also share their signs.
    pub fn new(target: &'a Target, sampling: Option<&Sampling>) -> Result<Self> {
        let (n_rows, mut rng) = (target.labels.n_rows(), Rng::new(0, 0, Purpose::Shuffles));
        let mut signs = Vec::from_iter((0..n_rows).map(|_| rng.bits() as u16));
        if let Some(groups) = sampling.and_then(|sampling| sampling.groups.as_ref()) {
            signs = select(&signs, groups);
        }
        Ok(Self { target, signs, cpu: Cpu::current()? })
    }

    /// The gains of tree `index`, from its `left_out` rows and their leaves. They are scaled to the
    /// weight of its bag, so that they compare with the gains there.
    pub fn gains(&self, index: usize, member: &Member, left_out: &[(u32, u32)]) -> FeatureGains {
        let (tree, sign_bit) = (&member.tree, 1 << (index % SIGN_SETS));
        let pass = Pass { scorer: self, sign_bit, tree, left_out };
        let mut by_feature = vec![[0.0; 2]; tree.n_features_needed()];
        let [bag_weight, left_out_weight, _] = match (&member.leaves, &self.target.labels) {
            (Leaves::Means(leaves), Labels::Numbers(numbers)) => {
                // Counting from one leaf's mean keeps a large common offset from costing precision.
                let origin = leaves.means()[0];
                let of_leaf = |leaf| {
                    let own = leaves.get(leaf);
                    [own.weight, own.weight * (own.mean - origin)]
                };
                pass.of_one_output(of_leaf, |row| numbers[row] - origin, &mut by_feature)
            }
            (Leaves::Classes(leaves), Labels::Classes { classes, n_classes: 2 }) => {
                // The first class's indicator mirrors the second's, so √2 times one serves for both.
                let of_leaf = |leaf| {
                    let (own, weights) = leaves.entries(leaf);
                    let second = weights[own.len() - 1] * f64::from(own[own.len() - 1]);
                    [weights.iter().sum(), SQRT_2 * second]
                };
                pass.of_one_output(of_leaf, |row| SQRT_2 * f64::from(classes[row]), &mut by_feature)
            }
            (Leaves::Classes(leaves), Labels::Classes { classes, n_classes }) => {
                self.cpu.vectorize(
                    #[inline(always)]
                    || pass.of_classes(leaves, classes, *n_classes, &mut by_feature),
                )
            }
            _ => unreachable!("a forest's leaves suit its labels"),
        };
        let used = (0..).zip(by_feature).filter(|&(_, gains)| gains != [0.0; 2]);
        used.map(|(feature, gains)| {
            (feature, gains.map(|gain| gain * bag_weight / left_out_weight))
        })
        .collect()
    }
}

/// A sum over a node's rows in the bag, over those left out, and over the latter with their signs.
type Sums<T = f64> = [T; 3];

/// Going up one tree, from its leaves to its root. The children of its `i`th split are the nodes
/// `2i + 1` and `2i + 2`, so in reverse order each split comes after those below it.
struct Pass<'a> {
    scorer: &'a GainScorer<'a>,
    sign_bit: u16,
    tree: &'a Tree,
    left_out: &'a [(u32, u32)],
}

impl Pass<'_> {
    /// Adds to the gains `by_feature`, and returns the root's weights. `of_leaf` gives the weight
    /// of a leaf's bag and its weighted sum of the output, and `of_row` a row's output.
    fn of_one_output(
        &self,
        of_leaf: impl Fn(usize) -> [f64; 2],
        of_row: impl Fn(usize) -> f64,
        by_feature: &mut [[f64; 2]],
    ) -> Sums {
        // Each node's weights, and its sums of the output.
        let mut nodes = vec![[[0.0; 3]; 2]; self.tree.nodes().len()];
        let leaf_ids = self.tree.leaf_ids();
        for (leaf, &id) in leaf_ids.iter().enumerate() {
            nodes[id as usize] = of_leaf(leaf).map(|in_bag| [in_bag, 0.0, 0.0]);
        }
        for &(row, leaf) in self.left_out {
            let [weights, sums] = &mut nodes[leaf_ids[leaf as usize] as usize];
            let (own, output) = (self.weights_of(row), of_row(row as usize));
            *weights = add_parts(*weights, own);
            *sums = add_parts(*sums, own.map(|weight| weight * output));
        }
        for (split, id) in self.tree.splits_in_order().into_iter().enumerate().rev() {
            let [left, right] = [nodes[2 * split + 1], nodes[2 * split + 2]];
            let total = &mut by_feature[self.tree.nodes()[id as usize].feature()];
            *total = add_parts(*total, Siblings::new(left[0], right[0]).gains(left[1], right[1]));
            nodes[id as usize] = [0, 1].map(|part| add_parts(left[part], right[part]));
        }
        nodes[0][0]
    }

    /// The same for each class's indicator. Sums by class for all nodes would not fit the cache,
    /// so a leaf gets them only when its parent is reached, and a parent takes over its left child's.
    #[inline(always)]
    fn of_classes(
        &self,
        leaves: &ClassLeaves,
        classes: &[u16],
        n_classes: usize,
        by_feature: &mut [[f64; 2]],
    ) -> Sums {
        // Each leaf's left-out rows, as a linked list of their positions.
        let mut firsts = vec![NONE; self.tree.n_leaves()];
        let link = |(position, &(_, leaf)): (u32, &(u32, u32))| {
            std::mem::replace(&mut firsts[leaf as usize], position)
        };
        let nexts = Vec::from_iter((0..).zip(self.left_out).map(link));
        let fill = |leaf: usize, node: &mut ClassSums| {
            let (own, weights) = leaves.entries(leaf);
            own.iter()
                .zip(weights)
                .for_each(|(&class, &weight)| node.add(class, [weight, 0.0, 0.0]));
            let mut position = firsts[leaf];
            while let Some(&(row, _)) = self.left_out.get(position as usize) {
                node.add(classes[row as usize], self.weights_of(row));
                position = nexts[position as usize];
            }
        };

        let nodes = self.tree.nodes();
        let (mut of_split, mut spares) = (vec![ClassSums::default(); nodes.len() / 2], Vec::new());
        for (split, id) in self.tree.splits_in_order().into_iter().enumerate().rev() {
            let mut sums_of = |child: Node| {
                if !child.is_leaf() {
                    return std::mem::take(&mut of_split[child.left() as usize / 2]);
                }
                let mut sums = spares.pop().unwrap_or_else(|| ClassSums::new(n_classes));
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
    fn weights_of(&self, row: u32) -> Sums {
        let GainScorer { target, signs, .. } = self.scorer;
        let sign = [1.0, -1.0][usize::from(signs[row as usize] & self.sign_bit == 0)];
        [0.0, 1.0, sign].map(|factor| factor * target.weight(row as usize))
    }
}

/// A node's weights, in all and by class.
#[derive(Clone, Default)]
struct ClassSums {
    weights: Sums,
    by_class: Vec<Sums<[f64; LANES]>>,
}

impl ClassSums {
    fn new(n_classes: usize) -> Self {
        Self { weights: [0.0; 3], by_class: vec![Default::default(); n_classes.div_ceil(LANES)] }
    }

    #[inline(always)]
    fn add(&mut self, class: u16, weights: Sums) {
        let (block, lane) = (usize::from(class) / LANES, usize::from(class) % LANES);
        (0..3).for_each(|part| self.by_class[block][part][lane] += weights[part]);
        self.weights = add_parts(self.weights, weights);
    }

    /// Becomes the parent of itself and its `right` sibling, which is left empty. Returns the gains.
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
    fn new(left: Sums, right: Sums) -> Self {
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
    fn gains(&self, left: Sums, right: Sums) -> [f64; 2] {
        let gap = left[0] * self.per_bag_weight[0] - right[0] * self.per_bag_weight[1];
        let contrast = |part: usize| self.shares[1] * left[part] - self.shares[0] * right[part];
        // The signs go on the rows' distances from their mean, and the last term takes that off.
        [gap * contrast(1), gap * (contrast(2) - self.imbalance * (left[1] + right[1]))]
    }
}
