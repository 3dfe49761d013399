"""Error against size, rounds, settings and seeds."""

from typing import Any

import numpy as np
import pandas as pd

from hornbeam._core import checks
from hornbeam._core.types import Array
from hornbeam._fitted.learners import AdaBoost
from hornbeam.plot._style import (
    COLOURS,
    GREY,
    INK,
    Axes,
    axes,
    count_ticks,
    legend,
    line_style,
    mark_x,
    named,
    text,
    texts,
)
from hornbeam.selection import Spread, Tuning
from hornbeam.tree._pruning import typical_cps

_MOST_CLASSES = 10
_MOST_TICKS = 8
_SOURCES = {"train": "training", "validation": "validation", "cv": "cross-validation"}


def cp(tree: Any, *, ax: Axes | None = None) -> Axes:
    """A tree's training and cross-validated error by size, with the one-standard-error line.

    `prune` at a label of the cp axis gives the tree of that size.
    """
    table, ax = tree.cp_table_, axes(ax)
    places = np.arange(len(table))
    ax.plot(places, table["rel_error"], ".-", color=COLOURS[1], **named("training"))
    if "cv_error" in table:
        ax.plot(places, table["cv_error"], ".-", color=COLOURS[0], **named("cross-validation"))
        ax.errorbar(
            places, table["cv_error"], table["cv_std"], fmt="none", color=COLOURS[0], linewidth=1
        )
        best = table.loc[table["cv_error"].idxmin()]
        limit = best["cv_error"] + best["cv_std"]
        ax.axhline(limit, color=GREY, linestyle=":", **named("least + 1 standard error"))
        mark_x(ax, int(np.searchsorted(table["n_splits"], tree.get_n_leaves() - 1)), "this tree")
    ticks = places[:: -(-len(table) // _MOST_TICKS)]
    ax.set_xticks(ticks, [_cp_label(table["cp"].to_numpy(), row) for row in ticks.tolist()])
    leaves = ax.secondary_xaxis("top", xlabel="Leaves")
    leaves.set_xticks(ticks, table["n_splits"].iloc[ticks] + 1)
    ax.set(xlabel="cp", ylabel="Error relative to the root's")
    legend(ax)
    return ax


def _cp_label(cps: Array, row: int) -> str:
    """The middle of the range of cp that gives a row's tree, in digits enough to lie within it."""
    middle, above = typical_cps(cps)[row], cps[row - 1] if row else np.inf
    labels = (f"{middle:.{digits}g}" for digits in range(2, 18))
    return next((label for label in labels if cps[row] <= float(label) < above), "inf")


def oob_curve(model: Any, *, ax: Axes | None = None) -> Axes:
    """The out-of-bag error after each tree: overall, and within each of up to ten classes."""
    curve, ax = model.oob_.curve, axes(ax)
    has_classes = model._fitted.task.has_probabilities
    ax.plot(curve.index, curve.iloc[:, 0], color=INK, linewidth=2, **named("overall"))
    for index in range(1, curve.shape[1]) if curve.shape[1] <= _MOST_CLASSES + 1 else ():
        ax.plot(
            curve.index,
            curve.iloc[:, index],
            **line_style(index - 1),
            **named(f"true class {curve.columns[index]}"),
        )
    ax.set(xlabel="Trees", ylabel="OOB error rate" if has_classes else "OOB mean squared error")
    count_ticks(ax)
    if has_classes:
        legend(ax)
    return ax


def history(model: Any, metric: str | None = None, *, ax: Axes | None = None) -> Axes:
    """A booster's training and held-out scores by round. `metric` is "loss" or its `scoring`."""
    table, ax = model.history_, axes(ax)
    if isinstance(model._fitted.learner, AdaBoost):
        checks.choice("metric", metric or "error", ["error"])
        ax.plot(table["train_error"], color=COLOURS[0], **named("ensemble, on the training rows"))
        ax.plot(
            table["error"],
            color=COLOURS[1],
            linewidth=1,
            **named("each tree, on its weighted rows"),
        )
        ax.set_ylabel("Error rate")
    else:
        measures = [name.partition("_")[2] for name in table if not name.endswith("_std_error")]
        measure = checks.choice("metric", metric or measures[-1], list(dict.fromkeys(measures)))
        for index, (source, title) in enumerate(_SOURCES.items()):
            if (name := f"{source}_{measure}") in table:
                colour = COLOURS[0 if index else 1]
                ax.plot(table[name], color=colour, **named(title))
                if (error := table.get(f"{name}_std_error")) is not None:
                    ax.fill_between(
                        table.index,
                        table[name] - error,
                        table[name] + error,
                        color=colour,
                        alpha=0.2,
                        linewidth=0,
                    )
        if table.shape[1] > 1:
            mark_x(ax, model.n_estimators_, f"chosen: round {model.n_estimators_}")
        ax.set_ylabel("Loss" if measure == "loss" else text(measure))
    ax.set_xlabel("Round")
    count_ticks(ax)
    legend(ax)
    return ax


def tuning(result: Tuning, metric: str | None = None, *, ax: Axes | None = None) -> Axes:
    """The mean score with its standard error along the setting with most values."""
    table = result.results
    metric = checks.choice("metric", metric or result.metric, list(table["metric"].unique()))
    table, ax = table[table["metric"] == metric], axes(ax)
    settings = table.iloc[:, :-4]
    if settings.shape[1] == 0:
        raise ValueError("The grid has no settings to plot along.")
    along = max(settings.columns, key=lambda name: settings[name].map(repr).nunique())
    is_numeric = settings[along].dtype.kind in "iuf"
    x = settings[along] if is_numeric else settings[along].map(text)
    others = [name for name in settings.columns if name != along]
    series = pd.Series(
        [", ".join(f"{n} = {settings[n][row]}" for n in others) for row in table.index], table.index
    )
    for index, (name, part) in enumerate(table.groupby(series, sort=False)):
        rows = x[part.index].sort_values().index if is_numeric else part.index
        style = line_style(index)
        ax.plot(
            x[rows],
            part["mean"][rows],
            marker="o",
            markersize=4,
            **style,
            **(named(name) if others else {}),
        )
        if part["std_error"].notna().any():
            ax.errorbar(
                x[rows],
                part["mean"][rows],
                part["std_error"][rows],
                fmt="none",
                color=style["color"],
                linewidth=1,
            )
    if is_numeric and x.min() > 0 and x.max() >= 50 * x.min():
        ax.set_xscale("log")
    best = result.best_params.get(along)
    mark_x(ax, best if is_numeric else text(best), f"best by {result.metric}")  # type: ignore[arg-type]
    ax.set(xlabel=text(along), ylabel=text(metric))
    legend(ax)
    return ax


def spread(result: Spread, *, ax: Axes | None = None) -> Axes:
    """For each new row, a box of each model's predictions over the seeds."""
    n_rows, n_models = result.std.shape
    ax = axes(ax, width=float(np.clip(0.22 * n_rows * n_models, 6.4, 14)), height=4.8)
    values = result.predictions["prediction"].to_numpy().reshape(n_models, -1, n_rows)
    for index, name in enumerate(result.std.columns):
        colour, width = COLOURS[index % len(COLOURS)], 0.8 / n_models
        ax.boxplot(
            values[index],
            positions=np.arange(n_rows) - 0.4 + width * (index + 0.5),
            widths=0.85 * width,
            patch_artist=True,
            manage_ticks=False,
            boxprops={"facecolor": colour, "edgecolor": colour},
            whiskerprops={"color": colour},
            capprops={"color": colour},
            medianprops={"color": INK, "linewidth": 0.6},
            flierprops={"marker": ".", "markersize": 2, "markeredgecolor": colour},
        )
        ax.plot([], [], color=colour, linewidth=6, **named(name))
    ax.set_xticks(range(n_rows), texts(result.std.index))
    what = "Prediction" if result.label is None else text(f"Probability of {result.label}")
    ax.set(xlabel="Row", ylabel=what)
    legend(ax, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=min(n_models, 4))
    return ax
