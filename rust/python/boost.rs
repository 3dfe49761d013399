//! Gradient boosting for Python: runs, their callbacks, and scores.

use numpy::{Element, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pythonize::depythonize;

use super::arrays::{Cells, Output, TargetArrays, Vector, copy, matrix};
use super::model::{PyModel, Query};
use super::pools::Workload;
use super::runner::run_watched;
use crate::boost::{
    self, BoostJob, Booster, CustomLoss, Derivatives, Judge, LossChange, Rows, Run,
};
use crate::data::{FeatureKind, Table, Target};
use crate::error::{Error, Result, ensure};
use crate::format::Model;
use crate::loss::{Link, Metric};
use crate::model::Trees;
use crate::parallel::Control;
use crate::peers::Peers;

type Offsets<'py> = Option<PyReadonlyArray1<'py, f64>>;
type RowArrays<'py> = (Cells<'py>, TargetArrays<'py>, Offsets<'py>);

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct JobDict<'py> {
    kinds: Bound<'py, PyAny>,
    training: RowArrays<'py>,
    validation: Option<RowArrays<'py>>,
    /// `None` for the loss.
    judge: Option<JudgeDict<'py>>,
    settings: Bound<'py, PyAny>,
    /// A function that adds an array to those of the peers, the rows' keys, and the common sample.
    shared: Option<(Bound<'py, PyAny>, PyReadonlyArray1<'py, u64>, RowArrays<'py>)>,
    /// A function, and the starting scores.
    custom: Option<(Py<PyAny>, Option<Vec<f64>>)>,
}

/// See `Judge` in `_types.py`.
#[derive(FromPyObject)]
enum JudgeDict<'py> {
    Metric {
        #[pyo3(item)]
        metric: Bound<'py, PyAny>,
        #[pyo3(item)]
        weights: Option<PyReadonlyArray1<'py, f64>>,
    },
    Function {
        #[pyo3(item)]
        function: Py<PyAny>,
    },
    LossChange {
        #[pyo3(item)]
        derivatives: Py<PyAny>,
    },
}

/// A booster in the making.
#[pyclass(name = "Run", module = "hornbeam._native")]
pub struct PyRun(Run, Workload);

#[pymethods]
impl PyRun {
    #[new]
    fn new(
        py: Python,
        job: JobDict,
        earlier: Option<&PyModel>,
        n_jobs: Option<isize>,
    ) -> PyResult<Self> {
        let kinds: Vec<FeatureKind> = depythonize(&job.kinds)?;
        let workload = if job.shared.is_some() { Workload::DistributedFit } else { Workload::Fit };
        let (cells, target, offsets) = job.training;
        let table = cells.table(&kinds)?;
        let (held_cells, held) =
            job.validation.map(|(cells, y, offsets)| (cells, (y, offsets))).unzip();
        let held_table = held_cells.as_ref().map(|cells| cells.table(&kinds)).transpose()?;
        let (sample_cells, shared) = job
            .shared
            .map(|(add, keys, (cells, y, offsets))| {
                (cells, (peers(&add, copy(keys)), (y, offsets)))
            })
            .unzip();
        let sample_table = sample_cells.as_ref().map(|cells| cells.table(&kinds)).transpose()?;
        let judge = read_judge(job.judge)?;
        let job = BoostJob {
            training: rows(&table, (target, offsets)),
            validation: held_table
                .as_ref()
                .zip(held)
                .map(|(table, held)| (rows(table, held), judge)),
            settings: depythonize(&job.settings)?,
            custom: job.custom.map(|(function, start)| CustomLoss {
                derivatives: derivatives_from(function),
                start,
            }),
            shared: sample_table
                .as_ref()
                .zip(shared)
                .map(|(table, (peers, rest))| (peers, rows(table, rest))),
            earlier: earlier.map(PyModel::booster).transpose()?,
        };
        let run = run_watched(py, (n_jobs, workload), None, |control| Run::new(job, control))?;
        Ok(Self(run, workload))
    }

    fn model(&self, n_rounds: usize) -> PyResult<PyModel> {
        Ok(PyModel(Model::Booster(self.0.booster(n_rounds)?)))
    }

    fn best_outputs<'py>(&self, py: Python<'py>) -> Vector<'py, f64> {
        PyArray1::from_vec(py, self.0.best_outputs())
    }
}

/// Advances the runs together. Returns their records, and the best number of rounds.
#[pyfunction]
pub fn advance<'py>(
    mut runs: Vec<PyRefMut<PyRun>>,
    schedule: &Bound<'py, PyAny>,
    n_jobs: Option<isize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<(Vector<'py, f64>, usize)> {
    let (py, schedule) = (schedule.py(), depythonize(schedule)?);
    let workload = runs.first().map_or(Workload::Fit, |run| run.1);
    let mut runs: Vec<&mut Run> = runs.iter_mut().map(|run| &mut run.0).collect();
    let history = run_watched(py, (n_jobs, workload), progress.as_ref(), |control| {
        boost::boost(&mut runs, schedule, control)
    })?;
    Ok((PyArray1::from_vec(py, history.records.into_flattened()), history.best_rounds))
}

/// A metric of means, or of rows × classes of probabilities.
#[pyfunction]
pub fn measure(
    metric: &Bound<PyAny>,
    outputs: PyReadonlyArray1<f64>,
    target: TargetArrays,
) -> PyResult<f64> {
    let (py, metric, target) = (metric.py(), depythonize::<Metric>(metric)?, Target::from(target));
    let (outputs, width) = (copy(outputs), target.labels.n_classes().unwrap_or(1));
    Ok(py.detach(|| {
        target.validate(outputs.len() / width)?;
        ensure!(metric.suits(&target.labels), "scoring does not suit y");
        metric.of(&outputs, &target, None)
    })?)
}

#[pyfunction]
pub fn shifted(model: &PyModel, shift: f64) -> PyResult<PyModel> {
    Ok(PyModel(Model::Booster(model.booster()?.shifted(shift))))
}

/// The scores of some rows, or the predictions that they stand for.
#[pyfunction]
pub fn boosted<'py>(
    py: Python<'py>,
    model: &PyModel,
    query: Query,
    offsets: Offsets,
    responds: bool,
) -> Output<'py, f64> {
    let (booster, offsets) = (model.booster()?, offsets.map(copy));
    let predict = |trees: &Trees, table: &Table, range, control: &Control| {
        finish(booster, trees.sums(table, range, control)?, offsets, responds)
    };
    query.answer(py, booster.trees(), predict, (width(booster, responds), 1))
}

/// As [`boosted`], from the trees' sums.
#[pyfunction]
pub fn boosted_from_sums<'py>(
    py: Python<'py>,
    model: &PyModel,
    sums: PyReadonlyArray2<f64>,
    offsets: Offsets,
    responds: bool,
) -> Output<'py, f64> {
    let (booster, sums) = (model.booster()?, sums.as_array().iter().copied().collect());
    matrix(py, finish(booster, sums, offsets.map(copy), responds)?, width(booster, responds))
}

fn finish(
    booster: &Booster,
    sums: Vec<f64>,
    offsets: Option<Vec<f64>>,
    responds: bool,
) -> Result<Vec<f64>> {
    let scores = booster.scores(sums, offsets.as_deref())?;
    if responds { booster.respond(scores) } else { Ok(scores) }
}

fn width(booster: &Booster, responds: bool) -> usize {
    if responds && booster.head().link == Link::Logit { 2 } else { booster.trees().width() }
}

fn rows<'a, 'c>(table: &'a Table<'c>, (target, offsets): (TargetArrays, Offsets)) -> Rows<'a, 'c> {
    Rows { table, target: target.into(), offsets: offsets.map(copy) }
}

fn read_judge(judge: Option<JudgeDict>) -> PyResult<Judge> {
    Ok(match judge {
        None => Judge::Loss,
        Some(JudgeDict::Metric { metric, weights }) => {
            Judge::Metric(depythonize(&metric)?, weights.map(copy))
        }
        Some(JudgeDict::Function { function }) => Judge::Custom(Box::new(move |outputs| {
            call(&function, outputs, |score| score.extract())
        })),
        Some(JudgeDict::LossChange { derivatives }) => {
            Judge::LossChange(LossChange::new(derivatives_from(derivatives)))
        }
    })
}

fn derivatives_from(function: Py<PyAny>) -> Derivatives {
    let read = |result: Bound<PyAny>| {
        let (gradients, hessians): (PyReadonlyArray1<f64>, PyReadonlyArray1<f64>) =
            result.extract()?;
        Ok(gradients.as_array().iter().zip(hessians.as_array()).map(|(&g, &h)| [g, h]).collect())
    };
    Box::new(move |scores| call(&function, scores, read))
}

fn peers(add: &Bound<PyAny>, row_keys: Vec<u64>) -> Peers {
    let [for_words, for_floats] = [(); 2].map(|()| add.clone().unbind());
    Peers {
        row_keys,
        words: Box::new(move |own| call(&for_words, own, |sums| Ok(copy(sums.extract()?)))),
        floats: Box::new(move |own| call(&for_floats, own, |sums| Ok(copy(sums.extract()?)))),
    }
}

/// Calls a Python function from any thread. Its exception travels back as an [`Error`].
fn call<V: Element, T>(
    function: &Py<PyAny>,
    values: Vec<V>,
    read: impl Fn(Bound<PyAny>) -> PyResult<T>,
) -> Result<T> {
    Python::attach(|py| read(function.bind(py).call1((PyArray1::from_vec(py, values),))?))
        .map_err(|exception| Error::Callback(Box::new(exception)))
}
