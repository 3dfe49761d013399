//! Sending rows down trees, and turning class probabilities into decisions.

mod block;
mod decision;

pub use block::{Block, for_each_block};
pub use decision::Decision;
