//! Drawing the rows that each tree of a forest learns from: bootstrap samples and subsamples.

mod bag;
mod sampler;
mod weighted;

pub use bag::Bag;
pub use sampler::{Sampler, Sampling};
