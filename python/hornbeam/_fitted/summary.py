"""A model's facts, as text for a terminal and as HTML for a notebook."""

from collections import defaultdict
from collections.abc import Iterable
from html import escape
from typing import Self

import pandas as pd

from hornbeam._core.messages import listing
from hornbeam._data.headers import is_unnamed
from hornbeam._fitted.fitted import Fitted


class Text(str):
    """Text that a prompt or a notebook shows as it is, without quotes and escapes."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


class Summary(Text):
    """A title, facts by name, and titled tables. It is its own text, so it can be searched."""

    heading: str
    facts: dict[str, str]
    tables: dict[str, pd.DataFrame]

    def __new__(cls, title: str, facts: dict[str, str], tables: dict[str, pd.DataFrame]) -> Self:
        width = max(map(len, facts)) + 1
        lines = [title, *(f"  {name + ':':<{width}} {value}" for name, value in facts.items())]
        for caption, table in tables.items():
            lines += ["", caption, table.to_string(float_format="{:.4f}".format)]
        summary = super().__new__(cls, "\n".join(lines))
        summary.heading, summary.facts, summary.tables = title, facts, tables
        return summary

    def __getnewargs__(self) -> tuple[str, dict[str, str], dict[str, pd.DataFrame]]:  # type: ignore[override]
        return self.heading, self.facts, self.tables

    def _repr_html_(self) -> str:
        cell = '<{0} style="text-align: left">{1}</{0}>'.format
        rows = "".join(
            f"<tr>{cell('th', escape(name))}{cell('td', escape(value))}</tr>"
            for name, value in self.facts.items()
        )
        parts = [f"<p><strong>{escape(self.heading)}</strong></p><table>{rows}</table>"]
        for caption, table in self.tables.items():
            parts += [f"<p>{escape(caption)}</p>", table.to_html(float_format="{:.4f}".format)]
        # These classes keep MathJax from reading a "$" in a name as the start of a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def facts_of_data(fitted: Fitted) -> dict[str, str]:
    """What every estimator says of its training table."""
    facts = fitted.task.facts
    if n_copies := fitted.records.get("n_copies"):
        facts["Repeated rows"] = f"{n_copies}, each held out together with the row that it repeats"
    if n_cases := fitted.records.get("n_cases"):
        facts["Table of counts"] = f"its {n_cases:.0f} cases are held out apart from their rows"
    if n_empty := fitted.records.get("n_empty_rows"):
        facts["Empty rows"] = f"{n_empty}, skipped"
    return facts | _facts_of_columns(fitted)


def _facts_of_columns(fitted: Fitted) -> dict[str, str]:
    """What the fit decided about each column that it did not take as it came."""
    schema, notes = fitted.schema, defaultdict[str, list[str]](list)
    for feature, encoding in schema.encodings.items():
        name = schema.names[feature]
        if encoding.was_text:
            notes[f"Text read as {encoding.kind}s"].append(str(name))
        if encoding.was_empty:
            notes["Empty columns"].append(str(name))
        if encoding.gaps:
            notes["Read as missing"].append(f"{listing(encoding.gaps)} in {name}")
        if encoding.spellings:
            notes["Merged spellings"].append(f"{_merges(encoding.spellings)} in {name}")
    for feature, decimals in schema.decimals.items():
        notes["Rounding errors removed"].append(f"{schema.names[feature]} at {decimals} places")
    if fitted.task.spellings:
        notes["Merged spellings"].append(f"{_merges(fitted.task.spellings.items())} in y")
    used = set(schema.positions)
    for position, label in enumerate(schema.labels or ()):
        if is_unnamed(label) and position not in used:
            notes["Unnamed columns left out"].append(str(label))
    return {title: shortened(items, "; ") for title, items in notes.items()}


def _merges(spellings: Iterable[tuple[str, str]]) -> str:
    return shortened([f"{text!r} into {level!r}" for text, level in spellings], most=5)


def shortened(items: list[str], separator: str = ", ", most: int = 30) -> str:
    return separator.join(items[:most] + ["..."] * (len(items) > most))
