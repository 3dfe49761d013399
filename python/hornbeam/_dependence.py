"""Partial dependence: the predictions with one or two columns overwritten."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from hornbeam import _checks
from hornbeam._data.cells import Columns, n_rows_of, take_rows
from hornbeam._data.columns import Encoding
from hornbeam._fitted import Fitted
from hornbeam._types import Array, Floats, Rows

# A mean is taken in parts, so that its memory does not grow with rows times points.
_OUTPUTS_AT_ONCE = 1 << 22


def partial_dependence(
    fitted: Fitted,
    predict: Callable[[Rows, list[tuple[int, list[float]]]], Floats],
    rows: Rows,
    wanted: Any,
    *,
    grid: Any,
    grid_resolution: int,
    per_row: bool,
) -> pd.DataFrame:
    schema, (cells, offsets) = fitted.schema, rows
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
        else:
            codes = _typical(Columns(cells)[feature], encoding, resolution)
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
            outputs += predict(own, axes).sum(axis=0)
        outputs /= n_rows

    names = [schema.names[feature] for feature in features]
    table = pd.DataFrame(points, columns=names)
    if per_row:
        table = table.loc[table.index.repeat(n_rows)].reset_index(drop=True)
        table.insert(
            len(names), "row", np.tile(np.arange(n_rows), len(points)), allow_duplicates=True
        )
    table = pd.concat([table, pd.DataFrame(outputs, columns=outcomes)], axis="columns")
    table.attrs = {
        "n_features": len(features),
        "per_row": per_row,
        "has_levels": [bool(schema.encoding(f).levels) for f in features],
    }
    return table


def _typical(column: Array, encoding: Encoding, resolution: int) -> Floats:
    """All values if they are few. Otherwise the commonest levels, or evenly spaced quantiles."""
    present = column[np.isfinite(column)].astype(float)
    values, counts = np.unique(present, return_counts=True)
    if len(values) <= resolution:
        return values if len(values) else np.array([np.nan])
    if encoding.kind == "factor":
        return np.sort(values[np.argsort(-counts, kind="stable")[:resolution]])
    return np.unique(np.quantile(present, np.linspace(0.01, 0.99, resolution), method="nearest"))
