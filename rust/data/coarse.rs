//! A second coding of columns with many values, in a byte.

use rayon::prelude::*;

use super::coded_column::{Coarse, CodedColumn, Codes};
use super::coded_table::CodedTable;
use super::key::Key;
use super::sparse::is_sparse;
use super::table::FeatureKind;

/// The buckets of present values.
pub const COARSE_BUCKETS: u32 = 255;

impl Coarse {
    fn new(column: &CodedColumn) -> Option<Self> {
        match (&column.stored, column.kind) {
            (Codes::U16(codes), FeatureKind::Ordered) => Self::of_codes(column, codes),
            (Codes::U32(codes), FeatureKind::Ordered) => Self::of_codes(column, codes),
            _ => None,
        }
    }

    fn of_codes<T: Copy + Into<u32>>(column: &CodedColumn, codes: &[T]) -> Option<Self> {
        // A sparse column gets no coarse form. A dense column that is as empty must get none
        // either, or the same table would give another model as a sparse matrix.
        if let Ok(zero) = column.keys.binary_search(&Key::of_number(0.0)) {
            let is_listed = |&&code: &&T| code.into() + column.offset != zero as u32;
            if is_sparse(codes.iter().filter(is_listed).count(), codes.len()) {
                return None;
            }
        }
        let run = (column.n_values() as u32).div_ceil(COARSE_BUCKETS);
        let buckets =
            (column.offset..=column.n_values() as u32).map(|code| code.div_ceil(run) as u8);
        let buckets = Vec::from_iter(buckets);
        Some(Self { bytes: codes.iter().map(|&code| buckets[code.into() as usize]).collect(), run })
    }
}

impl CodedTable {
    /// Gives a coarse form to each ordered column whose codes take more than a byte.
    pub fn coarsen(&mut self) {
        self.columns.par_iter_mut().for_each(|column| column.coarse = Coarse::new(column));
    }
}
