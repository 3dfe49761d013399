//! One node, and the one definition of which way a cell goes.

use std::hint::select_unpredictable;

use crate::data::Key;

/// Which cells of its feature an inner node sends right.
#[derive(Clone, Debug, PartialEq)]
pub enum SplitCondition {
    /// Values up to the threshold go left.
    Threshold {
        /// Never NaN. It is infinite where the node only parts missing from present values.
        threshold: f64,
        /// Where a missing value goes.
        missing_goes_right: bool,
    },
    /// These level keys, in ascending order, go right. All others go left, the heavier side.
    Levels(Vec<u32>),
}

/// What [`Node::sends_right`] has to allow for. Each value includes the lower ones.
pub type Cases = u8;
/// Thresholds on present values.
pub const NUMBERS: Cases = 0;
/// Missing values too.
pub const OR_MISSING: Cases = 1;
/// Factors too.
pub const OR_FACTORS: Cases = 2;

const MISSING_GOES_RIGHT: u32 = 1;
const LEVEL_MASK: u32 = 2;
const LEVEL_LIST: u32 = 4;
/// A mask of levels that is too long for the operand, and is stored in the tree's level lists.
const LEVEL_BITS: u32 = LEVEL_MASK | LEVEL_LIST;
const LEAF: u32 = 8;
const FLAG_BITS: u32 = 4;
/// Levels are kept as bits if that takes no more than this many words for each of them.
const MAX_WORDS_PER_LEVEL: usize = 4;
/// The mask's last bit stays clear, and stands for every higher level.
const LAST_MASK_BIT: u32 = 63;

/// A node in 16 bytes. Its children are adjacent, and a leaf is its own left child, so a row can
/// take any number of steps without asking whether it has arrived.
#[derive(Clone, Copy, Debug)]
pub struct Node {
    /// What the flags say it is: a threshold's key, a mask of levels, the start and length of a
    /// part of the tree's level lists, or a leaf's number with its bits inverted.
    operand: u64,
    left: u32,
    feature_and_flags: u32,
}

impl Node {
    pub(super) fn leaf(id: u32, number: u32) -> Self {
        // Read as a threshold, this operand is above every key, so every row goes left: to this
        // leaf.
        Self { operand: !u64::from(number), left: id, feature_and_flags: LEAF }
    }

    #[inline(always)]
    pub(super) fn inner(
        feature: u32,
        condition: &SplitCondition,
        left: u32,
        level_lists: &mut Vec<u32>,
    ) -> Self {
        let (operand, flags) = match condition {
            SplitCondition::Threshold { threshold, missing_goes_right } => {
                (Key::of_number(*threshold).0, u32::from(*missing_goes_right) * MISSING_GOES_RIGHT)
            }
            SplitCondition::Levels(levels) if levels.iter().all(|&level| level < LAST_MASK_BIT) => {
                (levels.iter().fold(0, |mask, level| mask | 1 << level), LEVEL_MASK)
            }
            SplitCondition::Levels(levels) => {
                let (start, n_words) =
                    (level_lists.len(), *levels.last().unwrap_or(&0) as usize / 32 + 1);
                let flags = if n_words <= MAX_WORDS_PER_LEVEL * levels.len() {
                    level_lists.resize(start + n_words, 0);
                    levels.iter().for_each(|&level| {
                        level_lists[start + level as usize / 32] |= 1 << (level % 32)
                    });
                    LEVEL_BITS
                } else {
                    level_lists.extend(levels);
                    LEVEL_LIST
                };
                ((start as u64) << 32 | (level_lists.len() - start) as u64, flags)
            }
        };
        Self { operand, left, feature_and_flags: feature << FLAG_BITS | flags }
    }

    /// Whether the node has no children.
    #[inline]
    pub fn is_leaf(self) -> bool {
        self.has(LEAF)
    }

    /// A leaf's position among the tree's leaves.
    #[inline]
    pub fn leaf_number(self) -> usize {
        !self.operand as usize
    }

    /// The feature that the node reads; 0 for a leaf.
    #[inline]
    pub fn feature(self) -> usize {
        (self.feature_and_flags >> FLAG_BITS) as usize
    }

    /// The id of the left child. The right child's is one more.
    #[inline]
    pub fn left(self) -> u32 {
        self.left
    }

    /// The highest key that goes left, unless the node splits a factor.
    #[inline]
    pub fn threshold_key(self) -> Option<Key> {
        (!self.has(LEVEL_BITS)).then_some(Key(self.operand))
    }

    pub(super) fn set_threshold(&mut self, threshold: f64) {
        self.operand = Key::of_number(threshold).0;
    }

    /// Whether a cell goes to the right child. `CASES` drops the code for what cannot occur.
    #[inline(always)]
    pub fn sends_right<const CASES: Cases>(self, key: Key, level_lists: &[u32]) -> bool {
        // The missing key is 0, so subtracting 1 wraps it above any threshold.
        let may_miss = CASES >= OR_MISSING;
        let nudge = u64::from(may_miss && self.has(MISSING_GOES_RIGHT));
        let is_above = key.0.wrapping_sub(nudge) > self.operand - nudge;
        if CASES < OR_FACTORS {
            is_above
        } else if self.has(LEVEL_LIST) {
            self.lists(key.0 as u32, level_lists)
        } else {
            let is_in_mask = self.operand >> key.0.min(LAST_MASK_BIT.into()) & 1 == 1;
            select_unpredictable(self.has(LEVEL_MASK), is_in_mask, is_above)
        }
    }

    #[inline]
    fn lists(self, level: u32, level_lists: &[u32]) -> bool {
        let list = self.level_list(level_lists);
        if self.has(LEVEL_MASK) {
            list.get(level as usize / 32).is_some_and(|word| word >> (level % 32) & 1 == 1)
        } else {
            list.binary_search(&level).is_ok()
        }
    }

    pub(super) fn condition(self, level_lists: &[u32]) -> SplitCondition {
        if self.has(LEVEL_LIST) && self.has(LEVEL_MASK) {
            let levels = 0..32 * self.level_list(level_lists).len() as u32;
            SplitCondition::Levels(levels.filter(|&level| self.lists(level, level_lists)).collect())
        } else if self.has(LEVEL_LIST) {
            SplitCondition::Levels(self.level_list(level_lists).to_vec())
        } else if self.has(LEVEL_MASK) {
            SplitCondition::Levels(
                (0..LAST_MASK_BIT).filter(|bit| self.operand >> bit & 1 == 1).collect(),
            )
        } else {
            let threshold = Key(self.operand).number();
            SplitCondition::Threshold {
                threshold,
                missing_goes_right: self.has(MISSING_GOES_RIGHT),
            }
        }
    }

    #[inline]
    fn has(self, flag: u32) -> bool {
        self.feature_and_flags & flag != 0
    }

    #[inline]
    fn level_list(self, level_lists: &[u32]) -> &[u32] {
        &level_lists[(self.operand >> 32) as usize..][..self.operand as u32 as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::threshold_between;

    const EDGES: [f64; 11] = {
        let (max, infinity) = (f64::MAX, f64::INFINITY);
        [-infinity, -1e308, -5e-324, 0.0, 5e-324, 1e-7, 1.0, 1f64.next_up(), 1e308, max, infinity]
    };

    #[test]
    fn any_two_values_are_separated_by_a_finite_threshold() {
        for (position, &low) in EDGES.iter().enumerate() {
            for &high in &EDGES[position + 1..] {
                let threshold = threshold_between(low, high);
                assert!(threshold.is_finite() && low <= threshold && threshold < high);
            }
        }
        assert_eq!(threshold_between(20180130.0, 20180131.0), 20180130.5);
    }

    #[test]
    fn a_threshold_routes_as_a_float_comparison() {
        for (threshold, missing_goes_right) in
            EDGES.into_iter().flat_map(|t| [(t, false), (t, true)])
        {
            let condition = SplitCondition::Threshold { threshold, missing_goes_right };
            let node = Node::inner(5, &condition, 1, &mut Vec::new());
            assert_eq!((node.condition(&[]), node.feature()), (condition, 5));
            assert_eq!(node.sends_right::<OR_FACTORS>(Key::MISSING, &[]), missing_goes_right);
            for value in EDGES {
                assert_eq!(
                    node.sends_right::<OR_FACTORS>(Key::of_number(value), &[]),
                    value > threshold
                );
            }
        }
    }

    #[test]
    fn only_listed_levels_go_right() {
        for levels in [vec![0, 5, 62], vec![63], vec![2, 64, 199], vec![290]] {
            let mut lists = vec![7];
            let node = Node::inner(0, &SplitCondition::Levels(levels.clone()), 1, &mut lists);
            let right =
                (0..300).filter(|&key| node.sends_right::<OR_FACTORS>(Key(key.into()), &lists));
            assert_eq!(right.collect::<Vec<u32>>(), levels);
            assert_eq!(node.condition(&lists), SplitCondition::Levels(levels));
        }
    }
}
