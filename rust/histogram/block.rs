//! Bundles that are stored row by row, as many as have their bins in the first-level cache.

use std::ops::Range;

use rayon::prelude::*;

use super::bundle::Bundle;
use crate::kernels::{DenseBins, SCREEN_LANES, Sums, with_huge_pages};

pub(super) struct Block {
    /// Rows × bundles.
    pub bytes: Vec<u8>,
    pub outlets: Vec<Outlet>,
}

/// Where the sums of a bundle's combinations belong in a histogram.
pub(super) enum Outlet {
    /// In these bins of its only column.
    Bins(Range<usize>),
    /// Each of so many goes to some bins: its codes', but for the members' commonest.
    Spread(usize, Vec<(u8, u32)>),
}

impl Block {
    /// `first_bins` yields that of each member of each bundle.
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
        let outlet = |bundle: &Bundle| {
            Outlet::new(bundle, Vec::from_iter(first_bins.take(bundle.members.len())))
        };
        Self { bytes, outlets: bundles.iter().map(outlet).collect() }
    }

    /// Moves what `dense` has added up to a histogram.
    #[inline(always)]
    pub fn drain<S: Sums>(&self, dense: &mut DenseBins<S>, histogram: &mut [S]) {
        for (position, outlet) in self.outlets.iter().enumerate() {
            match outlet {
                Outlet::Bins(bins) => {
                    let pairs =
                        histogram[bins.clone()].iter_mut().zip(dense.column(position, bins.len()));
                    pairs.for_each(|(bin, sum)| *bin = *bin + std::mem::take(sum));
                }
                Outlet::Spread(n_combinations, moves) => {
                    let sums = dense.column(position, 256);
                    for &(combination, bin) in moves {
                        histogram[bin as usize] =
                            histogram[bin as usize] + sums[usize::from(combination)];
                    }
                    sums[..*n_combinations].fill(S::default());
                }
            }
        }
    }
}

impl Outlet {
    fn new(bundle: &Bundle, first_bins: Vec<usize>) -> Self {
        if let [first] = first_bins[..] {
            return Self::Bins(first..first + bundle.n_combinations.next_multiple_of(SCREEN_LANES));
        }
        let mut moves = Vec::new();
        for (combination, codes) in (0..=u8::MAX).zip(bundle.codes.chunks(first_bins.len())) {
            for ((member, first), &code) in bundle.members.iter().zip(&first_bins).zip(codes) {
                moves.extend(
                    (code != member.commonest)
                        .then_some((combination, *first as u32 + u32::from(code))),
                );
            }
        }
        Self::Spread(bundle.n_combinations, moves)
    }
}
