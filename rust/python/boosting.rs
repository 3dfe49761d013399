//! Gradient boosting for Python: runs and their callbacks.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pythonize::depythonize;

use super::arrays::{LabelledArrays, Vector, copy};
use super::callbacks::call_with_array;
use super::model::PyModel;
use super::pools::Workload;
use super::runner::run_watched;
use crate::data::{FeatureKind, Table};
use crate::learner::boosting::{
    BoostJob, BoostRun, Dataset, Distributed, EvalMetric, RoundRecord, ValidationSet, Worker, boost,
};
use crate::learner::model::Model;
use crate::objective::{CustomObjective, Derivatives, LossChange, Objective, builtin_objective};
use crate::util::all_reduce::AllReduce;

/// See `BoostJob` in `_core/types.py`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct BoostJobDict<'py> {
    kinds: Bound<'py, PyAny>,
    training: LabelledArrays<'py>,
    validation: Option<LabelledArrays<'py>>,
    /// `None` for the loss.
    eval_metric: Option<EvalMetricDict<'py>>,
    loss: Bound<'py, PyAny>,
    custom_loss: Option<CustomLossDict>,
    settings: Bound<'py, PyAny>,
    distributed: Option<DistributedDict<'py>>,
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct CustomLossDict {
    derivatives: Py<PyAny>,
    base_score: Option<Vec<f64>>,
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct DistributedDict<'py> {
    /// Adds an array to those of the other processes.
    add: Bound<'py, PyAny>,
    row_keys: PyReadonlyArray1<'py, u64>,
    sample: LabelledArrays<'py>,
}

/// See `EvalMetric` in `_core/types.py`.
#[derive(FromPyObject)]
enum EvalMetricDict<'py> {
    Builtin {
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
#[pyclass(name = "BoostRun", module = "hornbeam._native")]
pub struct PyBoostRun {
    run: BoostRun,
    workload: Workload,
}

#[pymethods]
impl PyBoostRun {
    #[new]
    fn new(
        py: Python,
        job: BoostJobDict,
        earlier: Option<&PyModel>,
        n_jobs: Option<isize>,
    ) -> PyResult<Self> {
        let kinds: Vec<FeatureKind> = depythonize(&job.kinds)?;
        let sample = job.distributed.as_ref().map(|own| &own.sample);
        let table = job.training.cells.table(&kinds)?;
        let [validation_table, sample_table] = [job.validation.as_ref(), sample]
            .map(|own| own.map(|own| own.cells.table(&kinds)).transpose());
        let (validation_table, sample_table) = (validation_table?, sample_table?);

        let metric = read_eval_metric(job.eval_metric)?;
        let validation = job.validation.as_ref().zip(validation_table.as_ref());
        let distributed = job.distributed.as_ref().zip(sample_table.as_ref());
        let workload = if distributed.is_some() { Workload::DistributedFit } else { Workload::Fit };
        let job = BoostJob {
            training: dataset(&job.training, &table),
            validation: validation
                .map(|(arrays, table)| ValidationSet { data: dataset(arrays, table), metric }),
            objective: read_objective(&job.loss, job.custom_loss)?,
            settings: depythonize(&job.settings)?,
            earlier: earlier.map(PyModel::booster).transpose()?,
            distributed: distributed.map(|(own, table)| Distributed {
                worker: own.worker(),
                sample: dataset(&own.sample, table),
            }),
        };
        let run = run_watched(py, n_jobs, workload, None, |control| BoostRun::new(job, control))?;
        Ok(Self { run, workload })
    }

    fn model(&self, n_rounds: usize) -> PyResult<PyModel> {
        Ok(PyModel(Model::Booster(self.run.booster(n_rounds)?)))
    }

    fn best_predictions<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py, f64>> {
        Ok(PyArray1::from_vec(py, self.run.best_predictions()?))
    }
}

/// Advances the runs together. Returns the best number of rounds, and for each round and run the
/// training loss, the validation loss and the validation metric.
#[pyfunction]
pub fn advance<'py>(
    mut runs: Vec<PyRefMut<PyBoostRun>>,
    schedule: &Bound<'py, PyAny>,
    n_jobs: Option<isize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<(usize, Vector<'py, f64>)> {
    let (py, schedule) = (schedule.py(), depythonize(schedule)?);
    let workload = runs.first().map_or(Workload::Fit, |own| own.workload);
    let mut runs = Vec::from_iter(runs.iter_mut().map(|own| &mut own.run));
    let history = run_watched(py, n_jobs, workload, progress.as_ref(), |control| {
        boost(&mut runs, schedule, control)
    })?;
    let columns = |record: &RoundRecord| {
        let [loss, metric] = record.validation.map_or([f64::NAN; 2], |own| [own.loss, own.metric]);
        [record.training_loss, loss, metric]
    };
    Ok((history.best_rounds, PyArray1::from_iter(py, history.records.iter().flat_map(columns))))
}

#[pyfunction]
pub fn shifted(model: &PyModel, shift: f64) -> PyResult<PyModel> {
    Ok(PyModel(Model::Booster(model.booster()?.shifted(shift))))
}

fn dataset<'a, 'cells>(arrays: &LabelledArrays, table: &'a Table<'cells>) -> Dataset<'a, 'cells> {
    Dataset { table, targets: arrays.targets.read(), offsets: arrays.offsets.clone().map(copy) }
}

fn read_objective(
    loss: &Bound<PyAny>,
    custom: Option<CustomLossDict>,
) -> PyResult<Box<dyn Objective>> {
    let builtin = builtin_objective(&depythonize(loss)?)?;
    let Some(CustomLossDict { derivatives, base_score }) = custom else { return Ok(builtin) };
    Ok(Box::new(CustomObjective::new(derivatives_from(derivatives), base_score, builtin)))
}

fn read_eval_metric(given: Option<EvalMetricDict>) -> PyResult<EvalMetric> {
    Ok(match given {
        None => EvalMetric::Loss,
        Some(EvalMetricDict::Builtin { metric, weights }) => {
            EvalMetric::Builtin { metric: depythonize(&metric)?, weights: weights.map(copy) }
        }
        Some(EvalMetricDict::Function { function }) => {
            EvalMetric::Custom(Box::new(move |outputs| {
                call_with_array(&function, outputs, |score| score.extract())
            }))
        }
        Some(EvalMetricDict::LossChange { derivatives }) => {
            EvalMetric::LossChange(LossChange::new(derivatives_from(derivatives)))
        }
    })
}

fn derivatives_from(function: Py<PyAny>) -> Derivatives {
    let read = |result: Bound<PyAny>| {
        let (gradients, hessians): (PyReadonlyArray1<f64>, PyReadonlyArray1<f64>) =
            result.extract()?;
        Ok(gradients.as_array().iter().zip(hessians.as_array()).map(|(&g, &h)| [g, h]).collect())
    };
    Box::new(move |scores| call_with_array(&function, scores, read))
}

impl DistributedDict<'_> {
    fn worker(&self) -> Worker {
        let [for_words, for_floats] = [(); 2].map(|()| self.add.clone().unbind());
        let all_reduce = AllReduce {
            words: Box::new(move |own| {
                call_with_array(&for_words, own, |sums| Ok(copy(sums.extract()?)))
            }),
            floats: Box::new(move |own| {
                call_with_array(&for_floats, own, |sums| Ok(copy(sums.extract()?)))
            }),
        };
        Worker { all_reduce, row_keys: copy(self.row_keys.clone()) }
    }
}
