"""A model's trees as one TreeEnsembleRegressor."""

from typing import Any

import numpy as np

from hornbeam._fitted import Fitted
from hornbeam._native import decide
from hornbeam._onnx.graph import Graph
from hornbeam._types import Array, Floats, Nodes

# Levels are coded between whole numbers. ONNX Runtime merges chains of tests on small integers,
# and there takes leaves of different classes for equal.
LEVEL_SHIFT = 0.5


def tree_sums(graph: Graph, fitted: Fitted, features: str) -> str:
    """Rows × outputs: the sums of the trees' opinions.

    The operator's results have 32 bits, so regression trees count from the first tree's mean.
    """
    is_regression = fitted.classes is None and not fitted.is_booster
    centre = float(fitted.native.nodes(0)["value"][0, 0]) if is_regression else 0.0
    parts = []
    for index, say in enumerate(fitted.native.says):
        nodes = fitted.native.nodes(index)
        parts.append(
            _branches(nodes, index) | _leaves(nodes, index, _opinions(fitted, nodes, say) - centre)
        )
    attributes: dict[str, Any] = {}
    for name in parts[0]:
        values = np.concatenate([part[name] for part in parts])
        attributes[name] = graph.tensor(values) if name.endswith("_as_tensor") else values.tolist()
    sums = graph("TreeEnsembleRegressor", features, n_targets=fitted.native.width, **attributes)
    return graph("Add", graph.double(sums), centre * len(parts))


def _opinions(fitted: Fitted, nodes: Nodes, say: float) -> Floats:
    if fitted.classes is None or fitted.is_booster:
        return nodes["value"]
    shares = nodes["value"] / nodes["weight"][:, np.newaxis]
    if fitted.settings["voting"] == "soft":
        return shares
    votes = decide(shares, fitted.member_decision)
    return np.where(votes[:, np.newaxis] == np.arange(shares.shape[1]), say, 0.0)


def _branches(nodes: Nodes, tree: int) -> dict[str, Array]:
    """Every test is true for the right child. A set of levels becomes a chain of equalities."""
    left, n_nodes = nodes["left"].clip(min=0), len(nodes["left"])
    right = np.where(left > 0, left + 1, 0)
    modes = np.where(left > 0, "BRANCH_GT", "LEAF").tolist()
    values, otherwise = np.nan_to_num(nodes["threshold"], posinf=np.inf).tolist(), left.tolist()
    origins = list(range(n_nodes))
    for node, levels in enumerate(nodes["right_levels"]):
        if levels is None:
            continue
        codes = [level + LEVEL_SHIFT for level in levels or [-1]]
        modes[node], values[node], last = "BRANCH_EQ", codes[0], node
        for level in codes[1:]:
            otherwise[last], last = len(origins), len(origins)
            origins.append(node)
            modes.append("BRANCH_EQ")
            values.append(level)
            otherwise.append(left[node])
    return {
        "nodes_treeids": np.full(len(origins), tree),
        "nodes_nodeids": np.arange(len(origins)),
        "nodes_featureids": nodes["feature"].clip(min=0)[origins],
        "nodes_modes": np.array(modes),
        "nodes_values_as_tensor": np.array(values, dtype=float),
        "nodes_truenodeids": right[origins],
        "nodes_falsenodeids": np.array(otherwise),
        "nodes_missing_value_tracks_true": nodes["missing_goes_right"][origins].astype(int),
    }


def _leaves(nodes: Nodes, tree: int, opinions: Floats) -> dict[str, Array]:
    is_listed = opinions != 0
    is_listed[:, 0] |= ~is_listed.any(axis=1)
    ids, outputs = np.nonzero(is_listed & (nodes["left"] < 0)[:, np.newaxis])
    return {
        "target_treeids": np.full(len(ids), tree),
        "target_nodeids": ids,
        "target_ids": outputs + nodes["first_output"],
        "target_weights_as_tensor": opinions[ids, outputs],
    }
