//! Splitting a factor's histogram by a subset of its levels. Missing counts as one more level.

use super::Few;
use super::newton::rounded;
use super::scan::{Running, Scan};
use crate::data::Key;
use crate::kernels::Sums;

/// The leaves take the whole step, so a cut of which less than this share is credible does harm.
const MIN_CREDIBLE: f64 = 0.1;

/// One level in a node, for the output that the levels differ most in.
#[derive(Clone, Copy, Default)]
pub(super) struct Level {
    bin: usize,
    /// Its gradient, less its share of the node's.
    excess: f64,
    hessian: f64,
    /// Its place in the order of the steps. No cut parts levels that share one.
    rank: usize,
}

impl<S: Sums> Scan<'_, S> {
    /// The best gain, if it reaches `to_beat`, and the bins of the lighter side.
    ///
    /// Levels are tried in the order of their steps. Of many levels some differ by chance, so
    /// there the steps are shrunk as random effects are, and a cut gains only what is left.
    pub(super) fn best_levels(
        &mut self,
        column: &Running<S>,
        to_beat: f64,
    ) -> Option<(f64, Vec<usize>)> {
        let output = self.list_levels(column, to_beat)?;
        let (newton, levels) = (self.newton, &mut self.buffers.levels);
        let hessian = newton.real(newton.totals[output])[1];
        let has_many = self.problem.table.columns[column.feature].has_many_levels();
        let prior =
            if has_many { prior_hessian(levels, hessian, (self.noise)(output))? } else { 0.0 };
        let step = |level: &Level| level.excess / (level.hessian + prior);
        put_in_order(levels, step);
        let mean_step =
            levels.iter().map(|level| step(level) * level.hessian).sum::<f64>() / hessian;

        let (mut left, mut best) =
            (Few::from_iter(newton.totals.iter().map(|_| S::default())), None);
        let (mut seen, mut credible) = (0.0, 0.0);
        for (n_left, level) in (1..levels.len()).zip(levels.iter()) {
            (0..left.len())
                .for_each(|output| left[output] = left[output] + column.bin(output, level.bin));
            seen += level.excess;
            credible += (step(level) - mean_step) * level.hessian;
            if level.rank == levels[n_left].rank {
                continue;
            }
            let share = if credible.abs() < seen.abs() && has_many { credible / seen } else { 1.0 };
            let gain = newton.gain(|output| left[output], 0.0).filter(|_| share >= MIN_CREDIBLE);
            let gain = gain.map(|gain| rounded(gain * share * share));
            if let Some(gain) = gain.filter(|&gain| best.is_none_or(|(best, _, _)| gain > best)) {
                best = Some((gain, n_left, newton.is_lighter(&left)));
            }
        }
        // The lighter side goes right, so that levels the node never saw follow the heavier.
        let (gain, n_left, left_is_lighter) = best.filter(|&(gain, ..)| gain >= to_beat)?;
        let lighter = if left_is_lighter { &levels[..n_left] } else { &levels[n_left..] };
        Some((gain, lighter.iter().map(|level| level.bin).collect()))
    }

    /// Lists the node's levels and returns the output, unless no subset can gain `to_beat`.
    fn list_levels(&mut self, column: &Running<S>, to_beat: f64) -> Option<usize> {
        let (newton, levels) = (self.newton, &mut self.buffers.levels);
        // Every bin is written and only occupied ones are kept: a branch would often be mispredicted.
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

/// Sorts the levels by their steps. Very many are only dealt into ranges of steps, which is quicker.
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

/// The Hessian at which a level's own step deserves half belief: the `noise` over the variance of
/// the true steps. `None` if the levels differ no more than chance would have them.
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
