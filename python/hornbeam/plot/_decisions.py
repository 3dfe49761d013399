"""Cutoffs, costs and confusion. Each takes labels and predictions, or a model with X and y."""

from typing import Any

import numpy as np
import pandas as pd

from hornbeam import metrics
from hornbeam._core.extras import require
from hornbeam._data.arguments import Arguments
from hornbeam.plot._style import (
    COLOURS,
    GREY,
    RAMP,
    Axes,
    axes,
    legend,
    line_style,
    mark_x,
    named,
    text,
    texts,
)

_MOST_NUMBERED_CLASSES = 26


def roc(*data: Any, positive: Any = None, label: str | None = None, ax: Axes | None = None) -> Axes:
    """The ROC curve of `(y_true, proba)` or `(model, X, y)`, coloured by cutoff.

    With a `label` it has one colour, so that several curves can share the axes.
    """
    table = _by_cutoff(data, None, positive)
    ax, points = axes(ax, 5.8, 4.4), table[["false_positive_rate", "true_positive_rate"]].to_numpy()
    area = f"AUC {np.diff(-points[:, 0]) @ (points[1:, 1] + points[:-1, 1]) / 2:.3f}"
    if label is None:
        lines = require("matplotlib.collections", "plot").LineCollection(
            np.stack([points[:-1], points[1:]], axis=1),
            array=table["cutoff"][:-1],
            cmap=RAMP,
            linewidth=2.5,
            capstyle="round",
        )
        ax.figure.colorbar(ax.add_collection(lines), ax=ax, label="Cutoff")
        ax.text(0.97, 0.04, area, ha="right", transform=ax.transAxes)
    else:
        n_earlier = sum(line.get_gid() == "named" for line in ax.get_lines())
        ax.plot(*points.T, **line_style(n_earlier), **named(f"{label}: {area}"))
        legend(ax, loc="lower right")
    ax.plot([0, 1], [0, 1], color=GREY, linestyle=":", linewidth=1)
    ax.set(
        xlabel="False positive rate",
        ylabel=text(f"True positive rate (positive: {table.attrs['positive']})"),
        aspect="equal",
        xlim=(-0.01, 1.01),
        ylim=(-0.01, 1.01),
    )
    return ax


def cost_curve(*data: Any, costs: Any = None, positive: Any = None, ax: Axes | None = None) -> Axes:
    """The total cost by cutoff, of `(y_true, proba)` or `(model, X, y)`.

    `costs` may also come last among those, and are by default the model's.
    """
    if data and isinstance(data[-1], dict):
        data, costs = data[:-1], data[-1]
    costs = getattr(data[0], "costs", None) if costs is None and len(data) == 3 else costs
    table, ax = _by_cutoff(data, costs, positive), axes(ax)
    ax.step(table["cutoff"], table["cost"], where="pre", color=COLOURS[0])
    best = table.iloc[table["cost"].argmin()]
    mark_x(ax, best["cutoff"], f"least cost: {best['cost']:,.6g} at {best['cutoff']:.3f}")
    ax.set(
        xlabel=text(f"Cutoff on the probability of {table.attrs['positive']}"),
        ylabel="Total cost" if costs else "Errors",
    )
    legend(ax)
    return ax


def confusion(*data: Any, ax: Axes | None = None) -> Axes:
    """A confusion table, shaded by each cell's share of its true class.

    It takes `(y_true, y_pred)`, `(model, X, y)`, such a table, or a bagged model for its OOB one.
    """
    if len(data) != 1:
        table = metrics.confusion_table(*_truth_and(data, "predict"))
    else:
        table = data[0] if isinstance(data[0], pd.DataFrame) else data[0].oob_.confusion()
    counts = table.to_numpy()[:, : len(table)]
    side = float(np.clip(0.42 * len(table) + 1.8, 3.4, 11))
    totals = counts.sum(axis=1, keepdims=True)
    ax, shares = axes(ax, side + 1, side), counts / np.where(totals > 0, totals, 1)
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    ax.figure.colorbar(image, ax=ax, label="Share of the true class", shrink=0.8)
    for (row, column), count in (
        np.ndenumerate(counts) if len(table) <= _MOST_NUMBERED_CLASSES else ()
    ):
        colour = "white" if shares[row, column] > 0.6 else "black"
        ax.text(
            column,
            row,
            f"{count:,.0f}" if count % 1 == 0 or count >= 100 else f"{count:.3g}",
            ha="center",
            va="center",
            color=colour,
            size=10 if len(table) < 6 else 8,
        )
    names = texts(table.index)
    tilt = {"rotation": 40, "ha": "right"} if sum(map(len, names)) > 9 * side else {}
    ax.set_xticks(range(len(table)), names, **tilt)
    ax.set_yticks(range(len(table)), names)
    ax.set(xlabel="Predicted", ylabel="True")
    return ax


def _by_cutoff(data: tuple[Any, ...], costs: Any, positive: Any) -> pd.DataFrame:
    truth, proba = _truth_and(data, "predict_proba")
    if positive is None and len(data) == 3:
        positive = getattr(data[0], "positive", None)
    return metrics.cost_by_cutoff(truth, proba, costs, positive=positive)


def _truth_and(data: tuple[Any, ...], method: str) -> tuple[Any, Any]:
    if len(data) == 2 and not hasattr(data[0], "fit"):
        return data[0], data[1]
    if len(data) != 3 or not hasattr(data[0], method):
        raise TypeError("Pass the true labels and the predictions, or a classifier with X and y.")
    given = Arguments.read(data[1], data[2]).without_empty_rows()
    return given.y_series, getattr(data[0], method)(given.features)
