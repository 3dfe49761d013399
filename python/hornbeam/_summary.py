"""A model's facts, as text for a terminal and as HTML for a notebook."""

from html import escape
from typing import Self

import pandas as pd

from hornbeam._fitted import Fitted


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
    facts, view = {}, fitted.class_view
    if view is not None and len(view.labels) == 2:
        positive = view.known_positive
        facts["Positive class"] = view.remedy if positive is None else str(view.labels[positive])
    if n_copies := fitted.records.get("n_copies"):
        facts["Repeated rows"] = f"{n_copies}, each held out together with the row that it repeats"
    if n_cases := fitted.records.get("n_cases"):
        facts["Table of counts"] = f"its {n_cases:.0f} cases are held out apart from their rows"
    return facts
