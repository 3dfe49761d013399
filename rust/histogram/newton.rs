//! The Newton step for a set of rows, and what a cut gains by it.

use serde::Deserialize;

use super::{Few, HistogramRules, TreeProblem};
use crate::kernels::{Screen, Sums};

/// What holds steps back.
#[derive(Clone, Copy, Default, Deserialize)]
pub struct Penalty {
    /// Times a step's size.
    pub l1: f64,
    /// Times half its square.
    pub l2: f64,
}

impl Penalty {
    /// The step within `bounds` that minimises the penalised quadratic model of the loss.
    #[inline]
    pub fn step(self, [gradient, hessian]: [f64; 2], [low, high]: [f64; 2]) -> f64 {
        let shrunk = (gradient.abs() - self.l1).max(0.0).copysign(gradient);
        if hessian + self.l2 > 0.0 { -shrunk / (hessian + self.l2) } else { 0.0 }.clamp(low, high)
    }

    /// That step, and twice the fall in the model that it brings.
    #[inline]
    fn step_and_score(self, sums: [f64; 2], bounds: [f64; 2]) -> (f64, f64) {
        let step = self.step(sums, bounds);
        (step, -step * (2.0 * sums[0] + (sums[1] + self.l2) * step) - 2.0 * self.l1 * step.abs())
    }
}

/// One node, ready to score its cuts. It has a sum for each output of the tree.
pub(super) struct Newton<'a, S> {
    pub totals: &'a [S],
    rules: &'a HistogramRules,
    bounds: [f64; 2],
    /// The size of a unit of gradient and of Hessian.
    units: [f64; 2],
    count_bits: u32,
    min_hessian: i64,
    pub total_hessian: i64,
    pub score: f64,
    pub screens: Few<Screen<S>>,
    /// No cut gains more than its rough gain times the first of these, plus the second.
    ceiling: [f64; 2],
}

impl<'a, S: Sums> Newton<'a, S> {
    pub fn new(problem: &TreeProblem<'a, S>, totals: &'a [S], bounds: [f64; 2]) -> Self {
        let TreeProblem { rules, quantum, hessian_is_count, .. } = *problem;
        let by_count = if hessian_is_count { rules.min_samples_leaf.into() } else { 0.0 };
        let mut newton = Self {
            totals,
            rules,
            bounds,
            units: [quantum.gradient.recip(), quantum.hessian.recip()],
            count_bits: quantum.count_bits,
            min_hessian: ((rules.min_child_weight.max(by_count) * quantum.hessian).ceil() as i64)
                .max(1),
            total_hessian: totals.iter().map(|sums| sums.hessian(quantum.count_bits)).sum(),
            score: 0.0,
            screens: Few::new(),
            ceiling: [0.0; 2],
        };
        let score = |&sums| rules.penalty.step_and_score(newton.real(sums), bounds).1;
        newton.score = totals.iter().map(score).sum();
        newton.prepare_screens();
        newton
    }

    /// With `H` for a Hessian plus L2, two children score at most `G² / (H_left + H_right)` plus
    /// the rough gain. The margins cover the rounding of 32-bit floats.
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

    /// The gain that a split must exceed, which rounding alone never does.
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

    /// Whether a side with these sums has less than half of the Hessian.
    pub fn is_lighter(&self, side: &[S]) -> bool {
        let hessian: i64 = side.iter().map(|sums| sums.hessian(self.count_bits)).sum();
        hessian < self.total_hessian - hessian
    }

    /// The steps of the two children of a tree with one output.
    pub fn steps(&self, left: S) -> [f64; 2] {
        [left, self.totals[0] - left]
            .map(|side| self.rules.penalty.step(self.real(side), self.bounds))
    }

    /// The gain of the cut with `left(output)` on its left, if the rules allow it.
    #[inline]
    pub fn gain(&self, left: impl Fn(usize) -> S, direction: f64) -> Option<f64> {
        let count = |sums: S| sums.count(self.count_bits).unwrap_or(u64::MAX);
        if count(left(0)).min(count(self.totals[0] - left(0))) < self.rules.min_samples_leaf.into()
        {
            return None;
        }
        let (mut hessian, mut score, mut rise) = (0, 0.0, 0.0);
        for (output, &total) in self.totals.iter().enumerate() {
            let left = left(output);
            let [low, high] = [left, total - left]
                .map(|side| self.rules.penalty.step_and_score(self.real(side), self.bounds));
            hessian += left.hessian(self.count_bits);
            score += low.1 + high.1;
            rise = high.0 - low.0;
        }
        let is_heavy = hessian.min(self.total_hessian - hessian) >= self.min_hessian;
        (is_heavy && rise * direction >= 0.0).then_some(rounded(score - self.score))
    }
}

/// Drops the last bits of a gain, whose noise would otherwise decide ties.
#[inline]
pub(super) fn rounded(gain: f64) -> f64 {
    const NOISE: u64 = (1 << 20) - 1;
    f64::from_bits((gain.to_bits() + NOISE / 2) & !NOISE)
}
