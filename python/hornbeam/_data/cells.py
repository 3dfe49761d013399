"""Taking encoded tables apart."""

from collections.abc import Mapping

import numpy as np

from hornbeam._types import Array, Cells, Floats


def features_of(cells: Cells) -> list[int]:
    """The feature that each column holds."""
    matrices, order = cells
    return list(range(sum(matrix.shape[1] for matrix in matrices))) if order is None else order


def columns_of(cells: Cells) -> dict[int, Array]:
    """A view of each feature's values."""
    columns = (column for matrix in cells[0] for column in matrix.T)
    return dict(zip(features_of(cells), columns, strict=True))


def as_matrix(cells: Cells) -> Floats:
    """A copy of all features, in order."""
    return np.column_stack([column for _, column in sorted(columns_of(cells).items())]).astype(
        float
    )


def n_rows_of(cells: Cells) -> int:
    return len(cells[0][0])


def take_rows(cells: Cells, rows: Array | slice) -> Cells:
    return [matrix[rows] for matrix in cells[0]], cells[1]


def with_columns(cells: Cells, columns: Mapping[int, Array]) -> Cells:
    """The same cells with some features' values replaced. Nothing is copied."""
    added = [values[:, np.newaxis] for values in columns.values()]
    return cells[0] + added, features_of(cells) + list(columns)
