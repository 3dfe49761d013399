//! Classification: leaves hold the weight of each class, and losses are the costs of decisions.

use std::f64::consts::SQRT_2;

use super::contract::{ForestTask, RowLoss, TaskSettings};
use super::oob_gains::GainPass;
use super::oob_tree::{OobTree, RowInLeaf};
use super::out_of_bag::{ErrorSum, OobLayout, OobPart};
use crate::criterion::{ClassCriterion, Impurity, MeanCriterion, SquaredError, WeightedLabel};
use crate::data::{ClassLabels, Targets};
use crate::kernels::SmallNodeCriterion;
use crate::metric::{Decision, Regrets};
use crate::sampling::Bag;
use crate::search::NodeRows;
use crate::search::ranked::{NodeScan, SmallNodeInput, SmallNodeLabels, SplitCriteria};
use crate::tree::{ClassLeaves, Leaves, Member, NodeImpurities, NodeStats, Tree, Voting};
use crate::util::error::{Result, ensure};

/// The Gini impurity of two classes is twice the squared error of a 0/1 label.
const GINI_PER_SQUARED_ERROR: f64 = 2.0;

pub(super) struct Classification {
    impurity: Impurity,
    n_classes: usize,
    settings: TaskSettings,
    regrets: Regrets,
}

impl Classification {
    pub fn new(impurity: Impurity, settings: &TaskSettings, n_classes: usize) -> Result<Self> {
        settings.member_decision.validate(n_classes)?;
        settings.decision.validate(n_classes)?;
        let regrets = Regrets::new(&settings.member_decision, n_classes);
        Ok(Self { impurity, n_classes, settings: settings.clone(), regrets })
    }

    fn member(&self, tree: Tree, leaves: ClassLeaves) -> Member {
        Member::new(tree, Leaves::Classes(leaves))
            .voting_by(&self.settings.member_decision, self.n_classes)
    }

    /// 1 if the forest's decision for a row is wrong, and otherwise 0. `support` gives each class's
    /// votes, or its sum of shares, from `n_trees`. `proba` is a buffer.
    #[inline]
    fn oob_error(
        &self,
        class: u16,
        n_trees: f64,
        support: impl Fn(usize) -> f64,
        proba: &mut [f64],
    ) -> f64 {
        let decision = &self.settings.decision;
        // If the true class has a clear majority, the many others need not be looked at.
        let is_surely_right = proba.len() > 2
            && matches!(decision, Decision::Likeliest)
            && support(class.into()) > 0.501 * n_trees;
        if is_surely_right {
            return 0.0;
        }
        proba.iter_mut().enumerate().for_each(|(class, share)| *share = support(class) / n_trees);
        f64::from(decision.decide(proba) != class)
    }
}

impl ForestTask for Classification {
    fn check(&self, targets: &Targets) -> Result<()> {
        let n_classes = targets.try_labels::<ClassLabels>()?.n_classes;
        ensure!(n_classes == self.n_classes, "y has {n_classes} classes, not {}", self.n_classes);
        Ok(())
    }

    fn accepts(&self, leaves: &Leaves) -> bool {
        matches!(leaves, Leaves::Classes(_))
    }

    fn new_criteria(&self) -> Box<dyn SplitCriteria> {
        Box::new(ClassCriteria {
            impurity: self.impurity,
            two_classes: MeanCriterion::new(SquaredError::times(GINI_PER_SQUARED_ERROR)),
            any_classes: ClassCriterion::new(self.impurity),
        })
    }

    fn split_weights(&self, targets: &Targets) -> Option<Vec<f64>> {
        self.regrets.altered_weights(targets)
    }

    fn summarise_leaves(&self, tree: Tree, bag: Bag, rows: &NodeRows) -> Member {
        let classes = &bag.targets.labels_as::<ClassLabels>().classes;
        let mut leaves = ClassLeaves::with_capacity(tree.n_leaves());
        let (mut weights, mut present) = (vec![0.0; self.n_classes], Vec::new());
        for rows in rows.by_leaf(&tree) {
            for &row in rows {
                let class = classes[row as usize];
                if weights[usize::from(class)] == 0.0 {
                    present.push(class);
                }
                weights[usize::from(class)] += bag.weight(row);
            }
            present.sort_unstable();
            let take = |class| (class, std::mem::take(&mut weights[usize::from(class)]));
            leaves.push(bag.count(rows) as u32, present.drain(..).map(take));
        }
        self.member(tree, leaves)
    }

    fn impurities(&self, member: &Member, stats: &NodeStats) -> NodeImpurities {
        let of_node = |id: usize| match stats.value.of(id).1 {
            [_] => 0.0,
            weights => self.impurity.of(weights),
        };
        let impurity = Vec::from_iter((0..stats.count.len()).map(of_node));
        let of_split = |id: usize, left: usize| {
            (impurity[id] - (impurity[left] + impurity[left + 1])).max(0.0)
        };
        NodeImpurities { gain: member.tree.map_splits(of_split), impurity }
    }

    fn row_loss<'a>(&'a self, targets: &'a Targets) -> RowLoss<'a> {
        let classes = &targets.labels_as::<ClassLabels>().classes;
        Box::new(|row, predicted| self.regrets.of(classes[row].into(), predicted as usize))
    }

    fn best_predictions(&self, stats: &NodeStats) -> Vec<f64> {
        let nodes = (0..stats.count.len()).map(|id| stats.value.of(id));
        nodes.map(|(classes, weights)| self.regrets.best_class(classes, weights) as f64).collect()
    }

    fn risks(&self, _: &Member, stats: &NodeStats) -> Vec<f64> {
        let nodes = (0..stats.count.len()).map(|id| stats.value.of(id));
        nodes.map(|(classes, weights)| self.regrets.risk(classes, weights)).collect()
    }

    fn root_risk(&self, targets: &Targets) -> Option<f64> {
        self.regrets.is_below_impurity().then(|| {
            let weights = targets.labels_as::<ClassLabels>().class_weights(targets);
            self.regrets.risk(&Vec::from_iter(0..self.n_classes as u16), &weights)
        })
    }

    fn merge_leaves(&self, pruned: Tree, _: &Member, stats: &NodeStats, former: &[u32]) -> Member {
        let mut leaves = ClassLeaves::with_capacity(former.len());
        for &id in former {
            let (classes, weights) = stats.value.of(id as usize);
            let entries = classes.iter().copied().zip(weights.iter().copied());
            leaves.push(stats.count[id as usize], entries.filter(|&(_, weight)| weight > 0.0));
        }
        self.member(pruned, leaves)
    }

    fn oob_layout(&self) -> OobLayout {
        OobLayout { n_outputs: self.n_classes, n_classes: self.n_classes, has_spread: false }
    }

    fn add_oob(&self, part: OobPart, trees: &[OobTree]) -> Vec<ErrorSum> {
        let classes = &part.targets.labels_as::<ClassLabels>().classes[part.rows.clone()];
        let n_classes = self.n_classes;
        let mut by_class = part.error_sums(n_classes, |place| classes[place].into());
        let (mut curve, mut proba) = (Vec::new(), vec![0.0; n_classes]);
        for tree @ OobTree { member, .. } in trees {
            for &RowInLeaf { row, leaf } in tree.rows_within(&part.rows) {
                let (place, leaf) = (row as usize - part.rows.start, leaf as usize);
                let sums = &mut part.sums[place * n_classes..][..n_classes];
                let votes = &mut part.votes[place * n_classes..][..n_classes];
                part.counts[place] += 1;
                member.leaves.add_prediction(leaf, sums);
                votes[member.vote(leaf)] += 1;
                let support = |class: usize| match self.settings.voting {
                    Voting::Soft => sums[class],
                    Voting::Hard => votes[class].into(),
                };
                let error =
                    self.oob_error(classes[place], part.counts[place].into(), support, &mut proba);
                let change = error - std::mem::replace(&mut part.errors[place], error);
                let is_new = part.counts[place] == 1;
                if is_new || change != 0.0 {
                    let (own, weight) =
                        (&mut by_class[usize::from(classes[place])], part.weight(place));
                    own.weight += weight * f64::from(is_new);
                    own.error = (own.error + weight * change).max(0.0);
                }
            }
            curve.extend(&by_class);
        }
        curve
    }

    fn add_oob_gains(&self, pass: &mut GainPass) {
        let classes = &pass.targets.labels_as::<ClassLabels>().classes;
        let leaves = pass.member.leaves.as_classes();
        if self.n_classes != 2 {
            return pass.score_classes(leaves, classes, self.n_classes);
        }
        // The first class's indicator mirrors the second's, so √2 times one serves for both.
        let of_leaf = |leaf| {
            let (own, weights) = leaves.entries(leaf);
            let second = weights[own.len() - 1] * f64::from(own[own.len() - 1]);
            [weights.iter().sum(), SQRT_2 * second]
        };
        pass.score_one_output(of_leaf, |row| SQRT_2 * f64::from(classes[row]));
    }

    fn keeps_leaf_rows(&self) -> bool {
        false
    }
}

/// Picks the cheapest criterion for each node. Deep nodes mostly hold only two classes, and there
/// Gini impurity needs only two sums for each bin.
struct ClassCriteria {
    impurity: Impurity,
    two_classes: MeanCriterion<SquaredError>,
    any_classes: ClassCriterion,
}

impl SplitCriteria for ClassCriteria {
    fn search(&mut self, node: &mut NodeScan) -> Result<()> {
        let (bag, rows, is_gini) =
            (node.bag(), node.rows().iter(), self.impurity == Impurity::Gini);
        let &ClassLabels { ref classes, n_classes } = bag.targets.labels_as();
        let is_mixed = if n_classes == 2 && is_gini {
            let label = |&row| WeightedLabel {
                weight: bag.weight(row),
                label: classes[row as usize].into(),
            };
            self.two_classes.load(rows.map(label))
        } else {
            let rows = rows.map(|&row| (bag.weight(row), classes[row as usize]));
            match self.any_classes.load(n_classes, rows) {
                1 => false,
                2 if is_gini => self.two_classes.load(self.any_classes.as_indicators()),
                _ => return node.search_with(self.any_classes.prepare()),
            }
        };
        if is_mixed { node.search_with(&mut self.two_classes) } else { Ok(()) }
    }

    fn small_node_input<'a>(&self, targets: &'a Targets) -> Option<SmallNodeInput<'a>> {
        let ClassLabels { classes, n_classes } = targets.labels_as();
        let criterion = match (self.impurity, n_classes) {
            (Impurity::Gini, ..=2) => SmallNodeCriterion::SquaredError(GINI_PER_SQUARED_ERROR),
            (Impurity::Gini, _) => SmallNodeCriterion::Gini,
            (Impurity::Entropy, _) => return None,
        };
        Some(SmallNodeInput { criterion, labels: SmallNodeLabels::Classes(classes) })
    }
}
