"""A SciPy sparse matrix in the form that the core reads."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csc_array

from hornbeam._core.types import Floats
from hornbeam._data.values import LARGEST_EXACT_INTEGER, refuse_merged_integers


class Sparse:
    """Our own copy, in sorted columns. A cell that is not stored is 0, not missing."""

    def __init__(self, matrix: Any) -> None:
        if matrix.ndim != 2 or matrix.dtype.kind == "c":
            raise ValueError("Complex data not supported: a sparse X must be a real 2-D matrix.")
        if matrix.shape[0] >= 2**31:
            raise ValueError(f"A sparse X must have fewer than 2**31 rows, not {matrix.shape[0]}.")
        if matrix.dtype.kind in "iu" and matrix.dtype.itemsize == 8:
            _refuse_merged_cells(matrix.tocoo())
        self.csc = csc_array(matrix, dtype=np.float64, copy=True)
        self.csc.sum_duplicates()
        self.csc.eliminate_zeros()
        self.shape: tuple[int, int] = self.csc.shape
        self.n_rows = int(self.shape[0])
        self.starts = np.ascontiguousarray(self.csc.indptr, dtype=np.int64)
        self.rows = np.ascontiguousarray(self.csc.indices, dtype=np.int32)
        self.values = np.ascontiguousarray(self.csc.data)

    def __len__(self) -> int:
        return self.n_rows

    def __getitem__(self, rows: Any) -> Sparse:
        return Sparse(self.csc[rows])

    def column(self, position: int) -> Floats:
        entries = slice(self.starts[position], self.starts[position + 1])
        cells = np.zeros(self.n_rows)
        cells[self.rows[entries]] = self.values[entries]
        return cells


def _refuse_merged_cells(cells: Any) -> None:
    is_long = abs(cells.data.astype(float)) >= LARGEST_EXACT_INTEGER
    for column, values in pd.Series(cells.data[is_long]).groupby(cells.col[is_long]):
        refuse_merged_integers(column, values.unique())
