//! Impurity importance, rescored on the rows that each tree left out.

use super::importance::CsrMatrix;
use crate::learner::forest::{Forest, TrainingData};
use crate::task::{FeatureGain, GainScorer};
use crate::util::error::{Result, ensure};
use crate::util::parallel::Control;

/// Trees × (features × 2): the gains that [`Forest::oob_gains`] lists, each beside its signed form.
/// They are worked out again if the training `data` is given.
pub fn oob_impurity_decreases(
    forest: &Forest,
    data: Option<TrainingData>,
    control: &Control,
) -> Result<CsrMatrix> {
    let entries = |gains: &[FeatureGain]| {
        let of_feature =
            |own: &FeatureGain| (2 * own.feature as usize..).zip([own.gain, own.signed_gain]);
        Ok(gains.iter().flat_map(of_feature).collect())
    };
    let Some(TrainingData { table, targets }) = data else {
        let gains = forest.oob_gains();
        ensure!(!gains.is_empty(), "out-of-bag importance needs X and y");
        return CsrMatrix::by_tree(forest.ensemble(), control, |index, _| entries(&gains[index]));
    };
    let bags = forest.bags_of(table, Some(targets), "out-of-bag importance", control)?;
    let scorer = GainScorer::new(forest.task(), targets, bags.sampling())?;
    CsrMatrix::by_tree(forest.ensemble(), control, |index, member| {
        entries(&scorer.gains(index, member, &bags.out_of_bag_leaves(index, member, table)))
    })
}
