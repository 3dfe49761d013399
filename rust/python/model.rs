//! The `Model` class: what can be asked of any fitted model.

use std::ops::Range;

use numpy::{Element, PyArray1};
use pyo3::exceptions::{PyIndexError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pythonize::pythonize;

use super::arrays::{Cells, Output, SparseRows, Vector, matrix, sparse_rows};
use super::files::PyFile;
use super::nodes::Nodes;
use super::runner::{run, run_sized};
use crate::boost::Booster;
use crate::data::Table;
use crate::error::Result;
use crate::forest::Forest;
use crate::format::{self, Contents, Model};
use crate::inspect::{self, Axis};
use crate::model::Trees;
use crate::parallel::Control;

/// The effort of work that is worth threads and Ctrl-C even on one row.
pub const SLOW: usize = usize::MAX;

/// A fitted model. It never changes, so threads can share it.
#[pyclass(frozen, name = "Model", module = "hornbeam._native")]
pub struct PyModel(pub Model);

#[pymethods]
impl PyModel {
    /// The model in a binary file, its metadata, and the file's format version.
    #[staticmethod]
    fn read(py: Python, file: Py<PyAny>) -> PyResult<(Self, String, u32)> {
        let Contents { model, metadata, version } = py.detach(|| format::read(PyFile(file)))?;
        Ok((Self(model), metadata, version))
    }

    fn write(&self, py: Python, file: Py<PyAny>, metadata: &str, compact: bool) -> PyResult<()> {
        Ok(py.detach(|| format::write(PyFile(file), &self.0, metadata, compact))?)
    }

    #[getter]
    fn n_trees(&self) -> usize {
        self.0.trees().members().len()
    }

    #[getter]
    fn has_splits(&self) -> bool {
        self.0.trees().members().iter().any(|member| member.tree.n_leaves() > 1)
    }

    #[getter]
    fn width(&self) -> usize {
        self.0.trees().width()
    }

    #[getter]
    fn kinds<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize(py, self.0.trees().kinds())?)
    }

    #[getter]
    fn settings<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(match &self.0 {
            Model::Forest(forest) => pythonize(py, forest.settings())?,
            Model::Booster(booster) => pythonize(py, booster.head())?,
        })
    }

    #[getter]
    fn says(&self) -> Vec<f64> {
        self.0.trees().members().iter().map(|member| member.say).collect()
    }

    fn member(&self, index: usize, output: usize) -> PyResult<Self> {
        let member = match &self.0 {
            Model::Forest(forest) => forest.member(index),
            Model::Booster(booster) => Forest::of_steps(booster.trees(), index, output),
        };
        member.map(Self::from).ok_or_else(|| PyIndexError::new_err(index))
    }

    #[getter]
    fn leaf_counts<'py>(&self, py: Python<'py>) -> Vector<'py, i64> {
        let members = self.0.trees().members().iter();
        PyArray1::from_iter(py, members.map(|member| member.tree.n_leaves() as i64))
    }

    #[getter]
    fn used_features<'py>(&self, py: Python<'py>) -> Vector<'py, u32> {
        PyArray1::from_slice(py, self.0.trees().used_features())
    }

    /// Of the trees from `start` up to `stop`.
    fn nodes<'py>(
        &self,
        py: Python<'py>,
        start: usize,
        stop: usize,
    ) -> PyResult<Bound<'py, PyDict>> {
        let trees = self.0.trees();
        let members =
            trees.members().get(start..stop).ok_or_else(|| PyIndexError::new_err(stop))?;
        py.detach(|| Nodes::new(trees, members))?.into_dict(py)
    }

    fn sums<'py>(&self, py: Python<'py>, query: Query) -> Output<'py, f64> {
        query.answer(py, self.0.trees(), Trees::sums, (self.width(), 1))
    }

    fn sums_on_grid<'py>(
        &self,
        py: Python<'py>,
        query: Query,
        axes: Vec<Axis>,
    ) -> Output<'py, f64> {
        let sums = |trees: &_, table: &Table, range, control: &_| {
            inspect::sums_on_grid(trees, (table, &axes), range, control)
        };
        query.answer(py, self.0.trees(), sums, (self.width(), SLOW))
    }

    fn predict_trees<'py>(&self, py: Python<'py>, query: Query) -> Output<'py, f64> {
        query.answer(py, self.0.trees(), Trees::predict_trees, (query.trees().len(), 4))
    }

    fn apply<'py>(&self, py: Python<'py>, query: Query) -> Output<'py, i64> {
        query.answer(py, self.0.trees(), Trees::apply, (query.trees().len(), 4))
    }

    fn shap_values<'py>(&self, py: Python<'py>, query: Query) -> Output<'py, f64> {
        let trees = self.0.trees();
        query.answer(
            py,
            trees,
            inspect::shap_values,
            (trees.used_features().len() * trees.width(), SLOW),
        )
    }

    fn expected_sums(&self, py: Python) -> PyResult<Vec<f64>> {
        Ok(py.detach(|| inspect::expected_sums(self.0.trees()))?)
    }

    fn impurity_decreases<'py>(
        &self,
        py: Python<'py>,
        n_jobs: Option<isize>,
    ) -> PyResult<SparseRows<'py>> {
        let gains =
            run(py, n_jobs, |control| inspect::impurity_decreases(self.0.trees(), control))?;
        Ok(sparse_rows(py, gains))
    }

    fn split_counts<'py>(
        &self,
        py: Python<'py>,
        n_jobs: Option<isize>,
    ) -> PyResult<SparseRows<'py>> {
        let counts = run(py, n_jobs, |control| inspect::split_counts(self.0.trees(), control))?;
        Ok(sparse_rows(py, counts))
    }
}

impl PyModel {
    pub fn forest(&self) -> PyResult<&Forest> {
        match &self.0 {
            Model::Forest(forest) => Ok(forest),
            Model::Booster(_) => Err(PyTypeError::new_err("this model is a booster")),
        }
    }

    pub fn booster(&self) -> PyResult<&Booster> {
        match &self.0 {
            Model::Booster(booster) => Ok(booster),
            Model::Forest(_) => Err(PyTypeError::new_err("this model is not a booster")),
        }
    }
}

impl From<Forest> for PyModel {
    fn from(forest: Forest) -> Self {
        Self(Model::Forest(forest))
    }
}

/// Rows to predict, the first tree to use, the tree to stop before, and `n_jobs`.
#[derive(FromPyObject)]
pub struct Query<'py>(Cells<'py>, usize, usize, Option<isize>);

impl Query<'_> {
    fn trees(&self) -> Range<usize> {
        self.1..self.2
    }

    /// A matrix `width` wide. A row takes about `effort` times as long as its prediction.
    pub fn answer<'py, T: Element>(
        &self,
        py: Python<'py>,
        trees: &Trees,
        predict: impl FnOnce(&Trees, &Table, Range<usize>, &Control) -> Result<Vec<T>> + Send,
        (width, effort): (usize, usize),
    ) -> Output<'py, T> {
        let (table, range) = (self.0.table(trees.kinds())?, self.trees());
        let cost = trees.cost(table.n_rows(), range.len()).max(1).saturating_mul(effort);
        let values = run_sized(py, self.3, cost, |control| predict(trees, &table, range, control))?;
        matrix(py, values, width)
    }
}
