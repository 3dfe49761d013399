//! All unsafe and CPU-specific code, behind safe functions.
//!
//! Each kernel is written once over portable vectors and compiled for every instruction set.
//! Lanes hold independent values and no multiply is fused with an add, so all give the same bits.

#![allow(unsafe_code)]

mod cache;
mod cpu;
mod cuts;
mod gather;
mod lanes;
mod partition;
mod slots;

pub use cache::warm;
pub use cpu::Cpu;
pub use cuts::{Cut, Cuts, Gain};
pub use gather::{CodeRange, RowSet};
pub use lanes::Lanes;
pub use partition::partition;

#[cfg(test)]
mod tests;
