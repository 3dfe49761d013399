//! The one grower. It decides which splits are made and when, and knows nothing of rows or labels.

mod frontier;

use serde::{Deserialize, Serialize};

use frontier::Frontier;
pub use frontier::Order;

use crate::error::Result;
use crate::split::Splitter;
use crate::tree::{Tree, TreeBuilder};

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
pub fn grow(splitter: &mut impl Splitter, limits: SizeLimits, order: Order) -> Result<Tree> {
    let mut builder = TreeBuilder::default();
    grow_from((&mut builder, (0, 0)), splitter, limits, order)?;
    Ok(builder.finish())
}

/// Grows the subtree of one leaf, given by its id and depth. A limit on leaves counts only its own.
pub fn grow_from(
    (builder, leaf): (&mut TreeBuilder, (u32, u32)),
    splitter: &mut impl Splitter,
    limits: SizeLimits,
    order: Order,
) -> Result<()> {
    let mut frontier = Frontier::new(order, limits.max_leaf_nodes);
    let may_split = |depth| limits.max_depth.is_none_or(|max_depth| depth < max_depth);

    // The ids and depths of the leaves that have yet to be searched.
    let mut fresh = Vec::from_iter(may_split(leaf.1).then_some(leaf));
    loop {
        splitter.find(&fresh, &mut frontier.found)?;
        fresh.clear();
        let may_go_on = !frontier.ends_with_next_batch();
        let batch = frontier.take_batch();
        if batch.len() == 0 {
            return Ok(());
        }
        for planned in batch.as_slice() {
            let left = builder.split(planned.id, planned.split.feature, &planned.split.test).left();
            if may_split(planned.depth + 1) && may_go_on {
                fresh.extend([left, left + 1].map(|id| (id, planned.depth + 1)));
            }
        }
        splitter.divide(builder.tree(), batch.as_slice());
    }
}
