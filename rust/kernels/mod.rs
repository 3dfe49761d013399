//! All unsafe and CPU-specific code, behind safe functions.
//!
//! Each kernel is written once over portable vectors and compiled for every instruction set.
//! Lanes hold independent values and no multiply is fused with an add, so all give the same bits.

#![allow(unsafe_code)]

mod bin_indices;
mod byte_histograms;
mod cache;
mod cpu;
mod cuts;
mod gather;
mod grad_hess;
mod histogram;
mod lanes;
mod leaf_indices;
mod magnitudes;
mod math;
mod partition;
mod route;
mod row_list;
mod screen;
mod search;
mod sides;
mod small_nodes;
#[cfg(test)]
mod tests;
mod ties;

pub use bin_indices::MAX_SHORT;
pub use byte_histograms::{ByteHistograms, MAX_BYTE_COLUMNS};
pub use cache::{
    for_each_ahead, prefetch, prefetch_all, reserve_huge_pages, warm, with_huge_pages,
};
pub use cpu::Cpu;
pub use cuts::{Cut, Cuts, Gain, squared_error_gains};
pub use gather::{CodeRange, RowSet};
pub use grad_hess::{GradHess, PackedGradHess, WideGradHess};
pub use histogram::{DenseBins, MAX_DENSE_COLUMNS, SparseRows, add_by_codes};
pub use lanes::Lanes;
pub use leaf_indices::{LeafIndices, MAX_BYTE_LEVELS, WORD_ROWS};
pub use math::{add_parts, exp, lane_sums, ln, power_of_two_up_to, weighted_sum};
pub use partition::partition;
pub use route::{BLOCK_ROWS, ByteCondition, ByteSplit, ByteTree, Bytes};
pub use row_list::RowList;
pub use screen::{SCREEN_LANES, Screen};
pub use search::SortedNumbers;
pub use small_nodes::{
    ByLane, MAX_SMALL_NODE_ROWS, NODE_LANES, SmallNodeBatch, SmallNodeCriterion, SmallNodeCuts,
};
pub use ties::{GainRounder, round_newton_gain};
