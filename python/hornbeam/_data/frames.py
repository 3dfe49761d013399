"""Polars, Arrow and other tables as pandas frames, so that there is one way to encode them."""

from typing import Any

import narwhals.stable.v2 as nw
import pandas as pd

# Beside a missing value these would become floats, which cannot tell long integers apart.
_NULLABLE_INTEGERS = {"int64": pd.Int64Dtype(), "uint64": pd.UInt64Dtype()}


def as_pandas(X: Any) -> pd.DataFrame | None:
    """None if X is not a table that narwhals knows, or one that speaks Arrow's protocol."""
    if isinstance(frame := nw.from_native(X, pass_through=True), nw.LazyFrame):
        raise TypeError("X is a lazy table. Collect it first; for a Dask frame, see hornbeam.dask.")
    if not isinstance(frame, nw.DataFrame):
        if not (hasattr(X, "__arrow_c_stream__") and hasattr(X, "schema")):
            return None
        frame = nw.from_arrow(X, backend="pyarrow")
    if frame.implementation.is_pyarrow():
        return _from_arrow(frame.to_native())
    if not frame.implementation.is_polars():
        return frame.to_pandas()
    # Polars' own conversion would need pyarrow.
    return pd.DataFrame({name: _polars_column(frame[name]) for name in frame.columns}, copy=False)


def _from_arrow(table: Any) -> pd.DataFrame:
    """A pandas index that was stored with a name becomes a column. One without a name only numbered
    the rows, and is dropped."""
    unnamed = [name for name in table.column_names if name.startswith("__index_level_")]
    frame: pd.DataFrame = table.drop_columns(unnamed).to_pandas(
        ignore_metadata=True, types_mapper=lambda dtype: _NULLABLE_INTEGERS.get(str(dtype))
    )
    return frame


def as_series(values: Any) -> pd.Series[Any] | None:
    """None unless `values` is a Polars series."""
    column = nw.from_native(values, series_only=True, pass_through=True)
    if not (isinstance(column, nw.Series) and column.implementation.is_polars()):
        return None
    return pd.Series(_polars_column(column), name=column.name, copy=False)


def _polars_column(column: nw.Series[Any]) -> Any:
    dtype = column.dtype
    if dtype == nw.Enum:
        return pd.Categorical(
            column.to_numpy(), column.cat.get_categories().to_list(), ordered=True
        )
    if dtype == nw.Categorical:
        return pd.Categorical(column.to_numpy())
    if dtype in (nw.List, nw.Array, nw.Struct, nw.Int128, nw.UInt128):
        return pd.Series(column.to_list(), dtype=object)
    if dtype in (nw.Int64, nw.UInt64) and column.null_count():
        return pd.arrays.IntegerArray(column.fill_null(0).to_numpy(), column.is_null().to_numpy())
    return column.to_numpy()
