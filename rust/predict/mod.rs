//! Sending rows down trees, and turning class probabilities into decisions.

mod block;
mod decision;

pub use block::{Block, LANES, for_each_block, leaf_ids_in_place};
pub use decision::Decision;
