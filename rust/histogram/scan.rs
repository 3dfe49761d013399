//! Finding the best cut among the histograms of one node.

use std::ops::Range;

use super::levels::Level;
use super::newton::Newton;
use super::{Few, TreeProblem};
use crate::data::FeatureKind;
use crate::kernels::Sums;
use crate::rng::NodeRng;
use crate::split::{Split, levels_test, threshold_test};

/// One column's running sums: bin `i` holds the rows of the bins up to `i`.
#[derive(Clone)]
pub(super) struct Running<'a, S> {
    pub feature: usize,
    /// Outputs × `stride`.
    pub histogram: &'a [S],
    pub stride: usize,
    pub bins: Range<usize>,
    /// Whether the first bin holds missing rows.
    pub has_missing: bool,
}

impl<S: Sums> Running<'_, S> {
    #[inline]
    pub fn of(&self, output: usize) -> &[S] {
        &self.histogram[output * self.stride..][self.bins.clone()]
    }

    /// The rows of one bin alone.
    #[inline]
    pub fn bin(&self, output: usize, bin: usize) -> S {
        let running = self.of(output);
        running[bin] - if bin > 0 { running[bin - 1] } else { S::default() }
    }

    #[inline]
    pub fn is_empty(&self, bin: usize) -> bool {
        self.bin(0, bin) == S::default()
    }

    /// The left side of the cut after `bin`.
    #[inline]
    fn left(&self, output: usize, bin: usize, missing_goes_right: bool) -> S {
        self.of(output)[bin] - self.moved(output, missing_goes_right)
    }

    #[inline]
    fn moved(&self, output: usize, missing_goes_right: bool) -> S {
        if missing_goes_right { self.of(output)[0] } else { S::default() }
    }
}

/// How a column's bins are divided.
pub(super) enum Division {
    After { bin: usize, missing_goes_right: bool },
    Levels { right: Vec<usize> },
}

/// A node's best split within some columns.
pub(super) struct Found<S> {
    pub split: Split,
    /// Of equal gains, the higher rank wins.
    pub rank: u64,
    /// The left child's sums.
    pub left: Few<S>,
}

/// Buffers that one scan leaves to the next.
#[derive(Default)]
pub(super) struct ScanBuffers {
    /// The rough gains by bin with missing rows on the left, and then on the right.
    rough: Vec<f32>,
    /// The highest rough gain of each column and way of missing rows.
    peaks: Vec<(f32, usize, bool)>,
    pub levels: Vec<Level>,
}

/// The search of one node. It gives the same result in whatever order it meets the cuts.
pub(super) struct Scan<'a, S: Sums> {
    pub problem: &'a TreeProblem<'a, S>,
    pub newton: &'a Newton<'a, S>,
    /// Orders the features for this node.
    pub seed: u64,
    pub buffers: &'a mut ScanBuffers,
    /// For an output, what one more parameter gains in this node if it means nothing.
    pub noise: &'a dyn Fn(usize) -> f64,
}

/// The best cut so far.
pub(super) struct Best {
    pub gain: f64,
    rank: u64,
    cut: Option<(usize, Division)>,
}

impl<S: Sums> Scan<'_, S> {
    /// The best split of `columns`, which share a histogram. `code` maps their bins to codes.
    pub fn run(
        mut self,
        columns: &[Running<S>],
        code: impl Fn(&Running<S>, usize) -> u32,
    ) -> Option<Found<S>> {
        let mut best = Best { gain: self.newton.least_gain(), rank: u64::MAX, cut: None };
        let is_ordered = |column: &Running<S>| {
            self.problem.table.columns[column.feature].kind == FeatureKind::Ordered
        };
        let ordered = columns.iter().enumerate().filter(|(_, column)| is_ordered(column));
        let factors = columns.iter().enumerate().filter(|(_, column)| !is_ordered(column));

        self.buffers.peaks.clear();
        self.buffers.rough.resize(self.buffers.rough.len().max(2 * columns.first()?.stride), 0.0);
        for (index, column) in ordered {
            match self.problem.rules.max_thresholds {
                Some(count) => self.try_random_cuts((index, column), count, &mut best),
                None => self.screen(index, column),
            }
        }
        while let Some((peak, index, way)) = self.take_peak(self.newton.rough_floor(best.gain)) {
            self.refine((index, &columns[index]), way, peak, &mut best);
        }
        for (index, column) in factors {
            if let Some((gain, right)) = self.best_levels(column, best.gain) {
                best.offer(gain, self.rank(column, 0), (index, Division::Levels { right }));
            }
        }
        let (index, division) = best.cut?;
        let column = &columns[index];
        let (split, left) = self.split(column, division, best.gain, |bin| code(column, bin));
        Some(Found { split, rank: best.rank, left })
    }

    #[inline]
    fn screen(&mut self, index: usize, column: &Running<S>) {
        for missing_goes_right in
            [false, true].into_iter().take(1 + usize::from(column.has_missing))
        {
            let start = usize::from(missing_goes_right) * column.stride;
            let gains = &mut self.buffers.rough[start..][column.bins.clone()];
            gains.fill(0.0);
            let mut peak = 0.0;
            for (output, screen) in self.newton.screens.iter().enumerate() {
                let cuts = (column.of(output), column.moved(output, missing_goes_right));
                peak = self.problem.cpu.add_rough_gains(screen, cuts, gains);
            }
            self.buffers.peaks.push((peak, index, missing_goes_right));
        }
    }

    /// Removes the highest peak, and forgets all below `floor`.
    fn take_peak(&mut self, floor: f32) -> Option<(f32, usize, bool)> {
        let peaks = &mut self.buffers.peaks;
        peaks.retain(|peak| peak.0 >= floor);
        // The bits of floats from zero up are in their order.
        let highest = (0..peaks.len()).max_by_key(|&position| peaks[position].0.to_bits())?;
        Some(peaks.swap_remove(highest))
    }

    /// Scores exactly the column's cuts that may beat the best, starting at its peak.
    fn refine(
        &self,
        (index, column): (usize, &Running<S>),
        missing_goes_right: bool,
        peak: f32,
        best: &mut Best,
    ) {
        let start = usize::from(missing_goes_right) * column.stride;
        let rough = &self.buffers.rough[start..][column.bins.clone()];
        let score =
            |bin, best: &mut Best| self.try_cut((index, column), bin, missing_goes_right, best);
        let cpu = self.problem.cpu;
        let top = cpu.next_at_least(rough, 0, peak);
        top.into_iter().for_each(|bin| score(bin, best));
        let mut from = 0;
        while let Some(bin) = cpu.next_at_least(rough, from, self.newton.rough_floor(best.gain)) {
            if Some(bin) != top {
                score(bin, best);
            }
            from = bin + 1;
        }
    }

    /// Draws cuts evenly over the bins that the node's values span.
    fn try_random_cuts(&self, (index, column): (usize, &Running<S>), count: u32, best: &mut Best) {
        let running = column.of(0);
        // A cut after an empty bin is the cut after the last occupied one.
        let reaching = |bin: usize| {
            let is_earlier = |own: &S| *own != running[bin];
            if column.is_empty(bin) { running[..bin].partition_point(is_earlier) } else { bin }
        };
        let missing = column.moved(0, column.has_missing);
        let (first, last) =
            (running.partition_point(|&own| own == missing), reaching(running.len() - 1));
        let mut rng = NodeRng::of_node(self.rank(column, 0) ^ self.seed);
        for _ in 0..if first < last { count.min(4 * (last - first) as u32) } else { 0 } {
            let bin = reaching(first + rng.below(last - first));
            self.try_cut((index, column), bin, false, best);
            if column.has_missing {
                self.try_cut((index, column), bin, true, best);
            }
        }
        if column.has_missing {
            self.try_cut((index, column), last, true, best);
        }
    }

    #[inline]
    fn try_cut(
        &self,
        (index, column): (usize, &Running<S>),
        bin: usize,
        missing_goes_right: bool,
        best: &mut Best,
    ) {
        // Missing against present is tried once, with the missing rows on the right.
        if column.is_empty(bin) || (column.has_missing && bin == 0) {
            return;
        }
        let parts_values = column.of(0)[bin] != self.newton.totals[0];
        let direction =
            if parts_values { self.problem.rules.direction(column.feature) } else { 0.0 };
        if let Some(gain) =
            self.newton.gain(|output| column.left(output, bin, missing_goes_right), direction)
        {
            let rank = self.rank(column, 2 * bin + usize::from(missing_goes_right));
            best.offer(gain, rank, (index, Division::After { bin, missing_goes_right }));
        }
    }

    /// Features come in a seeded order, and within one the first cut wins.
    #[inline]
    fn rank(&self, column: &Running<S>, cut: usize) -> u64 {
        let salted = (self.seed ^ column.feature as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let order = (salted ^ salted >> 32).wrapping_mul(0xD6E8_FEB8_6659_FD93) >> 33;
        order << 32 | u64::from(!(cut as u32))
    }

    /// The split on real values, and the sums of its left side.
    fn split(
        &self,
        column: &Running<S>,
        division: Division,
        gain: f64,
        code: impl Fn(usize) -> u32,
    ) -> (Split, Few<S>) {
        let (coded, totals) = (&self.problem.table.columns[column.feature], self.newton.totals);
        let outputs = 0..totals.len();
        let ((test, last_left_codes), left) = match division {
            Division::Levels { right } => {
                let left = |k| right.iter().fold(totals[k], |left, &bin| left - column.bin(k, bin));
                let test = levels_test(coded, right.iter().map(|&bin| code(bin)));
                ((test, 0..0), outputs.map(left).collect())
            }
            Division::After { bin, missing_goes_right } => {
                let left: Few<S> =
                    outputs.map(|k| column.left(k, bin, missing_goes_right)).collect();
                let next = (bin + 1..column.bins.len()).find(|&next| !column.is_empty(next));
                let neighbours = next.map_or((0, 0), |next| (code(bin), code(next)));
                // With no missing row to learn from, a later one follows the heavier child.
                let way = if column.has_missing {
                    missing_goes_right
                } else {
                    self.newton.is_lighter(&left)
                };
                (threshold_test(coded, neighbours, way), left)
            }
        };
        (Split { feature: column.feature as u32, test, last_left_codes, gain }, left)
    }
}

impl Best {
    #[inline]
    fn offer(&mut self, gain: f64, rank: u64, cut: (usize, Division)) {
        if (gain, rank) > (self.gain, self.rank) {
            *self = Self { gain, rank, cut: Some(cut) };
        }
    }
}
