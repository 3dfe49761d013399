//! Giving each row of a node a bin by its code, and turning a cut between bins back into codes.

use fearless_simd::{dispatch, i32x8, prelude::*, u32x8, u64x8};

use super::cpu::Cpu;
use super::lanes::Lanes;

/// Up to this many words are ranked faster by comparing all pairs than by sorting.
pub const MAX_SHORT: usize = 128;

impl Cpu {
    /// Puts code 0 in bin 0, and each run of `2^shift` codes from `low` up in one of the next bins.
    #[inline]
    pub fn bucket(self, codes: &Lanes, low: u32, shift: u32, bin_indices: &mut Lanes) {
        dispatch!(self.0, simd => bucket(simd, codes, low, shift, bin_indices));
    }

    /// Gives each row the number of rows with a lower code as its bin, and returns the highest bin.
    ///
    /// This compares all pairs, which beats sorting up to some dozens of rows, since nothing
    /// branches.
    #[inline]
    pub fn count_lower(self, codes: &Lanes, bin_indices: &mut Lanes) -> u32 {
        dispatch!(self.0, simd => count_lower(simd, codes, bin_indices))
    }

    /// The rank of each of the first `len` words among their distinct values.
    pub fn dense_ranks(self, words: &[u64; MAX_SHORT], len: usize) -> Vec<u8> {
        dispatch!(self.0, simd => dense_ranks(simd, words, len))
    }

    /// The highest code in the bins up to `last_left`, and the lowest code in the others.
    #[inline]
    pub fn neighbours(self, codes: &Lanes, bin_indices: &Lanes, last_left: u32) -> (u32, u32) {
        dispatch!(self.0, simd => neighbours(simd, codes, bin_indices, last_left))
    }
}

#[inline(always)]
fn bucket<S: Simd>(simd: S, codes: &Lanes, low: u32, shift: u32, bin_indices: &mut Lanes) {
    let base = u32x8::splat(simd, low - 1);
    let round_up = (1u32 << shift) - 1;
    for (bin, code) in bin_indices.resize(codes.len()).iter_mut().zip(codes.vectors()) {
        let above_base = u32x8::load_array_ref(simd, code).max(base) - base;
        ((above_base + round_up) >> shift).store_array(bin);
    }
}

#[inline(always)]
fn count_lower<S: Simd>(simd: S, codes: &Lanes, bin_indices: &mut Lanes) -> u32 {
    let mut highest = i32x8::splat(simd, 0);
    for (bin, code) in bin_indices.resize(codes.len()).iter_mut().zip(codes.vectors()) {
        // Codes stay below 2^31, and x86 before AVX-512 compares only signed lanes.
        let own = u32x8::load_array_ref(simd, code).cast_signed();
        let mut lower = i32x8::splat(simd, 0);
        for &other in codes.as_slice() {
            lower -= own.simd_gt(other as i32).to_vector();
        }
        lower.cast_unsigned().store_array(bin);
        highest = highest.max(lower);
    }
    highest.reduce_max() as u32
}

#[inline(always)]
fn dense_ranks<S: Simd>(simd: S, words: &[u64; MAX_SHORT], len: usize) -> Vec<u8> {
    let mut places = [[[0; 8]; 2]; MAX_SHORT / 16];
    let blocks = words.as_chunks::<8>().0.as_chunks::<2>().0;
    for (places, block) in places.iter_mut().zip(&blocks[..len.div_ceil(16)]) {
        let mut lower = [u64x8::splat(simd, 0); 2];
        for &other in &words[..len] {
            for (lower, own) in lower.iter_mut().zip(block) {
                *lower = u64x8::load_array_ref(simd, own).simd_gt(other).select(*lower + 1, *lower);
            }
        }
        *places = [lower[0].to_array(), lower[1].to_array()];
    }
    // Equal words share a place and leave unused places after it. A rank counts only the used ones.
    let places = &places.as_flattened().as_flattened()[..len];
    let taken = places.iter().fold(0u128, |taken, &place| taken | 1 << place);
    let mut ranks = vec![0; len];
    for (rank, &place) in ranks.iter_mut().zip(places) {
        *rank = (taken & ((1 << place) - 1)).count_ones() as u8;
    }
    ranks
}

#[inline(always)]
fn neighbours<S: Simd>(simd: S, codes: &Lanes, bin_indices: &Lanes, last_left: u32) -> (u32, u32) {
    let mut below = u32x8::splat(simd, 0);
    let mut above = u32x8::splat(simd, u32::MAX);
    for (code, bin) in codes.vectors().iter().zip(bin_indices.vectors()) {
        let code = u32x8::load_array_ref(simd, code);
        let is_left = u32x8::load_array_ref(simd, bin).simd_le(last_left);
        below = is_left.select(below.max(code), below);
        above = is_left.select(above, above.min(code));
    }
    (below.reduce_max(), above.reduce_min())
}
