//! Predictions: from rows or from the sums of leaves, to scores or all the way.

use numpy::{Element, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::arrays::{Cells, Output, copy, matrix};
use super::model::PyModel;
use super::runner::run_sized;
use crate::data::Table;
use crate::kernels::reserve_huge_pages;
use crate::model::Ensemble;
use crate::util::error::Result;
use crate::util::memory::ensure_room;
use crate::util::parallel::Control;

/// The effort of work that is worth threads and Ctrl-C even on one row.
pub const SLOW: usize = usize::MAX;

/// Rows to ask a model about; see `Rows` in `_core/types.py`.
#[derive(FromPyObject)]
pub struct RowArrays<'py> {
    pub cells: Cells<'py>,
    pub offsets: Option<PyReadonlyArray1<'py, f64>>,
}

/// The shape and the cost of an answer for each row.
pub struct RowQuery {
    /// The values for each row.
    pub width: usize,
    /// The number of trees that a row goes through.
    pub n_trees: usize,
    /// About how many times as long as its prediction a row takes.
    pub effort: usize,
    pub n_jobs: Option<isize>,
}

impl RowQuery {
    /// Runs `work` on the cells, with threads only if they pay.
    pub fn answer<'py, T: Element>(
        self,
        py: Python<'py>,
        ensemble: &Ensemble,
        cells: &Cells,
        work: impl FnOnce(&Table, &Control) -> Result<Vec<T>> + Send,
    ) -> Output<'py, T> {
        let table = cells.table(ensemble.kinds())?;
        let cost = ensemble.cost(table.n_rows(), self.n_trees).max(1).saturating_mul(self.effort);
        matrix(py, run_sized(py, self.n_jobs, cost, |control| work(&table, control))?, self.width)
    }
}

/// The predictions of the first `n_trees`.
#[pyfunction]
pub fn predict<'py>(
    py: Python<'py>,
    model: &PyModel,
    rows: RowArrays,
    n_trees: usize,
    n_jobs: Option<isize>,
) -> Output<'py, f64> {
    let (ensemble, offsets) = (model.0.ensemble(), rows.offsets.map(copy));
    let query =
        RowQuery { width: ensemble.transform().n_predictions(), n_trees, effort: 1, n_jobs };
    query.answer(py, ensemble, &rows.cells, |table, control| {
        ensemble.predict(table, n_trees, offsets.as_deref(), control)
    })
}

/// The sums of the leaves of the trees from `start` up to `stop`.
#[pyfunction]
pub fn sums<'py>(
    py: Python<'py>,
    model: &PyModel,
    cells: Cells,
    start: usize,
    stop: usize,
    n_jobs: Option<isize>,
) -> Output<'py, f64> {
    let ensemble = model.0.ensemble();
    let query =
        RowQuery { width: ensemble.n_outputs(), n_trees: (start..stop).len(), effort: 1, n_jobs };
    query.answer(py, ensemble, &cells, |table, control| ensemble.sums(table, start..stop, control))
}

/// The scores that the sums of `n_trees` stand for.
#[pyfunction]
pub fn scores_of_sums<'py>(
    py: Python<'py>,
    model: &PyModel,
    sums: PyReadonlyArray2<f64>,
    n_trees: usize,
    offsets: Option<PyReadonlyArray1<f64>>,
) -> Output<'py, f64> {
    matrix(py, scores(model, sums, n_trees, offsets)?, model.0.ensemble().n_outputs())
}

/// The same, taken on through the link.
#[pyfunction]
pub fn predictions_of_sums<'py>(
    py: Python<'py>,
    model: &PyModel,
    sums: PyReadonlyArray2<f64>,
    n_trees: usize,
    offsets: Option<PyReadonlyArray1<f64>>,
) -> Output<'py, f64> {
    let transform = model.0.ensemble().transform();
    let predictions = transform.predictions(scores(model, sums, n_trees, offsets)?)?;
    matrix(py, predictions, transform.n_predictions())
}

fn scores(
    model: &PyModel,
    sums: PyReadonlyArray2<f64>,
    n_trees: usize,
    offsets: Option<PyReadonlyArray1<f64>>,
) -> PyResult<Vec<f64>> {
    let (sums, offsets) = (sums.as_slice()?, offsets.map(copy));
    ensure_room(size_of_val(sums))?;
    // With many classes, the page faults of a new buffer would take longer than the arithmetic.
    let mut own = reserve_huge_pages(sums.len());
    own.extend_from_slice(sums);
    Ok(model.0.ensemble().transform().scores(own, n_trees, offsets.as_deref())?)
}

#[pyfunction]
pub fn predict_trees<'py>(
    py: Python<'py>,
    model: &PyModel,
    cells: Cells,
    n_trees: usize,
    n_jobs: Option<isize>,
) -> Output<'py, f64> {
    let (ensemble, query) =
        (model.0.ensemble(), RowQuery { width: n_trees, n_trees, effort: 4, n_jobs });
    query.answer(py, ensemble, &cells, |table, control| {
        ensemble.predict_trees(table, 0..n_trees, control)
    })
}

#[pyfunction]
pub fn apply<'py>(
    py: Python<'py>,
    model: &PyModel,
    cells: Cells,
    n_trees: usize,
    n_jobs: Option<isize>,
) -> Output<'py, i64> {
    let (ensemble, query) =
        (model.0.ensemble(), RowQuery { width: n_trees, n_trees, effort: 4, n_jobs });
    query.answer(py, ensemble, &cells, |table, control| ensemble.apply(table, 0..n_trees, control))
}
