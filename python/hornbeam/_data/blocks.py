"""Handing a table's columns to the core, without copying those that are plain numbers."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from hornbeam._core.types import Array, Cells, Floats
from hornbeam._data.cells import with_columns
from hornbeam._data.remedies import ColumnError, raise_together
from hornbeam._data.sparse import Sparse
from hornbeam._data.table import Table, as_native, column_at, is_numeric

type Convert = Callable[[int, pd.Series[Any]], Floats]

# Taking columns one by one copies nothing, but costs pandas some microseconds for each. Beyond this
# many, copying them in blocks is faster.
_MOST_SEPARATE_COLUMNS = 100


def cells_of(
    table: Table,
    positions: list[int],
    special: Iterable[int],
    convert: Convert,
    needs_converting: Callable[[Array], bool] = lambda _: False,
) -> Cells:
    """`convert` gets the `special` features, those that are not plain numbers, and those in a
    block that `needs_converting`. If it refuses several columns, one error names them all."""
    special, errors = set(special), []

    def converted(feature: int, column: pd.Series[Any]) -> Floats:
        try:
            return convert(feature, column)
        except ColumnError as error:
            errors.append(error)
            return np.zeros(len(column))

    is_whole = len(positions) == table.shape[1]
    if isinstance(table, Sparse):
        cells = Cells([table if is_whole else Sparse(table.csc[:, positions])])
        if special:
            columns = {f: converted(f, column_at(table, positions[f])) for f in sorted(special)}
            cells = with_columns(cells, columns)
    elif isinstance(table, pd.DataFrame):
        cells = _cells_of_frame(table, positions, special, converted, needs_converting)
    elif is_numeric(table.dtype) and not special and not needs_converting(table):
        cells = Cells([as_native(table if is_whole else table[:, positions])])
    else:
        dtype = object if table.dtype.kind in "OSUT" else table.dtype.newbyteorder("=")
        frame = pd.DataFrame(table.astype(dtype, copy=False), dtype=dtype, copy=False)
        cells = _cells_of_frame(frame, positions, special, converted, needs_converting)
    raise_together(errors)
    return cells


def _cells_of_frame(
    table: pd.DataFrame,
    positions: list[int],
    special: set[int],
    convert: Convert,
    needs_converting: Callable[[Array], bool],
) -> Cells:
    dtypes, labels = table.dtypes.tolist(), table.columns.tolist()
    is_plain = [f not in special and is_numeric(dtypes[at]) for f, at in enumerate(positions)]
    matrices: list[Any] = []
    order: list[int] = []
    if len(positions) > _MOST_SEPARATE_COLUMNS:
        by_dtype: dict[object, list[int]] = {}
        for feature, position in enumerate(positions):
            if is_plain[feature]:
                by_dtype.setdefault(dtypes[position], []).append(feature)
        for features in by_dtype.values():
            block = table.iloc[:, [positions[f] for f in features]].to_numpy()
            if not needs_converting(block):
                matrices.append(as_native(block))
                order.extend(features)
    in_blocks = set(order)
    for feature, position in enumerate(positions):
        if feature not in in_blocks:
            label = labels[position]
            column = table[label] if type(label) is str else table.iloc[:, position]
            if not is_plain[feature] or needs_converting(values := column.to_numpy()):
                values = convert(feature, column)
            matrices.append(as_native(values[:, np.newaxis]))
            order.append(feature)
    return Cells(matrices, order)
