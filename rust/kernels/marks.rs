//! Keeping each row's leaf of a small tree in a byte.
//!
//! A split looks at every row, but at 64 of them at once, and moves none.

use fearless_simd::{dispatch, mask8x64, prelude::*, u8x16, u8x64, u32x16};

use super::cache::prefetch;
use super::{Cpu, RowList};

/// The rows in a vector of marks, and in a word of bits.
pub const WORD_ROWS: usize = 64;
/// Levels are below this, so that a set of them is one 16-byte look-up table.
pub const MAX_BYTE_LEVELS: u32 = 128;

/// A mark for each of some rows, and whether the row counts.
#[derive(Default)]
pub struct Marks {
    /// Padded to whole words.
    pub bytes: Vec<[u8; WORD_ROWS]>,
    /// A bit for each row that counts. Padding never does.
    pub counted: Vec<u64>,
}

impl Cpu {
    /// Changes the mark `from` to `to` where a row's code `goes_right`, and counts those rows.
    #[inline]
    pub fn mark_where<T: Copy + Default>(
        self,
        (marks, [from, to]): (&mut Marks, [u8; 2]),
        codes: &[T],
        goes_right: impl Fn(T) -> bool,
    ) -> u32 {
        dispatch!(self.0, simd => change(simd, (marks, [from, to]), codes, #[inline(always)] |codes| {
            u8x64::from_fn(simd, |lane| goes_right(codes[lane]).into()).simd_ne(0)
        }))
    }

    /// As [`Self::mark_where`], for the codes in a set of levels.
    #[inline]
    pub fn mark_among(self, marks: (&mut Marks, [u8; 2]), codes: &[u8], set: [u8; 16]) -> u32 {
        dispatch!(self.0, simd => change(simd, marks, codes, #[inline(always)] |codes| {
            is_among(simd, u8x64::load_array_ref(simd, codes), set)
        }))
    }

    /// Appends the rows that count and have this mark. There must be `n_rows` of them, and the
    /// first mark is that of row `first`.
    #[inline]
    pub fn list_marked(
        self,
        (marks, mark): (&Marks, u8),
        (first, n_rows): (u32, usize),
        rows: &mut RowList,
    ) {
        rows.append(n_rows + WORD_ROWS, |room| {
            dispatch!(self.0, simd => list_marked(simd, (marks, mark), (first, n_rows), room));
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
    (marks, [from, to]): (&mut Marks, [u8; 2]),
    codes: &[T],
    goes_right: impl Fn(&[T; WORD_ROWS]) -> mask8x64<S>,
) -> u32 {
    let (whole, tail) = codes.as_chunks();
    let mut padded = [[T::default(); WORD_ROWS]];
    padded[0][..tail.len()].copy_from_slice(tail);
    let (to, mut n_changed) = (u8x64::splat(simd, to), 0);
    for (first, codes) in [(0, whole), (whole.len(), &padded)] {
        let words = marks.bytes[first..].iter_mut().zip(&marks.counted[first..]);
        for ((bytes, counted), codes) in words.zip(codes) {
            // The processor's own prefetching stops at each page.
            prefetch(codes, 16 * WORD_ROWS);
            let old = u8x64::load_array_ref(simd, bytes);
            let moves = old.simd_eq(from) & goes_right(codes);
            moves.select(to, old).store_array(bytes);
            n_changed += (moves.to_bitmask() & counted).count_ones();
        }
    }
    n_changed
}

#[inline(always)]
fn list_marked<S: Simd>(
    simd: S,
    (marks, mark): (&Marks, u8),
    (first, n_rows): (u32, usize),
    room: &mut [u32],
) {
    // Each word writes more ids than it likely has, so that the processor can foresee how many.
    let likely = n_rows.div_ceil(marks.bytes.len());
    let written = (likely + 2 * likely.isqrt()).min(WORD_ROWS);
    let (places, mut len) = (u8x64::from_fn(simd, |lane| lane as u8), 0);
    for (word, (bytes, counted)) in (0..).zip(marks.bytes.iter().zip(&marks.counted)) {
        let mut bits = u8x64::load_array_ref(simd, bytes).simd_eq(mark).to_bitmask() & counted;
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
