"""Noticing that the target is also among the features."""

from typing import Any

import numpy as np
import pandas as pd

from hornbeam._core.messages import warn
from hornbeam._data.labels import Values
from hornbeam._data.schema import Schema
from hornbeam._data.sparse import Sparse
from hornbeam._data.table import Table, column_at

# In fewer rows, a column can equal the target by chance.
_FEWEST_ROWS = 10
_ROWS_TO_SCREEN = 16


def warn_of_leak(table: Table, y: Values, schema: Schema) -> None:
    if len(y) < _FEWEST_ROWS or len(schema.positions) == 1:
        return
    if (position := _leaking_column(table, y, schema.positions)) is None:
        return
    name = position if schema.labels is None else schema.labels[position]
    warn(
        f"The target {name!r} is also a feature, so the model will only copy it. "
        "Drop that column from X, or leave it out of features."
    )


def _leaking_column(table: Table, y: Values, positions: list[int]) -> int | None:
    for position in _suspects(table, y):
        column = column_at(table, position)
        if _are_equal(column, y).all() and position in positions and column.nunique() > 1:
            return position
    # np.log(table["y"]) and table["y"] == "yes" keep the column's name.
    if isinstance(y, pd.Series) and isinstance(table, pd.DataFrame) and isinstance(y.name, str):
        position = int(table.columns.get_indexer(pd.Index([y.name]))[0])
        if position in positions and _is_recoding(table.iloc[:, position], y):
            return position
    return None


def _suspects(table: Table, y: Values) -> list[int]:
    """The columns that agree with y in a few rows."""
    if isinstance(table, Sparse):
        if y.dtype.kind not in "biuf":
            return []
        totals = table.csc.sum(axis=0)
        is_alike = np.diff(table.starts) == np.count_nonzero(y)
        return list(np.flatnonzero(is_alike & np.isclose(totals, float(y.sum()))).tolist())
    rows = slice(None, None, max(1, len(y) // _ROWS_TO_SCREEN))
    cells = table.iloc[rows].to_numpy() if isinstance(table, pd.DataFrame) else table[rows]
    labels = np.asarray(y.array[rows] if isinstance(y, pd.Series) else y[rows])
    return list(np.flatnonzero(_are_equal(cells, labels[:, np.newaxis]).all(axis=0)).tolist())


def _are_equal(cells: Any, y: Any) -> Any:
    cells, y = np.asarray(cells), np.asarray(y)
    if cells.dtype.kind in "biuf" and y.dtype.kind in "biuf":
        return cells == y
    # A cell may be an array, or pandas' NA, and comparing those gives no plain answer.
    compare = np.frompyfunc(lambda cell, label: np.isscalar(cell) and cell == label, 2, 1)
    with np.errstate(invalid="ignore"):
        return compare(cells, y)


def _is_recoding(column: pd.Series[Any], y: pd.Series[Any]) -> bool:
    """Whether y follows from the column. A lagged target has its name too, but does not."""
    pairs = pd.DataFrame({"x": column.array, "y": y.array}).drop_duplicates()
    if not pairs["x"].is_unique or pairs["y"].nunique() < 2:
        return False
    if len(pairs) <= len(y) / 2:
        return True
    ordered = pairs.sort_values("x")["y"] if column.dtype.kind in "iuf" else None
    return ordered is not None and ordered.is_monotonic_increasing
