//! Collecting one column's codes for the rows of a node.

use fearless_simd::{dispatch, prelude::*, u32x8};

use super::cpu::Cpu;
use super::lanes::{LANES, Lanes};

/// The rows of a node, with their largest id, so that a gather checks its bounds only once.
#[derive(Default)]
pub struct RowSet {
    ids: Lanes,
    largest: u32,
}

impl RowSet {
    /// As [`Cpu::gather`], for a column of ascending `(row, code)` that is `usual` elsewhere.
    /// The set's rows must ascend too. If they all have the usual code, `codes` is not filled.
    pub fn gather_sparse(
        &self,
        listed: impl Iterator<Item = (u32, u32)>,
        usual: u32,
        codes: &mut Lanes,
    ) -> CodeRange {
        let (ids, mut found) = (self.ids.as_slice(), Vec::new());
        found.extend(listed.filter_map(|(row, code)| Some((ids.binary_search(&row).ok()?, code))));
        let seen =
            found.iter().map(|entry| entry.1).chain((found.len() < ids.len()).then_some(usual));
        let range = CodeRange {
            low: seen.clone().filter(|&code| code > 0).min().unwrap_or(0),
            high: seen.clone().max().unwrap_or(0),
            has_missing: seen.clone().any(|code| code == 0),
        };
        if !found.is_empty() {
            let codes = codes.resize(ids.len()).as_flattened_mut();
            codes.fill(usual);
            found.iter().for_each(|&(place, code)| codes[place] = code);
            let last = codes[ids.len() - 1];
            codes[ids.len()..].fill(last);
        }
        range
    }
}

/// What a gather saw. Code 0 stands for a missing value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CodeRange {
    /// The lowest code above 0, or 0 if there is none.
    pub low: u32,
    /// The highest code.
    pub high: u32,
    /// Whether any code is 0.
    pub has_missing: bool,
}

impl CodeRange {
    /// Whether all rows have the same code.
    #[inline]
    pub fn is_constant(self) -> bool {
        self.high == 0 || (self.low == self.high && !self.has_missing)
    }
}

impl Cpu {
    /// Replaces the contents of `set` with `rows`.
    #[inline]
    pub fn load_rows(self, rows: &[u32], set: &mut RowSet) {
        dispatch!(self.0, simd => load_rows(simd, rows, set));
    }

    /// Sets `codes[i]` to `column[rows[i]] + offset`.
    #[inline]
    pub fn gather<T: Copy + Into<u32>>(
        self,
        column: &[T],
        offset: u32,
        rows: &RowSet,
        codes: &mut Lanes,
    ) -> CodeRange {
        dispatch!(self.0, simd => gather(simd, column, offset, rows, codes))
    }
}

#[inline(always)]
fn load_rows<S: Simd>(simd: S, rows: &[u32], set: &mut RowSet) {
    let (whole, tail) = rows.as_chunks::<LANES>();
    let vectors = set.ids.resize(rows.len());
    let mut largest = u32x8::splat(simd, 0);
    for (target, ids) in vectors.iter_mut().zip(whole) {
        *target = *ids;
        largest = largest.max(u32x8::load_array_ref(simd, ids));
    }
    if let Some(last) = tail.len().checked_sub(1) {
        let padded = u32x8::from_fn(simd, |lane| tail[lane.min(last)]);
        padded.store_array(&mut vectors[whole.len()]);
        largest = largest.max(padded);
    }
    set.largest = largest.reduce_max();
}

#[inline(always)]
fn gather<S: Simd, T: Copy + Into<u32>>(
    simd: S,
    column: &[T],
    offset: u32,
    rows: &RowSet,
    codes: &mut Lanes,
) -> CodeRange {
    assert!((rows.largest as usize) < column.len());
    let mut lowest = u32x8::splat(simd, u32::MAX);
    let mut below_low = lowest;
    let mut highest = u32x8::splat(simd, 0);
    for (target, ids) in codes.resize(rows.ids.len()).iter_mut().zip(rows.ids.vectors()) {
        // SAFETY: only `load_rows` writes a `RowSet`. It leaves no id, padding included, above
        // `largest`, which is within the column by the assertion above.
        let fetch = |lane: usize| unsafe { *column.get_unchecked(ids[lane] as usize) }.into();
        let gathered = u32x8::from_fn(simd, fetch) + offset;
        gathered.store_array(target);
        lowest = lowest.min(gathered);
        // Subtracting 1 wraps the missing code 0 to the top, so this minimum ignores it.
        below_low = below_low.min(gathered - 1);
        highest = highest.max(gathered);
    }
    CodeRange {
        low: below_low.reduce_min().wrapping_add(1),
        high: highest.reduce_max(),
        has_missing: lowest.reduce_min() == 0,
    }
}
