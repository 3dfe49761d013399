//! Calling the user's Python functions from the core's threads.

use numpy::{Element, PyArray1};
use pyo3::prelude::*;

use crate::util::error::{Error, Result};

/// Runs `work` attached to Python. Its exception travels back through the core as an [`Error`].
pub fn with_python<T>(work: impl FnOnce(Python) -> PyResult<T>) -> Result<T> {
    Python::attach(work).map_err(|exception| Error::Callback(Box::new(exception)))
}

/// Calls a function with one array, and lets `read` convert what it returns.
pub fn call_with_array<V: Element, T>(
    function: &Py<PyAny>,
    values: Vec<V>,
    read: impl Fn(Bound<PyAny>) -> PyResult<T>,
) -> Result<T> {
    with_python(|py| read(function.bind(py).call1((PyArray1::from_vec(py, values),))?))
}
