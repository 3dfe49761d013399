//! Importance, SHAP values, partial dependence and proximity.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pythonize::depythonize;

use super::arrays::{Cells, CsrArrays, LabelledArrays, Output, Vector, copy, csr_arrays, matrix};
use super::callbacks::with_python;
use super::forest::run_with_data;
use super::model::PyModel;
use super::predict::{RowArrays, RowQuery, SLOW};
use super::runner::run;
use crate::explain;
use crate::explain::{GridAxis, OobPermutation, PermutationPlan, ShuffledPredictions};
use crate::learner::forest::TrainingData;
use crate::metric::{Decision, Metric, PredictedClasses, Predictions};

#[pyfunction]
pub fn impurity_decreases<'py>(
    py: Python<'py>,
    model: &PyModel,
    n_jobs: Option<isize>,
) -> PyResult<CsrArrays<'py>> {
    Ok(csr_arrays(py, run(py, n_jobs, |control| explain::impurity_decreases(&model.0, control))?))
}

#[pyfunction]
pub fn split_counts<'py>(
    py: Python<'py>,
    model: &PyModel,
    n_jobs: Option<isize>,
) -> PyResult<CsrArrays<'py>> {
    Ok(csr_arrays(
        py,
        run(py, n_jobs, |control| explain::split_counts(model.0.ensemble(), control))?,
    ))
}

#[pyfunction]
pub fn oob_impurity_decreases<'py>(
    py: Python<'py>,
    model: &PyModel,
    data: Option<LabelledArrays>,
    n_jobs: Option<isize>,
) -> PyResult<CsrArrays<'py>> {
    let forest = model.forest()?;
    let gains = run_with_data(py, forest, data, n_jobs, |data, control| {
        explain::oob_impurity_decreases(forest, data, control)
    })?;
    Ok(csr_arrays(py, gains))
}

#[pyfunction]
pub fn oob_permutation_losses<'py>(
    py: Python<'py>,
    model: &PyModel,
    data: LabelledArrays,
    group_of: PyReadonlyArray1<u32>,
    by_class: bool,
    seed: u64,
    n_jobs: Option<isize>,
) -> PyResult<CsrArrays<'py>> {
    let forest = model.forest()?;
    let (table, targets) = (&data.cells.table(forest.ensemble().kinds())?, &data.targets.read());
    let permutation = OobPermutation { group_of: &copy(group_of), by_class, seed };
    let rises = run(py, n_jobs, |control| {
        explain::oob_permutation_losses(
            forest,
            TrainingData { table, targets },
            permutation,
            control,
        )
    })?;
    Ok(csr_arrays(py, rises))
}

/// See `Shuffles` in `_core/types.py`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct ShufflesDict<'py> {
    groups: Vec<Vec<usize>>,
    n_repeats: usize,
    seed: u64,
    decision: Bound<'py, PyAny>,
    metric: Bound<'py, PyAny>,
}

/// The metric on the intact rows, and then after each shuffle. It is one of the core's, or a
/// function of the predictions, the shuffled features and each row's donor.
#[pyfunction]
pub fn permutation_scores<'py>(
    py: Python<'py>,
    model: &PyModel,
    data: LabelledArrays,
    shuffles: ShufflesDict,
    n_jobs: Option<isize>,
) -> PyResult<Vector<'py, f64>> {
    let (ensemble, targets, offsets) =
        (model.0.ensemble(), data.targets.read(), data.offsets.map(copy));
    let ShufflesDict { groups, n_repeats, seed, decision, metric } = shuffles;
    let builtin: Option<Metric> =
        (!metric.is_callable()).then(|| depythonize(&metric)).transpose()?;
    let (decision, function) = (depythonize::<Decision>(&decision)?, metric.unbind());
    let score =
        |ShuffledPredictions { predictions, features, donors }: ShuffledPredictions| match &builtin
        {
            Some(metric) => {
                let classes = PredictedClasses::DecidedBy(&decision);
                metric.measure(Predictions { outputs: &predictions, classes }, &targets, None)
            }
            None => with_python(|py| {
                let arguments = (
                    PyArray1::from_vec(py, predictions),
                    features.to_vec(),
                    PyArray1::from_slice(py, donors),
                );
                function.bind(py).call1(arguments)?.extract()
            }),
        };
    let (mut table, plan) =
        (data.cells.table(ensemble.kinds())?, PermutationPlan { groups: &groups, n_repeats, seed });
    let scores = run(py, n_jobs, |control| {
        targets.validate(table.n_rows())?;
        explain::permutation_scores(ensemble, &mut table, offsets.as_deref(), plan, score, control)
    })?;
    Ok(PyArray1::from_vec(py, scores))
}

#[pyfunction]
pub fn shap_values<'py>(
    py: Python<'py>,
    model: &PyModel,
    cells: Cells,
    n_jobs: Option<isize>,
) -> Output<'py, f64> {
    let ensemble = model.0.ensemble();
    let width = ensemble.used_features().len() * ensemble.n_outputs();
    let query = RowQuery { width, n_trees: ensemble.members().len(), effort: SLOW, n_jobs };
    query.answer(py, ensemble, &cells, |table, control| {
        explain::shap_values(ensemble, table, control)
    })
}

#[pyfunction]
pub fn expected_sums(py: Python, model: &PyModel) -> PyResult<Vec<f64>> {
    Ok(py.detach(|| explain::expected_sums(model.0.ensemble()))?)
}

/// (Rows × points) × predictions. `axes` has the values of one or two features, by feature.
#[pyfunction]
pub fn predict_on_grid<'py>(
    py: Python<'py>,
    model: &PyModel,
    rows: RowArrays,
    axes: Vec<(usize, Vec<f64>)>,
    n_jobs: Option<isize>,
) -> Output<'py, f64> {
    let (ensemble, offsets) = (model.0.ensemble(), rows.offsets.map(copy));
    let axes = Vec::from_iter(axes.into_iter().map(|(feature, cells)| GridAxis { feature, cells }));
    let (width, n_trees) = (ensemble.transform().n_predictions(), ensemble.members().len());
    RowQuery { width, n_trees, effort: SLOW, n_jobs }.answer(
        py,
        ensemble,
        &rows.cells,
        |table, control| {
            explain::predict_on_grid(ensemble, table, offsets.as_deref(), &axes, control)
        },
    )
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
    let table = cells.table(forest.ensemble().kinds())?;
    let shares = run(py, n_jobs, |control| {
        let bags = oob.then(|| forest.bags_of(&table, None, "out-of-bag proximity", control));
        explain::proximity(forest.ensemble(), &table, bags.transpose()?.as_ref(), control)
    })?;
    matrix(py, shares, table.n_rows())
}
