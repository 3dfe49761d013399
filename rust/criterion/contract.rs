//! What the search asks of a criterion.

use super::histogram::BinIndices;
use crate::data::Key;
use crate::kernels::{Cuts, Gain};

/// The rows of one node, ready to be scored.
///
/// For each column the search calls [`Self::build_histogram`], and then any of the methods below
/// it. A sweep writes two numbers for each cut: the weight on its left, and one that
/// [`Gain::gains`] turns into the fall in weighted impurity. Results must depend only on the rows
/// and their order.
pub trait Criterion: Gain {
    /// Adds up the node's rows in `n_bins` bins, replacing the last histogram.
    fn build_histogram(&mut self, bin_indices: BinIndices, n_bins: usize);

    /// Whether no row fell in a bin.
    fn is_empty(&self, bin: u32) -> bool;

    /// Writes the cuts that have the first 1, 2, ... of `bins` on the left.
    fn sweep(&mut self, bins: impl Bins, cuts: &mut Cuts);

    /// Writes a cut for each subset of `bins`: bit `i` of its position puts `bins[i]` on the left.
    fn sweep_subsets(&mut self, bins: &[u32], cuts: &mut Cuts);

    /// Orders the occupied `bins` of a factor, so that a sweep over them finds a good subset.
    fn order_bins(&mut self, bins: &mut [u32]);

    /// Whether that sweep is sure to find the best subset.
    fn order_is_optimal(&self) -> bool;

    /// The gain of giving each of the occupied `bins` a child of its own.
    fn gain_of_separating(&mut self, bins: &[u32]) -> f64;
}

/// Bins in the order of a sweep.
pub trait Bins: DoubleEndedIterator<Item = u32> + ExactSizeIterator + Clone {}
impl<T: DoubleEndedIterator<Item = u32> + ExactSizeIterator + Clone> Bins for T {}

/// Sorts `bins` by a score, with ties in the order of the bins' numbers.
pub(super) fn sort_by_score(bins: &mut [u32], score: impl Fn(u32) -> f64) {
    bins.sort_by_cached_key(|&bin| (Key::of_number(score(bin)), bin));
}
