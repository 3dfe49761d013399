"""A tree's nodes as rules for people to read."""

from collections.abc import Iterator

import numpy as np

from hornbeam import _native
from hornbeam._data.encoding import Encoding
from hornbeam._data.values import Level
from hornbeam._fitted.fitted import Fitted
from hornbeam._fitted.nodes import Nodes

# Past this depth lines are indented no further, or a long chain's text would grow quadratically.
_DEEPEST_INDENT = 40
# As a float, in its line, and in the whole text.
_BYTES_PER_SHARE = 28


def rules_text(fitted: Fitted, max_depth: int | None) -> str:
    nodes, task = Nodes.of(fitted.native), fitted.task
    rules = dict(walk(fitted, nodes, max_depth))
    shown = np.array(list(rules))
    _native.ensure_room(len(shown) * task.n_outputs * _BYTES_PER_SHARE)
    outputs = nodes.outputs(shown, task)
    predictions = task.labels_of(task.decide(outputs, fitted.leaf_decision))
    lines = [f"node) rule, rows -> {task.node_legend}; * marks a leaf"]
    outcomes = map(task.node_text, predictions, outputs, strict=True)
    for (node, rule), outcome in zip(rules.items(), outcomes, strict=True):
        depth = int(nodes.depth[node])
        indent = "  " * min(depth, _DEEPEST_INDENT)
        if depth > _DEEPEST_INDENT:
            indent += f"[depth {depth}] "
        ending = " *" if nodes.left[node] < 0 else " ..." if depth == max_depth else ""
        lines.append(f"{indent}{node}) {rule}, {nodes.count[node]} -> {outcome}{ending}")
    return "\n".join(lines)


def walk(
    fitted: Fitted, nodes: Nodes, max_depth: int | None, brief: bool = False
) -> Iterator[tuple[int, str]]:
    """Each node with the rule that leads to it, parents first and left before right.

    A rule mentions missing values if the training rows had any that could get there.
    """
    gaps = frozenset(np.setdiff1d(nodes.feature, fitted.complete_features).tolist())
    stack = [(0, "root", frozenset[int]())]
    while stack:
        node, rule, sent_elsewhere = stack.pop()
        yield node, rule
        if (left := int(nodes.left[node])) < 0 or nodes.depth[node] == max_depth:
            continue
        feature, rules = int(nodes.feature[node]), _branch_rules(fitted, nodes, node, brief)
        for side in 1, 0:
            rule, elsewhere = rules[side], sent_elsewhere
            if side != nodes.missing_goes_right[node]:
                elsewhere |= {feature} & gaps
            elif not (brief or _parts_missing(nodes, node)) and feature in gaps:
                rule += "" if feature in elsewhere else " or missing"
            stack.append((left + side, rule, elsewhere))


def _parts_missing(nodes: Nodes, node: int) -> bool:
    return bool(nodes.right_levels(node) == [] or nodes.threshold[node] == np.inf)


def _branch_rules(fitted: Fitted, nodes: Nodes, node: int, brief: bool) -> tuple[str, str]:
    feature = int(nodes.feature[node])
    name, encoding = fitted.schema.names[feature], fitted.schema.encoding(feature)
    indices, threshold = nodes.right_levels(node), float(nodes.threshold[node])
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
        subset = ", ".join(map(_shown_level, encoding.sorted_levels(indices)))
        left, right = f"{name} not in {{{subset}}}", f"{name} in {{{subset}}}"
        others = list(set(range(len(encoding.levels))).difference(indices)) if brief else []
        if 0 < len(others) <= len(indices) + 2:
            left = f"{name} in {{{', '.join(map(_shown_level, encoding.sorted_levels(others)))}}}"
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


def _shown_level(level: Level) -> str:
    return f'"{level}"' if isinstance(level, str) else str(level)
