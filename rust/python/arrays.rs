//! NumPy arrays as tables, and results as NumPy arrays.

use ndarray::{ArrayView2, Axis};
use numpy::prelude::*;
use numpy::{Element, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::data::{Column, FeatureKind, Labels, Table, Target};
use crate::error::{Result, ensure};

#[derive(FromPyObject)]
enum Matrix<'py> {
    F64(PyReadonlyArray2<'py, f64>),
    F32(PyReadonlyArray2<'py, f32>),
    I64(PyReadonlyArray2<'py, i64>),
    I32(PyReadonlyArray2<'py, i32>),
    U8(PyReadonlyArray2<'py, u8>),
}

/// Matrices, and the feature that each of their columns holds, unless they are in order.
/// Of two columns for one feature, the later counts.
#[derive(FromPyObject)]
pub struct Cells<'py>(Vec<Matrix<'py>>, Option<Vec<usize>>);

impl Cells<'_> {
    /// A view that borrows the arrays. The core copies each cell before it relies on its value.
    pub fn table<'a>(&'a self, kinds: &'a [FeatureKind]) -> Result<Table<'a>> {
        fn split<T>(matrix: ArrayView2<'_, T>) -> impl Iterator<Item = ndarray::ArrayView1<'_, T>> {
            (0..matrix.ncols()).map(move |column| matrix.index_axis_move(Axis(1), column))
        }
        let mut columns = Vec::with_capacity(kinds.len());
        for matrix in &self.0 {
            match matrix {
                Matrix::F64(matrix) => columns.extend(split(matrix.as_array()).map(Column::F64)),
                Matrix::F32(matrix) => columns.extend(split(matrix.as_array()).map(Column::F32)),
                Matrix::I64(matrix) => columns.extend(split(matrix.as_array()).map(Column::I64)),
                Matrix::I32(matrix) => columns.extend(split(matrix.as_array()).map(Column::I32)),
                Matrix::U8(matrix) => columns.extend(split(matrix.as_array()).map(Column::U8)),
            }
        }
        if let Some(features) = &self.1 {
            ensure!(features.len() == columns.len(), "each column needs a feature");
            let mut placed: Vec<_> = features.iter().zip(columns).rev().collect();
            placed.sort_by_key(|(feature, _)| **feature);
            placed.dedup_by_key(|(feature, _)| **feature);
            columns = placed.into_iter().map(|(_, column)| column).collect();
        }
        Table::new(columns, kinds)
    }
}

/// Numbers, or class indices with the number of classes.
#[derive(FromPyObject)]
enum LabelArray<'py> {
    Numbers(PyReadonlyArray1<'py, f64>),
    Classes(PyReadonlyArray1<'py, u16>, usize),
}

/// Labels, and perhaps weights.
#[derive(FromPyObject)]
pub struct TargetArrays<'py>(LabelArray<'py>, Option<PyReadonlyArray1<'py, f64>>);

impl From<TargetArrays<'_>> for Target {
    fn from(TargetArrays(labels, weights): TargetArrays) -> Self {
        let labels = match labels {
            LabelArray::Numbers(numbers) => Labels::Numbers(copy(numbers)),
            LabelArray::Classes(classes, n_classes) => {
                Labels::Classes { classes: copy(classes), n_classes }
            }
        };
        Self { labels, weights: weights.map(copy) }
    }
}

pub type Vector<'py, T> = Bound<'py, PyArray1<T>>;
pub type Output<'py, T> = PyResult<Bound<'py, PyArray2<T>>>;

pub fn copy<T: Element + Clone>(array: PyReadonlyArray1<T>) -> Vec<T> {
    array.as_array().to_vec()
}

/// `values` as a matrix of `width` columns, without a copy.
pub fn matrix<T: Element>(py: Python<'_>, values: Vec<T>, width: usize) -> Output<'_, T> {
    let n_rows = values.len() / width.max(1);
    PyArray1::from_vec(py, values).reshape([n_rows, width])
}
