//! The rules that both searches follow.

use std::ops::Add;

use serde::{Deserialize, Serialize};

/// Whether one side of a split has less than half of the node's weight, or of its Hessian.
///
/// This decides where a cell goes that the node has no training row for: to the heavier child, or
/// to the left one if they are equal. So where a node has no missing cells, missing cells go right
/// just if the left side is the lighter. And a split of a factor lists the levels of its lighter
/// side as going right, which leaves every other level to the heavier side.
#[inline]
pub(crate) fn is_lighter<T: Copy + PartialOrd + Add<Output = T>>(side: T, node: T) -> bool {
    side + side < node
}

/// The least numbers of rows. A row that was drawn twice counts twice, and weights do not count.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct RowLimits {
    /// In a node that is to be split.
    pub min_samples_split: u32,
    /// In each child.
    pub min_samples_leaf: u32,
}

impl RowLimits {
    /// Whether a node of so many rows may have any split.
    #[inline]
    pub(crate) fn allow_node(self, n_rows: u64) -> bool {
        n_rows >= u64::from(self.min_samples_split).max(2 * self.fewest_in_child())
    }

    /// Whether a split may have so many rows on its two sides.
    #[inline]
    pub(crate) fn allow_children(self, n_left: u64, n_right: u64) -> bool {
        n_left.min(n_right) >= self.min_samples_leaf.into()
    }

    /// The rows that a child needs, which is at least 1.
    #[inline]
    pub(crate) fn fewest_in_child(self) -> u64 {
        self.min_samples_leaf.max(1).into()
    }

    /// Whether they can rule out a cut that has rows on both sides.
    #[inline]
    pub(crate) fn can_rule_out_cuts(self) -> bool {
        self.min_samples_leaf > 1
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(0),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn the_small_node_kernel_sends_missing_cells_to_the_heavier_child(weights in vec(1..4u8, 2..9), cut in 1..9usize) {
            // The labels change at one code, so that is where the best cut is.
            let n_left = cut.min(weights.len() - 1);
            let weight_of = |rows: &[u8]| rows.iter().map(|&weight| f64::from(weight)).sum::<f64>();
            let expected = is_lighter(weight_of(&weights[..n_left]), weight_of(&weights));
            for (_, cpu) in crate::kernels::Cpu::available() {
                let mut batch = crate::kernels::SmallNodeBatch::new(crate::kernels::SmallNodeCriterion::Gini);
                batch.n_rows = weights.len();
                for (row, &weight) in weights.iter().enumerate() {
                    batch.weights[row].fill(weight.into());
                    batch.labels[row].fill(f64::from(row >= n_left));
                    batch.codes[row].fill(row as i64 + 1);
                }
                cpu.sum_small_nodes(&mut batch, 1);
                let cuts = cpu.cut_small_nodes(&mut batch, None, false);
                prop_assert_eq!((cuts.below[0], cuts.missing_goes_right & 1 == 1), (n_left as i64, expected));
            }
        }
    }
}
