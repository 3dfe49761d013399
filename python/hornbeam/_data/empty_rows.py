"""Rows in which every cell is empty, as a spreadsheet leaves them. A fit or a score skips them."""

from typing import Any

import numpy as np
import pandas as pd

from hornbeam._core.types import Array
from hornbeam._data.labels import Values
from hornbeam._data.sparse import Sparse
from hornbeam._data.table import Table


def find_empty_rows(table: Table, y: Values) -> Array | None:
    """As a mask; None if no row is empty, or all are."""
    if isinstance(table, Sparse) or not (is_empty := _are_blank(y)).any():
        return None
    rows = np.flatnonzero(is_empty)
    suspects = table.iloc[rows] if isinstance(table, pd.DataFrame) else pd.DataFrame(table[rows])
    is_empty[rows] = np.all([_are_blank(column) for _, column in suspects.items()], axis=0)
    return is_empty if 0 < is_empty.sum() < len(is_empty) else None


def _are_blank(values: Values) -> Array:
    is_blank = np.array(pd.isna(values))
    if isinstance(values, pd.Series) and isinstance(values.dtype, pd.StringDtype):
        is_blank |= (values.str.strip() == "").to_numpy(bool, na_value=True)
    return is_blank


def padded_values(values: Any, is_empty: Array | None) -> Any:
    """With another row's value in each empty row, so that no check trips over it."""
    if is_empty is None:
        return values
    padded = values.take(np.where(is_empty, is_empty.argmin(), np.arange(len(is_empty))))
    return padded.set_axis(values.index) if isinstance(values, pd.Series) else padded


def padded_labels(y: Values, is_empty: Array | None) -> Values:
    """Labels padded in the same way, and given the type that read_csv would have chosen without the
    empty rows."""
    if is_empty is None:
        return y
    labels = pd.Series(padded_values(y, is_empty)).infer_objects()
    if isinstance(labels.dtype, pd.StringDtype) and not pd.Series(y)[is_empty].isna().all():
        numbers = pd.to_numeric(labels, errors="coerce")
        labels = labels if numbers.isna().any() else numbers
    is_whole = labels.dtype == float and (labels.abs() < 2**53).all() and (labels % 1 == 0).all()
    return labels.astype(int) if is_whole else labels
