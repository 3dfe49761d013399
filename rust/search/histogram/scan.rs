//! Finding the best cut among the histograms of one node.
//!
//! Every cut of every ordered column gets a rough gain, which bounds its exact gain from above. The
//! columns are then taken from the highest rough gain down, and a cut is scored exactly only if its
//! bound can still beat the best so far. So the result is that of scoring every cut exactly.

use super::buffers::{Peak, ScanBuffers};
use super::context::HistogramContext;
use super::cumulative::CumulativeHistogram;
use super::factor::{FactorScan, LevelSubset};
use super::newton::NewtonScorer;
use super::short_vec::ShortVec;
use crate::data::FeatureKind;
use crate::kernels::GradHess;
use crate::search::{CodeCut, Split};
use crate::util::rng::NodeRng;

/// How a column's bins are divided.
pub(super) enum BinDivision {
    After { bin: usize, missing_goes_right: bool },
    Levels { right: Vec<usize> },
}

/// A node's best split within some columns.
pub(super) struct BestSplit<S> {
    pub split: Split,
    /// Of equal gains, the higher rank wins.
    pub rank: u64,
    /// The left child's sums.
    pub left: ShortVec<S>,
}

/// The search of one node. It gives the same result in whatever order it meets the cuts.
pub(super) struct Scan<'a, S: GradHess> {
    pub context: &'a HistogramContext<'a, S>,
    pub newton: &'a NewtonScorer<'a, S>,
    /// Sets the order in which features win ties in this node.
    pub seed: u64,
    pub buffers: &'a mut ScanBuffers,
    /// For an output: what a split of this node gains by chance, for each degree of freedom.
    pub noise: &'a dyn Fn(usize) -> f64,
}

/// The best cut so far.
pub(super) struct BestCut {
    pub gain: f64,
    rank: u64,
    cut: Option<(usize, BinDivision)>,
}

impl<S: GradHess> Scan<'_, S> {
    /// The best split of `columns`, which share a histogram. `code` maps their bins to codes.
    pub fn run(
        mut self,
        columns: &[CumulativeHistogram<S>],
        code: impl Fn(&CumulativeHistogram<S>, usize) -> u32,
    ) -> Option<BestSplit<S>> {
        let mut best = BestCut { gain: self.newton.least_gain(), rank: u64::MAX, cut: None };
        let is_ordered = |column: &CumulativeHistogram<S>| {
            self.context.table.columns[column.feature].kind == FeatureKind::Ordered
        };
        let ordered = columns.iter().enumerate().filter(|(_, column)| is_ordered(column));
        let factors = columns.iter().enumerate().filter(|(_, column)| !is_ordered(column));

        self.buffers.peaks.clear();
        self.buffers.rough.resize(self.buffers.rough.len().max(2 * columns.first()?.stride), 0.0);
        for (index, column) in ordered {
            match self.context.rules.max_thresholds {
                Some(count) => self.try_random_cuts(index, column, count, &mut best),
                None => self.screen(index, column),
            }
        }
        while let Some(peak) = self.take_peak(self.newton.rough_floor(best.gain)) {
            self.refine(&columns[peak.index], peak, &mut best);
        }
        for (index, column) in factors {
            let mut search = FactorScan {
                table: self.context.table,
                newton: self.newton,
                levels: &mut self.buffers.levels,
                noise: self.noise,
            };
            if let Some(LevelSubset { gain, right }) = search.best_subset(column, best.gain) {
                best.keep_if_better(
                    gain,
                    self.rank(column, 0),
                    index,
                    BinDivision::Levels { right },
                );
            }
        }
        let (index, division) = best.cut?;
        let column = &columns[index];
        Some(self.split(column, division, best.gain, best.rank, |bin| code(column, bin)))
    }

    #[inline]
    fn screen(&mut self, index: usize, column: &CumulativeHistogram<S>) {
        for missing_goes_right in
            [false, true].into_iter().take(1 + usize::from(column.has_missing))
        {
            let start = usize::from(missing_goes_right) * column.stride;
            let gains = &mut self.buffers.rough[start..][column.bins.clone()];
            gains.fill(0.0);
            let mut gain = 0.0;
            for (output, screen) in self.newton.screens.iter().enumerate() {
                let minus = column.moved(output, missing_goes_right);
                gain = self.context.cpu.add_rough_gains(screen, column.of(output), minus, gains);
            }
            self.buffers.peaks.push(Peak { gain, index, missing_goes_right });
        }
    }

    /// Removes the highest peak and returns it, after dropping all that are below `floor`.
    fn take_peak(&mut self, floor: f32) -> Option<Peak> {
        let peaks = &mut self.buffers.peaks;
        peaks.retain(|peak| peak.gain >= floor);
        // Floats from zero up are in the order of their bits, which are quicker to compare.
        let highest = (0..peaks.len()).max_by_key(|&position| peaks[position].gain.to_bits())?;
        Some(peaks.swap_remove(highest))
    }

    /// Scores exactly the column's cuts that may beat the best, starting at its peak.
    fn refine(
        &self,
        column: &CumulativeHistogram<S>,
        Peak { gain: peak, index, missing_goes_right }: Peak,
        best: &mut BestCut,
    ) {
        let start = usize::from(missing_goes_right) * column.stride;
        let rough = &self.buffers.rough[start..][column.bins.clone()];
        let score =
            |bin, best: &mut BestCut| self.try_cut(index, column, bin, missing_goes_right, best);
        let cpu = self.context.cpu;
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
    fn try_random_cuts(
        &self,
        index: usize,
        column: &CumulativeHistogram<S>,
        count: u32,
        best: &mut BestCut,
    ) {
        let running = column.of(0);
        // A cut after an empty bin is the same as the cut after the last occupied bin before it.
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
            self.try_cut(index, column, bin, false, best);
            if column.has_missing {
                self.try_cut(index, column, bin, true, best);
            }
        }
        if column.has_missing {
            self.try_cut(index, column, last, true, best);
        }
    }

    #[inline]
    fn try_cut(
        &self,
        index: usize,
        column: &CumulativeHistogram<S>,
        bin: usize,
        missing_goes_right: bool,
        best: &mut BestCut,
    ) {
        // The cut that only sets the missing rows apart comes up twice. It is scored with them on
        // the right, after the last bin.
        if column.is_empty(bin) || (column.has_missing && bin == 0) {
            return;
        }
        let parts_values = column.of(0)[bin] != self.newton.totals[0];
        let direction =
            if parts_values { self.context.rules.direction(column.feature) } else { 0.0 };
        if let Some(gain) =
            self.newton.gain(|output| column.left(output, bin, missing_goes_right), direction)
        {
            let rank = self.rank(column, 2 * bin + usize::from(missing_goes_right));
            best.keep_if_better(gain, rank, index, BinDivision::After { bin, missing_goes_right });
        }
    }

    /// Breaks ties: features come in a seeded order, and within one the first cut wins.
    #[inline]
    fn rank(&self, column: &CumulativeHistogram<S>, cut: usize) -> u64 {
        let salted = (self.seed ^ column.feature as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let order = (salted ^ salted >> 32).wrapping_mul(0xD6E8_FEB8_6659_FD93) >> 33;
        order << 32 | u64::from(!(cut as u32))
    }

    /// Turns a division of a column's bins into a split on its values.
    fn split(
        &self,
        column: &CumulativeHistogram<S>,
        division: BinDivision,
        gain: f64,
        rank: u64,
        code: impl Fn(usize) -> u32,
    ) -> BestSplit<S> {
        let (table, feature, totals) =
            (self.context.table, column.feature as u32, self.newton.totals);
        match division {
            BinDivision::Levels { right } => {
                let left = |k| right.iter().fold(totals[k], |left, &bin| left - column.bin(k, bin));
                let split =
                    Split::of_levels(table, feature, right.iter().map(|&bin| code(bin)), gain);
                BestSplit { split, rank, left: (0..totals.len()).map(left).collect() }
            }
            BinDivision::After { bin, mut missing_goes_right } => {
                let left = ShortVec::from_iter(
                    (0..totals.len()).map(|k| column.left(k, bin, missing_goes_right)),
                );
                if !column.has_missing {
                    missing_goes_right = self.newton.is_lighter_side(&left);
                }
                let next = (bin + 1..column.bins.len()).find(|&next| !column.is_empty(next));
                let (below, above) = next.map_or((0, 0), |next| (code(bin), code(next)));
                let cut = CodeCut { below, above, missing_goes_right };
                BestSplit { split: Split::at_cut(table, feature, cut, gain), rank, left }
            }
        }
    }
}

impl BestCut {
    #[inline]
    fn keep_if_better(&mut self, gain: f64, rank: u64, index: usize, division: BinDivision) {
        if (gain, rank) > (self.gain, self.rank) {
            *self = Self { gain, rank, cut: Some((index, division)) };
        }
    }
}
