//! Making an [`Ensemble`] from a description that cannot be trusted, such as a file's.

use std::sync::Arc;

use super::ensemble::{Ensemble, EnsembleLayout};
use super::link::Link;
use crate::data::FeatureKind;
use crate::metric::Decision;
use crate::tree::{Leaves, Member, SplitCondition, Tree, TreeBuilder, Voting};
use crate::util::error::{Result, ensure};
use crate::util::limits::{MAX_CLASSES, MAX_FEATURES, MAX_ROWS, MAX_TREES};

/// One split of a tree, in a list that starts from the root.
///
/// The root is node 0, and the split at position `i` makes the nodes `2i + 1` and `2i + 2`, which
/// are its left and its right child.
pub struct SplitSpec {
    /// The node that is split. It must exist, and still be a leaf.
    pub node: u32,
    /// The feature that it reads.
    pub feature: u32,
    /// Which cells go right.
    pub condition: SplitCondition,
}

/// Checks each part as it is added, so that nothing asked of the result can panic or read out of
/// bounds. An error names the part at fault.
pub struct EnsembleBuilder {
    layout: EnsembleLayout,
    member_decision: Decision,
    members: Vec<Arc<Member>>,
}

impl EnsembleBuilder {
    /// Starts without trees. Leaves of class weights will vote by `member_decision`.
    pub fn new(layout: EnsembleLayout, member_decision: Decision) -> Result<Self> {
        let has_sound_levels = |kind: &FeatureKind| match *kind {
            FeatureKind::Factor(n_levels) => n_levels as usize <= MAX_ROWS,
            FeatureKind::Ordered => true,
        };
        let (kinds, transform) = (&layout.kinds, &layout.transform);
        ensure!(
            (1..=MAX_FEATURES).contains(&kinds.len()) && kinds.iter().all(has_sound_levels),
            "it has no features, or too many features or levels"
        );
        let most_outputs = if transform.link == Link::Logit { 1 } else { MAX_CLASSES };
        ensure!(
            (1..=most_outputs).contains(&transform.n_outputs())
                && transform.base_score.iter().all(|score| score.is_finite()),
            "its base score is not finite, or does not suit its link"
        );
        member_decision.validate(transform.n_outputs())?;
        Ok(Self { layout, member_decision, members: Vec::new() })
    }

    /// Adds a tree. Its `leaves` come in the order of their node ids. `weight` is what its vote
    /// counts under hard voting.
    pub fn add_tree(
        &mut self,
        splits: impl ExactSizeIterator<Item = SplitSpec>,
        leaves: Leaves,
        weight: f64,
    ) -> Result<()> {
        let (tree, n_outputs) = (self.tree_of(splits)?, self.layout.transform.n_outputs());
        let can_vote = matches!(leaves, Leaves::Classes(_)) || self.layout.voting == Voting::Soft;
        ensure!(can_vote && leaves.are_valid(&tree, n_outputs), "a tree has unusable leaves");
        ensure!(weight >= 0.0 && weight.is_finite(), "a tree's weight is {weight}");
        let mut member = Member::new(tree, leaves).voting_by(&self.member_decision, n_outputs);
        member.weight = weight;
        self.members.push(Arc::new(member));
        Ok(())
    }

    /// The ensemble of the trees added.
    pub fn finish(self) -> Result<Ensemble> {
        let (n_trees, per_round) = (self.members.len(), self.layout.trees_per_round);
        ensure!(
            n_trees > 0 && n_trees.is_multiple_of(per_round) && n_trees / per_round <= MAX_TREES,
            "its {n_trees} trees are not from 1 to {MAX_TREES} rounds of {per_round}"
        );
        Ok(Ensemble::new(self.layout, self.members))
    }

    fn tree_of(&self, splits: impl ExactSizeIterator<Item = SplitSpec>) -> Result<Tree> {
        ensure!(splits.len() < MAX_ROWS, "a tree has more than {MAX_ROWS} leaves");
        let mut builder = TreeBuilder::default();
        for SplitSpec { node, feature, condition } in splits {
            let suits_feature = match (&condition, self.layout.kinds.get(feature as usize)) {
                (SplitCondition::Threshold { threshold, .. }, Some(FeatureKind::Ordered)) => {
                    !threshold.is_nan()
                }
                (SplitCondition::Levels(keys), Some(FeatureKind::Factor(n_levels))) => {
                    keys.is_sorted_by(|a, b| a < b)
                        && keys.last().is_some_and(|key| key <= n_levels)
                }
                _ => false,
            };
            ensure!(suits_feature, "a split does not suit feature {feature}");
            let is_leaf =
                builder.tree().nodes().get(node as usize).is_some_and(|own| own.is_leaf());
            ensure!(is_leaf, "a tree splits node {node}, which is not one of its leaves");
            builder.split(node, feature, &condition);
        }
        Ok(builder.finish())
    }
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;
    use crate::model::OutputTransform;
    use crate::tree::VectorLeaves;

    fn builder() -> EnsembleBuilder {
        let layout = EnsembleLayout {
            kinds: vec![FeatureKind::Ordered, FeatureKind::Factor(3)],
            voting: Voting::Soft,
            transform: OutputTransform::sum(vec![10.0], Link::Identity),
            trees_per_round: 1,
        };
        EnsembleBuilder::new(layout, Decision::Likeliest).unwrap()
    }

    fn leaves(values: &[f64]) -> Leaves {
        let n_leaves = values.len();
        Leaves::Vectors(VectorLeaves {
            outputs: 0..1,
            values: values.to_vec(),
            counts: vec![1; n_leaves],
            weights: vec![1.0; n_leaves],
            gains: vec![0.0; n_leaves - 1],
        })
    }

    fn threshold(node: u32, feature: u32, threshold: f64) -> SplitSpec {
        let condition = SplitCondition::Threshold { threshold, missing_goes_right: true };
        SplitSpec { node, feature, condition }
    }

    #[test]
    fn a_described_model_predicts_as_described() {
        let levels = SplitSpec { node: 2, feature: 1, condition: SplitCondition::Levels(vec![3]) };
        let mut builder = builder();
        let splits = [threshold(0, 0, 0.5), levels].into_iter();
        builder.add_tree(splits, leaves(&[1.0, 2.0, 3.0]), 1.0).unwrap();
        builder.add_tree([].into_iter(), leaves(&[0.25]), 1.0).unwrap();
        let ensemble = builder.finish().unwrap();

        let cells = array![[0.5, 2.0], [0.6, 0.0], [f64::NAN, 2.0]];
        let table =
            crate::data::Table::new(crate::data::Matrix::F64(cells.view()), ensemble.kinds());
        let predictions = ensemble.predict(&table.unwrap(), 2, None, &Default::default()).unwrap();
        assert_eq!(predictions, [11.25, 12.25, 13.25]);
    }

    #[test]
    fn unsound_parts_are_refused() {
        let add =
            |split, values: &[f64]| builder().add_tree([split].into_iter(), leaves(values), 1.0);
        assert!(add(threshold(0, 0, 0.5), &[1.0, 2.0]).is_ok());
        for split in [(1, 0, 0.5), (0, 1, 0.5), (0, 2, 0.5), (0, 0, f64::NAN)] {
            assert!(add(threshold(split.0, split.1, split.2), &[1.0, 2.0]).is_err());
        }
        assert!(add(threshold(0, 0, 0.5), &[1.0]).is_err());
        assert!(add(threshold(0, 0, 0.5), &[1.0, f64::INFINITY]).is_err());
        assert!(builder().finish().is_err());
    }
}
