"""Polars, Arrow and other tables as pandas frames, so that there is one way to encode them."""

from typing import Any

import narwhals.stable.v2 as nw
import pandas as pd


def as_pandas(X: Any) -> pd.DataFrame | None:
    """None if X is not a table that narwhals knows."""
    if isinstance(frame := nw.from_native(X, pass_through=True), nw.LazyFrame):
        raise TypeError("X is a lazy table. Collect it first; for a Dask frame, see hornbeam.dask.")
    if not isinstance(frame, nw.DataFrame):
        return None
    if not frame.implementation.is_polars():
        return frame.to_pandas()
    # Polars' own conversion would need pyarrow.
    return pd.DataFrame({name: _polars_column(frame[name]) for name in frame.columns}, copy=False)


def _polars_column(column: nw.Series[Any]) -> Any:
    dtype = column.dtype
    if dtype == nw.Enum:
        return pd.Categorical(
            column.to_numpy(), column.cat.get_categories().to_list(), ordered=True
        )
    if dtype == nw.Categorical:
        return pd.Categorical(column.to_numpy())
    if dtype in (nw.List, nw.Array, nw.Struct):
        return pd.Series(column.to_list(), dtype=object)
    return column.to_numpy()
