//! Asking a search for splits, and making them, until a limit is reached or none is left.

use serde::{Deserialize, Serialize};

use super::frontier::{Frontier, GrowthOrder};
use crate::search::{NewLeaf, PendingSplit, Splitter};
use crate::tree::{Tree, TreeBuilder};
use crate::util::error::Result;

/// Limits on a tree's size.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct SizeLimits {
    /// The depth of the deepest leaf; the root's is 0.
    pub max_depth: Option<u32>,
    /// The number of leaves. With this limit, the split that gains most is always made next.
    pub max_leaf_nodes: Option<u32>,
}

impl SizeLimits {
    /// The most leaves that they allow.
    pub fn max_leaves(self) -> usize {
        let by_depth = self.max_depth.and_then(|depth| 1usize.checked_shl(depth));
        by_depth
            .unwrap_or(usize::MAX)
            .min(self.max_leaf_nodes.map_or(usize::MAX, |leaves| leaves as usize))
    }
}

/// Grows a tree. Afterwards `splitter` holds the rows of each of its nodes.
pub fn grow_tree(
    splitter: &mut impl Splitter,
    limits: SizeLimits,
    order: GrowthOrder,
) -> Result<Tree> {
    let mut builder = TreeBuilder::default();
    grow_subtree(&mut builder, NewLeaf::default(), splitter, limits, order)?;
    Ok(builder.finish())
}

/// Grows the subtree of one leaf. A limit on leaves counts only those of the subtree.
pub fn grow_subtree(
    builder: &mut TreeBuilder,
    root: NewLeaf,
    splitter: &mut impl Splitter,
    limits: SizeLimits,
    order: GrowthOrder,
) -> Result<()> {
    let mut frontier = Frontier::new(order, limits.max_leaf_nodes);
    let may_split = |depth| limits.max_depth.is_none_or(|max_depth| depth < max_depth);
    let mut unsearched = Vec::from_iter(may_split(root.depth).then_some(root));
    loop {
        splitter.find(&unsearched, &mut frontier.found)?;
        unsearched.clear();
        let may_go_on = !frontier.ends_with_next_batch();
        let batch = frontier.take_batch();
        if batch.len() == 0 {
            return Ok(());
        }
        for PendingSplit { leaf, split, .. } in batch.as_slice() {
            let left = builder.split(leaf.id, split.feature, &split.condition).left();
            let depth = leaf.depth + 1;
            if may_split(depth) && may_go_on {
                unsearched.extend([left, left + 1].map(|id| NewLeaf { id, depth }));
            }
        }
        splitter.divide(builder.tree(), batch.as_slice());
    }
}
