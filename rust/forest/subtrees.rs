//! Growing the subtrees of a tall table on copies of their own rows.
//!
//! A deep node's rows lie far apart, so each of its cells would wait for memory. In a copy they
//! fit the cache. The splits are the same either way.

use super::Settings;
use crate::data::{CodedTable, Records, select};
use crate::error::Result;
use crate::grow::{Order, SizeLimits, grow_from};
use crate::memory::ensure_room;
use crate::sample::Bag;
use crate::split::{BagRows, FeatureDraw, NodeSearch, Problem, RowSplitter, SearchBuffers, Site};
use crate::tree::{Tree, TreeBuilder};

/// A smaller table is near enough to the processor as it is.
const MIN_ROWS: usize = 1 << 17;
/// The largest subtree that is copied.
const MAX_COPIED_ROWS: usize = 1 << 14;
/// A smaller one is done before a search could be set up for it.
const MIN_COPIED_ROWS: usize = 1 << 8;
/// Shallower trees end before a copy has paid.
const MIN_DEPTH: u32 = 16;
/// Copying this many of a row's bytes costs about as much as a subtree's reads of one drawn column.
const BYTES_PER_DRAWN_COLUMN: usize = 64;

/// The table by rows, if the trees of these settings gain by it and the memory has room.
pub(super) fn records_for(table: &CodedTable, settings: &Settings) -> Option<Records> {
    let (SizeLimits { max_depth, max_leaf_nodes }, width) = (settings.size, Records::width(table)?);
    let pays = table.n_rows >= MIN_ROWS
        && max_leaf_nodes.is_none()
        && max_depth.is_none_or(|depth| depth >= MIN_DEPTH)
        && width <= BYTES_PER_DRAWN_COLUMN * settings.ensemble?.features_per_split;
    (pays && ensure_room(2 * width * table.n_rows).is_ok()).then(|| Records::new(table))
}

/// One tree on one thread, and its rows by node. It copies subtrees if there are `records`.
pub(super) fn grow_drawn(
    (problem, records): (Problem, Option<&Records>),
    (rows, root): (BagRows, Site),
    (draw, buffers): (FeatureDraw, &mut SearchBuffers),
    limits: SizeLimits,
) -> Result<(Tree, BagRows)> {
    let mut builder = TreeBuilder::default();
    let mut grow = |problem: Problem, rows, site: Site, sizes_to_postpone| {
        let leaf = (site.id, site.depth);
        let mut splitter = RowSplitter::new(
            problem.table,
            NodeSearch::new(problem, draw.clone(), buffers),
            rows,
            site,
        );
        splitter.sizes_to_postpone = sizes_to_postpone;
        grow_from((&mut builder, leaf), &mut splitter, limits, Order::DepthFirst)?;
        Result::Ok((splitter.rows, splitter.postponed))
    };
    let copied = records.map_or(0..0, |_| MIN_COPIED_ROWS..MAX_COPIED_ROWS);
    let (mut rows, postponed) = grow(problem, rows, root, copied)?;
    if let Some(records) = records {
        let mut table = problem.table.without_rows();
        for site in postponed {
            let (id, former) = (site.id, rows.renumber(site.id));
            records.copy(&former, &mut table);
            let learners = &former[..site.rows.len()];
            let bag = Bag {
                target: &problem.bag.target.select(learners),
                counts: &select(problem.bag.counts, learners),
            };
            (rows, _) = grow(Problem { table: &table, bag, ..problem }, rows, site, 0..0)?;
            rows.restore(id, &former);
        }
    }
    Ok((builder.finish(), rows))
}
