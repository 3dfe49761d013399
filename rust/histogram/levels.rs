//! Splitting a factor's histogram by a subset of its levels. Missing counts as one more level.

use super::scan::{Running, Scan};
use crate::data::Key;
use crate::kernels::Sums;
use crate::split::FEW_LEVELS;

impl<S: Sums> Scan<'_, S> {
    /// The best gain, if it reaches `to_beat`, and the bins of the lighter side.
    ///
    /// Levels are tried in the order of their steps, for the output that they differ most in.
    pub(super) fn best_levels(
        &mut self,
        column: &Running<S>,
        to_beat: f64,
    ) -> Option<(f64, Vec<usize>)> {
        let (newton, levels) = (self.newton, &mut self.buffers.levels);
        levels.clear();
        levels.extend(
            (0..column.bins.len()).filter(|&bin| !column.is_empty(bin)).map(|bin| (Key(0), bin)),
        );

        let score = |sums: S| {
            let [gradient, hessian] = newton.real(sums);
            gradient * gradient / hessian
        };
        let (mut ceiling, mut leading) = (0.0, (0, f64::NEG_INFINITY));
        for (output, &total) in newton.totals.iter().enumerate() {
            let apart: f64 = levels.iter().map(|&(_, bin)| score(column.bin(output, bin))).sum();
            ceiling += apart;
            if apart - score(total) > leading.1 {
                leading = (output, apart - score(total));
            }
        }
        // Many levels pay for what their number alone would gain.
        let has_many = self.problem.table.columns[column.feature].n_values() > FEW_LEVELS;
        let charge =
            if has_many { levels.len().saturating_sub(2) as f64 * self.problem.noise } else { 0.0 };
        if levels.len() < 2 || ceiling * (1.0 + 1e-9) - newton.score - charge < to_beat {
            return None;
        }

        for (key, bin) in levels.iter_mut() {
            let [gradient, hessian] = newton.real(column.bin(leading.0, *bin));
            *key = Key::of_number(gradient / hessian);
        }
        levels.sort_unstable();
        let mut left = vec![S::default(); newton.totals.len()];
        let mut best = None;
        for (n_left, &(_, bin)) in (1..levels.len()).zip(levels.iter()) {
            (0..left.len())
                .for_each(|output| left[output] = left[output] + column.bin(output, bin));
            let gain = newton.gain(|output| left[output], 0.0).map(|gain| gain - charge);
            if let Some(gain) = gain.filter(|&gain| best.is_none_or(|(best, _, _)| gain > best)) {
                best = Some((gain, n_left, newton.is_lighter(&left)));
            }
        }
        // The lighter side goes right, so that levels the node never saw follow the heavier.
        let (gain, n_left, left_is_lighter) = best.filter(|&(gain, ..)| gain >= to_beat)?;
        let lighter = if left_is_lighter { &levels[..n_left] } else { &levels[n_left..] };
        Some((gain, lighter.iter().map(|&(_, bin)| bin).collect()))
    }
}
