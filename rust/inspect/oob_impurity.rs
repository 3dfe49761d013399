//! Impurity importance, rescored on the rows that each tree left out.

use super::ByTree;
use crate::data::{Table, Target};
use crate::error::{Result, ensure};
use crate::forest::{FeatureGains, Forest, GainScorer};
use crate::parallel::Control;

/// Trees × (features × 2): the gains that [`Forest::oob_gains`] lists. They are worked out again if
/// the training `data` is given.
pub fn oob_impurity_decreases(
    forest: &Forest,
    data: Option<(&Table, &Target)>,
    control: &Control,
) -> Result<ByTree> {
    let entries = |gains: &FeatureGains| {
        let of_feature = |&(feature, pair): &(u32, [f64; 2])| (2 * feature as usize..).zip(pair);
        Ok(gains.iter().flat_map(of_feature).collect())
    };
    let Some((table, target)) = data else {
        let gains = forest.oob_gains();
        ensure!(!gains.is_empty(), "out-of-bag importance needs X and y");
        return ByTree::collect(forest.trees(), control, |index, _| entries(&gains[index]));
    };
    let bags = forest.bags_of((table, Some(target)), "out-of-bag importance", control)?;
    let scorer = GainScorer::new(target, bags.sampling())?;
    ByTree::collect(forest.trees(), control, |index, member| {
        entries(&scorer.gains(index, member, &bags.left_out_leaves(index, member, table)))
    })
}
