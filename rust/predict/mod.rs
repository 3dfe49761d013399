//! Sending rows down trees, and turning class probabilities into decisions.

mod block;
mod decision;

pub use block::{Block, LANES, finish_trips_in_place, for_each_block, travel};
pub use decision::Decision;
