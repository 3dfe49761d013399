//! Metrics and decisions, on predictions that are already made.

use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pythonize::depythonize;

use super::arrays::{TargetArrays, Vector};
use crate::metric::{Decision, Metric, PredictedClasses, Predictions};
use crate::util::error::Error;

/// A metric of rows × `outputs`, or of the predicted `classes`, whichever it needs.
#[pyfunction]
pub fn measure(
    metric: &Bound<PyAny>,
    outputs: PyReadonlyArray1<f64>,
    classes: PyReadonlyArray1<u16>,
    targets: TargetArrays,
) -> PyResult<f64> {
    let (metric, targets) = (depythonize::<Metric>(metric)?, targets.read());
    // Unlike in a fit, rows may have no weight here.
    targets.labels.validate()?;
    let has_all_weights = targets.weights.as_ref().is_none_or(|all| all.len() == targets.n_rows());
    if !has_all_weights {
        return Err(Error::Invalid("each row needs a weight".into()).into());
    }
    let classes = PredictedClasses::Given(classes.as_slice()?);
    Ok(metric.measure(Predictions { outputs: outputs.as_slice()?, classes }, &targets, None)?)
}

/// The class that `decision` picks for each row of `proba`.
#[pyfunction]
pub fn decide<'py>(
    proba: PyReadonlyArray2<'py, f64>,
    decision: &Bound<'py, PyAny>,
) -> PyResult<Vector<'py, u16>> {
    let (py, decision) = (decision.py(), depythonize::<Decision>(decision)?);
    let n_classes = proba.as_array().ncols();
    decision.validate(n_classes)?;
    let rows = proba.as_slice()?.chunks_exact(n_classes.max(1));
    Ok(PyArray1::from_iter(py, rows.map(|row| decision.decide(row))))
}
