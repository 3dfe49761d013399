"""How closely a column's values lie together; `rust/data/precision.rs` says why that matters."""

from typing import NamedTuple

import numpy as np

from hornbeam import _native
from hornbeam._core.types import Array, Cells, Floats
from hornbeam._data.cells import is_sparse


class Precision(NamedTuple):
    decimals: int | None
    """If some values differ only by rounding, the places to which the column is rounded."""
    values: Floats
    """In ascending order: all of the column's values if they are few, or else those that 32-bit
    floats cannot tell apart."""
    is_crowded: bool
    """Whether the column has many more such close values than are listed."""


def survey(cells: Cells, n_features: int, n_jobs: int | None) -> dict[int, Precision]:
    """By feature. Columns whose precision needs no care are left out."""
    # Rounding a sparse column would make it dense.
    may_round = not is_sparse(cells)
    return {
        feature: Precision(decimals if may_round else None, values, is_crowded)
        for feature, decimals, values, is_crowded in _native.precisions(cells, n_features, n_jobs)
    }


def rounded(values: Array, decimals: int) -> Floats:
    """Rounds by the same operations as an exported ONNX graph, so that the two agree exactly."""
    with np.errstate(over="ignore"):
        result: Floats = np.rint(values.astype(float) * 10.0**decimals) / 10.0**decimals
    return result
