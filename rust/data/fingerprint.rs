//! Recognising the data that a model was fitted on.

use rayon::prelude::*;

use super::coded_column::{CodedColumn, with_codes};
use super::coded_table::CodedTable;

impl CodedTable {
    /// A number that almost surely changes if any cell does.
    pub fn fingerprint(&self) -> u64 {
        let of_column = |column: &CodedColumn| {
            let codes = with_codes!(&column.stored, stored => stable_hash(stored, u64::from), sparse => {
                stable_hash(&sparse.rows, u64::from) ^ stable_hash(&sparse.codes, u64::from).rotate_left(32)
            });
            codes ^ stable_hash(&column.keys, |key| key.0)
        };
        stable_hash(&self.columns.par_iter().map(of_column).collect::<Vec<_>>(), u64::from)
    }
}

/// Saved models hold these hashes, so the function must never change.
pub(super) fn stable_hash<T: Copy>(items: &[T], bits: impl Fn(T) -> u64) -> u64 {
    let mix = |(position, &item): (u64, &T)| {
        let salted = bits(item) ^ position.wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let product = u128::from(salted) * 0xD6E8_FEB8_6659_FD93;
        product as u64 ^ (product >> 64) as u64
    };
    (1..).zip(items).map(mix).fold(0, u64::wrapping_add)
}
