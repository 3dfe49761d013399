//! NumPy arrays as tables, and results as NumPy arrays.

use ndarray::Array2;
use numpy::prelude::*;
use numpy::{Element, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::data::{ClassLabels, FeatureKind, Matrix, NumericLabels, SparseMatrix, Table, Targets};
use crate::explain::CsrMatrix;
use crate::util::error::Result;

enum Array<'py> {
    F64(PyReadonlyArray2<'py, f64>),
    F32(PyReadonlyArray2<'py, f32>),
    I64(PyReadonlyArray2<'py, i64>),
    I32(PyReadonlyArray2<'py, i32>),
    U8(PyReadonlyArray2<'py, u8>),
    Sparse(SparseArrays<'py>),
}

/// The attributes of `Sparse` in `_data/sparse.py`.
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

/// The features of some rows; see `Cells` in `_core/types.py`.
#[derive(FromPyObject)]
pub struct Cells<'py> {
    matrices: Vec<Array<'py>>,
    /// The feature in each of their columns. `None` if one matrix has them all, in order.
    features: Option<Vec<usize>>,
}

impl Cells<'_> {
    /// A view that borrows the arrays. The core copies each cell before it relies on its value.
    pub fn table<'a>(&'a self, kinds: &'a [FeatureKind]) -> Result<Table<'a>> {
        match (&self.matrices[..], &self.features) {
            ([matrix], None) => Table::new(matrix.view(), kinds),
            (matrices, features) => {
                let views = matrices.iter().map(Array::view).collect();
                Table::of_parts(views, features.as_deref().unwrap_or_default(), kinds)
            }
        }
    }
}

/// Each kind of labels, as a Python task hands it over.
#[derive(FromPyObject)]
enum LabelArrays<'py> {
    Numbers(PyReadonlyArray1<'py, f64>),
    Classes { classes: PyReadonlyArray1<'py, u16>, n_classes: usize },
}

/// See `Targets` in `_core/types.py`.
#[derive(FromPyObject)]
pub struct TargetArrays<'py> {
    labels: LabelArrays<'py>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
}

impl TargetArrays<'_> {
    pub fn read(&self) -> Targets {
        let weights = self.weights.clone().map(copy);
        match &self.labels {
            LabelArrays::Numbers(numbers) => {
                Targets::new(NumericLabels(copy(numbers.clone())), weights)
            }
            LabelArrays::Classes { classes, n_classes } => Targets::new(
                ClassLabels { classes: copy(classes.clone()), n_classes: *n_classes },
                weights,
            ),
        }
    }
}

/// Rows with their targets; see `Dataset` in `_core/types.py`.
#[derive(FromPyObject)]
pub struct LabelledArrays<'py> {
    pub cells: Cells<'py>,
    pub targets: TargetArrays<'py>,
    pub offsets: Option<PyReadonlyArray1<'py, f64>>,
}

pub type Vector<'py, T> = Bound<'py, PyArray1<T>>;
pub type Output<'py, T> = PyResult<Bound<'py, PyArray2<T>>>;

/// The `data`, `indices` and `indptr` of a SciPy matrix in compressed sparse rows.
pub type CsrArrays<'py> = (Vector<'py, f64>, Vector<'py, i64>, Vector<'py, i64>);

pub fn csr_arrays(
    py: Python<'_>,
    CsrMatrix { starts, columns, values }: CsrMatrix,
) -> CsrArrays<'_> {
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
