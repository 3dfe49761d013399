"""Typed cells as plain floats or plain levels, whichever library or resolution they came in."""

import datetime as dt
import decimal
import numbers
from collections.abc import Hashable, Iterable
from typing import Any, Literal

import numpy as np
import pandas as pd

from hornbeam._core.types import Array, Floats
from hornbeam._data import remedies
from hornbeam._data.text import tidied, to_dates, to_durations, to_numbers

type Kind = Literal["number", "date", "duration", "ordered", "factor"]
type Level = str | int | float

LARGEST_EXACT_INTEGER = 2**53

_KIND_OF_DTYPE: dict[str, Kind] = dict.fromkeys("biuf", "number") | {"M": "date", "m": "duration"}  # type: ignore[assignment]
_TYPES_OF_KIND: dict[Kind, tuple[type, ...]] = {
    "duration": (dt.timedelta, np.timedelta64, dt.time),
    "date": (dt.date, np.datetime64, pd.Period),
    "number": (numbers.Real, decimal.Decimal, np.bool_),
}


def plain(column: pd.Series[Any]) -> pd.Series[Any]:
    """The column with NumPy's or pandas' own type for Arrow's dictionaries, dates and durations."""
    dtype = column.dtype
    if isinstance(dtype, pd.ArrowDtype) and (
        dtype.kind in "mM" or hasattr(dtype.pyarrow_dtype, "ordered")
    ):
        return pd.Series(column.array.__arrow_array__().to_pandas())
    return column


def kind_of_dtype(name: Hashable, column: pd.Series[Any]) -> Kind | None:
    """None if only the values can tell."""
    if column.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: take the real part of column {name!r}.")
    return _KIND_OF_DTYPE.get(column.dtype.kind)


def kind_of_values(values: list[Any]) -> Kind:
    """Text, and any mix of kinds, is "factor"."""
    kinds = {_kind_of_value(value) for value in {type(v): v for v in values}.values()}
    return kinds.pop() if len(kinds) == 1 else "factor"


def _kind_of_value(value: object) -> Kind:
    return next((k for k, types in _TYPES_OF_KIND.items() if isinstance(value, types)), "factor")


def factorize(name: Hashable, column: pd.Series[Any]) -> tuple[Array, list[Any]]:
    """Each row's position among the distinct values, or -1; and those, as they first appear."""
    if isinstance(array := column.array, pd.Categorical):
        # The same as below, several times faster.
        codes, present = pd.factorize(array.codes)
        is_level = present >= 0
        codes = codes if is_level.all() else np.where(is_level, is_level.cumsum() - 1, -1)[codes]
        levels = array.categories.tolist()
        return codes, [levels[index] for index in present[is_level].tolist()]
    try:
        codes, values = pd.factorize(column)
    except (TypeError, NotImplementedError) as error:
        raise TypeError(
            f"Column {name!r} holds lists, dicts or the like. Each cell of the X argument must be "
            "a string, a number or a date; unpack the column or leave it out with features=."
        ) from error
    return codes, values.tolist()


def expand(by_code: Floats, codes: Array) -> Floats:
    """Each row's value. The code of a missing row is -1, which picks the NaN at the end."""
    expanded: Floats = np.append(by_code, np.nan)[codes]
    return expanded


def values_as_floats(kind: Kind, values: list[Any]) -> Floats:
    """Text is parsed, and is NaN where it cannot be."""
    if kind_of_values(values) != kind:
        if kind == "number":
            return to_numbers(tidied(values))
        return as_floats(kind, (to_dates if kind == "date" else to_durations)(tidied(values)))
    if kind == "date":
        starts = [v.start_time if isinstance(v, pd.Period) else v for v in values]
        return as_floats(kind, pd.Series(pd.to_datetime(starts, utc=True)))
    if kind == "duration":
        spans = [v.isoformat() if isinstance(v, dt.time) else v for v in values]
        return as_floats(kind, pd.Series(pd.to_timedelta(spans)))
    return np.array(values, dtype=float)


def as_floats(kind: Kind, column: pd.Series[Any]) -> Floats:
    """Numbers as they are, durations in seconds, and dates in seconds since 1970 in UTC."""
    if kind == "number":
        return column.to_numpy(dtype=float, na_value=np.nan)
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        column = column.dt.tz_convert(None)
    ticks = column.to_numpy()
    # Converting whole seconds apart gives one result whatever the column's resolution.
    whole = ticks.astype(f"{ticks.dtype.kind}8[s]")
    seconds: Floats = whole.astype(np.int64) + (ticks - whole) / np.timedelta64(1, "s")
    return seconds


def refuse_merged_integers(name: Hashable, values: Iterable[Any]) -> None:
    """Raise if two of these distinct values are integers that round to one float."""
    seen: dict[float, int] = {}
    for value in values:
        if (text := str(value).strip()).removeprefix("-").isdecimal():
            integer = int(text)
            if (first := seen.setdefault(float(text), integer)) != integer:
                raise remedies.too_long(name, [first, integer])


def as_level(value: Any) -> Level:
    """One plain form for all the ways in which a column can hold the same level."""
    if type(value) is str:
        return value
    if isinstance(value, bool | np.bool_):
        return bool(value)
    kind = _kind_of_value(value)
    if kind == "number":
        is_whole = isinstance(value, numbers.Integral) or float(value).is_integer()
        return int(value) if is_whole else float(value)
    if kind == "date" and not isinstance(value, pd.Period):
        return str(pd.to_datetime(value, utc=True).tz_convert(None))
    return str(pd.Timedelta(value) if isinstance(value, dt.timedelta | np.timedelta64) else value)


def sort_key(level: Level) -> tuple[bool, Level]:
    """Numbers first, and then text."""
    return isinstance(level, str), level
