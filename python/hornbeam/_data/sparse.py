"""A SciPy sparse matrix in the form that the core reads."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csc_array

from hornbeam._data.values import LARGEST_EXACT_INTEGER, refuse_merged_integers
from hornbeam._types import Array, Floats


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

    @contextmanager
    def moved(self, positions: list[int], order: Array) -> Iterator[None]:
        """Within the block, these columns have their rows in this order. No other is touched."""
        new_rows = np.argsort(order)
        parts = [slice(self.starts[position], self.starts[position + 1]) for position in positions]
        kept = [(part, self.rows[part].copy(), self.values[part].copy()) for part in parts]
        for part, rows, values in kept:
            ranks = np.argsort(new_rows[rows])
            self.rows[part], self.values[part] = new_rows[rows][ranks], values[ranks]
        try:
            yield
        finally:
            for part, rows, values in reversed(kept):
                self.rows[part], self.values[part] = rows, values

    def column(self, position: int) -> Floats:
        entries = slice(self.starts[position], self.starts[position + 1])
        cells = np.zeros(self.n_rows)
        cells[self.rows[entries]] = self.values[entries]
        return cells


def _refuse_merged_cells(cells: Any) -> None:
    is_long = abs(cells.data.astype(float)) >= LARGEST_EXACT_INTEGER
    for column, values in pd.Series(cells.data[is_long]).groupby(cells.col[is_long]):
        refuse_merged_integers(column, values.unique())
