//! The `hornbeam._native` module: conversion, the GIL and signals, and no algorithms.

mod arrays;
mod boost;
mod files;
mod forest;
mod model;
mod nodes;
mod pools;
mod runner;
mod tables;

use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyValueError};
use pyo3::prelude::*;

use crate::error::Error;

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid(_) | Error::Format(_) => PyValueError::new_err(error.to_string()),
            Error::OutOfMemory(_) => PyMemoryError::new_err(error.to_string()),
            Error::Io(cause) => cause.into(),
            Error::Callback(cause) => cause
                .downcast()
                .map_or_else(|other| PyValueError::new_err(other.to_string()), |own| *own),
            Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        }
    }
}

#[pymodule(name = "_native", module = "hornbeam", gil_used = false)]
mod native {
    use numpy::{PyArray1, PyReadonlyArray2};
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::boost::{PyRun, advance, boosted, boosted_from_sums, measure, shifted};
    #[pymodule_export]
    use super::forest::{
        cp_table, fit_adaboost, fit_forest, has_oob_gains, held_out_losses, in_bag_counts, join,
        means_and_spreads, oob_arrays, oob_impurity_decreases, oob_permutation_losses,
        oob_quantile_ranks, proximity, prune, quantiles,
    };
    #[pymodule_export]
    use super::model::PyModel;
    #[pymodule_export]
    use super::tables::{find_copies, precisions, row_hashes, with_missing_cells};
    use crate::kernels::Cpu;
    use crate::limits;
    use crate::predict::Decision;

    #[pymodule_export]
    const MAX_CLASSES: usize = limits::MAX_CLASSES;
    #[pymodule_export]
    const MAX_COLUMNS: usize = limits::MAX_FEATURES;
    #[pymodule_export]
    const MAX_ROWS: usize = limits::MAX_ROWS;
    #[pymodule_export]
    const MAX_THREADS: usize = limits::MAX_THREADS;
    #[pymodule_export]
    const MAX_TREES: usize = limits::MAX_TREES;

    #[pymodule_export]
    const SIGN_SETS: usize = crate::forest::SIGN_SETS;

    #[pymodule_init]
    fn init(_module: &Bound<PyModule>) -> PyResult<()> {
        std::sync::LazyLock::force(&super::pools::THREAD_LIMIT);
        Ok(())
    }

    /// The class that `decision` picks for each row of `proba`.
    #[pyfunction]
    fn decide<'py>(
        proba: PyReadonlyArray2<'py, f64>,
        decision: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyArray1<u16>>> {
        let (py, decision) = (decision.py(), pythonize::depythonize::<Decision>(decision)?);
        let n_classes = proba.as_array().ncols();
        decision.validate(n_classes)?;
        let rows = proba.as_slice()?.chunks_exact(n_classes.max(1));
        Ok(PyArray1::from_iter(py, rows.map(|row| decision.decide(row))))
    }

    /// Raises `MemoryError` unless so many more bytes could be allocated and filled.
    #[pyfunction]
    fn ensure_room(n_bytes: usize) -> PyResult<()> {
        Ok(crate::memory::ensure_room(n_bytes)?)
    }

    /// The values of `HORNBEAM_SIMD` that this machine can run.
    #[pyfunction]
    fn instruction_sets() -> Vec<&'static str> {
        Cpu::available().into_iter().map(|(name, _)| name).collect()
    }
}
