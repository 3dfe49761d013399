//! Bundles that are stored row by row: as many as have their histograms fit the first-level cache.

use std::ops::Range;

use rayon::prelude::*;

use super::bundle::Bundle;
use crate::kernels::{DenseBins, GradHess, SCREEN_LANES, with_huge_pages};

pub(super) struct BundleBlock {
    /// Rows × bundles.
    pub bytes: Vec<u8>,
    pub mappings: Vec<BinMapping>,
}

/// Where the sums of a bundle's combinations belong in a histogram.
pub(super) enum BinMapping {
    /// A bundle of one column: its combinations are that column's bins.
    Bins(Range<usize>),
    /// A bundle of several columns: each combination's sum is added to one bin of each column. The
    /// bin of a column's commonest code is skipped, since it is found later by subtraction.
    Spread { n_combinations: usize, additions: Vec<Addition> },
}

/// One combination's sum goes to one bin.
#[derive(Clone, Copy)]
pub(super) struct Addition {
    combination: u8,
    bin: u32,
}

impl BundleBlock {
    /// `first_bins` yields the first bin of each column of each bundle, in order.
    pub fn new(bundles: &[Bundle], first_bins: &mut impl Iterator<Item = usize>) -> Self {
        const RUN: usize = 1024;

        let width = bundles.len();
        let mut bytes = with_huge_pages(bundles[0].bytes.len() * width);
        bytes.par_chunks_mut(RUN * width).enumerate().for_each(|(run, rows)| {
            for (position, bundle) in bundles.iter().enumerate() {
                let pairs = rows.chunks_exact_mut(width).zip(&bundle.bytes[run * RUN..]);
                pairs.for_each(|(row, &byte)| row[position] = byte);
            }
        });
        let mapping = |bundle: &Bundle| {
            BinMapping::new(bundle, Vec::from_iter(first_bins.take(bundle.members.len())))
        };
        Self { bytes, mappings: bundles.iter().map(mapping).collect() }
    }

    /// Adds the sums by combination in `dense` to a histogram by column, and clears them.
    #[inline(always)]
    pub fn drain<S: GradHess>(&self, dense: &mut DenseBins<S>, histogram: &mut [S]) {
        for (position, mapping) in self.mappings.iter().enumerate() {
            match mapping {
                BinMapping::Bins(bins) => {
                    let pairs =
                        histogram[bins.clone()].iter_mut().zip(dense.column(position, bins.len()));
                    pairs.for_each(|(bin, sum)| *bin = *bin + std::mem::take(sum));
                }
                BinMapping::Spread { n_combinations, additions } => {
                    let sums = dense.column(position, 256);
                    for &Addition { combination, bin } in additions {
                        histogram[bin as usize] =
                            histogram[bin as usize] + sums[usize::from(combination)];
                    }
                    sums[..*n_combinations].fill(S::default());
                }
            }
        }
    }
}

impl BinMapping {
    fn new(bundle: &Bundle, first_bins: Vec<usize>) -> Self {
        if let [first] = first_bins[..] {
            return Self::Bins(first..first + bundle.n_combinations.next_multiple_of(SCREEN_LANES));
        }
        let mut additions = Vec::new();
        for (combination, codes) in (0..=u8::MAX).zip(bundle.codes.chunks(first_bins.len())) {
            for ((member, first), &code) in bundle.members.iter().zip(&first_bins).zip(codes) {
                additions.extend(
                    (code != member.commonest)
                        .then_some(Addition { combination, bin: *first as u32 + u32::from(code) }),
                );
            }
        }
        Self::Spread { n_combinations: bundle.n_combinations, additions }
    }
}
