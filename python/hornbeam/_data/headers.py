"""Finding columns by their names."""

from collections.abc import Container, Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hornbeam._core.checks import is_integer
from hornbeam._core.messages import listing
from hornbeam._data.spellings import group_spellings, spelling_key

_SEPARATORS = ";\t|,"


def find_labels(
    labels: Sequence[Hashable], wanted: Iterable[Any], taken: Container[Hashable] = ()
) -> list[int | None]:
    """Each wanted name's position, or that of the only label that differs in spaces or case.

    A label that is `taken` names another column, and so stands for none but itself.
    """
    position_of = {label: position for position, label in enumerate(labels)}
    names = list(wanted)
    found = [position_of.get(name) if isinstance(name, Hashable) else None for name in names]
    if absent := [i for i, name in enumerate(names) if found[i] is None and isinstance(name, str)]:
        groups = group_spellings(label for label in labels if label not in taken)
        for place in absent:
            near = groups.get(spelling_key(names[place]), [])
            found[place] = position_of[near[0]] if len(near) == 1 else None
    return found


def select(
    setting: str, wanted: Any, labels: Sequence[Hashable] | None, n_columns: int
) -> list[int]:
    """The columns that a setting picks by name, by position or by a mask, in the table's order."""
    if isinstance(wanted, str) or not isinstance(wanted, Iterable):
        raise TypeError(f"{setting} must be a list of columns, such as [{wanted!r}].")
    items = list(wanted)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != n_columns:
            raise ValueError(f"{setting} is a mask of {len(items)} for {n_columns} columns.")
        return [position for position, is_wanted in enumerate(items) if is_wanted]
    return sorted(set(positions_of(setting, items, labels, n_columns)))


def positions_of(
    setting: str, items: list[Any], labels: Sequence[Hashable] | None, n_columns: int
) -> list[int]:
    """Integers are positions, unless some label is one."""
    found = find_labels(labels or (), items)
    one_of_each_type = {type(label): label for label in labels or ()}.values()
    if None in found and not any(map(is_integer, one_of_each_type)):
        found = [
            int(item) if at is None and is_integer(item) and 0 <= item < n_columns else at
            for item, at in zip(items, found, strict=True)
        ]
    if unknown := [item for item, at in zip(items, found, strict=True) if at is None]:
        offered = listing(labels, most=10) if labels else f"numbered 0 to {n_columns - 1}"
        raise ValueError(
            f"{setting} names {listing(unknown)}, but the features of X are {offered}."
            + misreading(labels or (), unknown)
        )
    return found  # type: ignore[return-value]


def is_unnamed(label: object) -> bool:
    """Whether read_csv made this label up for an empty cell of the header."""
    return isinstance(label, str) and label.removeprefix("Unnamed: ").isdigit() and label[0] == "U"


def holds_no_data(table: pd.DataFrame, position: int) -> bool:
    """Whether an unnamed column is empty, as a trailing comma leaves it, or holds the row numbers
    that to_csv writes."""
    column = table.iloc[:, position].dropna()
    if position == 0 and column.dtype.kind in "iuf" and len(column) == len(table):
        return column.is_unique and not (column % 1).any()
    return all(isinstance(cell, str) and not cell.strip() for cell in column)


def refuse_unsplit(table: pd.DataFrame, positions: list[int]) -> None:
    """Raise if the only feature holds whole lines, because the file was read with a wrong
    separator."""
    if len(positions) == 1 and isinstance(label := table.columns[positions[0]], str):
        cells = table.iloc[:5, positions[0]]
        for separator in _SEPARATORS:
            count = label.count(separator)
            if count and all(str(cell).count(separator) == count for cell in cells):
                raise ValueError(f"X has the one column {label!r}.{misreading([label], [])}")


def misreading(labels: Sequence[Hashable], wanted: Iterable[object]) -> str:
    """Advice for a frame that lacks `wanted` columns, if its labels show how it was misread."""
    groups = group_spellings(labels)
    for name in wanted:
        if near := groups.get(spelling_key(str(name))):
            return f" {listing(near)} could be meant, but for spaces or case; rename one."
    named = [str(label) for label in labels if not is_unnamed(label)]
    if named[:1] and named[0].startswith("sep="):
        return " The file's first line names its separator; pass skiprows=1 and sep= to read_csv."
    if len(named) <= 2:
        separator = max(_SEPARATORS, key="".join(named).count)
        if "".join(named).count(separator) > (separator == ","):
            return (
                f" The file seems to have another separator; pass sep={separator!r} (and perhaps "
                "decimal=) to read_csv."
            )
    if len(labels) == 1 or len(named) < len(labels) / 2:
        return " The file may have a title above its header; pass skiprows= to read_csv."
    return ""
