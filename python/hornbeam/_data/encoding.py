"""How one column becomes numbers: what its fit decided, applied to any later table."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from hornbeam._core.messages import listing, warn
from hornbeam._core.types import Floats
from hornbeam._data import remedies, values
from hornbeam._data.spellings import doubtful_spellings, group_spellings, spelling_key
from hornbeam._data.text import PANDAS_GAPS, are_gaps, is_gap_mark, tidied, to_numbers
from hornbeam._data.values import Kind, Level, as_level


class NewLevelWarning(UserWarning):
    """A column has a level that the model never saw, or its first missing value."""


@dataclass(frozen=True)
class Encoding:
    kind: Kind
    levels: tuple[Level, ...] = ()
    merges_spellings: bool = False
    """False for a factor that the user declared, whose levels stay as given."""
    new_code: float = field(default=math.nan, compare=False)
    """What a level that is not among `levels` becomes."""
    was_text: bool = field(default=False, compare=False)
    """Whether the training column's numbers, dates or durations were parsed from text."""
    was_empty: bool = field(default=False, compare=False)
    """Whether it had no value at all, and so no kind."""
    gaps: tuple[str, ...] = field(default=(), compare=False)
    """The texts in it that were taken for missing values."""
    spellings: tuple[tuple[str, str], ...] = field(default=(), compare=False)
    """Each text in it that was merged into a level, with that level."""

    @property
    def is_plain(self) -> bool:
        """Whether the column held plain numbers, and so needs no stored encoding."""
        return self.kind == "number" and not (self.was_text or self.was_empty)

    def with_levels(self, levels: tuple[Level, ...]) -> Encoding:
        """A new level gets the code after the last one's. No split lists that code, so it follows
        the heavier child."""
        return replace(self, levels=levels, new_code=float(len(levels)))

    def encode(self, name: Hashable, column: pd.Series[Any]) -> Floats:
        column = values.plain(column)
        if values.kind_of_dtype(name, column) == self.kind:
            return values.as_floats(self.kind, column)
        codes, distinct = values.factorize(name, column)
        if self.kind in ("ordered", "factor") or self.was_empty:
            return values.expand(self._indices(name, distinct), codes)
        floats = values.values_as_floats(self.kind, distinct) if distinct else np.empty(0)
        unread = tidied(distinct[position] for position in np.flatnonzero(np.isnan(floats)))
        if len(odd := unread[~are_gaps(unread)]):
            raise remedies.changed(name, self.kind, odd, tidied(distinct))
        return values.expand(floats, codes)

    def decode(self, numbers: Floats) -> list[Any]:
        """The values that encoded numbers stand for. Dates come back in UTC, without a zone."""
        if self.levels:
            return [None if np.isnan(index) else self.levels[int(index)] for index in numbers]
        if self.kind not in ("date", "duration"):
            return list(numbers)
        spans = np.round(numbers * 1e6).astype("m8[us]")
        return pd.Series(np.datetime64(0, "us") + spans if self.kind == "date" else spans).tolist()

    def sorted_levels(self, indices: Iterable[int]) -> list[Level]:
        return sorted((self.levels[index] for index in indices), key=values.sort_key)

    @cached_property
    def _index_of(self) -> dict[Level, int]:
        return {level: index for index, level in enumerate(self.levels)}

    @cached_property
    def _spellings_of(self) -> dict[str, list[str]]:
        return group_spellings(self.levels)

    @cached_property
    def _texts_of_number(self) -> dict[Level, list[Level]]:
        """For each number, the text levels that spell it. A later file that holds only such levels
        is read as numbers."""
        texts = [level for level in self.levels if isinstance(level, str)]
        by_number = defaultdict(list)
        for text, number in zip(texts, _numbers_in(texts), strict=True):
            if number is not None:
                by_number[number].append(text)
        return dict(by_number)  # type: ignore[arg-type]

    def _indices(self, name: Hashable, distinct: list[Any]) -> Floats:
        given = [as_level(value) for value in distinct]
        indices = np.array([self._index_of.get(level, np.nan) for level in given], dtype=float)
        if not len(unknown := np.flatnonzero(np.isnan(indices))):
            return indices
        meant = self._levels_meant(name, [given[position] for position in unknown])
        indices[unknown] = [
            np.nan if level is None else self._index_of.get(level, self.new_code) for level in meant
        ]
        if new := [level for level in meant if not (level is None or level in self._index_of)]:
            warn(
                f"Column {name!r} has levels that the model never saw: {listing(new)}. "
                + self._fate_of_new_levels(),
                NewLevelWarning,
            )
        return indices

    def _levels_meant(self, name: Hashable, unknown: list[Level]) -> list[Level | None]:
        """For values that are not levels as they stand: the level, None for a gap, or the value."""
        meant: list[Level | None] = []
        for value, number in zip(unknown, _numbers_in(unknown), strict=True):
            if not isinstance(value, str):
                matches: list[Any] = self._texts_of_number.get(value, [])
            elif number in self._index_of:
                matches = [number]
            else:
                matches = self._spellings_of.get(spelling_key(value), []) * self.merges_spellings
            if len(matches) > 1 or (matches and self._may_differ(value, matches[0])):
                raise remedies.ColumnError(
                    f"Column {name!r} has the level {value!r}, which the model knows as "
                    f"{listing(matches)}. Spell it as you did for the fit."
                )
            meant.append(matches[0] if matches else None if marks_missing_level(value) else value)
        return meant

    def _may_differ(self, value: Level, level: Level) -> bool:
        """Whether two spellings may be two levels, because their case could carry a meaning."""
        if not (isinstance(value, str) and isinstance(level, str)):
            return False
        if (value, level) in self.spellings:
            return False
        return bool(doubtful_spellings(self._spellings_of, {spelling_key(value): [level, value]}))

    def _fate_of_new_levels(self) -> str:
        if math.isnan(self.new_code):
            return "They are treated as missing."
        if self.kind == "ordered":
            return f"They are treated as the median level, {self.levels[int(self.new_code)]!r}."
        return "At each split they follow the heavier side."


NUMBER = Encoding("number")


def marks_missing_level(value: Any) -> bool:
    """Words such as "unknown" are proper levels, and so is an "NA" that read_csv did not see."""
    if not isinstance(value, str):
        return False
    text = value.strip()
    return is_gap_mark(text) or (text != value and text in PANDAS_GAPS)


def _numbers_in(levels: Iterable[Level]) -> list[Level | None]:
    """The number that each spells, if any. Integers stay exact at any length."""
    texts = tidied(levels)
    return [
        None if np.isnan(number) else int(text) if text.isdecimal() else as_level(number)
        for text, number in zip(texts, to_numbers(texts), strict=True)
    ]
