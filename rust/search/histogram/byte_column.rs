//! A column whose codes fit a byte, with what decides how it is stored.

use std::borrow::Cow;

use crate::data::{CodedTable, Codes};

/// A column whose codes fit a byte.
#[derive(Clone, Copy)]
pub(super) struct ByteColumn<'a> {
    pub feature: usize,
    pub codes: &'a Codes,
    pub n_codes: usize,
    pub commonest: u8,
    pub n_others: usize,
}

impl<'a> ByteColumn<'a> {
    pub fn new(table: &'a CodedTable, feature: usize) -> Option<Self> {
        let column =
            Some(&table.columns[feature]).filter(|column| column.n_stored_codes() <= 0x100)?;
        let (commonest, n_others) = match &column.stored {
            Codes::Sparse(sparse) => (sparse.usual as u8, sparse.rows.len()),
            Codes::U8(bytes) => {
                // The commonest code matters only if it fills most of the column, and then a sample
                // finds it.
                let mut counts = [0u32; 256];
                let sample = bytes.iter().step_by(bytes.len().div_ceil(512));
                sample.for_each(|&byte| counts[usize::from(byte)] += 1);
                let commonest =
                    (0..column.n_stored_codes()).max_by_key(|&code| counts[code])? as u8;
                (
                    commonest,
                    bytes.iter().map(|&byte| u32::from(byte != commonest)).sum::<u32>() as usize,
                )
            }
            _ => return None,
        };
        let n_codes = column.n_stored_codes();
        Some(Self { feature, codes: &column.stored, n_codes, commonest, n_others })
    }

    /// Calls `visit` with each row that lacks the commonest code, and its code.
    #[inline]
    pub fn for_each_other(&self, mut visit: impl FnMut(usize, u8)) {
        let mut check = |row, byte| {
            if byte != self.commonest {
                visit(row, byte);
            }
        };
        match self.codes {
            Codes::Sparse(sparse) => sparse
                .rows
                .iter()
                .zip(&sparse.codes)
                .for_each(|(&row, &code)| check(row as usize, code as u8)),
            Codes::U8(bytes) => bytes.iter().enumerate().for_each(|(row, &byte)| check(row, byte)),
            _ => unreachable!("the codes fit a byte"),
        }
    }

    pub fn bytes(&self, n_rows: usize) -> Cow<'a, [u8]> {
        if let Codes::U8(bytes) = self.codes {
            return Cow::Borrowed(bytes);
        }
        let mut bytes = vec![self.commonest; n_rows];
        self.for_each_other(|row, byte| bytes[row] = byte);
        Cow::Owned(bytes)
    }
}
