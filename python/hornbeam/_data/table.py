"""Accepting whatever the user passes as X."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from hornbeam._core.messages import listing
from hornbeam._core.types import Array
from hornbeam._data.frames import as_pandas
from hornbeam._data.sparse import Sparse
from hornbeam._data.values import LARGEST_EXACT_INTEGER
from hornbeam._native import MAX_COLUMNS

type Table = pd.DataFrame | Array | Sparse

_NATIVE_DTYPES = frozenset(map(np.dtype, ("f8", "f4", "i8", "i4", "u1")))


def as_table(X: Any) -> Table:
    """X as a frame with distinct column names, or as a matrix. It is not copied if it is one."""
    match X.shape if isinstance(X, np.ndarray) or issparse(X) else None:
        case (_, int(n_columns)) if n_columns > MAX_COLUMNS:
            raise ValueError(f"X has {n_columns} columns; the limit is {MAX_COLUMNS}.")
    if type(X) is np.ndarray and X.ndim == 2:
        return X
    if issparse(X) or isinstance(X, Sparse):
        return X if isinstance(X, Sparse) else Sparse(X)
    if not isinstance(X, pd.DataFrame | np.ndarray | list) and (frame := as_pandas(X)) is not None:
        X = frame
    if isinstance(X, pd.DataFrame):
        if not X.columns.is_unique:
            repeated = X.columns[X.columns.duplicated()].unique()
            raise ValueError(f"X has duplicate column names: {listing(repeated)}. Rename them.")
        return X
    matrix = _as_array(X)
    if matrix.ndim != 2:
        raise ValueError(
            f"X must be a table of rows and columns, but this {type(X).__name__} has "
            f"{matrix.ndim} dimensions. Reshape your data: pass a DataFrame, or use "
            "X.reshape(-1, 1) for one column and X.reshape(1, -1) for one row."
        )
    return matrix


def _as_array(X: Any) -> Array:
    if isinstance(X, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(X), np.nan if is_numeric(X.dtype) else None, X.data)  # type: ignore[arg-type]
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise ValueError("The rows of X differ in length; give each a cell per column.") from error
    # NumPy turns the numbers in a list into text if there is any text beside them.
    return np.asarray(X, dtype=object) if array.dtype.kind == "U" else array


def labels_of(table: Table) -> list[Hashable] | None:
    return list(table.columns.tolist()) if isinstance(table, pd.DataFrame) else None


def rows_at(table: Table, rows: Array) -> Table:
    return table.iloc[rows] if isinstance(table, pd.DataFrame) else table[rows]


def with_rows_moved(table: Table, positions: list[int], order: Array) -> Table:
    """A copy in which some columns have their rows in this order."""
    if isinstance(table, pd.DataFrame):
        frame = table.copy(deep=False)
        for position in positions:
            frame.isetitem(position, table.iloc[order, position].array)
        return frame
    matrix: Any = table.csc.tolil() if isinstance(table, Sparse) else table.copy()
    matrix[:, positions] = matrix[:, positions][order]
    return as_table(matrix)


def as_given(table: Table) -> Any:
    """In a form that other libraries take."""
    return table.csc.tocsr() if isinstance(table, Sparse) else table


def column_at(table: Table, position: int) -> pd.Series[Any]:
    if isinstance(table, pd.DataFrame):
        return table.iloc[:, position]
    if isinstance(table, Sparse):
        return pd.Series(table.column(position))
    return pd.Series(table[:, position], dtype=object if table.dtype.kind == "T" else None)


def is_numeric(dtype: object) -> bool:
    """Whether this is one of NumPy's own types for real numbers or booleans."""
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def has_long_integers(values: Array) -> bool:
    """Whether some may round to the same float."""
    if values.dtype.kind not in "iu" or values.dtype.itemsize < 8 or not values.size:
        return False
    return max(int(values.max()), -int(values.min())) > LARGEST_EXACT_INTEGER


def as_native(matrix: Array) -> Array:
    """A numeric matrix in a form that the core reads in place, at any stride."""
    if matrix.dtype in _NATIVE_DTYPES and matrix.flags.aligned:
        return matrix
    exact_types = (t for t in (np.uint8, np.float32) if np.can_cast(matrix.dtype, t))
    return matrix.astype(next(exact_types, np.float64))
