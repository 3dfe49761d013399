//! Recognising the data that a model was fitted on.

use rayon::prelude::*;

use super::{CodedColumn, CodedTable, Labels, Target, with_codes};

impl CodedTable {
    /// A number that almost surely changes if any cell does.
    pub fn fingerprint(&self) -> u64 {
        let of_column = |column: &CodedColumn| {
            let codes = with_codes!(&column.stored, stored => hash(stored, u64::from), sparse => {
                hash(&sparse.rows, u64::from) ^ hash(&sparse.codes, u64::from).rotate_left(32)
            });
            codes ^ hash(&column.keys, |key| key.0)
        };
        hash(&self.columns.par_iter().map(of_column).collect::<Vec<_>>(), u64::from)
    }
}

impl Target {
    /// A number that almost surely changes if any label or weight does.
    pub fn fingerprint(&self) -> u64 {
        let labels = match &self.labels {
            Labels::Classes { classes, .. } => hash(classes, u64::from),
            Labels::Numbers(numbers) => hash(numbers, f64::to_bits),
        };
        hash(&[labels, hash(self.weights.as_deref().unwrap_or_default(), f64::to_bits)], u64::from)
    }
}

/// Saved models hold these hashes, so the function must never change.
fn hash<T: Copy>(items: &[T], bits: impl Fn(T) -> u64) -> u64 {
    let mix = |(position, &item): (u64, &T)| {
        let salted = bits(item) ^ position.wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let product = u128::from(salted) * 0xD6E8_FEB8_6659_FD93;
        product as u64 ^ (product >> 64) as u64
    };
    (1..).zip(items).map(mix).fold(0, u64::wrapping_add)
}
