//! The model file, as `docs/file-format.md` describes it.
//!
//! The checksum only catches accidents, so reading trusts nothing. Every tree goes through
//! [`crate::model::EnsembleBuilder`], and every other index is checked against the trees.

mod booster;
mod faults;
mod file;
mod forest;
mod sections;
mod settings;
#[cfg(test)]
mod tests;
mod training;
mod tree;
mod version_1;

pub use file::{Contents, VERSION, read, write};
