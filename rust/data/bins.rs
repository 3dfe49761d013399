//! Grouping a column's values into bins of about equal weight.

use super::key::{Key, threshold_between};
use crate::kernels::{Cpu, SortedNumbers};
use crate::util::rng::{Rng, Stream};

/// A sample of this many rows for each bin places the edges well enough.
const ROWS_PER_BIN: usize = 32;
/// Small tables are never sampled, so that a weight counts exactly as repeats of its row.
const MIN_SAMPLE: usize = 10_000;

/// How the ordered columns of a table are binned.
#[derive(Clone, Copy)]
pub struct Binning<'a> {
    /// The most bins in a column, besides one for missing values.
    pub max_bins: usize,
    /// The rows' weights.
    pub weights: Option<&'a [f64]>,
}

impl Binning<'_> {
    /// The upper edge of each bin, or `None` if every value can have a bin of its own.
    pub(super) fn edges(self, cells: &[Key]) -> Option<Vec<Key>> {
        let (n_rows, cell) = (cells.len(), |row: usize| cells[row]);
        // A sample with few distinct values may have missed rare ones, so all rows are checked
        // then.
        let of_all =
            || (n_rows > self.sample_size()).then(|| self.edges_among(n_rows, cell, n_rows))?;
        self.edges_of_sample(n_rows, cell).or_else(of_all)
    }

    /// The edges from a sample of the cells, or `None` if the sample has too few values to need
    /// bins.
    pub(super) fn edges_of_sample(
        self,
        n_rows: usize,
        cell: impl Fn(usize) -> Key,
    ) -> Option<Vec<Key>> {
        self.edges_among(n_rows, cell, self.sample_size().min(n_rows))
    }

    fn edges_among(
        self,
        n_rows: usize,
        cell: impl Fn(usize) -> Key,
        size: usize,
    ) -> Option<Vec<Key>> {
        let values = self.distinct(n_rows, cell, size);
        (values.len() > self.max_bins).then(|| self.cut(&values))
    }

    fn sample_size(self) -> usize {
        (self.max_bins * ROWS_PER_BIN).max(MIN_SAMPLE)
    }

    /// The distinct values in a sample, ascending, each with its weight. The rows are divided into
    /// `size` stretches, and the sample takes a random row from each.
    fn distinct(self, n_rows: usize, cell: impl Fn(usize) -> Key, size: usize) -> Vec<(Key, f64)> {
        let (length, mut rng) = (n_rows as f64 / size as f64, Rng::new(0, 0, Stream::Rows));
        let start = |stretch: usize| ((stretch as f64 * length) as usize).min(n_rows);
        let rows = (0..size)
            .map(|stretch| start(stretch) + rng.below(start(stretch + 1) - start(stretch)));
        let present = rows.map(|row| (cell(row), row)).filter(|&(key, _)| key != Key::MISSING);
        let Some(weights) = self.weights else {
            let mut keys: Vec<u64> = present.map(|(key, _)| key.0).collect();
            keys.sort_unstable();
            return keys.chunk_by(u64::eq).map(|run| (Key(run[0]), run.len() as f64)).collect();
        };
        let mut items: Vec<(Key, f64)> = present.map(|(key, row)| (key, weights[row])).collect();
        items.sort_unstable_by_key(|&(key, weight)| (key, weight.to_bits()));
        let total = |run: &[(Key, f64)]| (run[0].0, run.iter().map(|item| item.1).sum());
        items.chunk_by(|a, b| a.0 == b.0).map(total).collect()
    }

    /// The edges of bins of about equal weight. A value that is heavier than a bin gets one of its
    /// own, and the other values share the remaining bins.
    fn cut(self, values: &[(Key, f64)]) -> Vec<Key> {
        let (mut share, mut n_heavy) = (f64::INFINITY, 0);
        loop {
            let light: f64 = values.iter().map(|value| value.1).filter(|&w| w <= share).sum();
            share = light / (self.max_bins - n_heavy) as f64;
            let now_heavy = values.iter().filter(|value| value.1 > share).count();
            if now_heavy <= n_heavy || now_heavy >= self.max_bins {
                break;
            }
            n_heavy = now_heavy;
        }

        // A value belongs to the bin in which the middle of its weight falls.
        let (mut edges, mut filled, mut last_bin) = (Vec::new(), 0.0, 0);
        for (index, &(key, weight)) in values.iter().enumerate() {
            let size = (weight / share).min(1.0);
            let bin = ((filled + size / 2.0) as usize).min(self.max_bins - 1);
            if bin > last_bin && index > 0 {
                edges.push(threshold_between(values[index - 1].0.number(), key.number()));
            }
            (filled, last_bin) = (filled + size, bin);
        }
        edges.into_iter().chain([f64::INFINITY]).map(Key::of_number).collect()
    }
}

/// The bins of one column.
pub(super) struct Edges {
    /// The upper edge of each bin. If missing cells have one, it comes first.
    pub keys: Vec<Key>,
    inner: SortedNumbers,
}

impl Edges {
    /// From the upper edges of the bins of present cells.
    pub fn new(mut keys: Vec<Key>, has_missing: bool) -> Self {
        let inner = keys[..keys.len() - 1].iter().map(|edge| edge.number()).collect();
        keys.splice(..0, has_missing.then_some(Key::MISSING));
        Self { keys, inner: SortedNumbers::new(inner) }
    }

    /// Writes the bin of each cell to `bins`.
    #[inline]
    pub fn find_bins(&self, cpu: Cpu, cells: &[f64], bins: &mut [u32]) {
        self.inner.count_below(cpu, cells, bins);
        if self.keys[0] == Key::MISSING {
            bins.iter_mut().zip(cells).for_each(|(bin, cell)| *bin += u32::from(!cell.is_nan()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dominant_value_takes_one_bin_and_the_rest_share_evenly() {
        let numbers = (0..10_000).map(|row| if row < 9100 { 0.0 } else { f64::from(row) });
        let cells: Vec<Key> = numbers.map(Key::of_number).collect();
        let edges = Binning { max_bins: 10, weights: None }.edges(&cells).unwrap();
        let up_to = |edge: &Key| cells.iter().filter(|&cell| cell <= edge).count();
        assert!(edges.iter().map(up_to).eq((9100..=10_000).step_by(100)));
    }
}
