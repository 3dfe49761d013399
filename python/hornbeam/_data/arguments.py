"""Arguments that hold one value per row, or name a column that does."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import DataConversionWarning

from hornbeam import _checks
from hornbeam._data.labels import Values, as_numbers
from hornbeam._data.table import Table
from hornbeam._data.text import misreading
from hornbeam._messages import count_of, listing, warn
from hornbeam._types import Array, Floats


def read_column(table: Table, name: str, values: Any) -> pd.Series[Any]:
    """One value per row of `table`, from the name of a column or from the values themselves."""
    column = read_values(table, name, values)
    return column if isinstance(column, pd.Series) else pd.Series(column, copy=False)


def read_values(table: Table, name: str, values: Any) -> Values:
    """As `read_column`, but an array of numbers stays bare: pandas would slow a small fit."""
    if isinstance(values, str):
        if not isinstance(table, pd.DataFrame):
            raise TypeError(f"{name}={values!r} names a column, but X is not a DataFrame.")
        if values not in table.columns:
            raise ValueError(
                f"{name}={values!r} is not among X's columns: {listing(table.columns, 10)}."
                + misreading(list(table.columns), [values])
            )
        return table[values]

    is_indexed = isinstance(values, pd.Series | pd.DataFrame)
    if not is_indexed and not isinstance(values, pd.Index | pd.api.extensions.ExtensionArray):
        values = _as_array(values)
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
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _refuse_reordered(name: str, of_table: pd.Index[Any], of_values: pd.Index[Any]) -> None:
    if not of_table.equals(of_values) and of_table.isin(of_values).all():
        raise ValueError(
            f"X and {name} have the same index in a different order, so their rows may not match. "
            f"Pass {name}.loc[X.index] to match by index, or {name}.to_numpy() by position."
        )


def without_named(table: Table, arguments: list[Any]) -> Table:
    names = [argument for argument in arguments if isinstance(argument, str)]
    if names and isinstance(table, pd.DataFrame):
        return table.drop(columns=names, errors="ignore")
    return table


def read_weights(table: Table, sample_weight: Any, name: str = "sample_weight") -> Floats:
    if sample_weight is None:
        return np.broadcast_to(1.0, len(table))
    if _checks.is_number(sample_weight):
        sample_weight = np.full(len(table), sample_weight)
    weights = as_numbers(name, read_values(table, name, sample_weight))
    if n_negative := int((weights < 0).sum()):
        raise ValueError(
            f"{name} is negative in {count_of(n_negative, 'row')}. Use 0 to leave a row out."
        )
    return weights
