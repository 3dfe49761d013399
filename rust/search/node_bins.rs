//! Giving each row of a node a histogram bin, by whichever way is cheapest for the node's size.

use crate::kernels::{CodeRange, Cpu, Lanes};

/// Up to this many rows, comparing all pairs is the fastest exact way.
const MAX_ROWS_FOR_PAIRS: usize = 48;

/// One column's codes in a node, and their bins.
///
/// Bins keep the order of the codes, the last bin is occupied, and missing rows are alone in the
/// first.
#[derive(Default)]
pub(crate) struct NodeBins {
    pub codes: Lanes,
    pub bin_indices: Lanes,
    pub n_bins: usize,
    /// A bit per code, and the number of bits set in earlier words.
    bitmap: Vec<(u64, u32)>,
    distinct: Vec<u32>,
}

impl NodeBins {
    /// Gives each code a bin. Different codes share one only if `max_bins` demands it.
    #[inline]
    pub fn assign(&mut self, cpu: Cpu, range: CodeRange, max_bins: Option<u32>) {
        let n_rows = self.codes.as_slice().len();
        let span = (range.high - range.low) as usize + 1;
        let max_bins = max_bins.map_or(usize::MAX, |max_bins| max_bins as usize);
        let is_small = n_rows <= MAX_ROWS_FOR_PAIRS.min(max_bins);
        // Empty bins cost time too, so their number is limited by the rows.
        let affordable = if is_small { n_rows + 4 } else { 4 * n_rows };

        self.n_bins = if span <= affordable.min(max_bins) {
            self.bucket(cpu, range, 0)
        } else if is_small {
            cpu.count_lower(&self.codes, &mut self.bin_indices) as usize + 1
        } else if span > max_bins {
            let run = span.div_ceil(max_bins.min(n_rows));
            self.bucket(cpu, range, run.next_power_of_two().ilog2())
        } else if span / 64 <= 8 * n_rows {
            self.rank_by_bitmap(range)
        } else {
            self.rank_by_sorting()
        };
    }

    /// The code in each occupied bin, where no codes share one.
    pub fn code_of_each_bin(&self) -> Vec<u32> {
        let mut codes = vec![0; self.n_bins];
        for (&bin, &code) in self.bin_indices.as_slice().iter().zip(self.codes.as_slice()) {
            codes[bin as usize] = code;
        }
        codes
    }

    #[inline]
    fn bucket(&mut self, cpu: Cpu, range: CodeRange, shift: u32) -> usize {
        cpu.bucket(&self.codes, range.low, shift, &mut self.bin_indices);
        ((range.high - range.low) >> shift) as usize + 2
    }

    fn rank_by_bitmap(&mut self, range: CodeRange) -> usize {
        let place = |code: u32| {
            let bit = code.saturating_sub(range.low - 1) as usize;
            (bit / 64, 1u64 << (bit % 64))
        };
        self.bitmap.clear();
        self.bitmap.resize(place(range.high).0 + 1, (0, 0));
        for (word, bit) in self.codes.as_slice().iter().map(|&code| place(code)) {
            self.bitmap[word].0 |= bit;
        }
        let mut n_distinct = 0;
        for (bits, earlier) in &mut self.bitmap {
            *earlier = n_distinct;
            n_distinct += bits.count_ones();
        }
        self.bin_indices.map_from(&self.codes, |code| {
            let (word, bit) = place(code);
            let (bits, earlier) = self.bitmap[word];
            earlier + (bits & (bit - 1)).count_ones()
        });
        n_distinct as usize
    }

    fn rank_by_sorting(&mut self) -> usize {
        let distinct = &mut self.distinct;
        distinct.clear();
        distinct.extend(self.codes.as_slice());
        distinct.sort_unstable();
        distinct.dedup();
        self.bin_indices
            .map_from(&self.codes, |code| distinct.partition_point(|&c| c < code) as u32);
        distinct.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::RowSet;
    use crate::util::rng::{Rng, Stream};

    #[test]
    fn every_way_keeps_the_order_and_merges_only_under_a_cap() {
        let cpu = Cpu::current().unwrap();
        let mut rng = Rng::new(0, 0, Stream::Rows);
        for n_rows in [2, 9, 48, 49, 300] {
            for (n_codes, max_bins) in
                [3, 100, 5000, 1 << 24].into_iter().flat_map(|n| [(n, None), (n, Some(16))])
            {
                let mut column: Vec<u32> = (0..n_rows).map(|_| rng.below(n_codes) as u32).collect();
                column[..2].copy_from_slice(&[0, 2]);
                let (mut rows, mut node_bins) = (RowSet::default(), NodeBins::default());
                cpu.load_rows(&Vec::from_iter(0..n_rows), &mut rows);
                let range = cpu.gather(&column, 0, &rows, &mut node_bins.codes);
                node_bins.assign(cpu, range, max_bins);

                let mut pairs: Vec<_> =
                    column.iter().zip(node_bins.bin_indices.as_slice()).collect();
                pairs.sort();
                assert_eq!(*pairs[pairs.len() - 1].1 as usize, node_bins.n_bins - 1);
                for pair in pairs.windows(2) {
                    let may_merge = *pair[0].0 > 0 && max_bins.is_some() && n_codes > 16;
                    let (codes, bin_indices) = (pair[0].0.cmp(pair[1].0), pair[0].1.cmp(pair[1].1));
                    assert!(codes == bin_indices || (may_merge && bin_indices.is_eq()));
                }
                pairs.dedup_by_key(|(_, bin)| *bin);
                assert!(max_bins.is_none() || pairs.len() <= 17);
            }
        }
    }
}
