"""Taking encoded tables apart."""

from collections.abc import Mapping

import numpy as np

from hornbeam._data.sparse import Sparse
from hornbeam._types import Array, Cells, Floats


def features_of(cells: Cells) -> list[int]:
    """The feature that each column holds."""
    matrices, order = cells
    return list(range(sum(matrix.shape[1] for matrix in matrices))) if order is None else order


class Columns:
    """Each feature's values. They are views, unless the matrix is sparse."""

    def __init__(self, cells: Cells) -> None:
        places = ((matrix, column) for matrix in cells[0] for column in range(matrix.shape[1]))
        self._places = dict(zip(features_of(cells), places, strict=True))

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, feature: int) -> Array:
        matrix, column = self._places[feature]
        return (
            matrix.column(column) if isinstance(matrix, Sparse) else np.asarray(matrix[:, column])
        )


def as_matrix(cells: Cells) -> Floats:
    """A dense copy of all features, in order."""
    columns = Columns(cells)
    return np.column_stack([columns[feature] for feature in range(len(columns))]).astype(float)


def n_rows_of(cells: Cells) -> int:
    return len(cells[0][0])


def take_rows(cells: Cells, rows: Array | slice) -> Cells:
    return [matrix[rows] for matrix in cells[0]], cells[1]


def with_columns(cells: Cells, columns: Mapping[int, Array]) -> Cells:
    """The same cells with some features' values replaced. Nothing is copied."""
    added = [values[:, np.newaxis] for values in columns.values()]
    return cells[0] + added, features_of(cells) + list(columns)
