//! Fitting single trees, bagged ensembles and AdaBoost, and what only they can answer.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pythonize::{depythonize, pythonize};

use super::arrays::{Cells, LabelledArrays, Output, TargetArrays, copy, matrix};
use super::model::PyModel;
use super::pools::Workload;
use super::predict::{RowQuery, SLOW};
use super::runner::{run, run_watched};
use crate::data::FeatureKind;
use crate::learner::adaboost::AdaBoost;
use crate::learner::forest::{Forest, ForestJob, RANK_COLUMNS, TrainingData};
use crate::sampling::Sampling;
use crate::util::error::Result;
use crate::util::memory::ensure_room;
use crate::util::parallel::Control;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct ForestJobDict<'py> {
    kinds: Bound<'py, PyAny>,
    targets: TargetArrays<'py>,
    oob_weights: Option<PyReadonlyArray1<'py, f64>>,
    settings: Bound<'py, PyAny>,
    sampling: Option<SamplingDict<'py>>,
    shortens_thresholds: bool,
    first_tree: usize,
    n_trees: usize,
}

impl ForestJobDict<'_> {
    fn read(self) -> PyResult<(Vec<FeatureKind>, ForestJob)> {
        let job = ForestJob {
            targets: self.targets.read(),
            oob_weights: self.oob_weights.map(copy),
            settings: depythonize(&self.settings)?,
            sampling: self.sampling.map(Into::into),
            shortens_thresholds: self.shortens_thresholds,
            first_tree: self.first_tree,
            n_trees: self.n_trees,
        };
        Ok((depythonize(&self.kinds)?, job))
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct SamplingDict<'py> {
    replace: bool,
    draws: Vec<u32>,
    strata: Option<PyReadonlyArray1<'py, u16>>,
    groups: Option<PyReadonlyArray1<'py, u32>>,
    rates: Option<PyReadonlyArray1<'py, f64>>,
}

impl From<SamplingDict<'_>> for Sampling {
    fn from(SamplingDict { replace, draws, strata, groups, rates }: SamplingDict) -> Self {
        Self {
            replace,
            draws,
            strata: strata.map(copy),
            groups: groups.map(copy),
            rates: rates.map(copy),
        }
    }
}

#[pyfunction]
pub fn fit_forest(
    py: Python,
    cells: Cells,
    job: ForestJobDict,
    earlier: Option<&PyModel>,
    n_jobs: Option<isize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<PyModel> {
    let (kinds, job) = job.read()?;
    let (table, earlier) = (cells.table(&kinds)?, earlier.map(PyModel::forest).transpose()?);
    let fit = |control: &Control| Forest::fit(&table, job, earlier, control);
    run_watched(py, n_jobs, Workload::Fit, progress.as_ref(), fit).map(Into::into)
}

/// The model, and each round's weighted error and training error.
#[pyfunction]
pub fn fit_adaboost(
    cells: Cells,
    job: ForestJobDict,
    settings: &Bound<PyAny>,
    n_jobs: Option<isize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<(PyModel, Vec<[f64; 2]>)> {
    let ((kinds, job), adaboost) = (job.read()?, depythonize::<AdaBoost>(settings)?);
    let table = cells.table(&kinds)?;
    let fit = |control: &Control| adaboost.fit(&table, job, control);
    let (forest, errors) =
        run_watched(settings.py(), n_jobs, Workload::Fit, progress.as_ref(), fit)?;
    Ok((forest.into(), errors.iter().map(|round| [round.weighted, round.training]).collect()))
}

#[pyfunction]
pub fn in_bag_counts<'py>(
    py: Python<'py>,
    model: &PyModel,
    n_jobs: Option<isize>,
) -> Output<'py, u32> {
    let forest = model.forest()?;
    let counts = run(py, n_jobs, |control| forest.in_bag_counts(control))?;
    let n_rows = counts.len() / forest.ensemble().members().len();
    matrix(py, counts, n_rows)
}

#[pyfunction]
pub fn oob_arrays<'py>(py: Python<'py>, model: &PyModel) -> PyResult<Option<Bound<'py, PyDict>>> {
    let Some(oob) = model.forest()?.oob() else { return Ok(None) };
    ensure_room(
        size_of_val(&oob.sums[..]) + size_of_val(&oob.votes[..]) + size_of_val(&oob.curve[..]),
    )?;
    let arrays = PyDict::new(py);
    arrays.set_item("counts", PyArray1::from_slice(py, &oob.counts))?;
    arrays.set_item("sums", PyArray1::from_slice(py, &oob.sums))?;
    arrays.set_item("votes", PyArray1::from_slice(py, &oob.votes))?;
    arrays.set_item("squares", PyArray1::from_slice(py, &oob.squares))?;
    arrays.set_item("curve", PyArray1::from_slice(py, &oob.curve))?;
    if let Some(weights) = model.forest()?.oob_weights() {
        arrays.set_item("weights", PyArray1::from_slice(py, weights))?;
    }
    arrays.set_item("labels", PyArray1::from_vec(py, oob.labels.to_numbers()))?;
    Ok(Some(arrays))
}

#[pyfunction]
pub fn oob_quantile_ranks<'py>(
    py: Python<'py>,
    model: &PyModel,
    tail: f64,
    n_jobs: Option<isize>,
) -> Output<'py, f64> {
    let forest = model.forest()?;
    let ranks = run(py, n_jobs, |control| forest.oob_quantile_ranks(tail, control))?;
    matrix(py, ranks, RANK_COLUMNS)
}

#[pyfunction]
pub fn prune(
    py: Python,
    model: &PyModel,
    cp: f64,
    data: Option<LabelledArrays>,
    n_jobs: Option<isize>,
) -> PyResult<PyModel> {
    let forest = model.forest()?;
    run_with_data(py, forest, data, n_jobs, |data, control| forest.prune(cp, data, control))
        .map(Into::into)
}

#[pyfunction]
pub fn join(
    py: Python,
    parts: Vec<PyRef<PyModel>>,
    data: Option<LabelledArrays>,
    n_jobs: Option<isize>,
) -> PyResult<PyModel> {
    let parts = parts.iter().map(|part| part.forest()).collect::<PyResult<Vec<_>>>()?;
    let first = parts.first().ok_or_else(|| PyValueError::new_err("there are no trees"))?;
    run_with_data(py, first, data, n_jobs, |data, control| Forest::join(&parts, data, control))
        .map(Into::into)
}

/// Runs `work` with the training data of a forest, if it is given.
pub fn run_with_data<T: Send>(
    py: Python,
    forest: &Forest,
    data: Option<LabelledArrays>,
    n_jobs: Option<isize>,
    work: impl FnOnce(Option<TrainingData>, &Control) -> Result<T> + Send,
) -> PyResult<T> {
    let Some(data) = data else { return run(py, n_jobs, |control| work(None, control)) };
    let (table, targets) = (&data.cells.table(forest.ensemble().kinds())?, &data.targets.read());
    run(py, n_jobs, |control| work(Some(TrainingData { table, targets }), control))
}

/// The first tree's subtrees, and its risk at the root.
#[pyfunction]
pub fn cp_table<'py>(py: Python<'py>, model: &PyModel) -> PyResult<(Bound<'py, PyAny>, f64)> {
    let forest = model.forest()?;
    let pruning = forest.pruning(0)?;
    Ok((pythonize(py, &pruning.table(forest.settings().cp.unwrap_or(0.0)))?, pruning.root_risk()))
}

#[pyfunction]
pub fn held_out_losses<'py>(
    py: Python<'py>,
    model: &PyModel,
    data: LabelledArrays,
    cps: Vec<f64>,
    n_jobs: Option<isize>,
) -> Output<'py, f64> {
    let forest = model.forest()?;
    let (table, targets) = (data.cells.table(forest.ensemble().kinds())?, data.targets.read());
    let losses = run(py, n_jobs, |control| {
        targets.validate(table.n_rows())?;
        forest.task().check(&targets)?;
        let leaf_ids = forest.ensemble().apply(&table, 0..1, control)?;
        Ok(forest.pruning(0)?.held_out_losses(&leaf_ids, &targets, &cps))
    })?;
    matrix(py, losses.into_flattened(), 2)
}

#[pyfunction]
pub fn quantiles<'py>(
    py: Python<'py>,
    model: &PyModel,
    cells: Cells,
    shares: Vec<f64>,
    n_jobs: Option<isize>,
) -> Output<'py, f64> {
    let (forest, ensemble) = (model.forest()?, model.0.ensemble());
    let query =
        RowQuery { width: shares.len(), n_trees: ensemble.members().len(), effort: SLOW, n_jobs };
    query.answer(py, ensemble, &cells, |table, control| forest.quantiles(table, &shares, control))
}

#[pyfunction]
pub fn means_and_spreads<'py>(
    py: Python<'py>,
    model: &PyModel,
    cells: Cells,
    n_jobs: Option<isize>,
) -> Output<'py, f64> {
    let (forest, ensemble) = (model.forest()?, model.0.ensemble());
    let query = RowQuery { width: 2, n_trees: ensemble.members().len(), effort: 4, n_jobs };
    query.answer(py, ensemble, &cells, |table, control| forest.means_and_spreads(table, control))
}
