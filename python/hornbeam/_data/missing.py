"""Noticing a column that has missing values only at prediction."""

import numpy as np

from hornbeam import _native
from hornbeam._core.messages import listing, warn
from hornbeam._core.types import Array, Cells
from hornbeam._data.blocks import cells_of
from hornbeam._data.encoding import NewLevelWarning
from hornbeam._data.schema import Schema
from hornbeam._data.table import Table


def features_with_gaps(cells: Cells, schema: Schema, n_jobs: int | None) -> list[int]:
    n_features = len(schema.positions)
    return _native.with_missing_cells(
        cells, n_features, np.arange(n_features, dtype=np.uintp), n_jobs
    )


def gaps_in_table(table: Table, schema: Schema) -> list[int]:
    """As `features_with_gaps`, for a few rows that have not been encoded."""
    cells = cells_of(
        table, schema.positions, [], lambda _, column: np.where(column.isna(), np.nan, 0)
    )
    return features_with_gaps(cells, schema, 1)


def warn_of_first_gaps(cells: Cells, schema: Schema, complete: Array, n_jobs: int | None) -> None:
    """`complete` lists the features that had no missing value at the fit."""
    if features := _native.with_missing_cells(cells, len(schema.positions), complete, n_jobs):
        warn(
            f"X has missing values in {listing(schema.names[f] for f in features)}, which had "
            "none when the model was fitted. At each split they follow the heavier side.",
            NewLevelWarning,
        )
