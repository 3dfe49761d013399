"""Partial dependence: the predictions with one or two columns overwritten."""

import itertools
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hornbeam._core import checks
from hornbeam._core.messages import warn
from hornbeam._core.types import Array, Cells, Floats, Rows
from hornbeam._data.arguments import read_weights
from hornbeam._data.cells import Columns, n_rows_of, part_of, take_rows
from hornbeam._data.encoding import Encoding
from hornbeam._data.repeats import digest
from hornbeam._data.schema import Schema
from hornbeam._data.table import Table
from hornbeam._data.values import as_level, sort_key
from hornbeam._fitted.predictor import Predictor

# A mean is taken in parts, so that its memory does not grow with rows times points.
_OUTPUTS_AT_ONCE = 1 << 22
_MOST_LEVELS = 500


class _Axis(NamedTuple):
    feature: int
    codes: list[float]
    """Its values on the grid, as the core reads them."""
    labels: Any
    """The same as the user knows them."""


def partial_dependence(
    predictor: Predictor,
    X: Table,
    wanted: Any,
    *,
    grid: Any,
    grid_resolution: int,
    per_row: bool,
    sample_weight: Any,
) -> pd.DataFrame:
    schema, task, rows = predictor.fitted.schema, predictor.fitted.task, predictor.rows(X)
    weights = _row_weights(predictor, X, rows.cells, sample_weight)
    features = schema.features_named("features", wanted)
    if len(features) not in (1, 2) or len(set(features)) < len(features):
        raise ValueError("features must name one column, or two different ones.")
    if len(X) == 0:
        raise ValueError("X has no rows to average over.")
    resolution = checks.integer("grid_resolution", grid_resolution, 2, 10_000)
    given = _given_values(schema, features, grid)
    axes = [
        given[feature]
        if feature in given
        else _default_axis(schema, feature, X, rows.cells, resolution)
        for feature in features
    ]
    points = list(itertools.product(*(axis.labels for axis in axes)))
    if not points:
        raise ValueError("grid is empty.")

    table = pd.DataFrame(points, columns=[schema.names[feature] for feature in features])
    predict = partial(predictor.outputs_on_grid, axes=[(own.feature, own.codes) for own in axes])
    if per_row:
        outputs = predict(rows).swapaxes(0, 1).reshape(-1, task.n_outputs)
        table = table.loc[table.index.repeat(len(X))].reset_index(drop=True)
        positions = np.tile(np.arange(len(X)), len(points))
        table.insert(len(features), "row", positions, allow_duplicates=True)
    else:
        outputs = _mean_outputs(predict, rows, weights, (len(points), task.n_outputs))
    by_output = pd.DataFrame(outputs, columns=task.output_names).iloc[:, task.output_order]
    table = pd.concat([table, by_output], axis="columns")
    table.attrs = {
        "n_features": len(features),
        "per_row": per_row,
        "has_levels": [bool(schema.encoding(f).levels) for f in features],
    }
    if (positive := task.positive_output) is not None:
        table.attrs["positive_column"] = task.output_names[positive]
    if per_row and weights is not None:
        # As bytes, since pandas copies and compares these at every step.
        table.attrs["weights"] = weights.tobytes()
    return table


def _given_values(schema: Schema, features: list[int], grid: Any) -> dict[int, _Axis]:
    """By feature, the axes that the user's `grid` lists."""
    if grid is None:
        return {}
    if not isinstance(grid, Mapping):
        if len(features) > 1:
            raise TypeError("For two features, grid must be a dict of values by column.")
        grid = {schema.names[features[0]]: grid}
    axes = {}
    for feature, values in zip(
        schema.features_named("grid", grid.keys()), grid.values(), strict=True
    ):
        if feature not in features:
            raise ValueError("grid names a column that is not among features.")
        codes = schema.encoding(feature).encode(schema.names[feature], labels := pd.Series(values))
        axes[feature] = _Axis(feature, codes.tolist(), labels)
    return axes


def _default_axis(schema: Schema, feature: int, X: Table, cells: Cells, resolution: int) -> _Axis:
    name, encoding = schema.names[feature], schema.encoding(feature)
    column = Columns(cells)[feature]
    if encoding.levels:
        declared = X[name].dtype if isinstance(X, pd.DataFrame) and name in X else None
        codes = _levels(name, column, encoding, declared, resolution)
    else:
        codes = _quantiles(column, resolution)
    return _Axis(feature, codes.tolist(), encoding.decode(codes))


def _mean_outputs(
    predict: Callable[[Rows], Floats], rows: Rows, weights: Floats | None, shape: tuple[int, int]
) -> Floats:
    """`shape` is that of one row's answer: points × outputs."""
    total, n_rows = np.zeros(shape), n_rows_of(rows.cells)
    length = max(1, _OUTPUTS_AT_ONCE // total.size)
    for part in (slice(first, first + length) for first in range(0, n_rows, length)):
        curves = predict(part_of(rows, part))
        if weights is not None:
            curves *= weights[part, np.newaxis, np.newaxis]
        total += curves.sum(axis=0)
    return total / (n_rows if weights is None else float(weights.sum()))


def _row_weights(predictor: Predictor, X: Table, cells: Cells, sample_weight: Any) -> Floats | None:
    """The weights given, or else those that the fit had for these rows, if they can be found."""
    fitted = predictor.fitted
    column = fitted.records.get("weight_column")
    if sample_weight is None and isinstance(X, pd.DataFrame) and column and column in X:
        sample_weight = column
    if sample_weight is not None:
        weights = read_weights(X, sample_weight)
        if len(weights) and not weights.any():
            raise ValueError("Every row's weight is zero; check sample_weight.")
        return weights
    if "weighted_table" not in fitted.row_records:
        return None
    (own_digest, weights), rows = fitted.row_records["weighted_table"], fitted.core_rows(len(X))
    if rows is None or len(rows) != len(weights):
        return None
    trained_on = cells if len(rows) == len(X) and not fitted.dropped else take_rows(cells, rows)
    is_training_table = digest(trained_on, predictor.n_jobs) == own_digest
    return np.bincount(rows, weights, len(X)) if is_training_table else None


def _levels(
    name: Hashable, column: Array, encoding: Encoding, dtype: object, resolution: int
) -> Floats:
    """Every level's code, in the order of a categorical `dtype`, or else sorted."""
    codes = list(range(len(encoding.levels)))
    if len(codes) > (most := max(_MOST_LEVELS, resolution)):
        counts = np.bincount(column[~np.isnan(column)].astype(int), minlength=len(codes))
        warn(
            f"{name!r} has {len(codes)} levels, so the {len(codes) - most} rarest are left out. "
            "Raise grid_resolution, or list the levels in grid."
        )
        codes = sorted(np.argsort(-counts[: len(codes)], kind="stable")[:most].tolist())
    if encoding.kind == "factor":
        declared = dtype.categories.tolist() if isinstance(dtype, pd.CategoricalDtype) else []
        places = {as_level(category): place for place, category in enumerate(declared)}
        levels = encoding.levels
        codes.sort(key=lambda c: (places.get(levels[c], len(places)), sort_key(levels[c])))
    return np.array(codes, dtype=float)


def _quantiles(column: Array, resolution: int) -> Floats:
    """All values if they are few, and otherwise evenly spaced quantiles."""
    present = column[np.isfinite(column)].astype(float)
    if len(values := np.unique(present)) <= resolution:
        return values if len(values) else np.array([np.nan])
    return np.unique(np.quantile(present, np.linspace(0.01, 0.99, resolution), method="nearest"))
