//! Class weights by bin: a matrix where that is small, and otherwise each bin's list of rows.

use super::{COPIES, copy_stride, for_each_in_turn};

/// A row's weight and its class, numbered within the node.
pub(super) type Item = (f64, u32);

#[derive(Default)]
pub(super) struct ClassBins {
    /// The length of a row of `matrix`, or 0 while the lists are in use.
    width: usize,
    matrix: Vec<f64>,
    /// Bin `i` lists `items[starts[i]..starts[i + 1]]`.
    starts: Vec<u32>,
    items: Vec<Item>,
}

impl ClassBins {
    pub(super) fn fill_matrix(
        &mut self,
        slots: &[u32],
        rows: &[Item],
        n_bins: usize,
        width: usize,
    ) {
        let size = n_bins * width;
        let stride = copy_stride(size / 2, slots.len()).min(1) * size;
        self.width = width;
        self.matrix.clear();
        self.matrix.resize(size + (COPIES - 1) * stride, 0.0);
        let matrix = self.matrix.as_mut_slice();
        for_each_in_turn(slots, rows, stride, |copy, slot, (weight, class)| {
            matrix[copy + slot * width + class as usize] += weight;
        });
        let (first, others) = matrix.split_at_mut(size);
        for copy in others.chunks_exact(size) {
            first.iter_mut().zip(copy).for_each(|(sum, weight)| *sum += weight);
        }
    }

    pub(super) fn fill_lists(&mut self, slots: &[u32], rows: &[Item], n_bins: usize) {
        self.width = 0;
        self.starts.clear();
        self.starts.resize(n_bins + 1, 0);
        slots.iter().for_each(|&slot| self.starts[slot as usize] += 1);
        (0..n_bins).for_each(|bin| self.starts[bin + 1] += self.starts[bin]);
        self.items.resize(slots.len(), (0.0, 0));
        for (&slot, &row) in slots.iter().zip(rows) {
            self.starts[slot as usize] -= 1;
            self.items[self.starts[slot as usize] as usize] = row;
        }
    }

    pub(super) fn is_matrix(&self) -> bool {
        self.width > 0
    }

    #[inline]
    pub(super) fn matrix_row(&self, bin: u32) -> &[f64] {
        &self.matrix[bin as usize * self.width..][..self.width]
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
