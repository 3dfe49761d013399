//! The `Forest` class.

use std::ops::Range;

use numpy::{Element, PyArray1, PyArray2, PyReadonlyArray1};
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use pythonize::{depythonize, pythonize};

use super::arrays::{Cells, LabelArray, copy, matrix};
use super::nodes::Nodes;
use super::runner::{run, run_sized};
use crate::data::{FeatureKind, Labels, Table, Target};
use crate::error::Result;
use crate::forest::{Forest, Job};
use crate::parallel::Control;
use crate::sample::Sampling;
use crate::{format, inspect};

type Matrix<'py, T> = PyResult<Bound<'py, PyArray2<T>>>;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct JobDict<'py> {
    kinds: Bound<'py, PyAny>,
    labels: LabelArray<'py>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    settings: Bound<'py, PyAny>,
    sampling: Option<SamplingDict<'py>>,
    n_trees: usize,
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct SamplingDict<'py> {
    replace: bool,
    draws: Vec<u32>,
    strata: Option<PyReadonlyArray1<'py, u16>>,
    groups: Option<PyReadonlyArray1<'py, u32>>,
}

impl From<SamplingDict<'_>> for Sampling {
    fn from(SamplingDict { replace, draws, strata, groups }: SamplingDict) -> Self {
        Self { replace, draws, strata: strata.map(copy), groups: groups.map(copy) }
    }
}

/// A fitted tree or forest. It never changes, so threads can share it.
#[pyclass(frozen, name = "Forest", module = "hornbeam._native")]
pub struct PyForest(Forest);

#[pymethods]
impl PyForest {
    #[staticmethod]
    fn fit(
        py: Python,
        cells: Cells,
        job: JobDict,
        earlier: Option<&Self>,
        n_jobs: Option<isize>,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Self> {
        let kinds: Vec<FeatureKind> = depythonize(&job.kinds)?;
        let table = cells.table(&kinds)?;
        let job = Job {
            target: Target { labels: job.labels.into(), weights: job.weights.map(copy) },
            settings: depythonize(&job.settings)?,
            sampling: job.sampling.map(Into::into),
            n_trees: job.n_trees,
        };
        let earlier = earlier.map(|earlier| &earlier.0);
        let fit = |control: &Control| Forest::fit(&table, job, earlier, control);
        run(py, n_jobs, progress.as_ref(), fit).map(Self)
    }

    #[staticmethod]
    fn from_bytes<'a>(py: Python, data: &'a [u8]) -> PyResult<(Self, &'a str)> {
        let (forest, metadata) = py.detach(|| format::read(data))?;
        Ok((Self(forest), metadata))
    }

    fn to_bytes<'py>(&self, py: Python<'py>, metadata: &str, compact: bool) -> Bound<'py, PyBytes> {
        PyBytes::new(py, &py.detach(|| format::write(&self.0, metadata, compact)))
    }

    #[getter]
    fn n_trees(&self) -> usize {
        self.0.members().len()
    }

    #[getter]
    fn width(&self) -> usize {
        self.0.width()
    }

    #[getter]
    fn kinds<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize(py, self.0.kinds())?)
    }

    #[getter]
    fn settings<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize(py, self.0.settings())?)
    }

    fn member(&self, index: usize) -> PyResult<Self> {
        self.0.member(index).map(Self).ok_or_else(|| PyIndexError::new_err(index))
    }

    fn nodes<'py>(&self, py: Python<'py>, index: usize) -> PyResult<Nodes<'py>> {
        let member = self.0.members().get(index).ok_or_else(|| PyIndexError::new_err(index))?;
        Nodes::new(py, &self.0, member)
    }

    fn sums<'py>(&self, py: Python<'py>, query: Query) -> Matrix<'py, f64> {
        query.answer(py, &self.0, Forest::sums, self.0.width())
    }

    fn predict_trees<'py>(&self, py: Python<'py>, query: Query) -> Matrix<'py, f64> {
        query.answer(py, &self.0, Forest::predict_trees, query.trees().len())
    }

    fn apply<'py>(&self, py: Python<'py>, query: Query) -> Matrix<'py, i64> {
        query.answer(py, &self.0, Forest::apply, query.trees().len())
    }

    fn in_bag_counts<'py>(&self, py: Python<'py>, n_jobs: Option<isize>) -> Matrix<'py, u32> {
        self.by_tree(py, n_jobs, Forest::in_bag_counts)
    }

    fn impurity_decreases<'py>(&self, py: Python<'py>, n_jobs: Option<isize>) -> Matrix<'py, f64> {
        self.by_tree(py, n_jobs, inspect::impurity_decreases)
    }

    fn split_counts<'py>(&self, py: Python<'py>, n_jobs: Option<isize>) -> Matrix<'py, f64> {
        self.by_tree(py, n_jobs, inspect::split_counts)
    }

    fn oob<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyDict>>> {
        let Some(oob) = self.0.oob() else { return Ok(None) };
        let arrays = PyDict::new(py);
        arrays.set_item("counts", PyArray1::from_slice(py, &oob.counts))?;
        arrays.set_item("sums", PyArray1::from_slice(py, &oob.sums))?;
        arrays.set_item("votes", PyArray1::from_slice(py, &oob.votes))?;
        arrays.set_item("curve", PyArray1::from_slice(py, &oob.curve))?;
        match &oob.labels {
            Labels::Classes { classes, .. } => {
                arrays.set_item("labels", PyArray1::from_slice(py, classes))?
            }
            Labels::Numbers(numbers) => {
                arrays.set_item("labels", PyArray1::from_slice(py, numbers))?
            }
        }
        Ok(Some(arrays))
    }
}

impl PyForest {
    /// A matrix with a row per tree.
    fn by_tree<'py, T: Element>(
        &self,
        py: Python<'py>,
        n_jobs: Option<isize>,
        compute: fn(&Forest, &Control) -> Result<Vec<T>>,
    ) -> Matrix<'py, T> {
        let values = run(py, n_jobs, None, |control| compute(&self.0, control))?;
        let width = values.len() / self.n_trees();
        matrix(py, values, width)
    }
}

/// Rows to predict, the first tree to use, the tree to stop before, and `n_jobs`.
#[derive(FromPyObject)]
struct Query<'py>(Cells<'py>, usize, usize, Option<isize>);

type Predict<T> = fn(&Forest, &Table, Range<usize>, &Control) -> Result<Vec<T>>;

impl Query<'_> {
    fn trees(&self) -> Range<usize> {
        self.1..self.2
    }

    fn answer<'py, T: Element>(
        &self,
        py: Python<'py>,
        forest: &Forest,
        predict: Predict<T>,
        width: usize,
    ) -> Matrix<'py, T> {
        let Self(cells, _, _, n_jobs) = self;
        let (table, trees) = (cells.table(forest.kinds())?, self.trees());
        let steps = table.n_rows().saturating_mul(trees.len() + forest.kinds().len() / 16);
        let values =
            run_sized(py, *n_jobs, steps, |control| predict(forest, &table, trees, control))?;
        matrix(py, values, width)
    }
}
