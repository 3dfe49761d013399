//! Columns that list only the cells that differ from the rest.

use std::ops::Range;

/// Whether a column is best kept sparse. A listed cell takes eight bytes, and a dense one mostly
/// one.
pub(super) fn is_sparse(n_listed: usize, n_rows: usize) -> bool {
    n_listed * 16 < n_rows
}

/// A borrowed matrix in compressed sparse columns. Cells that are not listed are 0.
///
/// Indices that are out of range or order give wrong cells, but no read out of bounds.
#[derive(Clone, Copy)]
pub struct SparseMatrix<'a> {
    /// The number of rows.
    pub n_rows: usize,
    /// Column `j` owns the entries `starts[j]..starts[j + 1]`.
    pub starts: &'a [i64],
    /// The entries' rows, ascending within a column.
    pub rows: &'a [i32],
    /// Their values.
    pub values: &'a [f64],
}

impl<'a> SparseMatrix<'a> {
    /// The rows and values that a column lists.
    #[inline]
    pub fn column(&self, column: usize) -> (&'a [i32], &'a [f64]) {
        let entries = self.starts[column] as usize..self.starts[column + 1] as usize;
        self.rows.get(entries.clone()).zip(self.values.get(entries)).unwrap_or_default()
    }

    /// The listed cells within `range`, each with its position there.
    #[inline]
    pub fn cells(
        &self,
        column: usize,
        range: Range<usize>,
    ) -> impl Iterator<Item = (usize, f64)> + 'a {
        let (rows, values) = self.column(column);
        let first = rows.partition_point(|&row| (row as usize) < range.start);
        let place = move |(&row, &value): (&i32, &f64)| {
            range.contains(&(row as usize)).then(|| (row as usize - range.start, value))
        };
        rows[first..].iter().zip(&values[first..]).map_while(place)
    }
}

/// The stored codes of a column in which few rows differ from the usual one.
pub struct SparseCodes {
    /// Those rows, ascending.
    pub rows: Vec<u32>,
    /// Their codes.
    pub codes: Vec<u32>,
    /// The code of all others.
    pub usual: u32,
}

impl SparseCodes {
    /// A look-up of the codes of ascending rows.
    #[inline]
    pub fn reader(&self) -> impl FnMut(u32) -> u32 {
        let mut next = 0;
        move |row| {
            if self.rows.get(next).is_some_and(|&listed| listed < row) {
                next += self.rows[next..].partition_point(|&listed| listed < row);
            }
            if self.rows.get(next) == Some(&row) { self.codes[next] } else { self.usual }
        }
    }
}
