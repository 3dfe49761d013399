//! Regression: leaves hold means, under any impurity that is least at the mean.

use std::marker::PhantomData;

use super::contract::{ForestTask, RowLoss, TaskSettings};
use super::oob_gains::GainPass;
use super::oob_tree::{OobTree, RowInLeaf};
use super::out_of_bag::{ErrorSum, OobLayout, OobPart};
use crate::criterion::{MeanCriterion, MeanImpurity, WeightedLabel};
use crate::data::{NumericLabels, Targets, select};
use crate::kernels::{SmallNodeCriterion, weighted_sum};
use crate::metric::squared_error;
use crate::sampling::Bag;
use crate::search::NodeRows;
use crate::search::ranked::{NodeScan, SmallNodeInput, SmallNodeLabels, SplitCriteria};
use crate::tree::{Leaves, MeanLeaf, MeanLeaves, Member, NodeImpurities, NodeStats, Tree};
use crate::util::error::{Result, ensure};

pub(super) struct Regression<I>(PhantomData<I>);

/// A node's statistics, with its weighted impurity.
#[derive(Clone, Copy, Default)]
struct MeanNode {
    stats: MeanLeaf,
    impurity: f64,
    /// What its split gains, if it has one.
    gain: f64,
}

impl<I: MeanImpurity> Regression<I> {
    pub fn new(settings: &TaskSettings, n_outputs: usize) -> Result<Self> {
        ensure!(n_outputs == 1, "the criterion {:?} does not suit classes", settings.criterion);
        let has_no_decisions = *settings == TaskSettings::new(&settings.criterion);
        ensure!(has_no_decisions, "voting, costs and cutoffs need classes");
        Ok(Self(PhantomData))
    }

    /// `deviances` is read only under a criterion that needs them beside the squared errors.
    fn member(
        tree: Tree,
        mut leaves: MeanLeaves,
        deviances: impl FnOnce(&Tree, &[f64]) -> Vec<f64>,
    ) -> Member {
        if !I::IS_SQUARED_ERROR {
            leaves.deviances = deviances(&tree, leaves.means());
        }
        Member::new(tree, Leaves::Means(leaves))
    }

    /// By node id.
    fn nodes(member: &Member) -> Vec<MeanNode> {
        let leaves = member.leaves.as_means();
        let of_leaf =
            |leaf| MeanNode { stats: leaves.get(leaf), impurity: leaves.impurity(leaf), gain: 0.0 };
        member.tree.merge_upwards(of_leaf, |left, right| {
            let stats = left.stats.merge(right.stats);
            let of_child = |child: MeanLeaf| child.weight * I::loss(child.mean, stats.mean);
            let gain = match I::IS_SQUARED_ERROR {
                // This form does not depend on how the parent's mean was rounded.
                true => left.stats.squares_between(right.stats),
                false => of_child(left.stats) + of_child(right.stats),
            };
            MeanNode { stats, impurity: left.impurity + right.impurity + gain, gain }
        })
    }
}

fn labels_of(targets: &Targets) -> &[f64] {
    &targets.labels_as::<NumericLabels>().0
}

impl<I: MeanImpurity> ForestTask for Regression<I> {
    fn check(&self, targets: &Targets) -> Result<()> {
        I::check(&targets.try_labels::<NumericLabels>()?.0)
    }

    fn accepts(&self, leaves: &Leaves) -> bool {
        matches!(leaves, Leaves::Means(own) if own.deviances.is_empty() == I::IS_SQUARED_ERROR)
    }

    fn new_criteria(&self) -> Box<dyn SplitCriteria> {
        Box::new(MeanCriterion::<I>::default())
    }

    fn split_weights(&self, _: &Targets) -> Option<Vec<f64>> {
        None
    }

    fn summarise_leaves(&self, tree: Tree, bag: Bag, rows: &NodeRows) -> Member {
        let labels = labels_of(bag.targets);
        let leaves = rows.by_leaf(&tree).map(|rows| MeanLeaf::new(bag, labels, rows)).collect();
        let deviance = |(rows, &mean): (&[u32], &f64)| {
            rows.iter().map(|&row| bag.weight(row) * I::loss(labels[row as usize], mean)).sum()
        };
        Self::member(tree, leaves, |tree, means| {
            rows.by_leaf(tree).zip(means).map(deviance).collect()
        })
    }

    fn impurities(&self, member: &Member, _: &NodeStats) -> NodeImpurities {
        let (impurity, gain) =
            Self::nodes(member).iter().map(|node| (node.impurity, node.gain)).unzip();
        NodeImpurities { impurity, gain }
    }

    fn row_loss<'a>(&'a self, targets: &'a Targets) -> RowLoss<'a> {
        let labels = labels_of(targets);
        Box::new(|row, mean| I::loss(labels[row], mean))
    }

    fn best_predictions(&self, stats: &NodeStats) -> Vec<f64> {
        (0..stats.count.len()).map(|id| stats.value.of(id).1[0]).collect()
    }

    fn risks(&self, member: &Member, stats: &NodeStats) -> Vec<f64> {
        self.impurities(member, stats).impurity
    }

    fn root_risk(&self, targets: &Targets) -> Option<f64> {
        let rows =
            || labels_of(targets).iter().enumerate().map(|(row, &y)| (targets.weight(row), y));
        let mean = rows().map(|(w, y)| w * y).sum::<f64>() / targets.total_weight();
        Some(rows().map(|(weight, label)| weight * I::loss(label, mean)).sum())
    }

    fn merge_leaves(&self, pruned: Tree, member: &Member, _: &NodeStats, former: &[u32]) -> Member {
        let nodes = select(&Self::nodes(member), former);
        let leaves = nodes.iter().map(|node| node.stats).collect();
        Self::member(pruned, leaves, |_, _| nodes.iter().map(|node| node.impurity).collect())
    }

    fn oob_layout(&self) -> OobLayout {
        OobLayout { n_outputs: 1, n_classes: 0, has_spread: true }
    }

    /// The error is the squared error under every criterion, so that forests can be compared.
    fn add_oob(&self, part: OobPart, trees: &[OobTree]) -> Vec<ErrorSum> {
        let labels = &labels_of(part.targets)[part.rows.clone()];
        let (mut total, mut curve) = (part.error_sums(1, |_| 0)[0], Vec::new());
        for tree in trees {
            let (leaves, rows) = (tree.member.leaves.as_means(), tree.rows_within(&part.rows));
            // These reads are scattered. A loop that does nothing else has many of them under way
            // at once, and leaves them in the cache for the next loop.
            rows.iter().for_each(|own| _ = std::hint::black_box(leaves.get(own.leaf as usize)));
            for &RowInLeaf { row, leaf } in rows {
                let (place, leaf) = (row as usize - part.rows.start, leaves.get(leaf as usize));
                let n_earlier = f64::from(part.counts[place]);
                if part.counts[place] == 0 {
                    total.weight += part.weight(place);
                }
                part.squares[place] +=
                    leaf.added_squares(part.sums[place] / n_earlier.max(1.0), n_earlier);
                part.counts[place] += 1;
                part.sums[place] += leaf.mean;
                part.errors[place] =
                    squared_error(labels[place], part.sums[place] / (n_earlier + 1.0));
            }
            // Squared errors differ too much in size for a running sum of their changes to be
            // precise.
            total.error = weighted_sum(part.errors, part.weights);
            curve.push(total);
        }
        curve
    }

    fn add_oob_gains(&self, pass: &mut GainPass) {
        let (labels, leaves) = (labels_of(pass.targets), pass.member.leaves.as_means());
        // Counting from one leaf's mean keeps a large common offset from costing precision.
        let origin = leaves.means()[0];
        let of_leaf = |leaf| {
            let own = leaves.get(leaf);
            [own.weight, own.weight * (own.mean - origin)]
        };
        pass.score_one_output(of_leaf, |row| labels[row] - origin);
    }

    fn keeps_leaf_rows(&self) -> bool {
        true
    }
}

impl<I: MeanImpurity> SplitCriteria for MeanCriterion<I> {
    fn search(&mut self, node: &mut NodeScan) -> Result<()> {
        let (bag, labels) = (node.bag(), labels_of(node.bag().targets));
        let label = |&row| WeightedLabel { weight: bag.weight(row), label: labels[row as usize] };
        if self.load(node.rows().iter().map(label)) { node.search_with(self) } else { Ok(()) }
    }

    fn small_node_input<'a>(&self, targets: &'a Targets) -> Option<SmallNodeInput<'a>> {
        I::IS_SQUARED_ERROR.then(|| SmallNodeInput {
            criterion: SmallNodeCriterion::SquaredError(1.0),
            labels: SmallNodeLabels::Numbers(labels_of(targets)),
        })
    }
}
