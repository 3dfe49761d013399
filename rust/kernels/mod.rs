//! All unsafe and CPU-specific code, behind safe functions.
//!
//! Each kernel is written once over portable vectors and compiled for every instruction set.
//! Lanes hold independent values and no multiply is fused with an add, so all give the same bits.

#![allow(unsafe_code)]

mod byte_cells;
mod cache;
mod cpu;
mod cuts;
mod few_rows;
mod gather;
mod histogram;
mod lanes;
mod magnitudes;
mod marks;
mod math;
mod partition;
mod route;
mod row_list;
mod screen;
mod search;
mod sides;
mod slots;
mod sums;

pub use byte_cells::{ByteCells, MAX_BYTE_COLUMNS};
pub use cache::{for_each_ahead, prefetch, prefetch_all, warm, with_huge_pages};
pub use cpu::Cpu;
pub use cuts::{Cut, Cuts, Gain, rounder_for};
pub use few_rows::{ByLane, FEW_ROWS, FewCuts, FewMeasure, FewRows, NODE_LANES};
pub use gather::{CodeRange, RowSet};
pub use histogram::{DenseBins, MAX_DENSE_COLUMNS, SparseRows, add_by_codes};
pub use lanes::Lanes;
pub use marks::{MAX_BYTE_LEVELS, Marks, WORD_ROWS};
pub use math::{add_parts, exp, lane_sums, ln, power_of_two_up_to};
pub use partition::partition;
pub use route::{BLOCK_ROWS, ByteTest, ByteTree, Bytes};
pub use row_list::RowList;
pub use screen::{SCREEN_LANES, Screen};
pub use search::SortedNumbers;
pub use slots::MAX_SHORT;
pub use sums::{Packed, Sums, Wide};

#[cfg(test)]
mod tests;
