"""A model's nodes as one frame."""

import numpy as np
import pandas as pd

from hornbeam import _native
from hornbeam._core.types import Array
from hornbeam._fitted.fitted import Fitted
from hornbeam._fitted.nodes import Nodes

# The columns that every frame has, with the arrays that they are made from.
_BYTES_PER_NODE = 260


def nodes_frame(fitted: Fitted) -> pd.DataFrame:
    native = fitted.native
    n_columns = native.n_outputs // fitted.trees_per_round
    _native.ensure_room(int(2 * native.leaf_counts.sum()) * (_BYTES_PER_NODE + 8 * n_columns))
    nodes = Nodes.of(native, 0, native.n_trees)
    splits = pd.DataFrame(_split_columns(fitted, nodes), copy=False)
    return pd.concat(
        [splits, *fitted.learner.node_columns(native, fitted.task, nodes)], axis="columns"
    )


def _split_columns(fitted: Fitted, nodes: Nodes) -> dict[str, Array]:
    is_leaf, ids = nodes.is_leaf, np.arange(len(nodes.left)) - nodes.roots
    parent, lefts = np.full(len(ids), -1), (nodes.roots + nodes.left)[~is_leaf]
    parent[lefts] = parent[lefts + 1] = ids[~is_leaf]
    levels = np.full(len(ids), None)
    for node in np.flatnonzero(nodes.splits_levels).tolist():
        encoding = fitted.schema.encoding(nodes.feature[node])
        levels[node] = encoding.sorted_levels(nodes.right_levels(node) or ())
    # A leaf's feature is -1, which picks the None at the end.
    names = np.fromiter([*fitted.schema.names, None], dtype=object)
    ways = np.array(["left", "right", None], dtype=object)
    return {
        "tree": nodes.tree,
        "node": ids,
        "parent": parent,
        "left": nodes.left,
        "right": np.where(is_leaf, -1, nodes.left + 1),
        "depth": nodes.depth.astype(np.int64),
        "is_leaf": is_leaf,
        "feature": names[nodes.feature],
        "threshold": nodes.threshold,
        "right_levels": levels,
        "missing_goes": ways[np.where(is_leaf, -1, nodes.missing_goes_right)],
        "n_samples": nodes.count.astype(np.int64),
        "weight": nodes.weight,
        "gain": nodes.gain,
    }
