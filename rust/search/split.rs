//! Turning a cut between codes into a condition on the values that users have.

use std::ops::Range;

use crate::data::{CodedTable, threshold_between};
use crate::tree::SplitCondition;

/// The split chosen for a node.
#[derive(Clone, Debug)]
pub struct Split {
    /// The feature that it reads.
    pub feature: u32,
    /// Which cells go right.
    pub condition: SplitCondition,
    /// For a threshold: sending the codes up to any one of these to the left divides the node's
    /// rows as the threshold does. One of them also does so for every other row of the table.
    pub last_left_codes: Range<u32>,
    /// The fall in weighted impurity, or in the loss.
    pub gain: f64,
}

/// A cut of an ordered column in one node.
#[derive(Clone, Copy)]
pub(crate) struct CodeCut {
    /// The highest of the node's codes on the left, or 0 if the cut only sets missing rows apart.
    pub below: u32,
    /// The lowest of its codes on the right.
    pub above: u32,
    pub missing_goes_right: bool,
}

impl Split {
    /// The threshold midway between the two sides of a cut.
    #[inline]
    pub(crate) fn at_cut(table: &CodedTable, feature: u32, cut: CodeCut, gain: f64) -> Self {
        let CodeCut { below, above, mut missing_goes_right } = cut;
        let column = &table.columns[feature as usize];
        let value = |code: u32| column.keys[code as usize].number();
        let (threshold, last_left_codes) = if below == 0 {
            // No threshold lies below minus infinity, so the missing rows take the right side.
            missing_goes_right = true;
            (f64::INFINITY, column.n_values() as u32..column.all_codes().end)
        } else if column.is_binned {
            let middle = below.midpoint(above - 1);
            (value(middle), middle..middle + 1)
        } else {
            (threshold_between(value(below), value(above)), below..above)
        };
        let condition = SplitCondition::Threshold { threshold, missing_goes_right };
        Self { feature, condition, last_left_codes, gain }
    }

    /// The split that sends the levels with these codes right.
    pub(crate) fn of_levels(
        table: &CodedTable,
        feature: u32,
        right_codes: impl Iterator<Item = u32>,
        gain: f64,
    ) -> Self {
        let keys = &table.columns[feature as usize].keys;
        let mut right = Vec::from_iter(right_codes.map(|code| keys[code as usize].0 as u32));
        right.sort_unstable();
        Self { feature, condition: SplitCondition::Levels(right), last_left_codes: 0..0, gain }
    }
}
