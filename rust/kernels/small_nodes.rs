//! The best cuts of eight small nodes at once, with one node in each vector lane.
//!
//! Most nodes of a full tree are small, and there sorting, histograms and mispredicted branches
//! cost more than the arithmetic. So this kernel tries each row's code as a cut, and compares every
//! other row with it. That is quadratic in the rows, but nothing branches, and no lane's result
//! depends on another's.

use fearless_simd::{dispatch, f64x8, i64x8, mask64x8, prelude::*};

use super::cpu::Cpu;
use super::cuts::{leaves_enough_weight, squared_error_gains};
use super::ties::GainRounder;

/// The most rows that a node can have here.
pub const MAX_SMALL_NODE_ROWS: usize = 64;
/// The nodes that are searched together.
pub const NODE_LANES: usize = 8;
/// The code that a missing row is given while it is tried on the right.
const ABOVE_ALL: i64 = u32::MAX as i64;
/// To sort rows by class, then by code and then by position, the three are packed into one integer.
const CODE_SHIFT: u32 = MAX_SMALL_NODE_ROWS.ilog2();
const CLASS_UNIT: i64 = 1 << (CODE_SHIFT + u32::BITS);

/// One value for each node.
pub type ByLane<T> = [T; NODE_LANES];
type ByRow<T> = [ByLane<T>; MAX_SMALL_NODE_ROWS];

/// The impurities that the kernel can score.
#[derive(Clone, Copy)]
pub enum SmallNodeCriterion {
    /// This multiple of the labels' squared error.
    SquaredError(f64),
    /// The Gini impurity of the labels as classes.
    Gini,
}

/// The rows of some nodes. A node with fewer rows than the others is padded with copies of its last
/// row, which have no weight.
#[repr(C, align(64))]
pub struct SmallNodeBatch {
    /// Their weights.
    pub weights: ByRow<f64>,
    /// Their labels.
    pub labels: ByRow<f64>,
    /// Their codes in one column for each node, below `2^32 - 1`. Code 0 is missing.
    pub codes: ByRow<i64>,
    /// Each node's impurity times its weight, set by [`Cpu::sum_small_nodes`].
    pub impurity: ByLane<f64>,
    /// What each row adds to the left and to the right side of a cut.
    terms: [ByRow<f64>; 2],
    /// Each row's class, in units of `CLASS_UNIT`. The bits below that order the class's rows.
    classes: ByRow<i64>,
    /// For each row, the weight of the lower classes, and that of its own.
    class_weights: [ByRow<f64>; 2],
    weight: ByLane<f64>,
    /// The mean label, less the first; for Gini, the mean weight of a row's class.
    mean: ByLane<f64>,
    rounder: ByLane<f64>,
    /// The rows in use.
    pub n_rows: usize,
    criterion: SmallNodeCriterion,
    /// What each side of a cut needs, above 0.
    pub min_weight: f64,
}

/// The first cut of highest gain in each lane.
#[derive(Clone, Copy)]
pub struct SmallNodeCuts {
    /// Its rounded gain, or minus infinity if there is no cut.
    pub gain: ByLane<f64>,
    /// The highest code on its left, or 0 if it parts missing from present rows.
    pub below: ByLane<i64>,
    /// The lowest code on its right.
    pub above: ByLane<i64>,
    /// A bit for each lane in which missing rows go right.
    pub missing_goes_right: u64,
    /// A bit for each lane whose codes are all the same.
    pub is_constant: u64,
}

impl SmallNodeBatch {
    /// Room for the rows.
    pub fn new(criterion: SmallNodeCriterion) -> Box<Self> {
        let (none, zeros) = ([0.0; NODE_LANES], [[0.0; NODE_LANES]; MAX_SMALL_NODE_ROWS]);
        Box::new(Self {
            weights: [[1.0; NODE_LANES]; MAX_SMALL_NODE_ROWS],
            labels: zeros,
            codes: [[0; NODE_LANES]; MAX_SMALL_NODE_ROWS],
            impurity: none,
            terms: [zeros; 2],
            classes: [[0; NODE_LANES]; MAX_SMALL_NODE_ROWS],
            class_weights: [zeros; 2],
            weight: none,
            mean: none,
            rounder: none,
            n_rows: 0,
            criterion,
            min_weight: 1.0,
        })
    }

    /// When nodes have several lanes each, copies the weights and labels from the first to the
    /// others.
    #[inline(always)]
    fn spread<S: Simd>(&mut self, simd: S, lanes_per_node: usize) {
        for first in (0..=NODE_LANES - lanes_per_node).step_by(lanes_per_node) {
            let is_own = mask64x8::from_bitmask(simd, ((1 << lanes_per_node) - 1) << first);
            for lanes in
                self.weights[..self.n_rows].iter_mut().chain(&mut self.labels[..self.n_rows])
            {
                let spread = is_own
                    .select(f64x8::splat(simd, lanes[first]), f64x8::load_array_ref(simd, lanes));
                spread.store_array(lanes);
            }
        }
    }

    #[inline(always)]
    fn sum_up<S: Simd>(&mut self, simd: S) {
        let (n_rows, zero) = (self.n_rows, f64x8::splat(simd, 0.0));
        let load = |lanes: &ByLane<f64>| f64x8::load_array_ref(simd, lanes);
        // The rows are added in the same order as for a cut's left side, so that a cut with all
        // rows on its left has exactly 0 on its right.
        let weight = self.weights[..n_rows].iter().fold(zero, |sum, own| sum + load(own));
        let (mut sum, mut squares) = (zero, zero);
        let impurity = if let SmallNodeCriterion::SquaredError(scale) = self.criterion {
            for row in 0..n_rows {
                let label = load(&self.labels[row]) - load(&self.labels[0]);
                let term = load(&self.weights[row]) * label;
                term.store_array(&mut self.terms[0][row]);
                (sum, squares) = (sum + term, squares + term * label);
            }
            (squares - sum * (sum / weight)).max(squares * f64::EPSILON) * scale
        } else {
            for (classes, labels) in self.classes.iter_mut().zip(&self.labels[..n_rows]) {
                *classes = labels.map(|label| label as i64 * CLASS_UNIT);
            }
            for row in 0..n_rows {
                let class = i64x8::load_array_ref(simd, &self.classes[row]);
                let [lower, own] = self.weights_below(simd, [class, class + 1]);
                lower.store_array(&mut self.class_weights[0][row]);
                (own - lower).store_array(&mut self.class_weights[1][row]);
                sum += load(&self.weights[row]) * (own - lower);
            }
            (weight - sum / weight).max(weight * f64::EPSILON)
        };
        (self.weight, self.mean) = (weight.to_array(), (sum / weight).to_array());
        self.impurity = impurity.to_array();
        self.rounder = self.impurity.map(|impurity| GainRounder::for_impurity(impurity).0);
    }

    /// For each bound, the weight of the rows whose entry in `classes` is below it.
    #[inline(always)]
    fn weights_below<S: Simd>(&self, simd: S, bounds: [i64x8<S>; 2]) -> [f64x8<S>; 2] {
        let mut sums = [f64x8::splat(simd, 0.0); 2];
        for (key, weight) in self.classes.iter().zip(&self.weights[..self.n_rows]) {
            let (key, weight) =
                (i64x8::load_array_ref(simd, key), f64x8::load_array_ref(simd, weight));
            for (sum, bound) in sums.iter_mut().zip(bounds) {
                *sum = key.simd_lt(bound).select(*sum + weight, *sum);
            }
        }
        sums
    }

    /// Gini impurity needs each side's squared class weights. They grow by one term with each row
    /// that joins the side, in the order of the codes.
    #[inline(always)]
    fn set_class_terms<S: Simd>(&mut self, simd: S) {
        let load = |lanes: &ByLane<f64>| f64x8::load_array_ref(simd, lanes);
        for row in 0..self.n_rows {
            let class = i64x8::load_array_ref(simd, &self.classes[row]) & -CLASS_UNIT;
            let code = i64x8::load_array_ref(simd, &self.codes[row]) << CODE_SHIFT;
            (class + code + row as i64).store_array(&mut self.classes[row]);
        }
        for first in (0..self.n_rows).step_by(2) {
            let rows = [first, (first + 1).min(self.n_rows - 1)];
            let keys = [0, 1].map(|turn| i64x8::load_array_ref(simd, &self.classes[rows[turn]]));
            for (row, below) in rows.into_iter().zip(self.weights_below(simd, keys)) {
                let (weight, earlier) =
                    (load(&self.weights[row]), below - load(&self.class_weights[0][row]));
                let later = load(&self.class_weights[1][row]) - earlier - weight;
                (weight * (weight + earlier * 2.0)).store_array(&mut self.terms[0][row]);
                (weight * (weight + later * 2.0)).store_array(&mut self.terms[1][row]);
            }
        }
    }

    /// The left weight and the gain, plus the rounder, of the cut after each of two codes.
    #[inline(always)]
    fn score<S: Simd, const IS_GINI: bool>(
        &self,
        simd: S,
        cuts: [i64x8<S>; 2],
    ) -> [[f64x8<S>; 2]; 2] {
        let load = |lanes: &ByLane<f64>| f64x8::load_array_ref(simd, lanes);
        let mut sums = [[f64x8::splat(simd, 0.0); 3]; 2];
        for row in 0..self.n_rows.min(MAX_SMALL_NODE_ROWS) {
            let code = i64x8::load_array_ref(simd, &self.codes[row]);
            for ([left, on_left, on_right], cut) in sums.iter_mut().zip(cuts) {
                let is_left = code.simd_le(cut);
                *left = is_left.select(*left + load(&self.weights[row]), *left);
                *on_left = is_left.select(*on_left + load(&self.terms[0][row]), *on_left);
                if IS_GINI {
                    *on_right = is_left.select(*on_right, *on_right + load(&self.terms[1][row]));
                }
            }
        }
        let (weight, mean) = (load(&self.weight), load(&self.mean));
        let mut scores = [[weight; 2]; 2];
        for (score, [left, on_left, on_right]) in scores.iter_mut().zip(sums) {
            let (right, excess) = (weight - left, on_left - left * mean);
            let gain = match self.criterion {
                SmallNodeCriterion::SquaredError(scale) if !IS_GINI => {
                    squared_error_gains(left, right, excess) * (weight * scale)
                }
                _ => (on_left * right + on_right * left) / (left * right) - mean,
            };
            let is_allowed = leaves_enough_weight(left, right, self.min_weight);
            *score = [
                left,
                is_allowed
                    .select(gain + load(&self.rounder), f64x8::splat(simd, f64::NEG_INFINITY)),
            ];
        }
        scores
    }

    /// The best cut of the codes as they stand.
    #[inline(always)]
    fn cut<S: Simd, const IS_GINI: bool>(
        &mut self,
        simd: S,
        only: Option<&ByLane<i64>>,
    ) -> SmallNodeCuts {
        if IS_GINI {
            self.set_class_terms(simd);
        }
        let code = |row: usize| i64x8::load_array_ref(simd, &self.codes[row.min(self.n_rows - 1)]);
        let zero = i64x8::splat(simd, 0);
        let mut best = f64x8::splat(simd, f64::NEG_INFINITY);
        let (mut below, mut left_weight) = (zero, best);
        for first in (0..if only.is_some() { 1 } else { self.n_rows }).step_by(2) {
            let cuts = match only {
                Some(only) => [zero, i64x8::load_array_ref(simd, only)],
                None => [code(first), code(first + 1)],
            };
            for (cut, [left, score]) in cuts.into_iter().zip(self.score::<S, IS_GINI>(simd, cuts)) {
                let wins = score.simd_gt(best) | (score.simd_eq(best) & cut.simd_lt(below));
                (best, below) = (wins.select(score, best), wins.select(cut, below));
                left_weight = wins.select(left, left_weight);
            }
        }
        let (mut above, mut lowest, mut highest) = (zero + ABOVE_ALL, zero + ABOVE_ALL, zero);
        for row in 0..self.n_rows {
            above = code(row).simd_gt(below).select(above.min(code(row)), above);
            (lowest, highest) = (lowest.min(code(row)), highest.max(code(row)));
        }
        // This restates `search::is_lighter` for vectors. A property test holds the two together.
        let is_lighter = (left_weight * 2.0).simd_lt(f64x8::load_array_ref(simd, &self.weight));
        SmallNodeCuts {
            gain: (best - f64x8::load_array_ref(simd, &self.rounder)).to_array(),
            below: above.simd_eq(ABOVE_ALL).select(zero, below).to_array(),
            above: above.to_array(),
            missing_goes_right: (is_lighter & lowest.simd_gt(0)).to_bitmask(),
            is_constant: lowest.simd_eq(highest).to_bitmask(),
        }
    }
}

impl Cpu {
    /// Adds up each node, whose weights and labels must be in the first of its lanes.
    #[inline]
    pub fn sum_small_nodes(self, rows: &mut SmallNodeBatch, lanes_per_node: usize) {
        dispatch!(self.0, simd => {
            if lanes_per_node > 1 {
                rows.spread(simd, lanes_per_node);
            }
            rows.sum_up(simd);
        });
    }

    /// The lowest and the highest code, missing aside. Without any, the highest is 0.
    #[inline]
    pub fn code_ranges_of_small_nodes(self, rows: &SmallNodeBatch) -> [ByLane<i64>; 2] {
        dispatch!(self.0, simd => {
            let (mut low, mut high) = (i64x8::splat(simd, ABOVE_ALL), i64x8::splat(simd, 0));
            for codes in &rows.codes[..rows.n_rows] {
                let codes = i64x8::load_array_ref(simd, codes);
                (low, high) = (codes.simd_gt(0).select(low.min(codes), low), high.max(codes));
            }
            [low.to_array(), high.to_array()]
        })
    }

    /// The best cut of each lane, after [`Self::sum_small_nodes`]. With `only`, it tries just the
    /// cut after each lane's given code and the one that sets the missing rows apart. If some codes
    /// `may_miss`, it tries those rows on each side, and overwrites their codes to do so.
    #[inline]
    pub fn cut_small_nodes(
        self,
        rows: &mut SmallNodeBatch,
        only: Option<&ByLane<i64>>,
        may_miss: bool,
    ) -> SmallNodeCuts {
        let cut = |rows: &mut SmallNodeBatch| match rows.criterion {
            SmallNodeCriterion::Gini => dispatch!(self.0, simd => rows.cut::<_, true>(simd, only)),
            SmallNodeCriterion::SquaredError(_) => {
                dispatch!(self.0, simd => rows.cut::<_, false>(simd, only))
            }
        };
        let mut best = cut(rows);
        if may_miss {
            let codes = rows.codes[..rows.n_rows].as_flattened_mut();
            self.vectorize(
                #[inline(always)]
                || {
                    codes
                        .iter_mut()
                        .for_each(|code| *code = if *code == 0 { ABOVE_ALL } else { *code })
                },
            );
            let other = cut(rows);
            for lane in 0..NODE_LANES {
                let wins = other.gain[lane] > best.gain[lane];
                let from = *std::hint::select_unpredictable(wins, &&other, &&best);
                (best.gain[lane], best.below[lane], best.above[lane]) =
                    (from.gain[lane], from.below[lane], from.above[lane]);
                best.missing_goes_right |= u64::from(wins) << lane;
            }
        }
        best
    }
}
