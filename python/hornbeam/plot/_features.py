"""What the features do."""

from typing import Any

import numpy as np
import pandas as pd

from hornbeam._core import checks
from hornbeam._data.cells import Columns
from hornbeam._explain.shap import ShapValues
from hornbeam.plot._style import (
    COLOURS,
    GREY,
    INK,
    RAMP,
    Axes,
    axes,
    legend,
    line_style,
    named,
    text,
    texts,
)

_IMPORTANCE = {
    "impurity": "Mean decrease in impurity",
    "influence": "Relative influence (%)",
    "oob_impurity": "Mean decrease in impurity, on OOB rows",
    "oob_permutation": "Rise in OOB error when shuffled",
    "permutation": "Worsening of the score when shuffled",
    "shap": "Mean absolute SHAP value",
}
_MOST_CURVES = 200


def importance(
    source: Any, *arguments: Any, top: int = 20, ax: Axes | None = None, **options: Any
) -> Axes:
    """The `top` features with their standard errors, from an importance table or from a model.

    For a model, the other arguments go to its `importance`.
    """
    whole = source if isinstance(source, pd.DataFrame) else source.importance(*arguments, **options)
    table = whole.head(checks.integer("top", top, 1, 10**6)).iloc[::-1]
    ax = axes(ax, height=1 + 0.26 * len(table))
    errors = table["std_error"] if table["std_error"].notna().any() else None
    ax.barh(range(len(table)), table["importance"], xerr=errors, color=COLOURS[0], ecolor=INK)
    ax.set_yticks(range(len(table)), texts(table.index))
    ax.set(
        xlabel=_IMPORTANCE.get(whole.attrs.get("kind", ""), "Importance"),
        ylabel="Feature",
        ylim=(-0.7, len(table) - 0.3),
    )
    return ax


def partial_dependence(
    source: Any,
    *arguments: Any,
    label: Any = None,
    positive: Any = None,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """A curve for one feature or a map for two, from a dependence table or from a model.

    For a model, the other arguments go to its `partial_dependence`. `label` picks a class, as
    `positive` does of two. By default a curve shows each of several classes, and otherwise the
    positive class or the last.
    """
    table = (
        source
        if isinstance(source, pd.DataFrame)
        else source.partial_dependence(*arguments, **options)
    )
    n_features, per_row, has_levels = (
        table.attrs[key] for key in ("n_features", "per_row", "has_levels")
    )
    outcomes = _outcomes_to_show(table, _class_to_show(label, positive))
    n_rows = table.iloc[:, n_features].max() + 1 if per_row else 1
    values = table[outcomes].to_numpy().reshape(-1, n_rows, len(outcomes))
    weights = np.frombuffer(table.attrs["weights"]) if "weights" in table.attrs else None
    means, points = np.average(values, axis=1, weights=weights), table.iloc[::n_rows, :n_features]
    n_ticks = points.iloc[:, 0].nunique() if has_levels[0] else 0
    ax = axes(ax, width=float(np.clip(0.2 * n_ticks, 6.4, 24)))
    titles = [name.removeprefix("proba_") for name in outcomes]
    title = "Prediction" if outcomes == ["prediction"] else text(f"Probability of {titles[0]}")
    if n_features == 2:
        _map(ax, points, means[:, 0], has_levels, title)
        return ax

    x = range(len(points)) if has_levels[0] else points.iloc[:, 0]
    marks = {"marker": "o", "linestyle": ""} if has_levels[0] else {}
    if per_row:
        ax.plot(
            x, values[:, :: -(-n_rows // _MOST_CURVES), 0], color=GREY, alpha=0.25, linewidth=0.6
        )
    for index, name in enumerate(titles):
        ax.plot(
            x,
            means[:, index],
            linewidth=2.2,
            **line_style(index) | marks,
            **named(name),
        )
    if has_levels[0]:
        ax.set_xticks(
            x, texts(points.iloc[:, 0]), **({"rotation": 40, "ha": "right"} if len(x) > 5 else {})
        )
    ax.set(xlabel=text(points.columns[0]), ylabel=title if len(titles) == 1 else "Probability")
    if len(titles) > 1:
        legend(ax, "Class")
    return ax


def _outcomes_to_show(table: pd.DataFrame, label: Any) -> list[str]:
    n_features, per_row = table.attrs["n_features"], table.attrs["per_row"]
    outcomes = list(table.columns[n_features + per_row :])
    if label is not None:
        return [checks.choice("label", f"proba_{label}", outcomes)]
    if len(outcomes) != 2:
        return outcomes[-1:] if n_features == 2 or per_row else outcomes
    if "positive_column" not in table.attrs:
        raise ValueError(
            "The last level of y is not the last class in sorted order. Say which class to "
            "show: set positive on the model, or pass it here."
        )
    return [table.attrs["positive_column"]]


def _class_to_show(label: Any, positive: Any) -> Any:
    if label is not None and positive is not None:
        raise ValueError("label and positive both pick the class to show; give only one of them.")
    return positive if label is None else label


def _map(ax: Axes, points: pd.DataFrame, means: Any, has_levels: list[bool], title: str) -> None:
    grids = [points.iloc[:, axis].drop_duplicates() for axis in (0, 1)]
    places = [
        np.arange(len(grid)) if levels else grid
        for grid, levels in zip(grids, has_levels, strict=True)
    ]
    mesh = ax.pcolormesh(*places, means.reshape(len(grids[0]), -1).T, cmap=RAMP, shading="nearest")
    for axis, grid, levels in zip((ax.xaxis, ax.yaxis), grids, has_levels, strict=True):
        axis.set_label_text(text(grid.name))
        if levels:
            axis.set_ticks(range(len(grid)), texts(grid))
    ax.figure.colorbar(mesh, ax=ax, label=title)


def shap(
    source: Any,
    X: Any = None,
    *,
    row: int | None = None,
    label: Any = None,
    positive: Any = None,
    top: int = 15,
    ax: Axes | None = None,
) -> Axes:
    """The SHAP values of all rows as swarms, or of one `row` as bars; from a model and X too.

    `label` picks a class, as `positive` does of two. By default it is the model's positive class,
    or the last of several.
    """
    label = _class_to_show(label, positive)
    if label is not None and len(getattr(source, "classes_", ())) == 2:
        source, fitted = source._copy(positive=label), source._state
        source._state = fitted
    shapley: ShapValues = source if isinstance(source, ShapValues) else source.shap_values(X)
    used_values, heading = shapley._of_class(label)
    sizes = np.zeros(len(shapley.feature_names))
    sizes[shapley._used] = np.abs(used_values if row is None else used_values[[row]]).mean(axis=0)
    features = np.argsort(-sizes, kind="stable")[: checks.integer("top", top, 1, 10**6)][::-1]
    values = used_values @ (shapley._used[:, np.newaxis] == features)
    ax = axes(ax, 6.8, max(2.8, 1.2 + 0.34 * len(features)))
    ax.locator_params("x", nbins=6)
    ax.axvline(0, color=GREY, linewidth=0.8)
    if row is None:
        _swarms(ax, shapley, values, features)
    else:
        parts = values[row]
        ax.barh(range(len(features)), parts, color=[COLOURS[int(part > 0)] for part in parts])
    ax.set_yticks(range(len(features)), texts(shapley.feature_names[f] for f in features))
    shown = "" if heading is None else f" for {heading}"
    ax.set(xlabel=text(f"SHAP value{shown}"), ylabel="Feature")
    return ax


def _swarms(ax: Axes, shapley: ShapValues, values: Any, features: Any) -> None:
    rng, cells = np.random.default_rng(0), Columns(shapley._cells)
    for height, feature in enumerate(features):
        column = values[:, height]
        counts, edges = np.histogram(column, bins=40)
        density = counts[np.digitize(column, edges[1:-1])] / counts.max()
        y = height + 0.4 * np.sqrt(density) * rng.uniform(-1, 1, len(column))
        ranks = pd.Series(cells[feature]).rank(pct=True).to_numpy()
        is_ranked = ~np.isnan(ranks) & (shapley.feature_names[feature] not in shapley.factors)
        ax.scatter(column[~is_ranked], y[~is_ranked], s=6, color=GREY, linewidths=0)
        dots = ax.scatter(
            column[is_ranked],
            y[is_ranked],
            s=6,
            c=ranks[is_ranked],
            cmap=RAMP,
            vmin=0,
            vmax=1,
            linewidths=0,
        )
    bar = ax.figure.colorbar(dots, ax=ax, label="Value (grey: not a number)", aspect=40)
    bar.set_ticks([0, 1], labels=["low", "high"])
