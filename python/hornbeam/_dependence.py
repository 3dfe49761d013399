"""Partial dependence: the predictions with one or two columns overwritten."""

import itertools
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from hornbeam import _checks
from hornbeam._data.arguments import read_weights
from hornbeam._data.cells import Columns, n_rows_of, take_rows
from hornbeam._data.encoding import Encoding
from hornbeam._data.repeats import digest
from hornbeam._data.table import Table
from hornbeam._data.values import as_level, sort_key
from hornbeam._fitted import Fitted
from hornbeam._messages import warn
from hornbeam._types import Array, Floats, Rows

# A mean is taken in parts, so that its memory does not grow with rows times points.
_OUTPUTS_AT_ONCE = 1 << 22
_MOST_LEVELS = 500


def partial_dependence(
    fitted: Fitted,
    predict: Callable[[Rows, list[tuple[int, list[float]]]], Floats],
    source: tuple[Table, Rows],
    wanted: Any,
    *,
    grid: Any,
    grid_resolution: int,
    per_row: bool,
    weights: Floats | None,
) -> pd.DataFrame:
    (X, rows), schema, view = source, fitted.schema, fitted.class_view
    cells, offsets = rows
    features = schema.features_named("features", wanted)
    if len(features) not in (1, 2) or len(set(features)) < len(features):
        raise ValueError("features must name one column, or two different ones.")
    if (n_rows := n_rows_of(cells)) == 0:
        raise ValueError("X has no rows to average over.")
    resolution = _checks.integer("grid_resolution", grid_resolution, 2, 10_000)
    if grid is not None and not isinstance(grid, Mapping):
        if len(features) > 1:
            raise TypeError("For two features, grid must be a dict of values by column.")
        grid = {schema.names[features[0]]: grid}
    given = dict(
        zip(schema.features_named("grid", (grid or {}).keys()), (grid or {}).values(), strict=True)
    )
    if given.keys() - set(features):
        raise ValueError("grid names a column that is not among features.")

    axes, labels = [], []
    for feature in features:
        name, encoding = schema.names[feature], schema.encoding(feature)
        if feature in given:
            shown = pd.Series(given[feature])
            codes = encoding.encode(name, shown)
        elif encoding.levels:
            declared = X[name].dtype if isinstance(X, pd.DataFrame) and name in X else None
            codes = _levels(name, Columns(cells)[feature], encoding, declared, resolution)
        else:
            codes = _quantiles(Columns(cells)[feature], resolution)
        axes.append((feature, [float(code) for code in codes]))
        labels.append(shown if feature in given else encoding.decode(codes))
    points = list(itertools.product(*labels))
    if not points:
        raise ValueError("grid is empty.")

    outcomes = ["prediction"] if fitted.classes is None else [f"proba_{c}" for c in fitted.classes]
    if per_row:
        outputs = predict(rows, axes).swapaxes(0, 1).reshape(-1, len(outcomes))
    else:
        length = max(1, _OUTPUTS_AT_ONCE // (len(points) * len(outcomes)))
        outputs = np.zeros((len(points), len(outcomes)))
        for part in (slice(first, first + length) for first in range(0, n_rows, length)):
            own = take_rows(cells, part), None if offsets is None else offsets[part]
            curves = predict(own, axes)
            if weights is not None:
                curves *= weights[part, np.newaxis, np.newaxis]
            outputs += curves.sum(axis=0)
        outputs /= n_rows if weights is None else weights.sum()

    names = [schema.names[feature] for feature in features]
    table = pd.DataFrame(points, columns=names)
    if per_row:
        table = table.loc[table.index.repeat(n_rows)].reset_index(drop=True)
        table.insert(
            len(names), "row", np.tile(np.arange(n_rows), len(points)), allow_duplicates=True
        )
    by_outcome = pd.DataFrame(outputs, columns=outcomes).iloc[:, view.order if view else [0]]
    table = pd.concat([table, by_outcome], axis="columns")
    table.attrs = {
        "n_features": len(features),
        "per_row": per_row,
        "has_levels": [bool(schema.encoding(f).levels) for f in features],
    }
    if view and (positive := view.known_positive) is not None:
        table.attrs["positive_column"] = outcomes[positive]
    if per_row and weights is not None:
        # As bytes, since pandas copies and compares these at every step.
        table.attrs["weights"] = weights.tobytes()
    return table


def row_weights(
    fitted: Fitted, source: tuple[Table, Rows], sample_weight: Any, n_jobs: int | None
) -> Floats | None:
    """The weights given, or else those that the fit had for these rows, if they can be found."""
    X, (cells, _) = source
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
    is_training_table = digest(trained_on, n_jobs) == own_digest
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
