//! Impurity importance, rescored on the rows that each tree left out.

use super::importance::by_tree;
use crate::data::{Table, Target};
use crate::error::{Result, ensure};
use crate::forest::{FeatureGains, Forest, GainScorer};
use crate::parallel::Control;
use crate::predict::Block;

/// Trees × features × 2: the gains that [`Forest::oob_gains`] lists. They are worked out again if the
/// training `data` is given.
pub fn oob_impurity_decreases(
    forest: &Forest,
    data: Option<(&Table, &Target)>,
    control: &Control,
) -> Result<Vec<f64>> {
    let (trees, width) = (forest.trees(), 2 * forest.trees().kinds().len());
    let spread_out = |gains: &FeatureGains, row: &mut [f64]| {
        gains.iter().for_each(|&(feature, gain)| row.as_chunks_mut().0[feature as usize] = gain);
        Ok(())
    };
    let Some((table, target)) = data else {
        let gains = forest.oob_gains();
        ensure!(!gains.is_empty(), "out-of-bag importance needs X and y");
        return by_tree(trees, width, control, |index, _, row| spread_out(&gains[index], row));
    };
    let bags = forest.bags_of((table, Some(target)), "out-of-bag importance", control)?;
    let (block, scorer) = (Block::of_all(table)?, GainScorer::new(target, bags.sampling())?);
    by_tree(trees, width, control, |index, member, row| {
        spread_out(&scorer.gains(index, member, &bags.left_out_leaves(index, member, &block)), row)
    })
}
