//! The `Model` class: a fitted model, and its facts.

use numpy::PyArray1;
use pyo3::exceptions::{PyIndexError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pythonize::pythonize;

use super::arrays::{CsrArrays, Vector, csr_arrays};
use super::files::PyFile;
use super::nodes::{NodeColumns, leaf_value_rows};
use crate::format;
use crate::format::Contents;
use crate::learner::boosting::Booster;
use crate::learner::cart::ForestKind;
use crate::learner::forest::Forest;
use crate::learner::model::Model;
use crate::tree::Member;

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

    /// The name of the algorithm that fitted it.
    #[getter]
    fn learner(&self) -> &'static str {
        match &self.0 {
            Model::Forest(forest) => match forest.settings().kind {
                ForestKind::Tree => "tree",
                ForestKind::Bagging(_) => "bagging",
                ForestKind::Adaboost => "adaboost",
            },
            Model::Booster(_) => "gradient_boosting",
        }
    }

    #[getter]
    fn n_trees(&self) -> usize {
        self.0.ensemble().members().len()
    }

    #[getter]
    fn trees_per_round(&self) -> usize {
        self.0.ensemble().layout().trees_per_round
    }

    #[getter]
    fn has_splits(&self) -> bool {
        self.0.ensemble().members().iter().any(|member| member.tree.n_leaves() > 1)
    }

    #[getter]
    fn n_outputs(&self) -> usize {
        self.0.ensemble().n_outputs()
    }

    #[getter]
    fn n_predictions(&self) -> usize {
        self.0.ensemble().transform().n_predictions()
    }

    #[getter]
    fn kinds<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize(py, self.0.ensemble().kinds())?)
    }

    #[getter]
    fn voting<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize(py, &self.0.ensemble().voting())?)
    }

    #[getter]
    fn transform<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize(py, self.0.ensemble().transform())?)
    }

    #[getter]
    fn decision<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize(py, self.0.decision())?)
    }

    #[getter]
    fn member_decision<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize(py, self.0.member_decision())?)
    }

    #[getter]
    fn forest_settings<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize(py, self.forest()?.settings())?)
    }

    #[getter]
    fn has_oob_gains(&self) -> bool {
        matches!(&self.0, Model::Forest(forest) if !forest.oob_gains().is_empty())
    }

    #[getter]
    fn tree_weights(&self) -> Vec<f64> {
        self.0.ensemble().members().iter().map(|member| member.weight).collect()
    }

    #[getter]
    fn leaf_counts<'py>(&self, py: Python<'py>) -> Vector<'py, i64> {
        let members = self.0.ensemble().members().iter();
        PyArray1::from_iter(py, members.map(|member| member.tree.n_leaves() as i64))
    }

    #[getter]
    fn used_features<'py>(&self, py: Python<'py>) -> Vector<'py, u32> {
        PyArray1::from_slice(py, self.0.ensemble().used_features())
    }

    fn member(&self, index: usize, output: usize) -> PyResult<Self> {
        Ok(self.0.member(index, output)?.into())
    }

    /// The nodes of the trees from `start` up to `stop`.
    fn nodes<'py>(
        &self,
        py: Python<'py>,
        start: usize,
        stop: usize,
    ) -> PyResult<Bound<'py, PyDict>> {
        let members = self.members(start, stop)?;
        py.detach(|| NodeColumns::new(&self.0, members))?.into_dict(py)
    }

    /// The same nodes × outputs: what each leaf adds to the sums, and nothing for a split.
    fn leaf_values<'py>(
        &self,
        py: Python<'py>,
        start: usize,
        stop: usize,
    ) -> PyResult<CsrArrays<'py>> {
        let members = self.members(start, stop)?;
        Ok(csr_arrays(py, py.detach(|| leaf_value_rows(self.0.ensemble(), members))?))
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

    fn members(&self, start: usize, stop: usize) -> PyResult<&[std::sync::Arc<Member>]> {
        self.0.ensemble().members().get(start..stop).ok_or_else(|| PyIndexError::new_err(stop))
    }
}

impl From<Forest> for PyModel {
    fn from(forest: Forest) -> Self {
        Self(Model::Forest(forest))
    }
}
