//! Questions about a table itself: its missing cells, its repeated rows and its precision.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use super::arrays::{Cells, Vector, copy};
use super::runner::run_sized;
use crate::data;
use crate::data::{FeatureKind, Precision, Table};
use crate::util::error::{Result, ensure};
use crate::util::parallel::Control;

#[pyfunction]
pub fn with_missing_cells(
    py: Python,
    cells: Cells,
    n_features: usize,
    among: PyReadonlyArray1<usize>,
    n_jobs: Option<isize>,
) -> PyResult<Vec<usize>> {
    let among = copy(among);
    scan(py, &cells, n_features, n_jobs, |table, _| {
        ensure!(among.iter().all(|&feature| feature < n_features), "there is no such feature");
        Ok(table.with_missing_cells(&among))
    })
}

#[pyfunction]
pub fn row_hashes<'py>(
    py: Python<'py>,
    cells: Cells,
    n_features: usize,
    n_jobs: Option<isize>,
) -> PyResult<Vector<'py, u64>> {
    Ok(PyArray1::from_vec(py, scan(py, &cells, n_features, n_jobs, data::row_hashes)?))
}

#[pyfunction]
pub fn find_copies<'py>(
    py: Python<'py>,
    cells: Cells,
    n_features: usize,
    labels: PyReadonlyArray1<u64>,
    n_jobs: Option<isize>,
) -> PyResult<Option<Vector<'py, u32>>> {
    let labels = copy(labels);
    let find = |table: &Table, control: &Control| data::find_copies(table, &labels, control);
    Ok(scan(py, &cells, n_features, n_jobs, find)?.map(|sets| PyArray1::from_vec(py, sets)))
}

/// A feature, and the fields of its [`Precision`].
type PrecisionFields<'py> = (usize, Option<i32>, Vector<'py, f64>, bool);

#[pyfunction]
pub fn precisions<'py>(
    py: Python<'py>,
    cells: Cells,
    n_features: usize,
    n_jobs: Option<isize>,
) -> PyResult<Vec<PrecisionFields<'py>>> {
    let found = scan(py, &cells, n_features, n_jobs, |table, _| Ok(table.precisions()))?;
    let fields = |(feature, Precision { decimals, values, is_crowded })| {
        (feature, decimals, PyArray1::from_vec(py, values), is_crowded)
    };
    Ok(found.into_iter().map(fields).collect())
}

/// Runs `work` on the cells as plain numbers. It takes about a nanosecond for each.
fn scan<T: Send>(
    py: Python,
    cells: &Cells,
    n_features: usize,
    n_jobs: Option<isize>,
    work: impl FnOnce(&Table, &Control) -> Result<T> + Send,
) -> PyResult<T> {
    let kinds = vec![FeatureKind::Ordered; n_features];
    let table = cells.table(&kinds)?;
    run_sized(py, n_jobs, table.n_stored_cells(), |control| work(&table, control))
}
