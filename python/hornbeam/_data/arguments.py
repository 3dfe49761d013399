"""Arguments that hold one value per row, or name a column that does."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import DataConversionWarning

from hornbeam._core import checks
from hornbeam._core.messages import count_of, listing, warn
from hornbeam._core.types import Array, Floats
from hornbeam._data.empty_rows import find_empty_rows, padded_labels, padded_values
from hornbeam._data.frames import as_series
from hornbeam._data.headers import find_labels, misreading
from hornbeam._data.labels import Values, as_numbers
from hornbeam._data.table import Table, as_table, labels_of


@dataclass(frozen=True)
class Arguments:
    """A table with its labels, weights and groups, lined up row by row.

    A row whose every cell is empty has weight 0, and another row's label and group.
    """

    table: Table
    """As it was given."""
    named: list[int]
    """The positions of its columns that served as y, weights or groups."""
    y: Values
    weights: Floats
    groups: Array | None
    is_empty: Array | None
    """None if no row is."""

    @classmethod
    def read(
        cls, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, suffix: str = ""
    ) -> Arguments:
        """`suffix` ends the arguments' names."""
        table = as_table(X)
        labels = read_values(table, f"y{suffix}", y)
        named = [_position(table, name) for name in (y, sample_weight, groups)]
        if named[0] is None:
            named[0] = _column_that_is(table, labels)
        is_empty = find_empty_rows(table, labels)
        weights = read_weights(table, sample_weight, f"sample_weight{suffix}", is_empty)
        if groups is not None:
            groups = padded_values(read_column(table, "groups", groups), is_empty).to_numpy()
        positions = [position for position in named if position is not None]
        return cls(table, positions, padded_labels(labels, is_empty), weights, groups, is_empty)

    @property
    def features(self) -> Table:
        """The table without the named columns."""
        if not (self.named and isinstance(self.table, pd.DataFrame)):
            return self.table
        return self.table.drop(columns=self.table.columns[self.named])

    @property
    def y_series(self) -> pd.Series[Any]:
        return self.y if isinstance(self.y, pd.Series) else pd.Series(self.y, copy=False)

    def without_empty_rows(self) -> Arguments:
        if self.is_empty is None:
            return self
        kept = ~self.is_empty
        return replace(
            self,
            table=self.table[kept],
            y=self.y[kept],
            weights=self.weights[kept],
            groups=None if self.groups is None else self.groups[kept],
            is_empty=None,
        )


def _position(table: Table, name: Any) -> int | None:
    return find_labels(labels_of(table) or (), [name])[0] if isinstance(name, str) else None


def _column_that_is(table: Table, y: Values) -> int | None:
    """In `fit(table, table["y"])`, the series stands for its name."""
    if not (isinstance(y, pd.Series) and isinstance(table, pd.DataFrame)) or y.name is None:
        return None
    if y.name not in table.columns or not isinstance(at := table.columns.get_loc(y.name), int):
        return None
    column = table.iloc[:, at].array
    if column.dtype != y.dtype:
        column, y = column.astype(object), y.astype(object)
    return at if pd.Series(column, y.index, copy=False).equals(y) else None


def read_column(table: Table, name: str, values: Any) -> pd.Series[Any]:
    """One value per row of `table`, from the name of a column or from the values themselves."""
    column = read_values(table, name, values)
    return column if isinstance(column, pd.Series) else pd.Series(column, copy=False)


def read_values(table: Table, name: str, values: Any) -> Values:
    """As `read_column`, but an array of numbers stays bare: pandas would slow a small fit."""
    if isinstance(values, str):
        if not isinstance(table, pd.DataFrame):
            raise TypeError(f"{name}={values!r} names a column, but X is not a DataFrame.")
        if (position := _position(table, values)) is None:
            raise ValueError(
                f"{name}={values!r} is not among X's columns: {listing(table.columns, 10)}."
                + misreading(list(table.columns), [values])
            )
        return table.iloc[:, position]

    is_indexed = isinstance(values, pd.Series | pd.DataFrame)
    if not is_indexed and not isinstance(values, pd.Index | pd.api.extensions.ExtensionArray):
        series = None if isinstance(values, np.ndarray | list) else as_series(values)
        values = _as_array(values) if series is None else series
    if values.ndim == 2 and values.shape[1] == 1:
        if name == "y":
            warn(
                "A column-vector y was passed when a 1d array was expected.", DataConversionWarning
            )
        values = values.iloc[:, 0] if is_indexed else values[:, 0]
    if values.shape != (len(table),):
        raise ValueError(
            f"{name} must hold one value for each of X's {len(table)} rows, or name a column, "
            f"but its shape is {values.shape}."
        )
    if is_indexed and isinstance(table, pd.DataFrame):
        _refuse_reordered(name, table.index, values.index)
    is_bare = isinstance(values, np.ndarray) and values.dtype.kind in "biuf"
    return values if is_bare else pd.Series(values, copy=False)


def _as_array(values: Any) -> Array:
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        return np.array(values.tolist(), dtype=object)
    array = np.asarray(values)
    if array.dtype.kind == "U" and not isinstance(values, np.ndarray):
        # NumPy has turned any NaN or number in this list into text.
        return np.asarray(values, dtype=object)
    if array.dtype.kind == "T" or array.dtype == np.longdouble:
        # pandas has no columns of these types.
        return array.astype(object if array.dtype.kind == "T" else float)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _refuse_reordered(name: str, of_table: pd.Index[Any], of_values: pd.Index[Any]) -> None:
    if not of_table.equals(of_values) and of_table.isin(of_values).all():
        raise ValueError(
            f"X and {name} have the same index in a different order, so their rows may not match. "
            f"Pass {name}.loc[X.index] to match by index, or {name}.to_numpy() by position."
        )


def read_weights(
    table: Table, sample_weight: Any, name: str = "sample_weight", is_empty: Array | None = None
) -> Floats:
    if sample_weight is None:
        return np.broadcast_to(1.0, len(table)) if is_empty is None else 1.0 - is_empty
    if checks.is_number(sample_weight):
        sample_weight = np.full(len(table), sample_weight)
    weights = as_numbers(name, padded_values(read_values(table, name, sample_weight), is_empty))
    if is_empty is not None:
        weights[is_empty] = 0
    if n_negative := int((weights < 0).sum()):
        raise ValueError(
            f"{name} is negative in {count_of(n_negative, 'row')}. Use 0 to leave a row out."
        )
    return weights
