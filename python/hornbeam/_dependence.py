"""Partial dependence: the predictions with one or two columns overwritten."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from hornbeam import _checks
from hornbeam._data.cells import Columns, n_rows_of, with_columns
from hornbeam._data.columns import Encoding
from hornbeam._fitted import Fitted
from hornbeam._types import Array, Floats, Rows


def partial_dependence(
    fitted: Fitted,
    predict: Callable[[Rows], Floats],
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

    axes = []
    for feature in features:
        name, encoding = schema.names[feature], schema.encoding(feature)
        if feature in given:
            shown = pd.Series(given[feature])
            axes.append(list(zip(encoding.encode(name, shown), shown, strict=True)))
        else:
            codes = _typical(Columns(cells)[feature], encoding, resolution)
            axes.append(list(zip(codes, encoding.decode(codes), strict=True)))
    points = list(itertools.product(*axes))
    if not points:
        raise ValueError("grid is empty.")

    def outputs_at(point: tuple[tuple[float, Any], ...]) -> Floats:
        constant = {
            f: np.broadcast_to(float(code), n_rows)
            for f, (code, _) in zip(features, point, strict=True)
        }
        outputs = predict((with_columns(cells, constant), offsets))
        return outputs if per_row else outputs.mean(axis=0, keepdims=True)

    names = [schema.names[feature] for feature in features]
    table = pd.DataFrame([[shown for _, shown in point] for point in points], columns=names)
    if per_row:
        table = table.loc[table.index.repeat(n_rows)].reset_index(drop=True)
        table.insert(
            len(names), "row", np.tile(np.arange(n_rows), len(points)), allow_duplicates=True
        )
    outcomes = ["prediction"] if fitted.classes is None else [f"proba_{c}" for c in fitted.classes]
    values = pd.DataFrame(np.vstack([outputs_at(point) for point in points]), columns=outcomes)
    table = pd.concat([table, values], axis="columns")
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
