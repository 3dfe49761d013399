"""The nodes of a model's trees, as arrays."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from hornbeam import _native
from hornbeam._core.types import Array, CsrArrays, Decision, Floats
from hornbeam._tasks.task import Task

_OUTPUTS_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Nodes:
    """One tree after another, each by node id. A leaf's `left` and `feature` are -1."""

    tree: Array
    roots: Array
    """The position of each node's root."""
    left: Array
    """The left child's id within its tree. The right child's is one more."""
    feature: Array
    depth: Array
    threshold: Floats
    """NaN for a leaf and for a split of a factor."""
    missing_goes_right: Array
    level_starts: Array
    levels: Array
    """Those that go right: for node `i`, from `level_starts[i]` up to the next start."""
    count: Array
    weight: Floats
    values: csr_array
    """Nodes × outputs: the weight of each class, the mean, or a booster's leaf values."""
    impurity: Floats
    gain: Floats

    @classmethod
    def of(cls, native: _native.Model, start: int = 0, stop: int = 1) -> Self:
        """Of the trees from `start` up to `stop`."""
        columns = native.nodes(start, stop)
        entries = tuple(columns.pop(name) for name in ("values", "outputs", "value_starts"))
        is_root = columns["depth"] == 0
        places = is_root.cumsum() - 1
        values = csr_array(entries, shape=(len(places), native.n_outputs))
        return cls(start + places, np.flatnonzero(is_root)[places], values=values, **columns)

    @property
    def is_leaf(self) -> Array:
        return self.left < 0

    @property
    def splits_levels(self) -> Array:
        splits: Array = ~self.is_leaf & np.isnan(self.threshold)
        return splits

    def right_levels(self, node: int) -> list[int] | None:
        """None unless the node splits a factor."""
        if self.left[node] < 0 or not np.isnan(self.threshold[node]):
            return None
        return list(self.levels[self.level_starts[node] : self.level_starts[node + 1]].tolist())

    def outputs(self, ids: Array, task: Task) -> Floats:
        """These nodes × outputs: the share of each class, or the mean."""
        return task.outputs_of_nodes(self.values[ids].toarray(), self.weight[ids])

    def decided(self, ids: Array, task: Task, rule: Decision) -> Array:
        """The encoded prediction of each of these nodes."""
        length = max(1, _OUTPUTS_AT_ONCE // task.n_outputs)
        parts = (ids[first : first + length] for first in range(0, len(ids), length))
        return np.concatenate([task.decide(self.outputs(part, task), rule) for part in parts])


def as_csr(entries: CsrArrays, n_columns: int) -> csr_array:
    return csr_array(entries, shape=(len(entries[2]) - 1, n_columns))
