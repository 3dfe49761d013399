"""A tree's nodes for people to read: as rules, and as a frame."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from hornbeam._data.encoding import Encoding
from hornbeam._data.values import Level, sort_key
from hornbeam._fitted import Fitted
from hornbeam._native import decide
from hornbeam._types import Array, Nodes

# Past this depth lines are indented no further, or a long chain's text would grow quadratically.
_DEEPEST_INDENT = 40


def rules_text(fitted: Fitted, max_depth: int | None) -> str:
    nodes = fitted.native.nodes(0)
    predictions = predictions_of(fitted, nodes)
    legend = "node) rule, rows -> prediction"
    if view := fitted.class_view:
        legend += f" (shares of {', '.join(map(str, view.labels[view.order]))})"
    lines = [f"{legend}; * marks a leaf"]
    for node, rule in walk(fitted, nodes, max_depth):
        if view is None:
            outcome = f"{predictions[node]:.7g}"
        else:
            shares = " ".join(
                f"{share:.3f}" for share in nodes["value"][node, view.order] / nodes["weight"][node]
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
    if view := fitted.class_view:
        shares = nodes["value"] / nodes["weight"][:, np.newaxis]
        columns |= {f"proba_{view.labels[k]}": shares[:, k] for k in view.order}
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
    return fitted.classes[decide(proba, fitted.member_decision)]


def walk(
    fitted: Fitted, nodes: Nodes, max_depth: int | None, brief: bool = False
) -> Iterator[tuple[int, str]]:
    """Each node with the rule that leads to it, parents first and left before right.

    A rule mentions missing values if the training rows had any that could get there.
    """
    gaps = frozenset(range(len(fitted.schema.positions))) - set(fitted.complete_features.tolist())
    stack = [(0, "root", frozenset[int]())]
    while stack:
        node, rule, sent_elsewhere = stack.pop()
        yield node, rule
        if (left := int(nodes["left"][node])) < 0 or nodes["depth"][node] == max_depth:
            continue
        feature, rules = int(nodes["feature"][node]), _branch_rules(fitted, nodes, node, brief)
        for side in 1, 0:
            rule, elsewhere = rules[side], sent_elsewhere
            if side != nodes["missing_goes_right"][node]:
                elsewhere |= {feature} & gaps
            elif not (brief or _parts_missing(nodes, node)) and feature in gaps:
                rule += "" if feature in elsewhere else " or missing"
            stack.append((left + side, rule, elsewhere))


def _parts_missing(nodes: Nodes, node: int) -> bool:
    return bool(nodes["right_levels"][node] == [] or nodes["threshold"][node] == np.inf)


def _branch_rules(fitted: Fitted, nodes: Nodes, node: int, brief: bool) -> tuple[str, str]:
    feature = int(nodes["feature"][node])
    name, encoding = fitted.schema.names[feature], fitted.schema.encoding(feature)
    indices, threshold = nodes["right_levels"][node], float(nodes["threshold"][node])
    if _parts_missing(nodes, node):
        return f"{name} is not missing", f"{name} is missing"
    if indices is None:
        rounded = np.format_float_positional(
            threshold, 4 + len(f"{abs(threshold):.0f}"), fractional=False, trim="-"
        )
        is_rounded = brief and encoding.kind == "number" and len(rounded) < 12
        bound = rounded if is_rounded else _shown_threshold(encoding, threshold)
        left, right = f"{name} <= {bound}", f"{name} > {bound}"
        if encoding.kind == "number" and not (
            is_rounded or fitted.records.get("has_short_thresholds")
        ):
            left, right = (f"{name} {rule}" for rule in _short_comparisons(threshold))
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
    return left, right


def _short_comparisons(threshold: float) -> tuple[str, str]:
    """For a tree whose fit did not move its thresholds to the short decimals beside them."""
    exact, short = repr(threshold), float(f"{threshold:.14g}")
    if len(repr(short)) + 4 < len(exact):
        # No number that a person types lies between 0.15 and 0.15000000000000002.
        if short < threshold:
            return f"<= {short}", f"> {short}"
        return f"< {short}", f">= {short}"
    return f"<= {exact}", f"> {exact}"


def _shown_threshold(encoding: Encoding, threshold: float) -> str:
    if encoding.kind == "number":
        return repr(threshold)
    if encoding.kind == "ordered":
        return _shown_level(encoding.levels[int(threshold)])
    return str(encoding.decode(np.array([threshold]))[0])


def _named_levels(encoding: Encoding, indices: list[int]) -> list[Level]:
    levels = (encoding.levels[index] for index in indices)
    return sorted(levels, key=sort_key)


def _shown_level(level: Level) -> str:
    return f'"{level}"' if isinstance(level, str) else str(level)
