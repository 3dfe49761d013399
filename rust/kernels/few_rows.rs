//! The best cut of a small node, from comparing all pairs of its rows.
//!
//! Most nodes of a full tree are small, and there sorting, tallying and branching cost more than
//! the arithmetic. Here each lane scores the cut just above one row, without a branch.

use fearless_simd::{dispatch, f64x8, i64x8, prelude::*};

use super::Cpu;

/// The most rows.
pub const FEW_ROWS: usize = 32;
const LANES: usize = 8;

/// One column of a small node.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
pub struct FewCodes {
    /// A code below `2^32` for each row. Any such codes may follow them.
    pub codes: [i64; FEW_ROWS],
    /// If given, the only cuts are after this code and after code 0.
    pub only_cut: Option<u32>,
}

/// A small node's rows, in groups.
///
/// A group's excess is the sum of its values on the left, less its mean times the left weight.
/// A cut gains `scale × weight × Σ excess² / (left weight × right weight)`. That is the fall in
/// squared error with one group, and in Gini impurity with a group for each class.
#[derive(Default)]
pub struct FewRows {
    /// The rows' ids.
    pub ids: Vec<u32>,
    /// Their weights and values.
    pub items: Vec<[f64; 2]>,
    /// Where each group ends, and its mean.
    pub groups: Vec<(usize, f64)>,
    /// See above.
    pub scale: f64,
}

impl FewRows {
    /// Empties it for another node.
    #[inline]
    pub fn restart(&mut self, scale: f64) {
        self.ids.clear();
        self.items.clear();
        self.groups.clear();
        self.scale = scale;
    }
}

/// The best cut of some columns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FewCut {
    /// The position of its column.
    pub column: usize,
    /// The highest code that goes left.
    pub last_left: u32,
    /// Its rounded gain.
    pub gain: f64,
}

impl Cpu {
    /// The first cut of highest gain with `min_weight > 0` on each side. See [`super::Gain`] for
    /// the `rounder`. Without such a cut, the gain is minus infinity.
    #[inline]
    pub fn best_of_few(
        self,
        rows: &FewRows,
        columns: &[FewCodes],
        [min_weight, rounder]: [f64; 2],
    ) -> FewCut {
        dispatch!(self.0, simd => best_of_few(simd, rows, columns, min_weight, rounder))
    }
}

#[inline(always)]
fn best_of_few<S: Simd>(
    simd: S,
    rows: &FewRows,
    columns: &[FewCodes],
    min_weight: f64,
    rounder: f64,
) -> FewCut {
    // Added in the lanes' order, so that a cut above all rows leaves exactly nothing on its right.
    let weight = rows.items.iter().fold(0.0, |sum, item| sum + item[0]);
    let (total, zero) = (f64x8::splat(simd, weight), f64x8::splat(simd, 0.0));
    let forbidden = f64x8::splat(simd, f64::NEG_INFINITY);
    // A tag is a column above a code, so the lowest one is the first cut.
    let (mut best, mut best_tags) = (forbidden, i64x8::splat(simd, 0));
    let mut sums = [std::mem::MaybeUninit::<f64x8<S>>::uninit(); FEW_ROWS];

    for (column, FewCodes { codes, only_cut }) in (0i64..).zip(columns) {
        let n_vectors = if only_cut.is_some() { 1 } else { rows.items.len().div_ceil(LANES) };
        for own in &codes.as_chunks::<LANES>().0[..n_vectors] {
            let own = match *only_cut {
                Some(code) => i64x8::from_fn(simd, |lane| lane as i64 % 2) * i64::from(code),
                None => i64x8::load_array_ref(simd, own),
            };
            let (mut left, mut start) = (zero, 0);
            for (sum, &(end, _)) in sums.iter_mut().zip(&rows.groups) {
                let sum = sum.write(zero);
                for (&code, &[weight, value]) in codes[start..end].iter().zip(&rows.items[start..])
                {
                    let is_right = own.simd_lt(code);
                    left = is_right.select(left, left + weight);
                    *sum = is_right.select(*sum, *sum + value);
                }
                start = end;
            }
            let mut squares = zero;
            for (sum, &(_, mean)) in sums.iter().zip(&rows.groups) {
                // SAFETY: the loop above has written a sum for each group.
                let excess = unsafe { sum.assume_init() } - left * mean;
                squares += excess * excess;
            }
            let right = total - left;
            let gains = squares / (left * right) * (weight * rows.scale) + rounder;
            let gains = left.min(right).simd_ge(min_weight).select(gains, forbidden);
            let tags = own + (column << 32);
            let wins = gains.simd_gt(best) | (gains.simd_eq(best) & tags.simd_lt(best_tags));
            (best, best_tags) = (wins.select(gains, best), wins.select(tags, best_tags));
        }
    }
    let score = best.reduce_max();
    let tag = best.simd_eq(score).select(best_tags, i64x8::splat(simd, i64::MAX)).reduce_min();
    FewCut { column: (tag >> 32) as usize, last_left: tag as u32, gain: score - rounder }
}
