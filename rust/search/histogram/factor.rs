//! Splitting a factor's histogram by a subset of its levels. Missing counts as one more level.
//!
//! The levels are put in the order of their leaf values, and the cuts of that order are tried.
//! Among many levels some differ by chance. So there the values are first shrunk towards the
//! node's, as a mixed model shrinks random effects, and a cut gains only what survives the
//! shrinkage.

use super::buffers::Level;
use super::cumulative::CumulativeHistogram;
use super::newton::NewtonScorer;
use super::short_vec::ShortVec;
use crate::data::{CodedTable, Key};
use crate::kernels::{GradHess, round_newton_gain};

/// A cut is refused if shrinkage leaves less than this share of it. Leaf values are not shrunk in
/// that way, so such a cut would mostly add noise.
const MIN_CREDIBLE: f64 = 0.1;

/// The search of one factor in one node.
pub(super) struct FactorScan<'a, S> {
    pub table: &'a CodedTable,
    pub newton: &'a NewtonScorer<'a, S>,
    pub levels: &'a mut Vec<Level>,
    /// For an output: what a split of this node gains by chance, for each degree of freedom.
    pub noise: &'a dyn Fn(usize) -> f64,
}

/// The best subset of a factor's levels.
pub(super) struct LevelSubset {
    pub gain: f64,
    /// The bins of the lighter side.
    pub right: Vec<usize>,
}

impl<S: GradHess> FactorScan<'_, S> {
    /// The best subset, if its gain reaches `to_beat`.
    pub fn best_subset(
        &mut self,
        column: &CumulativeHistogram<S>,
        to_beat: f64,
    ) -> Option<LevelSubset> {
        let output = self.list_levels(column, to_beat)?;
        let (newton, levels) = (self.newton, &mut *self.levels);
        let hessian = newton.real(newton.totals[output])[1];
        let has_many = self.table.columns[column.feature].has_many_levels();
        let prior =
            if has_many { prior_hessian(levels, hessian, (self.noise)(output))? } else { 0.0 };
        let step = |level: &Level| level.excess / (level.hessian + prior);
        put_in_order(levels, step);
        let mean_step =
            levels.iter().map(|level| step(level) * level.hessian).sum::<f64>() / hessian;

        let mut left = ShortVec::from_iter(newton.totals.iter().map(|_| S::default()));
        // The left side's excess gradient as it was observed, and what shrinkage leaves of it.
        let (mut observed, mut shrunk, mut best) = (0.0, 0.0, None);
        for (n_left, level) in (1..levels.len()).zip(levels.iter()) {
            (0..left.len())
                .for_each(|output| left[output] = left[output] + column.bin(output, level.bin));
            observed += level.excess;
            shrunk += (step(level) - mean_step) * level.hessian;
            if level.rank == levels[n_left].rank {
                continue;
            }
            let share =
                if shrunk.abs() < observed.abs() && has_many { shrunk / observed } else { 1.0 };
            let gain = newton.gain(|output| left[output], 0.0).filter(|_| share >= MIN_CREDIBLE);
            let gain = gain.map(|gain| round_newton_gain(gain * share * share));
            if let Some(gain) = gain.filter(|&gain| best.is_none_or(|(best, _, _)| gain > best)) {
                best = Some((gain, n_left, newton.is_lighter_side(&left)));
            }
        }
        let (gain, n_left, left_is_lighter) = best.filter(|&(gain, ..)| gain >= to_beat)?;
        let lighter = if left_is_lighter { &levels[..n_left] } else { &levels[n_left..] };
        Some(LevelSubset { gain, right: lighter.iter().map(|level| level.bin).collect() })
    }

    /// Lists the node's levels, and returns the output in which they differ most. It returns `None`
    /// if even a child for each level would not gain `to_beat`.
    fn list_levels(&mut self, column: &CumulativeHistogram<S>, to_beat: f64) -> Option<usize> {
        let (newton, levels) = (self.newton, &mut *self.levels);
        // A branch here would often be mispredicted, so every bin is written, and the count
        // advances only for occupied ones.
        levels.resize(column.bins.len(), Level::default());
        let (mut n_levels, mut earlier) = (0, S::default());
        for (bin, &running) in column.of(0).iter().enumerate() {
            levels[n_levels].bin = bin;
            n_levels += usize::from(running != earlier);
            earlier = running;
        }
        levels.truncate(n_levels);

        let score = |sums: S| {
            let [gradient, hessian] = newton.real(sums);
            gradient * gradient / hessian
        };
        let (mut ceiling, mut leading) = (0.0, (0, f64::NEG_INFINITY));
        for (output, &total) in newton.totals.iter().enumerate() {
            let apart: f64 = levels.iter().map(|level| score(column.bin(output, level.bin))).sum();
            ceiling += apart;
            if apart - score(total) > leading.1 {
                leading = (output, apart - score(total));
            }
        }
        if levels.len() < 2 || ceiling * (1.0 + 1e-9) - newton.score < to_beat {
            return None;
        }
        let total = newton.real(newton.totals[leading.0]);
        let mean = total[0] / total[1];
        for level in levels {
            let [gradient, hessian] = newton.real(column.bin(leading.0, level.bin));
            (level.excess, level.hessian) = (gradient - hessian * mean, hessian);
        }
        Some(leading.0)
    }
}

/// Sorts the levels by their Newton steps. With very many levels it only sorts them into 256 ranges
/// of steps, which takes linear time.
fn put_in_order(levels: &mut [Level], step: impl Fn(&Level) -> f64) {
    const RANGES: usize = 256;

    if levels.len() <= RANGES {
        levels.sort_by_cached_key(|level| Key::of_number(step(level)));
        return levels.iter_mut().enumerate().for_each(|(rank, level)| level.rank = rank);
    }
    let steps = Vec::from_iter(levels.iter().map(step));
    let (low, high) = steps
        .iter()
        .fold((f64::MAX, f64::MIN), |(low, high), &step| (low.min(step), high.max(step)));
    let (scale, mut starts) = (RANGES as f64 / (high - low), [0; RANGES + 1]);
    for (level, step) in levels.iter_mut().zip(steps) {
        level.rank = (((step - low) * scale) as usize).min(RANGES - 1);
        starts[level.rank + 1] += 1;
    }
    (1..RANGES).for_each(|rank| starts[rank] += starts[rank - 1]);
    for level in Vec::from(&*levels) {
        levels[starts[level.rank]] = level;
        starts[level.rank] += 1;
    }
}

/// What shrinkage adds to each level's Hessian: the `noise` over the variance of the levels' true
/// effects, which is estimated by the method of moments. It is `None` if the levels differ no more
/// than they would by chance.
fn prior_hessian(levels: &[Level], node_hessian: f64, noise: f64) -> Option<f64> {
    let (mut beyond_chance, mut squares) = (0.0, 0.0);
    for level in levels {
        let free = level.hessian * (1.0 - level.hessian * node_hessian.recip());
        beyond_chance += level.excess * level.excess - noise * free;
        squares += free * free;
    }
    // Taking off one standard error keeps a column that means nothing out of most nodes.
    let variance = (beyond_chance - noise * (2.0 * squares).sqrt()) / squares;
    (variance > 0.0).then(|| noise / variance)
}
