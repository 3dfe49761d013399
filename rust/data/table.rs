//! A borrowed view of the caller's columns.

use std::ops::Range;

use ndarray::{ArrayView2, Axis};
use serde::{Deserialize, Serialize};

use super::key::Key;
use super::sparse::{SparseMatrix, is_sparse};
use crate::kernels::{prefetch_all, warm};
use crate::util::error::{Result, ensure};
use crate::util::limits::MAX_FEATURES;

/// How a feature is split.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FeatureKind {
    /// By a threshold. NaN is missing.
    Ordered,
    /// By subsets of this many levels. Cells hold level indices; see [`Key::of_level`].
    Factor(u32),
}

impl FeatureKind {
    /// The key of a cell of this kind.
    #[inline(always)]
    pub fn key(self, cell: f64) -> Key {
        match self {
            Self::Ordered => Key::of_number(cell),
            Self::Factor(n_levels) => Key::of_level(cell, n_levels),
        }
    }
}

/// Some columns of one type, at any strides.
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "the variants are their element types")]
pub enum Matrix<'a> {
    F64(ArrayView2<'a, f64>),
    F32(ArrayView2<'a, f32>),
    I64(ArrayView2<'a, i64>),
    I32(ArrayView2<'a, i32>),
    U8(ArrayView2<'a, u8>),
    Sparse(SparseMatrix<'a>),
}

macro_rules! with_cells {
    ($matrix:expr, $cells:ident => $body:expr, $sparse:pat => $otherwise:expr) => {
        match $matrix {
            Matrix::F64($cells) => $body,
            Matrix::F32($cells) => $body,
            Matrix::I64($cells) => $body,
            Matrix::I32($cells) => $body,
            Matrix::U8($cells) => $body,
            Matrix::Sparse($sparse) => $otherwise,
        }
    };
}

impl Matrix<'_> {
    /// The same matrix for a shorter lifetime, which ndarray's views do not take on by themselves.
    fn reborrow<'b>(self) -> Matrix<'b>
    where
        Self: 'b,
    {
        match self {
            Self::F64(cells) => Matrix::F64(cells.reborrow()),
            Self::F32(cells) => Matrix::F32(cells.reborrow()),
            Self::I64(cells) => Matrix::I64(cells.reborrow()),
            Self::I32(cells) => Matrix::I32(cells.reborrow()),
            Self::U8(cells) => Matrix::U8(cells.reborrow()),
            Self::Sparse(sparse) => Matrix::Sparse(sparse),
        }
    }

    fn shape(&self) -> (usize, usize) {
        with_cells!(self, cells => cells.dim(), sparse => (sparse.n_rows, sparse.starts.len().saturating_sub(1)))
    }
}

/// The stored cells of a sparse column.
pub(super) struct ListedCells {
    pub rows: Vec<u32>,
    pub keys: Vec<Key>,
}

/// Columns of equal length, each with its kind.
pub struct Table<'a> {
    matrices: Vec<Matrix<'a>>,
    /// Each feature's matrix and column. Empty if one matrix has them all in order.
    places: Vec<(usize, usize)>,
    kinds: &'a [FeatureKind],
    n_rows: usize,
}

impl<'a> Table<'a> {
    /// A table whose features are the columns of `matrix`.
    pub fn new(matrix: Matrix<'a>, kinds: &'a [FeatureKind]) -> Result<Self> {
        let (n_rows, n_columns) = matrix.shape();
        ensure!(n_columns == kinds.len(), "expected {} columns, not {n_columns}", kinds.len());
        Self { matrices: vec![matrix], places: Vec::new(), kinds, n_rows }.within_limits()
    }

    /// A table in which the columns of `matrices`, one after another, hold `features`. Of two
    /// columns for one feature, the later counts.
    pub fn of_parts(
        matrices: Vec<Matrix<'a>>,
        features: &[usize],
        kinds: &'a [FeatureKind],
    ) -> Result<Self> {
        let n_rows = matrices.first().map_or(0, |matrix| matrix.shape().0);
        ensure!(
            matrices.iter().all(|matrix| matrix.shape().0 == n_rows),
            "columns differ in length"
        );
        let columns = matrices
            .iter()
            .enumerate()
            .flat_map(|(index, matrix)| (0..matrix.shape().1).map(move |column| (index, column)));
        let mut places = vec![None; kinds.len()];
        for (&feature, place) in features.iter().zip(columns) {
            ensure!(feature < kinds.len(), "expected only {} features", kinds.len());
            places[feature] = Some(place);
        }
        ensure!(places.iter().all(Option::is_some), "each feature needs a column");
        Self { matrices, places: places.into_iter().flatten().collect(), kinds, n_rows }
            .within_limits()
    }

    fn within_limits(self) -> Result<Self> {
        let n_columns = self.kinds.len();
        ensure!(
            (1..=MAX_FEATURES).contains(&n_columns),
            "a table needs from 1 to {MAX_FEATURES} columns, not {n_columns}"
        );
        Ok(self)
    }

    /// The number of rows.
    pub fn n_rows(&self) -> usize {
        self.n_rows
    }

    /// The kind of each column.
    pub fn kinds(&self) -> &'a [FeatureKind] {
        self.kinds
    }

    /// Writes the keys of one column's `rows` to `keys`.
    #[inline(always)]
    pub fn read_keys(&self, feature: usize, rows: Range<usize>, keys: &mut [Key]) {
        // Copying the bits first leaves a loop that vectorises, whatever the stride.
        let (keys, kind) = (&mut keys[..rows.len()], self.kinds[feature]);
        self.read(feature, rows, keys, |cell| Key(cell.to_bits()));
        keys.iter_mut().for_each(|key| *key = kind.key(f64::from_bits(key.0)));
    }

    /// Fills the start of `targets` with what `convert` makes of the cells of one column's `rows`.
    #[inline(always)]
    #[allow(clippy::unnecessary_cast, reason = "one body serves every element type")]
    pub fn read<T: Copy>(
        &self,
        feature: usize,
        rows: Range<usize>,
        targets: &mut [T],
        convert: impl Fn(f64) -> T,
    ) {
        let ((matrix, column), targets) = (self.place(feature), &mut targets[..rows.len()]);
        with_cells!(matrix, cells => {
            let cells = cells.index_axis(Axis(1), column).split_at(Axis(0), rows.start).1;
            assert!(targets.len() <= cells.len());
            targets.iter_mut().enumerate().for_each(|(row, to)| *to = convert(cells[row] as f64));
        }, sparse => {
            targets.fill(convert(0.0));
            sparse.cells(column, rows).for_each(|(place, cell)| targets[place] = convert(cell));
        });
    }

    /// Writes the keys of whole `rows`, one row after another. It returns `None`, and writes
    /// nothing, unless the table is one row-major matrix of ordered features.
    #[inline(always)]
    #[allow(clippy::unnecessary_cast, reason = "one body serves every element type")]
    pub fn read_rows(&self, rows: Range<usize>, keys: &mut [Key]) -> Option<()> {
        if self.kinds.iter().any(|kind| *kind != FeatureKind::Ordered) {
            return None;
        }
        with_cells!(&self.matrices[0], cells => {
            for (key, &cell) in keys.iter_mut().zip(self.whole_rows(cells, rows)?) {
                *key = Key::of_number(cell as f64);
            }
            Some(())
        }, _ => None)
    }

    /// Prepares the cache for reading these rows of `n_columns` columns, one column after another.
    pub fn warm(&self, rows: Range<usize>, n_columns: usize) {
        with_cells!(&self.matrices[0], cells => {
            if let Some(own) = self.whole_rows(cells, rows.clone()) {
                warm(own, rows.len() * n_columns);
            }
        }, _ => {});
    }

    /// Prefetches these rows, if each is only a few cache lines long.
    pub fn prefetch_rows(&self, rows: &[u32]) {
        const MAX_ROW_BYTES: usize = 256;

        with_cells!(&self.matrices[0], cells => {
            if let Some(all) = self.whole_rows(cells, 0..self.n_rows)
                && size_of_val(all) <= MAX_ROW_BYTES * self.n_rows
            {
                rows.iter().for_each(|&row| prefetch_all(&all[row as usize * cells.ncols()..][..cells.ncols()]));
            }
        }, _ => {});
    }

    /// The key of one cell.
    #[inline(always)]
    #[allow(clippy::unnecessary_cast, reason = "one body serves every element type")]
    pub fn key(&self, row: usize, feature: usize) -> Key {
        let (matrix, column) = self.place(feature);
        self.kinds[feature].key(
            with_cells!(matrix, cells => cells[[row, column]] as f64, sparse => {
                sparse.cells(column, row..row + 1).next().map_or(0.0, |(_, cell)| cell)
            }),
        )
    }

    /// Whether any of its columns are those of a sparse matrix.
    pub fn is_sparse(&self) -> bool {
        self.matrices.iter().any(|matrix| matches!(matrix, Matrix::Sparse(_)))
    }

    /// Whether a column's type has values that 32-bit floats lack.
    pub(super) fn is_wider_than_f32(&self, feature: usize) -> bool {
        !matches!(self.place(feature).0, Matrix::F32(_) | Matrix::U8(_))
    }

    /// A sample of one row in each `step`. Of a sparse column it has only rows with a stored cell.
    pub(super) fn rows_to_sample(&self, feature: usize, step: usize) -> Vec<usize> {
        // The place within each run varies, or a step of 24 would see only one hour of the day.
        let of_run = |run: usize| run * step + (run.wrapping_mul(0x9E37_79B9) >> 16) % step;
        let (Matrix::Sparse(sparse), column) = self.place(feature) else {
            return (0..).map(of_run).take_while(|&row| row < self.n_rows).collect();
        };
        let listed = sparse.cells(column, 0..self.n_rows).map(|(row, _)| row);
        listed.filter(|&row| row == of_run(row / step)).collect()
    }

    /// A table of just these `features`, whose `kinds` they are.
    pub fn select<'k>(&self, features: &[u32], kinds: &'k [FeatureKind]) -> Table<'k>
    where
        'a: 'k,
    {
        let place = |&feature: &u32| {
            self.places.get(feature as usize).copied().unwrap_or((0, feature as usize))
        };
        let is_whole = features.len() == self.kinds.len();
        let places =
            if is_whole { self.places.clone() } else { features.iter().map(place).collect() };
        let matrices = self.matrices.iter().map(|matrix| matrix.reborrow()).collect();
        Table { matrices, places, kinds, n_rows: self.n_rows }
    }

    /// Calls `work` with this table, in which the columns of `matrix` stand in for these
    /// `features`. The cost follows the number of those, however wide the table is.
    pub fn with_columns_replaced<T>(
        &mut self,
        features: &[usize],
        matrix: Matrix,
        work: impl FnOnce(&Table) -> T,
    ) -> T {
        if self.places.is_empty() {
            self.places.extend((0..self.kinds.len()).map(|column| (0, column)));
        }
        let former = Vec::from_iter(features.iter().map(|&feature| self.places[feature]));
        for (column, &feature) in features.iter().enumerate() {
            self.places[feature] = (self.matrices.len(), column);
        }
        let own = self.matrices.iter().map(|own| own.reborrow());
        let matrices = own.chain([matrix.reborrow()]).collect();
        let places = std::mem::take(&mut self.places);
        let replaced = Table { matrices, places, kinds: self.kinds, n_rows: self.n_rows };
        let result = work(&replaced);
        self.places = replaced.places;
        features.iter().zip(former).for_each(|(&feature, place)| self.places[feature] = place);
        result
    }

    /// The matrix, if one holds all features in order.
    pub fn as_matrix(&self) -> Option<Matrix<'a>> {
        self.places.is_empty().then(|| self.matrices[0])
    }

    /// A column's listed rows and their keys, if it is sparse enough to be kept so.
    pub(super) fn listed(&self, feature: usize) -> Option<ListedCells> {
        let (Matrix::Sparse(sparse), column) = self.place(feature) else { return None };
        let key = |(row, cell)| (row as u32, self.kinds[feature].key(cell));
        let stays_sparse = is_sparse(sparse.column(column).0.len(), self.n_rows)
            && self.kinds[feature] == FeatureKind::Ordered;
        let (rows, keys) =
            stays_sparse.then(|| sparse.cells(column, 0..self.n_rows).map(key).unzip())?;
        Some(ListedCells { rows, keys })
    }

    /// Calls `visit` with the place within `rows` and the value of each of a column's cells, except
    /// perhaps those that are 0.
    #[inline(always)]
    #[allow(clippy::unnecessary_cast, reason = "one body serves every element type")]
    pub(super) fn visit(
        &self,
        feature: usize,
        rows: Range<usize>,
        mut visit: impl FnMut(usize, f64),
    ) {
        let (matrix, column) = self.place(feature);
        with_cells!(matrix, cells => {
            let cells = cells.index_axis(Axis(1), column).split_at(Axis(0), rows.start).1;
            (0..rows.len()).for_each(|place| visit(place, cells[place] as f64));
        }, sparse => sparse.cells(column, rows).for_each(|(place, cell)| visit(place, cell)));
    }

    /// How many rows to [`Self::visit`] in one column before going on to the next, so that the rows
    /// of a row-major table are still in the cache.
    pub(super) fn rows_per_visit(&self) -> usize {
        match self.matrices[0] {
            Matrix::Sparse(_) => self.n_rows.max(1),
            _ if self.is_by_rows() => 256,
            _ => 8192,
        }
    }

    /// Whether a quick look shows that a column has no missing cell among `rows`, or with `None`
    /// that no column has.
    pub(super) fn is_surely_complete(&self, feature: Option<usize>, rows: Range<usize>) -> bool {
        fn all_present<T: Copy + Into<f64>>(cells: Option<&[T]>) -> bool {
            // Not stopping at the first missing cell leaves a loop that vectorises.
            cells.is_some_and(|all| !all.iter().fold(false, |any, &x| any | x.into().is_nan()))
        }
        fn check<T: Copy + Into<f64>>(
            table: &Table,
            cells: &ArrayView2<T>,
            column: Option<usize>,
            rows: Range<usize>,
        ) -> bool {
            all_present(match column {
                Some(column) => cells.column(column).to_slice().map(|all| &all[rows]),
                None => table.whole_rows(cells, rows),
            })
        }
        let (matrix, column) = self.place(feature.unwrap_or(0));
        match matrix {
            Matrix::F64(cells) => check(self, cells, feature.and(Some(column)), rows),
            Matrix::F32(cells) => check(self, cells, feature.and(Some(column)), rows),
            Matrix::Sparse(_) => false,
            _ => feature.is_some() || self.places.is_empty(),
        }
    }

    /// About the number of cells that coding it has to store.
    pub fn n_stored_cells(&self) -> usize {
        let count = |matrix: &Matrix| with_cells!(matrix, cells => cells.len(), sparse => 8 * sparse.rows.len());
        self.matrices.iter().map(count).fold(0, usize::saturating_add)
    }

    /// The cells of some rows of the first matrix, if that is the whole table, stored row by row.
    #[inline(always)]
    fn whole_rows<'c, T>(&self, cells: &'c ArrayView2<T>, rows: Range<usize>) -> Option<&'c [T]> {
        let all = cells.as_slice().filter(|_| self.places.is_empty())?;
        Some(&all[rows.start * cells.ncols()..rows.end * cells.ncols()])
    }

    #[inline(always)]
    fn place(&self, feature: usize) -> (&Matrix<'a>, usize) {
        let (matrix, column) = self.places.get(feature).copied().unwrap_or((0, feature));
        (&self.matrices[matrix], column)
    }

    /// Whether the table is row-major, so that adjacent columns are best read together.
    pub fn is_by_rows(&self) -> bool {
        self.places.is_empty()
            && with_cells!(&self.matrices[0], cells => cells.strides()[0].abs() > 1, _ => false)
    }
}
