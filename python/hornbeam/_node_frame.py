"""A model's nodes as one frame."""

import numpy as np
import pandas as pd

from hornbeam import _native
from hornbeam._fitted import Fitted
from hornbeam._nodes import Nodes, predictions_of
from hornbeam._types import Array

# The columns that every frame has, with the arrays that they are made from.
_BYTES_PER_NODE = 260


def nodes_frame(fitted: Fitted) -> pd.DataFrame:
    native = fitted.native
    n_columns = native.width // fitted.trees_per_round
    _native.ensure_room(int(2 * native.leaf_counts.sum()) * (_BYTES_PER_NODE + 8 * n_columns))
    nodes = Nodes.of(native, 0, native.n_trees)
    own = _step_columns(fitted, nodes) if fitted.is_booster else _value_columns(fitted, nodes)
    frame = pd.DataFrame(_split_columns(fitted, nodes) | own, copy=False)
    if fitted.classes is None or (fitted.is_booster and n_columns == 1):
        return frame
    return pd.concat([frame, _class_columns(fitted, nodes)], axis="columns")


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


def _value_columns(fitted: Fitted, nodes: Nodes) -> dict[str, Array]:
    predictions = predictions_of(fitted, nodes, np.arange(len(nodes.left)))
    return {"impurity": nodes.impurity / nodes.weight, "prediction": predictions}


def _step_columns(fitted: Fitted, nodes: Nodes) -> dict[str, Array]:
    """An inner node's step is the mean of its rows'."""
    columns = {"round": nodes.tree // fitted.trees_per_round + 1}
    if fitted.classes is not None and fitted.trees_per_round > 1:
        columns["class"] = fitted.classes[nodes.values.indices]
    has_one_step = fitted.trees_per_round == fitted.native.width
    return columns | {"step": nodes.values.data} if has_one_step else columns


def _class_columns(fitted: Fitted, nodes: Nodes) -> pd.DataFrame:
    """One block, since with many classes this is nearly all of the frame."""
    assert fitted.class_view is not None
    labels, order = fitted.class_view.labels, fitted.class_view.order
    if fitted.is_booster:
        names = [f"step_{label}" for label in labels]
        return pd.DataFrame(nodes.values.toarray(), columns=names, copy=False)
    shares = nodes.values[:, order].toarray()
    shares /= nodes.weight[:, np.newaxis]
    return pd.DataFrame(shares, columns=[f"proba_{labels[k]}" for k in order], copy=False)
