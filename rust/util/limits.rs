//! The sizes and magnitudes past which a fit is refused.

use std::ops::RangeInclusive;

/// Rows in a training table, and draws in one bootstrap sample. Node ids then fit in 31 bits.
pub const MAX_ROWS: usize = 1 << 30;
/// Columns in a table.
pub const MAX_FEATURES: usize = 1 << 24;
/// Classes of a classifier.
pub const MAX_CLASSES: usize = 10_000;
/// Trees in an ensemble.
pub const MAX_TREES: usize = 1_000_000;
/// Threads in a pool.
pub const MAX_THREADS: usize = 1024;
/// The largest absolute target, unless all are zero. Weighted squares then stay within `f64`.
pub const TARGET_SCALE: RangeInclusive<f64> = 1e-100..=1e100;
/// The largest weight, for the same reason.
pub const WEIGHT_SCALE: RangeInclusive<f64> = 1e-30..=1e30;

/// Whether a number can be the weight of a row or of a leaf.
#[inline]
pub fn is_weight(weight: f64) -> bool {
    weight > 0.0 && weight.is_finite()
}
