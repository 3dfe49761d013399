"""Turning one pandas column into numbers, the same way at fit and at prediction."""

import datetime as dt
import decimal
import math
import numbers
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from hornbeam._data.text import find_respellings, refuse_disguised, spelling_key
from hornbeam._messages import listing, warn
from hornbeam._types import Array, Floats

type Kind = Literal["number", "date", "duration", "ordered", "factor"]
type Level = str | int | float

_KIND_OF_DTYPE: dict[str, Kind] = dict.fromkeys("biuf", "number") | {"M": "date", "m": "duration"}  # type: ignore[assignment]
_TYPES_OF_KIND: dict[Kind, tuple[type, ...]] = {
    "duration": (dt.timedelta, np.timedelta64, dt.time),
    "date": (dt.date, np.datetime64, pd.Period),
    "number": (numbers.Real, decimal.Decimal, np.bool_),
}


class NewLevelWarning(UserWarning):
    """A column has a level that the model never saw, or its first missing value."""


@dataclass(frozen=True)
class Encoding:
    """How a column's values become numbers."""

    kind: Kind
    levels: tuple[Level, ...] = ()
    refuses_respellings: bool = False
    new_code: float = field(default=math.nan, compare=False)
    """What a level that is not among `levels` becomes."""

    def encode(self, name: Hashable, column: pd.Series[Any]) -> Floats:
        column = _plain(column)
        if self.kind in ("ordered", "factor"):
            codes, values = _factorize(name, column)
            return _expand(self._indices(name, values), codes)
        kind, found = _inspect(name, column)
        if kind == self.kind and found is None:
            return _as_floats(kind, column)
        codes, values = found or _factorize(name, column)
        if odd := [value for value in values if _kind_of_value(value) != self.kind]:
            raise ValueError(
                f"Column {name!r} held {self.kind}s when the model was fitted, but now holds "
                f"{listing(odd)}. Convert it as you did for the fit."
            )
        return _expand(_values_as_floats(self.kind, values), codes)

    def decode(self, numbers: Floats) -> list[Any]:
        """The values that encoded numbers stand for. Dates come back in UTC, without a zone."""
        if self.levels:
            return [None if np.isnan(index) else self.levels[int(index)] for index in numbers]
        if self.kind not in ("date", "duration"):
            return list(numbers)
        spans = np.round(numbers * 1e6).astype("m8[us]")
        return pd.Series(np.datetime64(0, "us") + spans if self.kind == "date" else spans).tolist()

    @cached_property
    def _index_of(self) -> dict[Level, int]:
        return {level: index for index, level in enumerate(self.levels)}

    def _indices(self, name: Hashable, values: list[Any]) -> Floats:
        indices = np.array([self._index_of.get(as_level(v), np.nan) for v in values], dtype=float)
        if new := [values[position] for position in np.flatnonzero(np.isnan(indices))]:
            if self.refuses_respellings:
                known = {spelling_key(str(level)): level for level in self.levels}
                for value in new:
                    if isinstance(value, str) and spelling_key(value) in known:
                        raise ValueError(
                            f"Column {name!r} has the level {value!r}, which the model knows as "
                            f"{known[spelling_key(value)]!r}. Spell it as you did for the fit."
                        )
            warn(
                f"Column {name!r} has levels that the model never saw: {listing(new)}. "
                + self._fate_of_new_levels(),
                NewLevelWarning,
            )
            indices[np.isnan(indices)] = self.new_code
        return indices

    def _fate_of_new_levels(self) -> str:
        if math.isnan(self.new_code):
            return "They are treated as missing."
        if self.kind == "ordered":
            return f"They are treated as the median level, {self.levels[int(self.new_code)]!r}."
        return "At each split they follow the heavier side."


NUMBER = Encoding("number")


def factor(levels: tuple[Level, ...], refuses_respellings: bool) -> Encoding:
    """No split lists the code after the last level's, and unlisted ones take the heavier side."""
    return Encoding("factor", levels, refuses_respellings, float(len(levels)))


def learn(name: Hashable, column: pd.Series[Any], is_factor: bool) -> tuple[Encoding, Floats]:
    """Choose a training column's encoding, and apply it. `is_factor` is the user's word."""
    column = _plain(column)
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        encoding = Encoding("ordered", _levels(column.dtype.categories.tolist()))
        ranks = encoding.encode(name, column)
        present = ranks[~np.isnan(ranks)]
        # Thresholds leave no code that takes the heavier side of each. The median comes nearest.
        median = np.quantile(present, 0.5, method="lower") if len(present) else math.nan
        return replace(encoding, new_code=float(median)), ranks

    is_declared = is_factor or isinstance(column.dtype, pd.CategoricalDtype)
    kind, found = ("factor", None) if is_declared else _inspect(name, column)
    if kind != "factor":
        return Encoding(kind), Encoding(kind).encode(name, column)

    # Levels are numbered as they first appear, so that no result depends on their spelling.
    codes, values = found or _factorize(name, column)
    if not is_declared:
        refuse_disguised(name, values, np.bincount(codes + 1)[1:])
        if clash := find_respellings(values):
            raise ValueError(
                f"Column {name!r} has levels that differ only in spaces or case: {listing(clash)}. "
                "Clean it (with .str.strip().str.lower(), say), or list it in "
                "categorical_features if they really differ."
            )
    encoding = factor(_levels(values), refuses_respellings=not is_declared)
    return encoding, _expand(encoding._indices(name, values), codes)


def _plain(column: pd.Series[Any]) -> pd.Series[Any]:
    """The column with NumPy's or pandas' own type for Arrow's dictionaries, dates and durations."""
    dtype = column.dtype
    if isinstance(dtype, pd.ArrowDtype) and (
        dtype.kind in "mM" or hasattr(dtype.pyarrow_dtype, "ordered")
    ):
        return pd.Series(column.array.__arrow_array__().to_pandas())
    return column


def _inspect(name: Hashable, column: pd.Series[Any]) -> tuple[Kind, tuple[Array, list[Any]] | None]:
    """The column's kind, and its distinct values if its dtype alone does not tell."""
    if column.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: take the real part of column {name!r}.")
    if kind := _KIND_OF_DTYPE.get(column.dtype.kind):
        return kind, None
    codes, values = _factorize(name, column)
    kinds = {_kind_of_value(value) for value in {type(v): v for v in values}.values()}
    return ("factor" if len(kinds) > 1 else next(iter(kinds), "number")), (codes, values)


def _kind_of_value(value: object) -> Kind:
    return next((k for k, types in _TYPES_OF_KIND.items() if isinstance(value, types)), "factor")


def _factorize(name: Hashable, column: pd.Series[Any]) -> tuple[Array, list[Any]]:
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


def _expand(by_code: Floats, codes: Array) -> Floats:
    """Each row's value. The code of a missing row is -1, which picks the NaN at the end."""
    expanded: Floats = np.append(by_code, np.nan)[codes]
    return expanded


def _values_as_floats(kind: Kind, values: list[Any]) -> Floats:
    if kind == "date":
        starts = [v.start_time if isinstance(v, pd.Period) else v for v in values]
        return _as_floats(kind, pd.Series(pd.to_datetime(starts, utc=True)))
    if kind == "duration":
        spans = [v.isoformat() if isinstance(v, dt.time) else v for v in values]
        return _as_floats(kind, pd.Series(pd.to_timedelta(spans)))
    return np.array(values, dtype=float)


def _as_floats(kind: Kind, column: pd.Series[Any]) -> Floats:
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


def _levels(values: list[Any]) -> tuple[Level, ...]:
    return tuple(dict.fromkeys(map(as_level, values)))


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
