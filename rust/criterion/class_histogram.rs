//! A histogram of class weights: a dense matrix where that is small, and otherwise a list of rows
//! for each bin.

use super::histogram::{BinIndices, Histogram};

/// A row's weight and its class, numbered within the node.
pub(super) type WeightedClass = (f64, u32);

#[derive(Default)]
pub(super) struct ClassHistogram {
    /// The length of a row of `matrix`, or 0 while the lists are in use.
    width: usize,
    matrix: Histogram<1>,
    /// Bin `i` lists `items[starts[i]..starts[i + 1]]`.
    starts: Vec<u32>,
    items: Vec<WeightedClass>,
}

impl ClassHistogram {
    pub(super) fn fill_matrix(
        &mut self,
        bin_indices: BinIndices,
        rows: &[WeightedClass],
        n_bins: usize,
        width: usize,
    ) {
        self.width = width;
        self.matrix
            .fill(n_bins, width, bin_indices, rows, |(weight, class)| (class as usize, [weight]));
    }

    pub(super) fn fill_lists(
        &mut self,
        bin_indices: BinIndices,
        rows: &[WeightedClass],
        n_bins: usize,
    ) {
        self.width = 0;
        self.starts.clear();
        self.starts.resize(n_bins + 1, 0);
        bin_indices.for_each(rows, |bin, _| self.starts[bin] += 1);
        (0..n_bins).for_each(|bin| self.starts[bin + 1] += self.starts[bin]);
        self.items.resize(bin_indices.count(), (0.0, 0));
        bin_indices.for_each(rows, |bin, row| {
            self.starts[bin] -= 1;
            self.items[self.starts[bin] as usize] = row;
        });
    }

    pub(super) fn is_matrix(&self) -> bool {
        self.width > 0
    }

    #[inline]
    pub(super) fn matrix_row(&self, bin: u32) -> &[f64] {
        self.matrix.cells[bin as usize * self.width..][..self.width].as_flattened()
    }

    /// Calls `visit` with parts of a bin's weight and their classes. A class may come repeatedly.
    #[inline]
    pub(super) fn for_each(&self, bin: u32, mut visit: impl FnMut(usize, f64)) {
        if self.is_matrix() {
            let occupied = self.matrix_row(bin).iter().enumerate().filter(|(_, w)| **w > 0.0);
            occupied.for_each(|(class, &weight)| visit(class, weight));
        } else {
            let list = self.starts[bin as usize] as usize..self.starts[bin as usize + 1] as usize;
            self.items[list].iter().for_each(|&(weight, class)| visit(class as usize, weight));
        }
    }

    #[inline]
    pub(super) fn is_empty(&self, bin: u32) -> bool {
        if self.is_matrix() {
            self.matrix_row(bin).iter().fold(0, |bits, weight| bits | weight.to_bits()) == 0
        } else {
            self.starts[bin as usize] == self.starts[bin as usize + 1]
        }
    }

    pub(super) fn weight(&self, bin: u32) -> f64 {
        let mut total = 0.0;
        self.for_each(bin, |_, weight| total += weight);
        total
    }

    /// The mean of `values[class]` over a bin's weight.
    pub(super) fn mean(&self, bin: u32, values: &[f64]) -> f64 {
        let mut sum = 0.0;
        self.for_each(bin, |class, weight| sum += weight * values[class]);
        sum / self.weight(bin)
    }
}
