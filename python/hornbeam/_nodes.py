"""A tree's nodes for people to read: as rules, and as a frame."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from hornbeam._data.columns import Encoding, Level
from hornbeam._fitted import Fitted
from hornbeam._native import decide
from hornbeam._types import Array, Nodes

# Past this depth lines are indented no further, or a long chain's text would grow quadratically.
_DEEPEST_INDENT = 40


def rules_text(fitted: Fitted, max_depth: int | None) -> str:
    nodes = fitted.native.nodes(0)
    predictions = predictions_of(fitted, nodes)
    legend = "node) rule, rows -> prediction"
    if fitted.classes is not None:
        legend += f" (shares of {', '.join(map(str, fitted.classes))})"
    lines = [f"{legend}; * marks a leaf"]
    for node, rule in walk(fitted, nodes, max_depth):
        if fitted.classes is None:
            outcome = f"{predictions[node]:.7g}"
        else:
            shares = " ".join(
                f"{share:.3f}" for share in nodes["value"][node] / nodes["weight"][node]
            )
            outcome = f"{predictions[node]} ({shares})"
        depth = int(nodes["depth"][node])
        indent = "  " * min(depth, _DEEPEST_INDENT)
        if depth > _DEEPEST_INDENT:
            indent += f"[depth {depth}] "
        ending = " *" if nodes["left"][node] < 0 else " ..." if depth == max_depth else ""
        lines.append(f"{indent}{node}) {rule}, {nodes['count'][node]} -> {outcome}{ending}")
    return "\n".join(lines)


def nodes_frame(fitted: Fitted) -> pd.DataFrame:
    trees = [_tree_columns(fitted, index) for index in range(fitted.native.n_trees)]
    return pd.DataFrame({name: np.concatenate([t[name] for t in trees]) for name in trees[0]})


def _tree_columns(fitted: Fitted, index: int) -> dict[str, Array]:
    nodes = fitted.native.nodes(index)
    left, n_nodes = nodes["left"], len(nodes["left"])
    is_leaf = left < 0
    inner = np.flatnonzero(~is_leaf)
    parent = np.full(n_nodes, -1)
    parent[left[inner]] = parent[left[inner] + 1] = inner
    levels = np.full(n_nodes, None)
    for node, indices in enumerate(nodes["right_levels"]):
        if indices is not None:
            levels[node] = _named_levels(fitted.schema.encoding(nodes["feature"][node]), indices)
    # A leaf's feature is -1, which picks the None at the end.
    names = np.fromiter([*fitted.schema.names, None], dtype=object)
    ways = np.array(["left", "right", None], dtype=object)
    columns = {
        "tree": np.full(n_nodes, index),
        "node": np.arange(n_nodes),
        "parent": parent,
        "left": left,
        "right": np.where(is_leaf, -1, left + 1),
        "depth": nodes["depth"].astype(np.int64),
        "is_leaf": is_leaf,
        "feature": names[nodes["feature"]],
        "threshold": nodes["threshold"],
        "right_levels": levels,
        "missing_goes": ways[np.where(is_leaf, -1, nodes["missing_goes_right"])],
        "n_samples": nodes["count"].astype(np.int64),
        "weight": nodes["weight"],
        "gain": nodes["gain"],
    }
    return columns | (
        _step_columns(fitted, nodes, index) if fitted.is_booster else _value_columns(fitted, nodes)
    )


def _value_columns(fitted: Fitted, nodes: Nodes) -> dict[str, Array]:
    columns = {
        "impurity": nodes["impurity"] / nodes["weight"],
        "prediction": predictions_of(fitted, nodes),
    }
    for position, label in enumerate(() if fitted.classes is None else fitted.classes):
        columns[f"proba_{label}"] = nodes["value"][:, position] / nodes["weight"]
    return columns


def _step_columns(fitted: Fitted, nodes: Nodes, index: int) -> dict[str, Array]:
    """An inner node's step is the mean of its rows'."""
    steps, labels = nodes["value"], fitted.classes
    columns = {"round": np.full(len(steps), index // fitted.trees_per_round + 1)}
    if labels is not None and steps.shape[1] > 1:
        return columns | {f"step_{label}": steps[:, k] for k, label in enumerate(labels)}
    if labels is not None and fitted.trees_per_round > 1:
        columns["class"] = labels[np.full(len(steps), nodes["first_output"])]
    return columns | {"step": steps[:, 0]}


def predictions_of(fitted: Fitted, nodes: Nodes) -> Array:
    if fitted.classes is None:
        return nodes["value"][:, 0]
    proba = nodes["value"] / nodes["weight"][:, np.newaxis]
    return fitted.classes[decide(proba, fitted.settings["member_decision"])]


def walk(
    fitted: Fitted, nodes: Nodes, max_depth: int | None, brief: bool = False
) -> Iterator[tuple[int, str]]:
    """Each node with the rule that leads to it, parents first and left before right."""
    stack = [(0, "root")]
    while stack:
        node, rule = stack.pop()
        yield node, rule
        if (left := int(nodes["left"][node])) >= 0 and nodes["depth"][node] != max_depth:
            left_rule, right_rule = _branch_rules(fitted, nodes, node, brief)
            stack += [(left + 1, right_rule), (left, left_rule)]


def _branch_rules(fitted: Fitted, nodes: Nodes, node: int, brief: bool) -> tuple[str, str]:
    feature = int(nodes["feature"][node])
    name, encoding = fitted.schema.names[feature], fitted.schema.encoding(feature)
    indices, threshold = nodes["right_levels"][node], float(nodes["threshold"][node])
    if indices == [] or threshold == np.inf:
        return f"{name} is not missing", f"{name} is missing"
    if indices is None:
        rounded = np.format_float_positional(
            threshold, 4 + len(f"{abs(threshold):.0f}"), fractional=False, trim="-"
        )
        is_rounded = brief and encoding.kind == "number" and len(rounded) < 12
        bound = rounded if is_rounded else _shown_threshold(encoding, threshold)
        left, right = f"{name} <= {bound}", f"{name} > {bound}"
    else:
        subset = ", ".join(map(_shown_level, _named_levels(encoding, indices)))
        left, right = f"{name} not in {{{subset}}}", f"{name} in {{{subset}}}"
        others = (
            [index for index in range(len(encoding.levels)) if index not in set(indices)]
            if brief
            else []
        )
        if 0 < len(others) <= len(indices) + 2:
            left = f"{name} in {{{', '.join(map(_shown_level, _named_levels(encoding, others)))}}}"
    if brief:
        return left, right
    if nodes["missing_goes_right"][node]:
        return left, f"{right} or missing"
    return f"{left} or missing", right


def _shown_threshold(encoding: Encoding, threshold: float) -> str:
    if encoding.kind == "number":
        return repr(threshold)
    if encoding.kind == "ordered":
        return _shown_level(encoding.levels[int(threshold)])
    return str(encoding.decode(np.array([threshold]))[0])


def _named_levels(encoding: Encoding, indices: list[int]) -> list[Level]:
    levels = (encoding.levels[index] for index in indices)
    return sorted(levels, key=lambda level: (isinstance(level, str), level))


def _shown_level(level: Level) -> str:
    return f'"{level}"' if isinstance(level, str) else str(level)
