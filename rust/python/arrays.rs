//! NumPy arrays as tables, and results as NumPy arrays.

use ndarray::Array2;
use numpy::prelude::*;
use numpy::{Element, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::data::{FeatureKind, Labels, Matrix, SparseMatrix, Table, Target};
use crate::error::Result;
use crate::inspect::ByTree;

enum Array<'py> {
    F64(PyReadonlyArray2<'py, f64>),
    F32(PyReadonlyArray2<'py, f32>),
    I64(PyReadonlyArray2<'py, i64>),
    I32(PyReadonlyArray2<'py, i32>),
    U8(PyReadonlyArray2<'py, u8>),
    Sparse(SparseArrays<'py>),
}

/// The attributes of `Sparse` in `sparse.py`.
#[derive(FromPyObject)]
struct SparseArrays<'py> {
    n_rows: usize,
    starts: PyReadonlyArray1<'py, i64>,
    rows: PyReadonlyArray1<'py, i32>,
    values: PyReadonlyArray1<'py, f64>,
}

// Deriving this would build an exception for each type that does not fit, which takes longer than
// predicting a row.
impl<'py> FromPyObject<'_, 'py> for Array<'py> {
    type Error = PyErr;

    fn extract(array: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(if let Ok(array) = array.cast::<PyArray2<f64>>() {
            Self::F64(array.try_readonly()?)
        } else if let Ok(array) = array.cast::<PyArray2<f32>>() {
            Self::F32(array.try_readonly()?)
        } else if let Ok(array) = array.cast::<PyArray2<i64>>() {
            Self::I64(array.try_readonly()?)
        } else if let Ok(array) = array.cast::<PyArray2<i32>>() {
            Self::I32(array.try_readonly()?)
        } else if let Ok(array) = array.cast::<PyArray2<u8>>() {
            Self::U8(array.try_readonly()?)
        } else {
            Self::Sparse(array.extract()?)
        })
    }
}

impl Array<'_> {
    fn view(&self) -> Matrix<'_> {
        match self {
            Self::F64(array) => Matrix::F64(array.as_array()),
            Self::F32(array) => Matrix::F32(array.as_array()),
            Self::I64(array) => Matrix::I64(array.as_array()),
            Self::I32(array) => Matrix::I32(array.as_array()),
            Self::U8(array) => Matrix::U8(array.as_array()),
            Self::Sparse(SparseArrays { n_rows, starts, rows, values }) => {
                Matrix::Sparse(SparseMatrix {
                    n_rows: *n_rows,
                    starts: starts.as_slice().unwrap_or_default(),
                    rows: rows.as_slice().unwrap_or_default(),
                    values: values.as_slice().unwrap_or_default(),
                })
            }
        }
    }
}

/// Matrices, and the feature that each of their columns holds, unless one has them all in order.
#[derive(FromPyObject)]
pub struct Cells<'py>(Vec<Array<'py>>, Option<Vec<usize>>);

impl Cells<'_> {
    /// A view that borrows the arrays. The core copies each cell before it relies on its value.
    pub fn table<'a>(&'a self, kinds: &'a [FeatureKind]) -> Result<Table<'a>> {
        match (&self.0[..], &self.1) {
            ([matrix], None) => Table::new(matrix.view(), kinds),
            (matrices, features) => {
                let views = matrices.iter().map(Array::view).collect();
                Table::of_parts(views, features.as_deref().unwrap_or_default(), kinds)
            }
        }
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

/// The `data`, `indices` and `indptr` of a SciPy matrix in compressed sparse rows.
pub type SparseRows<'py> = (Vector<'py, f64>, Vector<'py, i64>, Vector<'py, i64>);

pub fn sparse_rows(py: Python<'_>, ByTree { starts, columns, values }: ByTree) -> SparseRows<'_> {
    (
        PyArray1::from_vec(py, values),
        PyArray1::from_vec(py, columns),
        PyArray1::from_vec(py, starts),
    )
}

pub fn copy<T: Element + Clone>(array: PyReadonlyArray1<T>) -> Vec<T> {
    array.as_array().to_vec()
}

/// `values` as a matrix of `width` columns, without a copy.
pub fn matrix<T: Element>(py: Python<'_>, values: Vec<T>, width: usize) -> Output<'_, T> {
    let shape = (values.len() / width.max(1), width);
    let matrix = Array2::from_shape_vec(shape, values).expect("whole rows");
    Ok(PyArray2::from_owned_array(py, matrix))
}
