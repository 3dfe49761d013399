//! What a cut gains under the second-order expansion of the loss.

use super::context::HistogramContext;
use super::penalty::ValueBounds;
use super::rules::HistogramRules;
use super::short_vec::ShortVec;
use crate::kernels::{GradHess, Screen, round_newton_gain};
use crate::search::is_lighter;

/// One node, ready to score its cuts. It has a sum for each output of the tree.
pub(super) struct NewtonScorer<'a, S> {
    pub totals: &'a [S],
    rules: &'a HistogramRules,
    bounds: ValueBounds,
    /// What one integer unit of gradient, and one of Hessian, stands for.
    units: [f64; 2],
    count_bits: u32,
    min_hessian: i64,
    pub total_hessian: i64,
    pub score: f64,
    pub screens: ShortVec<Screen<S>>,
    /// No cut gains more than its rough gain times the first of these, plus the second.
    ceiling: [f64; 2],
}

impl<'a, S: GradHess> NewtonScorer<'a, S> {
    pub fn new(context: &HistogramContext<'a, S>, totals: &'a [S], bounds: ValueBounds) -> Self {
        let HistogramContext { rules, scale, hessian_is_count, .. } = *context;
        let by_count = if hessian_is_count { rules.rows.min_samples_leaf.into() } else { 0.0 };
        let mut newton = Self {
            totals,
            rules,
            bounds,
            units: [scale.gradient.recip(), scale.hessian.recip()],
            count_bits: scale.count_bits,
            min_hessian: ((rules.min_child_weight.max(by_count) * scale.hessian).ceil() as i64)
                .max(1),
            total_hessian: totals.iter().map(|sums| sums.hessian(scale.count_bits)).sum(),
            score: 0.0,
            screens: ShortVec::new(),
            ceiling: [0.0; 2],
        };
        let score = |&sums| rules.penalty.value_and_score(newton.real(sums), bounds).1;
        newton.score = totals.iter().map(score).sum();
        newton.prepare_screens();
        newton
    }

    /// Sets up the rough gains and their bound. With `H` for a side's Hessian plus the L2 penalty,
    /// two children score at most `G² / (H_left + H_right)` plus the rough gain. The margins in the
    /// bound cover the rounding of 32-bit floats.
    fn prepare_screens(&mut self) {
        let l2 = self.rules.penalty.l2;
        let both = |sums: S| self.real(sums)[1] + 2.0 * l2;
        let least = self.totals.iter().map(|&sums| both(sums)).fold(f64::INFINITY, f64::min);
        let min_hessian = if self.totals.len() == 1 { self.min_hessian } else { 1 };
        let screen = |&total: &S| Screen {
            total,
            scale: (self.units[1] / both(total)) as f32,
            shift: (l2 / both(total)) as f32,
            factor: (least / both(total)) as f32,
            min_hessian: min_hessian as f32,
            count_bits: self.count_bits,
        };
        let unsplit: f64 =
            self.totals.iter().map(|&sums| self.real(sums)[0].powi(2) / both(sums)).sum();
        let per_rough = self.units[0] * self.units[0] / least;
        self.screens = self.totals.iter().map(screen).collect();
        self.ceiling = [per_rough * (1.0 + 1e-4), unsplit * (1.0 + 1e-8) - self.score];
    }

    /// Whether the node has the Hessian for two children.
    pub fn may_split(&self) -> bool {
        self.total_hessian / 2 >= self.min_hessian
    }

    /// The gain that a split must exceed. It is above what rounding errors alone can give.
    pub fn least_gain(&self) -> f64 {
        self.rules.min_split_gain.max(self.score.abs() * 1e-13)
    }

    /// The least rough gain of a cut that may really gain this much.
    #[inline]
    pub fn rough_floor(&self, gain: f64) -> f32 {
        ((gain - self.ceiling[1]) / self.ceiling[0]).max(0.0) as f32
    }

    /// The gradient and the Hessian.
    #[inline]
    pub fn real(&self, sums: S) -> [f64; 2] {
        [
            sums.gradient() as f64 * self.units[0],
            sums.hessian(self.count_bits) as f64 * self.units[1],
        ]
    }

    /// Whether the side with these sums is the lighter one, by its Hessian.
    pub fn is_lighter_side(&self, side: &[S]) -> bool {
        is_lighter(side.iter().map(|sums| sums.hessian(self.count_bits)).sum(), self.total_hessian)
    }

    /// The leaf values of the two children, in a tree with one output.
    pub fn child_values(&self, left: S) -> [f64; 2] {
        [left, self.totals[0] - left]
            .map(|side| self.rules.penalty.leaf_value(self.real(side), self.bounds))
    }

    /// The gain of the cut with `left(output)` on its left, if the rules allow it. Under a monotone
    /// `direction` of 1 or -1, the values of the children must rise or fall.
    #[inline]
    pub fn gain(&self, left: impl Fn(usize) -> S, direction: f64) -> Option<f64> {
        let count = |sums: S| sums.count(self.count_bits).unwrap_or(u64::MAX);
        if !self.rules.rows.allow_children(count(left(0)), count(self.totals[0] - left(0))) {
            return None;
        }
        let (mut hessian, mut score, mut rise) = (0, 0.0, 0.0);
        for (output, &total) in self.totals.iter().enumerate() {
            let left = left(output);
            let [low, high] = [left, total - left]
                .map(|side| self.rules.penalty.value_and_score(self.real(side), self.bounds));
            hessian += left.hessian(self.count_bits);
            score += low.1 + high.1;
            rise = high.0 - low.0;
        }
        let is_heavy = hessian.min(self.total_hessian - hessian) >= self.min_hessian;
        (is_heavy && rise * direction >= 0.0).then_some(round_newton_gain(score - self.score))
    }
}
