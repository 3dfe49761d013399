"""Tables whose rows are not one independent case each, and so cannot be held out one by one."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hornbeam import _native
from hornbeam._core.types import Array, Cells, Floats
from hornbeam._data.cells import Columns, n_rows_of, take_rows

# A table of counts is expanded to about this many rows at most, or this many times its own.
_MOST_CASES, _MOST_CASES_PER_ROW = 50_000, 4
_ROWS_IN_DIGEST = 256


@dataclass(frozen=True)
class Repeats:
    """How a table's rows depend on one another. At most one of the two is set."""

    copies: NDArray[np.uint32] | None = None
    """For each row, the number of the set of rows that it must stay with."""
    cases: Array | None = None
    """For each row of a table of counts, the number of rows that it is to be expanded to."""


def find_repeats(
    cells: Cells, y: Array, weights: Floats | None, offsets: Floats | None, n_jobs: int | None
) -> Repeats:
    """`weights` is None if all rows count the same."""
    labels = label_hashes(y, offsets)
    if weights is not None:
        same_features = pd.factorize(row_hashes(cells, n_jobs))[0]
        if _lists_each_label_once(same_features, pd.factorize(labels)[0]):
            if (weights % 1).any():
                # Fractional weights split one case over several labels, such as by its probability
                # of each class. Those rows must stay together.
                return Repeats(copies=same_features.astype(np.uint32))
            most = max(_MOST_CASES, _MOST_CASES_PER_ROW * len(y))
            return Repeats(cases=np.ceil(weights / max(1, weights.sum() / most)).astype(np.int64))
    return Repeats(copies=_native.find_copies(cells, _n_features(cells), labels, n_jobs))


def row_hashes(cells: Cells, n_jobs: int | None) -> NDArray[np.uint64]:
    return _native.row_hashes(cells, _n_features(cells), n_jobs)


def label_hashes(y: Array, offsets: Floats | None) -> NDArray[np.uint64]:
    # Adding 0 gives the two zeros of floats the same bits.
    bits = (y + 0.0).view(np.uint64)
    return bits if offsets is None else bits ^ pd.util.hash_array(offsets + 0.0)


def told_apart(hashes: Array, together: int = 1) -> Array:
    """Rehashes equal values apart, so that at most `together` rows share a hash."""
    repeats = pd.Series(hashes).groupby(hashes, sort=False).cumcount().to_numpy() // together
    return pd.util.hash_array(hashes + repeats.astype(np.uint64))


def digest(cells: Cells, n_jobs: int | None) -> int:
    """A number that recognises a table and the order of its rows, from an even sample of them."""
    n_rows = n_rows_of(cells)
    sample = take_rows(cells, slice(None, None, -(-n_rows // _ROWS_IN_DIGEST)))
    return digest_of_hashes(row_hashes(sample, n_jobs)) ^ n_rows


def digest_of_hashes(hashes: NDArray[np.uint64]) -> int:
    return int((hashes ^ (hashes >> 32)) @ np.arange(1, 2 * len(hashes), 2, dtype=np.uint64))


def _n_features(cells: Cells) -> int:
    return len(Columns(cells))


def _lists_each_label_once(cell: Array, label: Array) -> bool:
    """Whether rows with equal features share a label far less often than chance would have them.

    That is the mark of a table of counts, with a row for each cell and label. Holding out such a
    row would leave its cell with nothing but the other labels.
    """
    n_rows = len(cell)
    if cell.max() + 1 > 0.75 * n_rows:
        return False
    expected = _n_pairs(cell) * float(((np.bincount(label) / n_rows) ** 2).sum())
    observed = _n_pairs(pd.factorize(cell * n_rows + label)[0])
    return expected >= 2 and observed <= max(0, 0.75 * expected - 3 * expected**0.5)


def _n_pairs(codes: Array) -> float:
    sizes = np.bincount(codes).astype(float)
    return float(sizes @ (sizes - 1) / 2)
