//! Fitting single trees, bagged ensembles and AdaBoost, and what only they can answer.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pythonize::{depythonize, pythonize};

use super::arrays::{Cells, Output, SparseRows, TargetArrays, copy, matrix, sparse_rows};
use super::model::{PyModel, Query, SLOW};
use super::pools::Workload;
use super::runner::{run, run_watched};
use crate::data::{FeatureKind, Labels, Table, Target};
use crate::forest::{self, AdaBoost, Forest, Job};
use crate::inspect;
use crate::memory::ensure_room;
use crate::model::Trees;
use crate::parallel::Control;
use crate::sample::Sampling;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct JobDict<'py> {
    kinds: Bound<'py, PyAny>,
    target: TargetArrays<'py>,
    oob_weights: Option<PyReadonlyArray1<'py, f64>>,
    settings: Bound<'py, PyAny>,
    sampling: Option<SamplingDict<'py>>,
    shortens_thresholds: bool,
    first_tree: usize,
    n_trees: usize,
}

impl JobDict<'_> {
    fn read(self) -> PyResult<(Vec<FeatureKind>, Job)> {
        let job = Job {
            target: self.target.into(),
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
    job: JobDict,
    earlier: Option<&PyModel>,
    n_jobs: Option<isize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<PyModel> {
    let (kinds, job) = job.read()?;
    let (table, earlier) = (cells.table(&kinds)?, earlier.map(PyModel::forest).transpose()?);
    let fit = |control: &Control| Forest::fit(&table, job, earlier, control);
    run_watched(py, (n_jobs, Workload::Fit), progress.as_ref(), fit).map(Into::into)
}

#[pyfunction]
pub fn fit_adaboost(
    cells: Cells,
    job: JobDict,
    settings: &Bound<PyAny>,
    n_jobs: Option<isize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<(PyModel, Vec<[f64; 2]>)> {
    let ((kinds, job), adaboost) = (job.read()?, depythonize::<AdaBoost>(settings)?);
    let table = cells.table(&kinds)?;
    let fit = |control: &Control| adaboost.fit(&table, job, control);
    let (forest, errors) =
        run_watched(settings.py(), (n_jobs, Workload::Fit), progress.as_ref(), fit)?;
    Ok((forest.into(), errors))
}

#[pyfunction]
pub fn in_bag_counts<'py>(
    py: Python<'py>,
    model: &PyModel,
    n_jobs: Option<isize>,
) -> Output<'py, u32> {
    let forest = model.forest()?;
    let counts = run(py, n_jobs, |control| forest.in_bag_counts(control))?;
    let n_rows = counts.len() / forest.trees().members().len();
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
    match &oob.labels {
        Labels::Classes { classes, .. } => {
            arrays.set_item("labels", PyArray1::from_slice(py, classes))?
        }
        Labels::Numbers(numbers) => arrays.set_item("labels", PyArray1::from_slice(py, numbers))?,
    }
    Ok(Some(arrays))
}

#[pyfunction]
pub fn has_oob_gains(model: &PyModel) -> bool {
    model.forest().is_ok_and(|forest| !forest.oob_gains().is_empty())
}

#[pyfunction]
pub fn oob_impurity_decreases<'py>(
    py: Python<'py>,
    model: &PyModel,
    data: Option<(Cells, TargetArrays)>,
    n_jobs: Option<isize>,
) -> PyResult<SparseRows<'py>> {
    let forest = model.forest()?;
    let by_tree = |data: Option<(&Table, &Target)>, control: &Control| {
        inspect::oob_impurity_decreases(forest, data, control)
    };
    Ok(sparse_rows(py, run_on(py, forest, data, n_jobs, by_tree)?))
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
    matrix(py, ranks, forest::RANK_COLUMNS)
}

#[pyfunction]
pub fn oob_permutation_losses<'py>(
    py: Python<'py>,
    model: &PyModel,
    data: (Cells, TargetArrays),
    group_of: PyReadonlyArray1<u32>,
    by_class: bool,
    seed: u64,
    n_jobs: Option<isize>,
) -> PyResult<SparseRows<'py>> {
    let forest = model.forest()?;
    let (table, target) = (data.0.table(forest.trees().kinds())?, data.1.into());
    let permutation = inspect::Permutation { group_of: &copy(group_of), by_class, seed };
    let rises = run(py, n_jobs, |control| {
        inspect::oob_permutation_losses(forest, (&table, &target), permutation, control)
    })?;
    Ok(sparse_rows(py, rises))
}

#[pyfunction]
pub fn prune(
    py: Python,
    model: &PyModel,
    cp: f64,
    data: Option<(Cells, TargetArrays)>,
    n_jobs: Option<isize>,
) -> PyResult<PyModel> {
    let forest = model.forest()?;
    run_on(py, forest, data, n_jobs, |data, control| forest.prune(cp, data, control))
        .map(Into::into)
}

#[pyfunction]
pub fn join(
    py: Python,
    parts: Vec<PyRef<PyModel>>,
    data: Option<(Cells, TargetArrays)>,
    n_jobs: Option<isize>,
) -> PyResult<PyModel> {
    let parts = parts.iter().map(|part| part.forest()).collect::<PyResult<Vec<_>>>()?;
    let first = parts.first().ok_or_else(|| PyValueError::new_err("there are no trees"))?;
    run_on(py, first, data, n_jobs, |data, control| Forest::join(&parts, data, control))
        .map(Into::into)
}

/// Runs `work` with the training data of a forest, if it is given.
fn run_on<T: Send>(
    py: Python,
    forest: &Forest,
    data: Option<(Cells, TargetArrays)>,
    n_jobs: Option<isize>,
    work: impl FnOnce(Option<(&Table, &Target)>, &Control) -> crate::error::Result<T> + Send,
) -> PyResult<T> {
    let (cells, target) = data.unzip();
    let table = cells.as_ref().map(|cells| cells.table(forest.trees().kinds())).transpose()?;
    let target: Option<Target> = target.map(Into::into);
    run(py, n_jobs, |control| work(table.as_ref().zip(target.as_ref()), control))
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
    data: (Cells, TargetArrays),
    cps: Vec<f64>,
    n_jobs: Option<isize>,
) -> Output<'py, f64> {
    let forest = model.forest()?;
    let (table, target): (_, Target) = (data.0.table(forest.trees().kinds())?, data.1.into());
    let losses = run(py, n_jobs, |control| {
        target.validate(table.n_rows())?;
        let leaf_ids = forest.trees().apply(&table, 0..1, control)?;
        Ok(forest.pruning(0)?.held_out_losses(&leaf_ids, &target, &cps))
    })?;
    matrix(py, losses.into_flattened(), 2)
}

#[pyfunction]
pub fn quantiles<'py>(
    py: Python<'py>,
    model: &PyModel,
    query: Query,
    shares: Vec<f64>,
) -> Output<'py, f64> {
    let forest = model.forest()?;
    let predict = |_: &Trees, table: &Table, trees, control: &Control| {
        forest.quantiles(table, trees, &shares, control)
    };
    query.answer(py, forest.trees(), predict, (shares.len(), SLOW))
}

#[pyfunction]
pub fn means_and_spreads<'py>(py: Python<'py>, model: &PyModel, query: Query) -> Output<'py, f64> {
    query.answer(py, model.0.trees(), forest::means_and_spreads, (2, 4))
}

#[pyfunction]
pub fn proximity<'py>(
    py: Python<'py>,
    model: &PyModel,
    cells: Cells,
    oob: bool,
    n_jobs: Option<isize>,
) -> Output<'py, f64> {
    let forest = model.forest()?;
    let table = cells.table(forest.trees().kinds())?;
    let shares = run(py, n_jobs, |control| {
        let bags = oob.then(|| forest.bags_of((&table, None), "out-of-bag proximity", control));
        inspect::proximity(forest.trees(), &table, bags.transpose()?.as_ref(), control)
    })?;
    matrix(py, shares, table.n_rows())
}
