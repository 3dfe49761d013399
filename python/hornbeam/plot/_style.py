"""What all plots share. Matplotlib is imported only when one is drawn."""

from collections.abc import Iterable
from typing import Any

from hornbeam._core.extras import require

type Axes = Any

# Okabe and Ito's palette, which all common kinds of colour blindness tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#F0E442")
INK, GREY = "#222222", "#888888"
RAMP = "viridis"
_DASHES = ("-", "--", ":", "-.")


def axes(ax: Axes | None, width: float = 6.4, height: float = 4.2) -> Axes:
    if ax is None:
        figure = require("matplotlib.pyplot", "plot").figure(
            figsize=(width, height), layout="constrained"
        )
        ax = figure.add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def text(value: object) -> str:
    """A user's name or label, which Matplotlib must not read as a formula."""
    return str(value).replace("$", r"\$")


def texts(values: Iterable[object]) -> list[str]:
    return [text(value) for value in values]


def line_style(index: int) -> dict[str, str]:
    return {
        "color": COLOURS[index % len(COLOURS)],
        "linestyle": _DASHES[index // len(COLOURS) % len(_DASHES)],
    }


def legend(ax: Axes, title: object = None, **options: Any) -> None:
    """Naming the entries outright keeps those that start with an underscore."""
    shown = [line for line in ax.get_lines() if line.get_gid() == "named"]
    names = [line.get_label() for line in shown]
    entries = ax.legend(
        shown, ["x"] * len(shown), frameon=False, title=title and text(title), **options
    )
    for entry, name in zip(entries.get_texts(), names, strict=True):
        entry.set_text(name)


def named(label: object) -> dict[str, str]:
    """The options of a line that belongs in the legend."""
    return {"label": text(label), "gid": "named"}


def mark_x(ax: Axes, x: float, label: str) -> None:
    ax.axvline(x, color=GREY, linestyle="--", linewidth=1, **named(label))


def count_ticks(ax: Axes) -> None:
    ax.xaxis.get_major_locator().set_params(integer=True)
