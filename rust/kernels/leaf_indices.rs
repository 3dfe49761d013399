//! Keeping track of each row's leaf in a small tree, as one byte.
//!
//! No row is moved when a leaf is split. The split looks at every row instead, 64 at a time, and
//! changes the leaf index of those that go right.

use fearless_simd::{dispatch, mask8x64, prelude::*, u8x16, u8x64, u32x16};

use super::cache::prefetch;
use super::cpu::Cpu;
use super::row_list::RowList;

/// The rows in a vector of leaf indices, and in a word of bits.
pub const WORD_ROWS: usize = 64;
/// Levels are below this, so that a set of them is one 16-byte look-up table.
pub const MAX_BYTE_LEVELS: u32 = 128;

/// The leaf index of each of some rows, and whether the row is in the bag.
#[derive(Default)]
pub struct LeafIndices {
    /// Padded to whole words.
    pub bytes: Vec<[u8; WORD_ROWS]>,
    /// A bit for each row that is in the bag. Padding never is.
    pub in_bag: Vec<u64>,
}

impl Cpu {
    /// Moves the rows of leaf `from` whose codes go right to leaf `to`. Returns how many of them
    /// are in the bag.
    #[inline]
    pub fn move_rows_where<T: Copy + Default>(
        self,
        leaf_indices: &mut LeafIndices,
        [from, to]: [u8; 2],
        codes: &[T],
        goes_right: impl Fn(T) -> bool,
    ) -> u32 {
        dispatch!(self.0, simd => change(simd, leaf_indices, [from, to], codes, #[inline(always)] |codes| {
            u8x64::from_fn(simd, |lane| goes_right(codes[lane]).into()).simd_ne(0)
        }))
    }

    /// As [`Self::move_rows_where`], for the codes in a set of levels.
    #[inline]
    pub fn move_rows_among(
        self,
        leaf_indices: &mut LeafIndices,
        [from, to]: [u8; 2],
        codes: &[u8],
        set: [u8; 16],
    ) -> u32 {
        dispatch!(self.0, simd => change(simd, leaf_indices, [from, to], codes, #[inline(always)] |codes| {
            is_among(simd, u8x64::load_array_ref(simd, codes), set)
        }))
    }

    /// Appends the rows of one leaf that are in the bag. There must be `n_rows` of them. The first
    /// leaf index belongs to row `first`.
    #[inline]
    pub fn list_rows_in_leaf(
        self,
        leaf_indices: &LeafIndices,
        leaf_index: u8,
        first: u32,
        n_rows: usize,
        rows: &mut RowList,
    ) {
        rows.append(n_rows + WORD_ROWS, |room| {
            dispatch!(self.0, simd => list_rows_in_leaf(simd, leaf_indices, leaf_index, first, n_rows, room));
            n_rows
        });
    }
}

/// Whether each level's bit is set, counting from the lowest bit of the first byte.
#[inline(always)]
pub(super) fn is_among<S: Simd>(simd: S, levels: u8x64<S>, set: [u8; 16]) -> mask8x64<S> {
    let bits = u8x64::from_fn(simd, |lane| 1 << (lane % 8));
    let eight =
        u8x64::block_splat(u8x16::load_array(simd, set)).swizzle_dyn_within_blocks(levels >> 3);
    (eight & bits.swizzle_dyn_within_blocks(levels & 7)).simd_ne(0)
}

#[inline(always)]
fn change<S: Simd, T: Copy + Default>(
    simd: S,
    leaf_indices: &mut LeafIndices,
    [from, to]: [u8; 2],
    codes: &[T],
    goes_right: impl Fn(&[T; WORD_ROWS]) -> mask8x64<S>,
) -> u32 {
    let (whole, tail) = codes.as_chunks();
    let mut padded = [[T::default(); WORD_ROWS]];
    padded[0][..tail.len()].copy_from_slice(tail);
    let (to, mut n_changed) = (u8x64::splat(simd, to), 0);
    for (first, codes) in [(0, whole), (whole.len(), &padded)] {
        let words = leaf_indices.bytes[first..].iter_mut().zip(&leaf_indices.in_bag[first..]);
        for ((bytes, in_bag), codes) in words.zip(codes) {
            // The processor's own prefetching stops at each page.
            prefetch(codes, 16 * WORD_ROWS);
            let old = u8x64::load_array_ref(simd, bytes);
            let moves = old.simd_eq(from) & goes_right(codes);
            moves.select(to, old).store_array(bytes);
            n_changed += (moves.to_bitmask() & in_bag).count_ones();
        }
    }
    n_changed
}

#[inline(always)]
fn list_rows_in_leaf<S: Simd>(
    simd: S,
    leaf_indices: &LeafIndices,
    leaf_index: u8,
    first: u32,
    n_rows: usize,
    room: &mut [u32],
) {
    // Each word writes a fixed number of ids, more than it is likely to have, so that the end of
    // the loop is predictable. The next word overwrites the surplus.
    let likely = n_rows.div_ceil(leaf_indices.bytes.len());
    let written = (likely + 2 * likely.isqrt()).min(WORD_ROWS);
    let (places, mut len) = (u8x64::from_fn(simd, |lane| lane as u8), 0);
    for (word, (bytes, in_bag)) in (0..).zip(leaf_indices.bytes.iter().zip(&leaf_indices.in_bag)) {
        let mut bits = u8x64::load_array_ref(simd, bytes).simd_eq(leaf_index).to_bitmask() & in_bag;
        let (start, count) = (first + word * WORD_ROWS as u32, bits.count_ones() as usize);
        let room = room[len..].first_chunk_mut::<WORD_ROWS>().expect("there are `n_rows`");
        // Only machines whose vectors hold a whole word can compress it in one step.
        if S::u8s::LEN == WORD_ROWS {
            let places = places.compress(mask8x64::from_bitmask(simd, bits)).to_array();
            for (part, ids) in room.as_chunks_mut::<16>().0.iter_mut().enumerate() {
                (u32x16::from_fn(simd, |lane| places[16 * part + lane].into()) + start)
                    .store_array(ids);
                if 16 * (part + 1) >= count.max(written) {
                    break;
                }
            }
        } else {
            for ids in room.as_chunks_mut::<4>().0.iter_mut().take(count.max(written).div_ceil(4)) {
                for id in ids {
                    // A volatile write keeps the compiler from packing the ids, which takes longer.
                    // SAFETY: a reference is valid for writes.
                    unsafe { std::ptr::write_volatile(id, start + bits.trailing_zeros()) };
                    bits &= bits.wrapping_sub(1);
                }
            }
        }
        len += count;
    }
}
