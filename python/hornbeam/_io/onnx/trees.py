"""A model's trees as TreeEnsemble operators.

There a leaf adds to one output only. A tree whose leaves add to several is written once for each
leaf's first output, again for its second, and so on, each time without the branches that have none.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from hornbeam import _native
from hornbeam._core.types import Array, Floats
from hornbeam._fitted.fitted import Fitted
from hornbeam._fitted.nodes import Nodes, as_csr
from hornbeam._io.onnx.graph import Graph, refuse_oversized

LEVEL_SHIFT = 64
"""Added to levels' codes. ONNX Runtime turns a set of small integers into a chain of tests, and in
merging such chains takes leaves of different classes for equal."""

type Thresholds = Callable[[Array, Floats], Floats]
"""From splits' features and thresholds, the thresholds to write."""

_GREATER, _MEMBER = 3, 6
# An operator holds about this many leaves, which keeps the arrays that it is built from small.
_LEAVES_AT_ONCE = 1 << 17
_BYTES_PER_SPLIT_IN_FILE, _BYTES_PER_SPLIT_IN_MEMORY = 33, 90


def tree_sums(graph: Graph, fitted: Fitted, features: str, thresholds: Thresholds) -> str:
    """Rows × outputs: the sums of the trees' leaves."""
    leaf_counts = fitted.native.leaf_counts
    refuse_oversized(int(leaf_counts.sum()) * _BYTES_PER_SPLIT_IN_FILE)
    _native.ensure_room(int(leaf_counts.sum()) * _BYTES_PER_SPLIT_IN_MEMORY)
    batches = leaf_counts.cumsum() // _LEAVES_AT_ONCE
    bounds = [0, *(np.flatnonzero(np.diff(batches)) + 1).tolist(), len(batches)]
    total = None
    for nodes, leaves in _parts(fitted, bounds):
        attributes = _attributes(graph, nodes, leaves, thresholds)
        sums = graph("TreeEnsemble", features, n_targets=fitted.native.n_outputs, **attributes)
        total = sums if total is None else graph("Add", total, sums)
    assert total is not None
    return total


def _parts(fitted: Fitted, bounds: list[int]) -> Iterator[tuple[Nodes, csr_array]]:
    """The nodes and leaf values of each operator.

    A runtime's threads add an operator's trees in any order. Shares such as 1/3 would then round
    differently than in the model, and break its ties another way. From the first such share on,
    each tree therefore gets an operator of its own.
    """
    native, is_exact = fitted.native, True
    averages_shares = fitted.task.has_probabilities and native.transform["aggregation"] == "mean"
    for start, stop in pairwise(bounds):
        leaves = _leaf_values(native, start, stop)
        is_exact = is_exact and not (averages_shares and (leaves.data % 2**-20).any())
        if is_exact or stop - start == 1:
            yield Nodes.of(native, start, stop), leaves
            continue
        for tree in range(start, stop):
            yield Nodes.of(native, tree, tree + 1), _leaf_values(native, tree, tree + 1)


def _leaf_values(native: _native.Model, start: int, stop: int) -> csr_array:
    """Nodes × outputs: what each leaf adds, and nothing for a split."""
    return as_csr(native.leaf_values(start, stop), native.n_outputs)


def _attributes(
    graph: Graph, nodes: Nodes, leaves: csr_array, thresholds: Thresholds
) -> dict[str, Any]:
    """Every test is true for the right child."""
    n_entries, lefts = np.diff(leaves.indptr), nodes.roots + nodes.left
    # A split is written once for each entry of the fullest leaf below it.
    n_copies, inner = n_entries.copy(), np.flatnonzero(~nodes.is_leaf)
    by_depth = inner[np.argsort(nodes.depth[inner], kind="stable")[::-1]]
    for level in np.split(by_depth, np.flatnonzero(np.diff(nodes.depth[by_depth])) + 1):
        n_copies[level] = np.maximum(n_copies[lefts[level]], n_copies[lefts[level] + 1])
    # A root that is a leaf is written as a split with itself on both sides.
    is_root = nodes.depth == 0
    n_splits = np.where(~nodes.is_leaf | is_root, n_copies, 0)
    refuse_oversized(int(n_splits.sum()) * _BYTES_PER_SPLIT_IN_FILE)
    _native.ensure_room(int(n_splits.sum()) * 3 * _BYTES_PER_SPLIT_IN_MEMORY)
    firsts, ids = n_splits.cumsum() - n_splits, np.repeat(np.arange(len(lefts)), n_splits)
    copies, attributes = np.arange(len(ids)) - firsts[ids], dict[str, Any]()
    for side, step in ("false", 0), ("true", 1):
        children = np.where(nodes.is_leaf[ids], ids, lefts[ids] + step)
        has_entry, is_leaf = copies < n_copies[children], nodes.is_leaf[children]
        places = np.where(is_leaf, leaves.indptr[children], firsts[children]) + copies
        # A branch without entries ends in a last leaf, which adds 0.
        attributes[f"nodes_{side}nodeids"] = np.where(has_entry, places, leaves.nnz)
        attributes[f"nodes_{side}leafs"] = is_leaf | ~has_entry

    is_set, features = nodes.splits_levels[ids], nodes.feature[ids].clip(min=0)
    splits, has_threshold = np.zeros(len(ids)), ~np.isnan(nodes.threshold[ids])
    splits[has_threshold] = thresholds(features[has_threshold], nodes.threshold[ids[has_threshold]])
    if is_set.any():
        attributes["membership_values"] = graph.tensor(_members(nodes, ids[is_set]))
    return attributes | {
        "tree_roots": np.flatnonzero(is_root[ids]),
        "nodes_featureids": features,
        "nodes_modes": graph.tensor(np.where(is_set, _MEMBER, _GREATER).astype(np.uint8)),
        "nodes_splits": graph.tensor(splits),
        "nodes_missing_value_tracks_true": nodes.missing_goes_right[ids],
        "leaf_targetids": np.append(leaves.indices, 0),
        "leaf_weights": graph.tensor(np.append(leaves.data, 0.0)),
    }


def _members(nodes: Nodes, ids: Array) -> Floats:
    """Each set's codes, and then NaN. No set may be empty, so each starts with an unused code."""
    sizes = np.diff(nodes.level_starts)[ids] + 2
    _native.ensure_room(40 * int(sizes.sum()))
    starts = sizes.cumsum() - sizes
    places = np.arange(sizes.sum()) + np.repeat(nodes.level_starts[ids] - starts, sizes)
    codes: Floats = np.r_[0.0, nodes.levels, 0.0][places]
    codes[starts], codes[starts + sizes - 1] = -1, np.nan
    return codes + LEVEL_SHIFT
