//! The `hornbeam._native` module: conversion, the GIL and signals, and no algorithms.

mod arrays;
mod boosting;
mod callbacks;
mod explain;
mod files;
mod forest;
mod metrics;
mod model;
mod nodes;
mod pools;
mod predict;
mod runner;
mod tables;

use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyValueError};
use pyo3::prelude::*;

use crate::util::error::Error;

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
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::boosting::{PyBoostRun, advance, shifted};
    #[pymodule_export]
    use super::explain::{
        expected_sums, impurity_decreases, oob_impurity_decreases, oob_permutation_losses,
        permutation_scores, predict_on_grid, proximity, shap_values, split_counts,
    };
    #[pymodule_export]
    use super::forest::{
        cp_table, fit_adaboost, fit_forest, held_out_losses, in_bag_counts, join,
        means_and_spreads, oob_arrays, oob_quantile_ranks, prune, quantiles,
    };
    #[pymodule_export]
    use super::metrics::{decide, measure};
    #[pymodule_export]
    use super::model::PyModel;
    #[pymodule_export]
    use super::predict::{
        apply, predict, predict_trees, predictions_of_sums, scores_of_sums, sums,
    };
    #[pymodule_export]
    use super::tables::{find_copies, precisions, row_hashes, with_missing_cells};
    use crate::kernels::Cpu;
    use crate::util::limits;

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
    const SIGN_SETS: usize = crate::task::SIGN_SETS;

    #[pymodule_init]
    fn init(_module: &Bound<PyModule>) -> PyResult<()> {
        std::sync::LazyLock::force(&super::pools::THREAD_LIMIT);
        Ok(())
    }

    /// Raises `MemoryError` unless so many more bytes could be allocated and filled.
    #[pyfunction]
    fn ensure_room(n_bytes: usize) -> PyResult<()> {
        Ok(crate::util::memory::ensure_room(n_bytes)?)
    }

    /// The values of `HORNBEAM_SIMD` that this machine can run.
    #[pyfunction]
    fn instruction_sets() -> Vec<&'static str> {
        Cpu::available().into_iter().map(|(name, _)| name).collect()
    }
}
