//! What the learners ask of a task.

use serde::{Deserialize, Serialize};

use super::oob_gains::GainPass;
use super::oob_tree::OobTree;
use super::out_of_bag::{ErrorSum, OobLayout, OobPart};
use crate::data::Targets;
use crate::metric::Decision;
use crate::sampling::Bag;
use crate::search::NodeRows;
use crate::search::ranked::SplitCriteria;
use crate::tree::{Leaves, Member, NodeImpurities, NodeStats, Tree, Voting};
use crate::util::error::Result;

/// The settings that pick a task and shape its decisions.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskSettings {
    /// A name that [`super::forest_task`] knows.
    pub criterion: String,
    /// For classes: how the trees' leaves become probabilities.
    pub voting: Voting,
    /// For classes: how a leaf picks its vote. Trees are also grown and pruned under any costs.
    pub member_decision: Decision,
    /// For classes: how the forest picks a class from its probabilities.
    pub decision: Decision,
}

impl TaskSettings {
    /// Soft voting for the likeliest class, under this criterion.
    pub fn new(criterion: &str) -> Self {
        Self {
            criterion: criterion.into(),
            voting: Voting::Soft,
            member_decision: Decision::Likeliest,
            decision: Decision::Likeliest,
        }
    }
}

/// The loss of a prediction for a row, from the row's position and a [`Member::prediction`].
pub type RowLoss<'a> = Box<dyn Fn(usize, f64) -> f64 + 'a>;

/// All that single trees, bagged ensembles and AdaBoost need to know of what they learn.
///
/// A fit picks its task once, and calls it for each tree or each batch of rows. A task holds no
/// data, and its methods may assume that any labels have passed [`Self::check`] and any leaves
/// [`Self::accepts`]. Their results must not depend on the number of threads.
pub trait ForestTask: Send + Sync {
    /// Checks that the labels are of the task's kind, and within the criterion's domain.
    fn check(&self, targets: &Targets) -> Result<()>;

    /// Whether leaves from a file are of the kind that [`Self::summarise_leaves`] makes.
    fn accepts(&self, leaves: &Leaves) -> bool;

    /// One thread's criteria.
    fn new_criteria(&self) -> Box<dyn SplitCriteria>;

    /// The rows' weights for choosing splits, if those are not their own. Leaves keep their own.
    fn split_weights(&self, targets: &Targets) -> Option<Vec<f64>>;

    /// A grown tree with its leaves, from the `rows` of `bag` in each of its nodes.
    fn summarise_leaves(&self, tree: Tree, bag: Bag, rows: &NodeRows) -> Member;

    /// Each node's impurity and gain, on the scale of the criterion.
    fn impurities(&self, member: &Member, stats: &NodeStats) -> NodeImpurities;

    /// The loss that pruning and permutation importance measure.
    fn row_loss<'a>(&'a self, targets: &'a Targets) -> RowLoss<'a>;

    /// For each node, the prediction of least [`Self::row_loss`] on its training rows.
    fn best_predictions(&self, stats: &NodeStats) -> Vec<f64>;

    /// For each node, its risk: the weighted sum of that loss.
    fn risks(&self, member: &Member, stats: &NodeStats) -> Vec<f64>;

    /// The risk of the root, if no node's risk can exceed its impurity. A tree that will be pruned
    /// can then skip the search of nodes that are too pure for any split to survive.
    fn root_risk(&self, targets: &Targets) -> Option<f64>;

    /// A `pruned` form of `member`, whose leaves were the nodes with the ids `former`.
    fn merge_leaves(
        &self,
        pruned: Tree,
        member: &Member,
        stats: &NodeStats,
        former: &[u32],
    ) -> Member;

    /// What the out-of-bag results hold.
    fn oob_layout(&self) -> OobLayout;

    /// Adds the predictions of some trees to the out-of-bag results of some rows. It returns
    /// trees × outputs: the errors of the part's rows after each tree, by their class if they have
    /// one.
    fn add_oob(&self, part: OobPart, trees: &[OobTree]) -> Vec<ErrorSum>;

    /// Rescores the splits of one tree on the rows that it left out.
    fn add_oob_gains(&self, pass: &mut GainPass);

    /// Whether a bagged ensemble keeps the rows in each leaf, from which it predicts quantiles.
    fn keeps_leaf_rows(&self) -> bool;
}
