//! Copies of some columns with their rows in another order, for permutation importance.

use ndarray::ArrayView2;

use super::sparse::SparseMatrix;
use super::table::{Matrix, Table};
use crate::util::error::Result;
use crate::util::memory::try_buffer;
use crate::util::rng::Rng;

/// The copies, which are sparse if the table is.
pub struct ShuffledColumns {
    n_rows: usize,
    /// For dense copies every cell, column after column. For sparse ones the stored cells.
    values: Vec<f64>,
    sparse: Option<SparseIndices>,
}

/// The other two arrays of a [`SparseMatrix`].
struct SparseIndices {
    starts: Vec<i64>,
    rows: Vec<i32>,
}

/// An order of the rows: row `i` takes the cells of row `donors[i]`.
pub struct Shuffle {
    donors: Vec<u32>,
    /// The inverse of `donors`.
    receivers: Vec<i32>,
}

impl Shuffle {
    /// Draws one of all orders, with equal chances.
    pub fn new(n_rows: usize, rng: &mut Rng) -> Self {
        let (mut donors, mut receivers) = (Vec::from_iter(0..n_rows as u32), vec![0; n_rows]);
        rng.choose(&mut donors, n_rows);
        (0..).zip(&donors).for_each(|(row, &donor)| receivers[donor as usize] = row);
        Self { donors, receivers }
    }

    /// For each row, the row whose cells it takes.
    pub fn donors(&self) -> &[u32] {
        &self.donors
    }

    /// Copies these `features` of `table` in this order.
    pub fn apply(&self, table: &Table, features: &[usize]) -> Result<ShuffledColumns> {
        let n_rows = table.n_rows();
        if table.is_sparse() {
            return Ok(self.apply_sparsely(table, features));
        }
        let (mut values, mut cells) = (try_buffer(features.len(), n_rows)?, vec![0.0; n_rows]);
        for (&feature, column) in features.iter().zip(values.chunks_mut(n_rows)) {
            table.read(feature, 0..n_rows, &mut cells, |cell| cell);
            column.iter_mut().zip(&self.donors).for_each(|(to, &row)| *to = cells[row as usize]);
        }
        Ok(ShuffledColumns { n_rows, values, sparse: None })
    }

    fn apply_sparsely(&self, table: &Table, features: &[usize]) -> ShuffledColumns {
        let (mut cells, mut starts) = (Vec::new(), vec![0]);
        for &feature in features {
            let start = cells.len();
            table.visit(feature, 0..table.n_rows(), |row, cell| {
                cells.push((self.receivers[row], cell));
            });
            cells[start..].sort_unstable_by_key(|&(row, _)| row);
            starts.push(cells.len() as i64);
        }
        let (rows, values) = cells.into_iter().unzip();
        let sparse = Some(SparseIndices { starts, rows });
        ShuffledColumns { n_rows: table.n_rows(), values, sparse }
    }
}

impl ShuffledColumns {
    /// A view of the copies.
    pub fn matrix(&self) -> Matrix<'_> {
        let Self { n_rows, ref values, .. } = *self;
        match &self.sparse {
            Some(SparseIndices { starts, rows }) => {
                Matrix::Sparse(SparseMatrix { n_rows, starts, rows, values })
            }
            None => {
                let by_column = ArrayView2::from_shape((values.len() / n_rows, n_rows), values);
                Matrix::F64(by_column.expect("whole columns").reversed_axes())
            }
        }
    }
}
