//! The one grower. It asks a search for splits and divides rows, and knows nothing of labels.

mod frontier;
mod rows;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use frontier::Order;
use frontier::{Frontier, Planned};
pub use rows::NodeRows;

use crate::data::CodedTable;
use crate::error::Result;
use crate::split::Search;
use crate::tree::{Tree, TreeBuilder};

/// Limits on a tree's size.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct SizeLimits {
    /// The depth of the deepest leaf; the root's is 0.
    pub max_depth: Option<u32>,
    /// The number of leaves. With this limit, the split that gains most is always made next.
    pub max_leaf_nodes: Option<u32>,
}

/// A tree, and the rows that ended in each of its nodes.
pub struct Grown {
    /// The tree.
    pub tree: Tree,
    /// The rows that it learned from.
    pub learners: NodeRows,
    /// The rows that were only sent down with it.
    pub passengers: NodeRows,
}

/// Grows a tree on the rows `learners`, and sends the rows `passengers` down as it grows.
pub fn grow(
    table: &CodedTable,
    search: &mut impl Search,
    (learners, passengers): (Vec<u32>, Vec<u32>),
    limits: SizeLimits,
    order: Order,
) -> Result<Grown> {
    let mut builder = TreeBuilder::default();
    let (mut learners, mut passengers) = (NodeRows::new(learners), NodeRows::new(passengers));
    let mut frontier = Frontier::new(order, limits.max_leaf_nodes);
    let may_split = |depth| limits.max_depth.is_none_or(|max_depth| depth < max_depth);

    // The ids and depths of the nodes that have yet to be searched.
    let mut fresh = Vec::from_iter(may_split(0).then_some((0, 0)));
    let (mut ranges, mut splits, mut batch) = (Vec::<Range<usize>>::new(), Vec::new(), Vec::new());
    loop {
        ranges.clear();
        ranges.extend(fresh.iter().map(|&(id, _)| learners.range(id)));
        search.find(learners.all(), &ranges, &mut splits)?;
        for ((id, depth), split) in fresh.drain(..).zip(splits.drain(..)) {
            if let Some(split) = split {
                frontier.push(Planned { id, depth, split });
            }
        }

        frontier.take_batch(&mut batch);
        if batch.is_empty() {
            return Ok(Grown { tree: builder.finish(), learners, passengers });
        }
        for Planned { id, depth, split } in batch.drain(..) {
            let node = builder.split(id, split.feature, &split.test);
            let column = &table.columns[node.feature()];
            learners.divide_searched(id, column, &split, builder.tree());
            passengers.divide(id, column, builder.tree());
            if may_split(depth + 1) && !frontier.is_spent() {
                fresh.extend([(node.left(), depth + 1), (node.left() + 1, depth + 1)]);
            }
        }
    }
}
