//! A node's condition, restated for the stored codes of a column. This is how training rows are
//! routed.

use std::ops::Range;

use crate::data::{CodedColumn, Key};
use crate::kernels::MAX_BYTE_LEVELS;
use crate::tree::{Node, OR_FACTORS, OR_MISSING, Tree};

/// Stored codes go right if they are above `last_left` once `nudge` is taken off. As with keys, a
/// nudge of 1 wraps the 0 of a missing row above every other code.
#[derive(Clone, Copy)]
pub(super) struct CodeThreshold {
    pub nudge: u32,
    pub last_left: u32,
}

impl CodeThreshold {
    /// For a column whose codes are stored less `offset`. `None` if no present value goes left.
    #[inline]
    pub fn new(last_left_code: u32, missing_goes_right: bool, offset: u32) -> Option<Self> {
        let nudge = u32::from(missing_goes_right & (offset == 0));
        Some(Self { nudge, last_left: last_left_code.checked_sub(offset + nudge)? })
    }

    /// The threshold of a node, or `None` if it has none. The last code that goes left must be
    /// among the `candidates`.
    #[inline]
    pub fn of_node(
        column: &CodedColumn,
        tree: &Tree,
        node: Node,
        candidates: Range<u32>,
    ) -> Option<Self> {
        let last_left = column.last_code_up_to(node.threshold_key()?, candidates);
        let missing_goes_right = tree.sends_right::<OR_MISSING>(node, Key::MISSING);
        Self::new(last_left, missing_goes_right, column.offset)
    }

    #[inline(always)]
    pub fn holds(self, stored: u32) -> bool {
        stored.wrapping_sub(self.nudge) > self.last_left
    }
}

/// Whether a node sends a stored code of its column right.
#[inline]
pub(super) fn routing_by_key(
    column: &CodedColumn,
    tree: &Tree,
    node: Node,
) -> impl Fn(u32) -> bool + Copy {
    let keys = &column.keys[column.offset as usize..];
    move |stored| tree.sends_right::<OR_FACTORS>(node, keys[stored as usize])
}

/// A bit for each stored code that goes right, if the column has few enough.
#[inline]
pub(super) fn routing_as_set(column: &CodedColumn, tree: &Tree, node: Node) -> Option<u128> {
    let (n_codes, goes_right) =
        (column.n_stored_codes() as u32, routing_by_key(column, tree, node));
    let bit = |stored| u128::from(goes_right(stored)) << stored;
    (n_codes <= MAX_BYTE_LEVELS).then(|| (0..n_codes).map(bit).sum())
}
