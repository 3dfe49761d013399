//! Sending rows down trees.
//!
//! There are three ways, and [`crate::model::Ensemble`] picks the cheapest for each call:
//!
//! - The [`CompiledPredictor`] turns cells into bytes, and tests each split on 512 rows at once.
//! - A [`RowBlock`] converts some rows to keys, which then follow their own paths down each tree.
//! - [`traverse_table`] reads only the cells on each row's path, for very wide tables.

mod byte_columns;
mod compiled;
mod hot_subtree;
mod row_block;
mod traversal;
mod tree_list;

pub use compiled::CompiledPredictor;
pub use row_block::{RowBlock, for_each_block};
pub use traversal::{LANES, Path, traverse, traverse_table};
pub use tree_list::{Arrival, CELLS_PER_TREE, TreeList};
