"""Taking encoded tables apart."""

from collections.abc import Mapping

import numpy as np
from scipy.sparse import csc_array, hstack

from hornbeam import _native
from hornbeam._core.types import Array, Cells, Floats, Rows
from hornbeam._data.sparse import Sparse


def features_of(cells: Cells) -> list[int]:
    """The feature that each column holds."""
    if cells.features is not None:
        return cells.features
    return list(range(sum(matrix.shape[1] for matrix in cells.matrices)))


class Columns:
    """Each feature's values. They are views, unless the matrix is sparse."""

    def __init__(self, cells: Cells) -> None:
        self._matrices, self._places = cells.matrices, _places(cells)
        self._ends = np.cumsum([matrix.shape[1] for matrix in cells.matrices])

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, feature: int) -> Array:
        place = self._places[feature]
        index = self._ends.searchsorted(place, side="right")
        matrix = self._matrices[index]
        column = place - self._ends[index] + matrix.shape[1]
        return (
            matrix.column(column) if isinstance(matrix, Sparse) else np.asarray(matrix[:, column])
        )


def _places(cells: Cells) -> Array:
    """Each feature's column, counting through all matrices. If a feature has two, the later
    wins."""
    if cells.features is None:
        return np.arange(sum(matrix.shape[1] for matrix in cells.matrices))
    places = np.zeros(max(cells.features) + 1, dtype=int)
    np.maximum.at(places, cells.features, np.arange(len(cells.features)))
    return places


def is_sparse(cells: Cells) -> bool:
    return isinstance(cells.matrices[0], Sparse)


def as_csc(cells: Cells) -> csc_array:
    """A sparse copy of all features, in order."""
    blocks = [m.csc if isinstance(m, Sparse) else csc_array(m, dtype=float) for m in cells.matrices]
    return csc_array(hstack(blocks, format="csc")[:, _places(cells)])


def as_matrix(cells: Cells) -> Floats:
    """A dense copy of all features, in order."""
    columns = Columns(cells)
    _native.ensure_room(8 * n_rows_of(cells) * len(columns))
    if is_sparse(cells):
        return np.asarray(as_csc(cells).toarray())
    matrix = np.empty((len(columns), n_rows_of(cells)))
    for feature, values in enumerate(matrix):
        values[:] = columns[feature]
    return matrix.T


def n_rows_of(cells: Cells) -> int:
    return len(cells.matrices[0])


def take_rows(cells: Cells, rows: Array | slice) -> Cells:
    return Cells([matrix[rows] for matrix in cells.matrices], cells.features)


def part_of(rows: Rows, part: slice) -> Rows:
    return Rows(take_rows(rows.cells, part), None if rows.offsets is None else rows.offsets[part])


def with_columns(cells: Cells, columns: Mapping[int, Array]) -> Cells:
    """The same cells with some features' values replaced. Nothing is copied."""
    added = [values[:, np.newaxis] for values in columns.values()]
    return Cells(cells.matrices + added, features_of(cells) + list(columns))
