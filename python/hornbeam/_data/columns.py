"""Choosing a training column's encoding."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hornbeam._core.types import Array, Floats
from hornbeam._data import remedies, values
from hornbeam._data.encoding import Encoding, marks_missing_level
from hornbeam._data.inference import kind_of_text
from hornbeam._data.spellings import doubtful_spellings, group_spellings, merged_spellings
from hornbeam._data.text import are_gaps, tidied
from hornbeam._data.values import LARGEST_EXACT_INTEGER, Level, as_level

EMPTY = Encoding("number", was_empty=True)


def learn(
    name: Hashable, column: pd.Series[Any], is_factor: bool, left_out: pd.Series[Any] | None = None
) -> tuple[Encoding, Floats]:
    """The encoding, and the encoded column. `is_factor` says that the user declared it a factor.

    `left_out` is the same column in the rows that the fit skips.
    """
    column = values.plain(column)
    is_category = isinstance(column.dtype, pd.CategoricalDtype)
    if is_category and column.dtype.ordered:  # type: ignore[union-attr]
        return _learn_ordered(name, column)
    if not is_factor and (kind := values.kind_of_dtype(name, column)):
        floats = values.as_floats(kind, column)
        if column.dtype.kind in "iu" and (is_long := abs(floats) >= LARGEST_EXACT_INTEGER).any():
            values.refuse_merged_integers(name, column[is_long].unique())
        return EMPTY if np.isnan(floats).all() else Encoding(kind), floats

    codes, distinct = values.factorize(name, column)
    if is_factor or is_category:
        encoding, floats = _numbered(Encoding("factor"), _as_levels(distinct, is_category))
    elif not distinct:
        encoding, floats = EMPTY, np.empty(0)
    else:
        encoding, floats = _learn_values(name, distinct, np.bincount(codes + 1), left_out)
    return encoding, values.expand(floats, codes)


def _learn_ordered(name: Hashable, column: pd.Series[Any]) -> tuple[Encoding, Floats]:
    encoding = Encoding("ordered", tuple(dict.fromkeys(map(as_level, column.cat.categories))))
    ranks = encoding.encode(name, column)
    present = ranks[~np.isnan(ranks)]
    # A new level should follow the heavier child, but no one rank is on that side of every
    # threshold. The median rank is there most often.
    median = np.quantile(present, 0.5, method="lower") if len(present) else math.nan
    return replace(encoding, new_code=float(median)), ranks


def _learn_values(
    name: Hashable, distinct: list[Any], counts: Array, left_out: pd.Series[Any] | None
) -> tuple[Encoding, Floats]:
    """`counts` has the number of missing rows first, and then that of each distinct value."""
    kind = values.kind_of_values(distinct)
    if was_text := kind == "factor":
        has_gaps = left_out is not None and are_gaps(tidied(left_out.dropna().unique())).any()
        kind = kind_of_text(name, distinct, counts[1:], bool(has_gaps))
    if kind == "factor":
        return _learn_factor(name, distinct, counts)
    floats = values.values_as_floats(kind, distinct)
    if kind == "number":
        long = np.flatnonzero(abs(floats) >= LARGEST_EXACT_INTEGER)
        values.refuse_merged_integers(name, (distinct[position] for position in long))
    gaps = tuple(str(distinct[position]) for position in np.flatnonzero(np.isnan(floats)))
    return Encoding(kind, was_text=was_text, gaps=gaps), floats


def _learn_factor(name: Hashable, distinct: list[Any], counts: Array) -> tuple[Encoding, Floats]:
    gaps = gap_levels(distinct, has_missing=counts[0] > 0)
    groups = group_spellings(value for value in distinct if value not in gaps)
    if doubtful := doubtful_spellings(groups):
        raise remedies.respelled(name, doubtful)
    merged = merged_spellings(groups, distinct, counts[1:])
    levels = [
        None if level in gaps else merged.get(level, level)  # type: ignore[arg-type]
        for level in _as_levels(distinct, is_category=False)
    ]
    encoding = Encoding("factor", merges_spellings=True, gaps=gaps, spellings=(*merged.items(),))
    return _numbered(encoding, levels)


def gap_levels(distinct: list[Any], has_missing: bool) -> tuple[str, ...]:
    """The texts that stand for a missing value in a factor.

    Blanks do. A mark such as "?" does if it is the column's only way to say so: where there are
    two, or signs such as "+", they stay levels, so that the model can still tell them apart.
    """
    marks = [value for value in distinct if value != "" and marks_missing_level(value)]
    blanks = [mark for mark in marks if mark.isspace()]
    n_ways = len(group_spellings(mark for mark in marks if not mark.isspace()))
    if n_ways != 1 or has_missing or blanks:
        return tuple(blanks)
    has_signs = any(not any(map(str.isalnum, str(v))) for v in distinct if v not in marks)
    return () if has_signs else tuple(marks)


def _as_levels(distinct: list[Any], is_category: bool) -> list[Level]:
    """read_csv reads a long file in parts, and so may give one column both 12 and "12"."""
    levels = [as_level(value) for value in distinct]
    if is_category or all(isinstance(level, str) for level in levels):
        return levels
    texts = {level for level in levels if isinstance(level, str)}
    return [str(level) if str(level) in texts else level for level in levels]


def _numbered(encoding: Encoding, levels: Sequence[Level | None]) -> tuple[Encoding, Floats]:
    """Levels are numbered as they first appear, so that no result depends on their spelling."""
    index_of: dict[Level, int] = {}
    indices = [np.nan if v is None else index_of.setdefault(v, len(index_of)) for v in levels]
    return encoding.with_levels(tuple(index_of)), np.array(indices, dtype=float)
