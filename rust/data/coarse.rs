//! A second coding of columns with many values, in a byte.

use rayon::prelude::*;

use super::{CodedColumn, CodedTable, Codes, FeatureKind};

/// The buckets of present values.
pub const COARSE_BUCKETS: u32 = 255;

/// Each row's bucket: 0 if it is missing, and otherwise counting runs of codes from 1.
///
/// A large node needs no finer view, and reads a half or a quarter of the memory.
pub struct Coarse {
    /// The buckets.
    pub bytes: Vec<u8>,
    /// The codes in each.
    pub run: u32,
}

impl Coarse {
    fn new(column: &CodedColumn) -> Option<Self> {
        let run = (column.n_values() as u32).div_ceil(COARSE_BUCKETS);
        let buckets =
            || Vec::from_iter((0..=column.n_values() as u32).map(|c| c.div_ceil(run) as u8));
        let offset = column.offset as usize;
        let bytes = match (&column.stored, column.kind) {
            (Codes::U16(codes), FeatureKind::Ordered) => look_up(&buckets()[offset..], codes),
            (Codes::U32(codes), FeatureKind::Ordered) => look_up(&buckets()[offset..], codes),
            _ => return None,
        };
        Some(Self { bytes, run })
    }
}

fn look_up<T: Copy + Into<u32>>(buckets: &[u8], codes: &[T]) -> Vec<u8> {
    codes.iter().map(|&code| buckets[code.into() as usize]).collect()
}

impl CodedTable {
    /// Gives a coarse form to each ordered column whose codes take more than a byte.
    pub fn coarsen(&mut self) {
        self.columns.par_iter_mut().for_each(|column| column.coarse = Coarse::new(column));
    }
}
