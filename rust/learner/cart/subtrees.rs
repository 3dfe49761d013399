//! Growing one tree on one thread, with the subtrees of a tall table on copies of their own rows.
//!
//! A deep node's rows lie far apart, so each of its cells would wait for memory. In a copy they
//! fit the cache. The splits are the same either way.

use std::ops::Range;

use super::settings::ForestSettings;
use crate::data::{CodedTable, RowMajorCodes, select};
use crate::grow::{GrowthOrder, SizeLimits, grow_subtree};
use crate::sampling::Bag;
use crate::search::BagRows;
use crate::search::ranked::{
    FeatureDraw, NodeSearch, OpenNode, RankedSplitter, SearchBuffers, SearchContext,
};
use crate::tree::{Tree, TreeBuilder};
use crate::util::error::Result;
use crate::util::memory::ensure_room;

/// In a smaller table, cells are mostly in the cache as it is.
const MIN_ROWS: usize = 1 << 17;
/// The sizes of the subtrees that are copied. A smaller one is done before a copy could be set up.
const COPIED_ROWS: Range<usize> = 1 << 8..1 << 14;
/// Shallower trees end before a copy has paid.
const MIN_DEPTH: u32 = 16;
/// Copying this many of a row's bytes costs about as much as a subtree's reads of one drawn column.
const BYTES_PER_DRAWN_COLUMN: usize = 64;

/// The table stored by rows, if the trees of these settings gain by it and the memory has room.
pub(super) fn row_major_if_it_pays(
    table: &CodedTable,
    settings: &ForestSettings,
) -> Option<RowMajorCodes> {
    let (SizeLimits { max_depth, max_leaf_nodes }, width) =
        (settings.size, RowMajorCodes::width(table)?);
    let pays = table.n_rows >= MIN_ROWS
        && max_leaf_nodes.is_none()
        && max_depth.is_none_or(|depth| depth >= MIN_DEPTH)
        && width <= BYTES_PER_DRAWN_COLUMN * settings.bagging()?.features_per_split;
    (pays && ensure_room(2 * width * table.n_rows).is_ok()).then(|| RowMajorCodes::new(table))
}

/// One tree in the making.
pub(super) struct SubtreeGrower<'a> {
    pub builder: TreeBuilder,
    pub draw: FeatureDraw,
    pub buffers: &'a mut SearchBuffers,
    pub limits: SizeLimits,
}

impl SubtreeGrower<'_> {
    /// Grows the tree from its `root`, and divides `rows` among its nodes. It copies subtrees if
    /// the table is also at hand in `row_major` form.
    pub fn grow(
        mut self,
        context: SearchContext,
        row_major: Option<&RowMajorCodes>,
        rows: &mut BagRows,
        root: OpenNode,
    ) -> Result<Tree> {
        let postponed =
            self.grow_below(context, rows, root, row_major.map_or(0..0, |_| COPIED_ROWS))?;
        if let Some(row_major) = row_major {
            let mut table = context.table.without_rows();
            for node in postponed {
                let (id, former) = (node.leaf.id, rows.renumber(node.leaf.id));
                row_major.copy(&former, &mut table);
                let in_bag = &former[..node.rows.len()];
                let bag = Bag {
                    targets: &context.bag.targets.select(in_bag),
                    counts: &select(context.bag.counts, in_bag),
                };
                self.grow_below(SearchContext { table: &table, bag, ..context }, rows, node, 0..0)?;
                rows.restore(id, &former);
            }
        }
        Ok(self.builder.finish())
    }

    /// Returns the leaves of the `sizes_to_postpone`, which it has not searched.
    fn grow_below(
        &mut self,
        context: SearchContext,
        rows: &mut BagRows,
        node: OpenNode,
        sizes_to_postpone: Range<usize>,
    ) -> Result<Vec<OpenNode>> {
        let (leaf, search) = (node.leaf, NodeSearch::new(context, self.draw.clone(), self.buffers));
        let mut splitter = RankedSplitter::new(context.table, search, std::mem::take(rows), node);
        splitter.sizes_to_postpone = sizes_to_postpone;
        grow_subtree(&mut self.builder, leaf, &mut splitter, self.limits, GrowthOrder::DepthFirst)?;
        *rows = splitter.rows;
        Ok(splitter.postponed)
    }
}
