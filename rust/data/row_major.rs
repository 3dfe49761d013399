//! A table's codes stored row by row, from which scattered rows can quickly be copied.

use rayon::prelude::*;

use super::coded_column::{Coarse, CodedColumn, Codes, with_codes};
use super::coded_table::CodedTable;
use crate::kernels::{prefetch_all, with_huge_pages};

/// Rows are transposed this many at a time, which fits the first-level cache.
const TILE: usize = 64;
/// Every field is read and written as a whole word, which may overlap the next ones.
const WORD: usize = size_of::<u32>();

/// Each row's stored and coarse codes, column after column, in their own widths.
pub struct RowMajorCodes {
    bytes: Vec<u8>,
    width: usize,
}

impl RowMajorCodes {
    /// The bytes that a row takes, unless a column is sparse.
    pub fn width(table: &CodedTable) -> Option<usize> {
        let of_column = |column: &CodedColumn| {
            let stored =
                with_codes!(&column.stored, codes => size_of_val(&codes[0]), _ => return None);
            Some(stored + usize::from(column.coarse.is_some()))
        };
        Some(table.columns.iter().map(of_column).sum::<Option<usize>>()? + WORD - 1)
    }

    /// Transposes a table for which [`Self::width`] is known.
    pub fn new(table: &CodedTable) -> Self {
        fn write<T: Copy + Into<u32>>(
            codes: &[T],
            records: &mut [u8],
            width: usize,
            start: &mut usize,
        ) {
            for (record, &code) in records.chunks_exact_mut(width).zip(codes) {
                record[*start..][..WORD].copy_from_slice(&code.into().to_le_bytes());
            }
            *start += size_of::<T>();
        }
        let width = Self::width(table).expect("no column is sparse");
        let mut bytes = with_huge_pages(table.n_rows * width);
        bytes.par_chunks_mut(TILE * width).enumerate().for_each(|(tile, records)| {
            let (first, start) = (tile * TILE, &mut 0);
            for CodedColumn { stored, coarse, .. } in &table.columns {
                with_codes!(stored, codes => write(&codes[first..], records, width, start), _ => {});
                coarse.iter().for_each(|coarse| write(&coarse.bytes[first..], records, width, start));
            }
        });
        Self { bytes, width }
    }

    /// Makes `part`, which began as [`CodedTable::without_rows`], a table of these rows.
    #[allow(clippy::unnecessary_cast, reason = "one body serves every width")]
    pub fn copy(&self, rows: &[u32], part: &mut CodedTable) {
        #[inline(always)]
        fn read<T>(
            codes: &mut Vec<T>,
            records: &[u8],
            width: usize,
            start: &mut usize,
            narrow: fn(u32) -> T,
        ) {
            let field = *start..*start + WORD;
            let word = |record: &[u8]| {
                u32::from_le_bytes(record[field.clone()].try_into().expect("a word"))
            };
            codes.extend(records.chunks_exact(width).map(|record| narrow(word(record))));
            *start += size_of::<T>();
        }
        for CodedColumn { stored, coarse, .. } in &mut part.columns {
            with_codes!(stored, codes => codes.clear(), _ => {});
            coarse.iter_mut().for_each(|coarse| coarse.bytes.clear());
        }
        let record = |&row: &u32| &self.bytes[row as usize * self.width..][..self.width];
        let mut tile = Vec::with_capacity(TILE * self.width);
        for (index, own) in rows.chunks(TILE).enumerate() {
            tile.clear();
            own.iter().for_each(|row| tile.extend_from_slice(record(row)));
            let (mut coming, start) = (rows.iter().skip((index + 1) * TILE).take(TILE), &mut 0);
            let share = TILE.div_ceil(part.columns.len());
            for CodedColumn { stored, coarse, .. } in &mut part.columns {
                coming.by_ref().take(share).for_each(|row| prefetch_all(record(row)));
                with_codes!(stored, codes => read(codes, &tile, self.width, start, |word| word as _), _ => {});
                if let Some(coarse) = coarse {
                    read(&mut coarse.bytes, &tile, self.width, start, |word| word as u8);
                }
            }
        }
        part.n_rows = rows.len();
    }
}

impl CodedTable {
    /// The same columns, with no rows yet.
    pub fn without_rows(&self) -> Self {
        let emptied = |column: &CodedColumn| CodedColumn {
            stored: match column.stored {
                Codes::U8(_) => Codes::U8(Vec::new()),
                Codes::U16(_) => Codes::U16(Vec::new()),
                _ => Codes::U32(Vec::new()),
            },
            coarse: column.coarse.as_ref().map(|coarse| Coarse { bytes: Vec::new(), ..*coarse }),
            keys: column.keys.clone(),
            ..*column
        };
        Self { columns: self.columns.iter().map(emptied).collect(), n_rows: 0, ..*self }
    }
}
