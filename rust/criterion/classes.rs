//! Gini impurity and entropy for any number of classes.
//!
//! Both are a function of a side's total weight and of a sum with one term for each class. With a
//! dense histogram, a sweep works that sum out afresh at each bin. With many classes it keeps each
//! bin's rows instead, and updates the sum row by row.

use fearless_simd::{Simd, f64x8};

use super::class_histogram::{ClassHistogram, WeightedClass};
use super::contract::{Bins, Criterion, sort_by_score};
use super::histogram::BinIndices;
use super::impurity::Impurity;
use super::means::WeightedLabel;
use crate::kernels::{Cuts, Gain};

/// Class weights are padded with zeros to a multiple of this, and added this many at a time.
const BLOCK: usize = 4;
/// Each class has this many running sums, used in turn, so that no addition waits for the one
/// before.
const COPIES: usize = 4;

/// The criterion of a node whose labels are classes. It counts only the classes in the node.
pub struct ClassCriterion {
    measure: Impurity,
    rows: Vec<WeightedClass>,
    local_class: Vec<u32>,
    /// The weight of each class while a node is loaded, and all zero otherwise.
    by_class: Vec<[f64; COPIES]>,
    n_present: usize,
    totals: Vec<f64>,
    weight: f64,
    impurity: f64,
    bins: ClassHistogram,
    side: Vec<f64>,
}

impl ClassCriterion {
    /// With empty buffers.
    pub fn new(measure: Impurity) -> Self {
        Self {
            measure,
            rows: Vec::new(),
            local_class: Vec::new(),
            by_class: Vec::new(),
            n_present: 0,
            totals: Vec::new(),
            weight: 0.0,
            impurity: 0.0,
            bins: ClassHistogram::default(),
            side: Vec::new(),
        }
    }

    /// Takes each row's weight and class, and returns the number of classes among them.
    #[inline]
    pub fn load(&mut self, n_classes: usize, items: impl Iterator<Item = (f64, u16)>) -> usize {
        self.by_class.resize(n_classes, [0.0; COPIES]);
        let by_class = self.by_class.as_mut_slice();
        self.rows.clear();
        self.rows.extend(items.enumerate().map(|(position, (weight, class))| {
            by_class[usize::from(class)][position % COPIES] += weight;
            (weight, u32::from(class))
        }));

        self.totals.clear();
        self.local_class.resize(n_classes, 0);
        let mut collect = |class: usize| {
            let [a, b, c, d] = std::mem::take(&mut by_class[class]);
            let total = (a + b) + (c + d);
            if total > 0.0 {
                self.local_class[class] = self.totals.len() as u32;
                self.totals.push(total);
            }
        };
        if n_classes <= self.rows.len() {
            (0..n_classes).for_each(collect);
        } else {
            self.rows.iter().for_each(|&(_, class)| collect(class as usize));
        }
        self.n_present = self.totals.len();
        self.n_present
    }

    /// For a node of two classes: its rows, labelled 1 where the class differs from the first
    /// row's.
    pub fn as_indicators(&self) -> impl ExactSizeIterator<Item = WeightedLabel> + Clone {
        let first = self.rows[0].1;
        self.rows.iter().map(move |&(weight, class)| WeightedLabel {
            weight,
            label: u8::from(class != first).into(),
        })
    }

    /// Renumbers the loaded classes without gaps, and makes the node ready to be scored.
    pub fn prepare(&mut self) -> &mut Self {
        if self.n_present < self.local_class.len() {
            self.rows.iter_mut().for_each(|(_, class)| *class = self.local_class[*class as usize]);
        }
        self.weight = self.totals.iter().sum();
        self.impurity = self.measure.of(&self.totals).max(self.weight * f64::EPSILON);
        self.totals.resize(self.n_present.next_multiple_of(BLOCK), 0.0);
        self
    }

    fn clear_side(&mut self) {
        self.side.clear();
        self.side.resize(self.totals.len(), 0.0);
    }

    /// The left weight and the gain of the cut that has these class weights on its left.
    #[inline(always)]
    fn cut_of(&self, measure: Impurity, left: &[f64]) -> [f64; 2] {
        let mut sums = [[0.0; BLOCK]; 3];
        let blocks = left.as_chunks::<BLOCK>().0.iter().zip(self.totals.as_chunks::<BLOCK>().0);
        for (left, total) in blocks {
            for lane in 0..BLOCK {
                sums[0][lane] += left[lane];
                sums[1][lane] += measure.term(left[lane]);
                sums[2][lane] += measure.term(total[lane] - left[lane]);
            }
        }
        let [weight, left_terms, right_terms] = sums.map(|[a, b, c, d]| (a + c) + (b + d));
        let remaining = measure.weighted(left_terms, weight)
            + measure.weighted(right_terms, self.weight - weight);
        [weight, self.impurity - remaining]
    }

    /// The sweep of a dense histogram, which takes a pass over the classes for each bin.
    #[inline(always)]
    fn sweep_matrix(&mut self, measure: Impurity, bins: impl Bins, cuts: &mut [[f64; 2]]) {
        for (cut, bin) in cuts.iter_mut().zip(bins) {
            let row = self.bins.matrix_row(bin).as_chunks::<BLOCK>().0;
            for (left, weights) in self.side.as_chunks_mut::<BLOCK>().0.iter_mut().zip(row) {
                *left = std::array::from_fn(|lane| left[lane] + weights[lane]);
            }
            *cut = self.cut_of(measure, &self.side);
        }
    }

    /// The sweep of listed rows, which takes constant time for each. Each side is built up from its
    /// own end, since a running sum that shrinks loses its precision.
    fn sweep_lists(&mut self, bins: impl Bins, cuts: &mut [[f64; 2]]) {
        let measure = self.measure;
        let grow = |side: &mut [f64], (terms, weight): &mut (f64, f64), bin| {
            self.bins.for_each(bin, |class, added| {
                *terms += measure.term(side[class] + added) - measure.term(side[class]);
                *weight += added;
                side[class] += added;
            });
        };
        let mut left = (0.0, 0.0);
        for (cut, bin) in cuts.iter_mut().zip(bins.clone()) {
            grow(&mut self.side, &mut left, bin);
            *cut = [left.1, self.impurity - measure.weighted(left.0, left.1)];
        }
        self.side.iter_mut().zip(&self.totals).for_each(|(side, total)| *side = total - *side);
        let terms = self.side.iter().map(|&weight| measure.term(weight)).sum();
        let mut right = (terms, self.side.iter().sum());
        for (cut, bin) in cuts.iter_mut().zip(bins).rev() {
            if right.1 > 0.0 {
                cut[1] -= measure.weighted(right.0, right.1).clamp(0.0, self.impurity);
            }
            grow(&mut self.side, &mut right, bin);
        }
    }

    /// The first principal component of the bins' class shares, by power iteration. Ordering the
    /// levels along it finds a good subset for more than two classes.
    fn principal_direction(&self, bins: &[u32]) -> Vec<f64> {
        const ITERATIONS: usize = 8;

        let mut direction: Vec<f64> = (1..=self.totals.len()).map(|k| 1.0 / k as f64).collect();
        for _ in 0..if self.order_is_optimal() { 0 } else { ITERATIONS } {
            let total: f64 = direction.iter().zip(&self.totals).map(|(d, w)| d * w).sum();
            let mut next = vec![0.0; direction.len()];
            for &bin in bins {
                let deviation = self.bins.mean(bin, &direction) - total / self.weight;
                self.bins.for_each(bin, |class, weight| next[class] += weight * deviation);
            }
            let length = next.iter().map(|part| part * part).sum::<f64>().sqrt();
            if length == 0.0 {
                break;
            }
            direction = next.iter().map(|part| part / length).collect();
        }
        direction
    }
}

impl Gain for ClassCriterion {
    fn weight(&self) -> f64 {
        self.weight
    }

    fn impurity(&self) -> f64 {
        self.impurity
    }

    #[inline(always)]
    fn gains<S: Simd>(&self, _: f64x8<S>, _: f64x8<S>, gain: f64x8<S>) -> f64x8<S> {
        gain
    }
}

impl Criterion for ClassCriterion {
    fn build_histogram(&mut self, bin_indices: BinIndices, n_bins: usize) {
        const MAX_CELLS: usize = 1 << 20;

        // A cell of a dense histogram is far cheaper than a listed row, unless its term takes a
        // logarithm.
        let cells_per_row = if self.measure == Impurity::Gini { 16 } else { 2 };
        let width = self.totals.len();
        if n_bins * width <= MAX_CELLS.min(bin_indices.count() * cells_per_row) {
            self.bins.fill_matrix(bin_indices, &self.rows, n_bins, width);
        } else {
            self.bins.fill_lists(bin_indices, &self.rows, n_bins);
        }
    }

    fn is_empty(&self, bin: u32) -> bool {
        self.bins.is_empty(bin)
    }

    fn sweep(&mut self, bins: impl Bins, cuts: &mut Cuts) {
        self.clear_side();
        let cuts = cuts.resize(bins.len());
        // Naming the measure in each arm compiles the matrix sweep once for each.
        match (self.bins.is_matrix(), self.measure) {
            (true, Impurity::Gini) => self.sweep_matrix(Impurity::Gini, bins, cuts),
            (true, Impurity::Entropy) => self.sweep_matrix(Impurity::Entropy, bins, cuts),
            (false, _) => self.sweep_lists(bins, cuts),
        }
    }

    fn sweep_subsets(&mut self, bins: &[u32], cuts: &mut Cuts) {
        let width = self.totals.len();
        let cuts = cuts.resize(1 << bins.len());
        self.side.clear();
        self.side.resize(cuts.len() * width, 0.0);
        for (index, &bin) in bins.iter().enumerate() {
            // The subsets whose last bin is this one are it alone, plus each earlier subset.
            let (earlier, later) = self.side.split_at_mut(width << index);
            let (alone, joined) = later.split_at_mut(width);
            self.bins.for_each(bin, |class, weight| alone[class] += weight);
            let parts = earlier[width..].iter().zip(alone.iter().cycle());
            joined.iter_mut().zip(parts).for_each(|(sum, (a, b))| *sum = a + b);
        }
        for (cut, left) in cuts.iter_mut().zip(self.side.chunks_exact(width)) {
            *cut = self.cut_of(self.measure, left);
        }
    }

    fn order_bins(&mut self, bins: &mut [u32]) {
        let direction = self.principal_direction(bins);
        sort_by_score(bins, |bin| self.bins.mean(bin, &direction));
    }

    fn order_is_optimal(&self) -> bool {
        self.n_present <= 2
    }

    fn gain_of_separating(&mut self, bins: &[u32]) -> f64 {
        self.clear_side();
        let remaining_in = |&bin: &u32| {
            let mut terms = 0.0;
            self.bins.for_each(bin, |class, weight| self.side[class] += weight);
            self.bins.for_each(bin, |class, _| {
                terms += self.measure.term(std::mem::take(&mut self.side[class]));
            });
            self.measure.weighted(terms, self.bins.weight(bin))
        };
        self.impurity - bins.iter().map(remaining_in).sum::<f64>()
    }
}
