//! The arithmetic of splitting: what a set of rows adds up to, and what a cut gains.
//!
//! A search puts each of a node's rows in a slot. A criterion tallies the slots into bins and
//! sweeps over them. It never sees a feature's values.

mod class_bins;
mod class_sums;
mod impurity;
mod moments;
mod tally;

pub use class_sums::ClassSums;
pub use impurity::Impurity;
pub use moments::Moments;
pub use tally::Slots;

use crate::data::Labels;
use crate::kernels::{Cuts, FewMeasure, Gain};
use crate::sample::Bag;

/// The Gini impurity of two classes is twice the variance of a 0/1 label.
const GINI_PER_VARIANCE: f64 = 2.0;

/// The rows of one node, ready to be scored.
pub trait Criterion: Gain {
    /// The node's impurity times its weight, which no gain exceeds.
    fn impurity(&self) -> f64;

    /// Adds up the node's rows by bin.
    fn tally(&mut self, slots: Slots, n_bins: usize);

    /// Whether no row fell in a bin.
    fn is_empty(&self, bin: u32) -> bool;

    /// Writes the cuts that have the first 1, 2, ... of `bins` on the left.
    fn sweep(&mut self, bins: impl Bins, cuts: &mut Cuts);

    /// Writes a cut for each subset of `bins`: bit `i` of its position puts `bins[i]` on the left.
    fn sweep_subsets(&mut self, bins: &[u32], cuts: &mut Cuts);

    /// Orders occupied `bins` so that a sweep finds a good subset.
    fn order_bins(&mut self, bins: &mut [u32]);

    /// Whether that order is sure to hold the best subset.
    fn order_is_optimal(&self) -> bool;

    /// The gain of giving each of the occupied `bins` a child of its own.
    fn gain_of_separating(&mut self, bins: &[u32]) -> f64;
}

/// Bins in the order of a sweep.
pub trait Bins: DoubleEndedIterator<Item = u32> + ExactSizeIterator + Clone {}
impl<T: DoubleEndedIterator<Item = u32> + ExactSizeIterator + Clone> Bins for T {}

/// The cheapest criterion that can score a node.
pub enum Loaded<'a> {
    /// All labels are equal.
    Pure,
    /// Regression, or Gini with two classes in the node.
    Moments(&'a mut Moments),
    /// Entropy, or more classes.
    ClassSums(&'a mut ClassSums),
}

/// Buffers for every criterion, reused from node to node.
pub struct Criteria {
    impurity: Impurity,
    moments: Moments,
    class_sums: ClassSums,
}

impl Criteria {
    /// Classes are scored by `impurity`, numbers by squared error.
    pub fn new(impurity: Impurity) -> Self {
        Self { impurity, moments: Moments::default(), class_sums: ClassSums::new(impurity) }
    }

    /// Collects the labels and weights of a node's rows.
    pub fn load(&mut self, bag: Bag, rows: &[u32]) -> Loaded<'_> {
        let is_gini = self.impurity == Impurity::Gini;
        let moments = &mut self.moments;
        let varies = match &bag.target.labels {
            Labels::Numbers(numbers) => {
                moments.load(1.0, rows.iter().map(|&row| (bag.weight(row), numbers[row as usize])))
            }
            Labels::Classes { classes, n_classes: 2 } if is_gini => {
                let item = |&row| (bag.weight(row), f64::from(classes[row as usize]));
                moments.load(GINI_PER_VARIANCE, rows.iter().map(item))
            }
            Labels::Classes { classes, n_classes } => {
                let items = rows.iter().map(|&row| (bag.weight(row), classes[row as usize]));
                match self.class_sums.load(*n_classes, items) {
                    1 => false,
                    2 if is_gini => {
                        moments.load(GINI_PER_VARIANCE, self.class_sums.two_class_items())
                    }
                    _ => return Loaded::ClassSums(self.class_sums.prepare()),
                }
            }
        };
        if varies { Loaded::Moments(moments) } else { Loaded::Pure }
    }
}

/// How small nodes are scored side by side, if they can be.
pub fn measure_for_few(labels: &Labels, impurity: Impurity) -> Option<FewMeasure> {
    match (labels.n_classes(), impurity) {
        (None, _) => Some(FewMeasure::SquaredError(1.0)),
        (Some(..=2), Impurity::Gini) => Some(FewMeasure::SquaredError(GINI_PER_VARIANCE)),
        (Some(_), Impurity::Gini) => Some(FewMeasure::Gini),
        (Some(_), Impurity::Entropy) => None,
    }
}

/// Sorts `bins` by a score, with ties in the order of the bins' numbers.
fn sort_by_score(bins: &mut [u32], score: impl Fn(u32) -> f64) {
    bins.sort_by_cached_key(|&bin| (crate::data::Key::of_number(score(bin)), bin));
}
