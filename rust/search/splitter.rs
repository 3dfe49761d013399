//! What the grower asks of a search.

use super::split::Split;
use crate::tree::Tree;
use crate::util::error::Result;

/// A leaf that the grower wants searched.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct NewLeaf {
    /// Its node id.
    pub id: u32,
    /// Its depth. The root's is 0.
    pub depth: u32,
}

/// The best split of a leaf, which the grower has yet to make.
pub struct PendingSplit<State> {
    /// The leaf.
    pub leaf: NewLeaf,
    /// The number of its rows.
    pub n_rows: usize,
    /// What the search wants back when the split is made.
    pub state: State,
    /// The split.
    pub split: Split,
}

/// The training rows of one tree, as the grower sees them.
///
/// The grower calls [`Self::find`] and [`Self::divide`] in turn. What is found for a leaf must not
/// depend on the number of threads.
pub trait Splitter {
    /// What travels with a split from `find` to `divide`.
    type State;

    /// Appends the best split of each of the `leaves` that has an allowed one. They are the root,
    /// or pairs of siblings that the last `divide` made, in the order of their ids.
    fn find(
        &mut self,
        leaves: &[NewLeaf],
        found: &mut Vec<PendingSplit<Self::State>>,
    ) -> Result<()>;

    /// Divides the rows of the leaves that `tree` has just split, in this order.
    fn divide(&mut self, tree: &Tree, made: &[PendingSplit<Self::State>]);
}
