"""A drawing of one tree. It grows to the right, so each leaf has a line of its own."""

import textwrap
from typing import Any

import numpy as np

from hornbeam._core import checks
from hornbeam._core.extras import require
from hornbeam._core.types import Array
from hornbeam._fitted.fitted import Fitted
from hornbeam._fitted.nodes import Nodes
from hornbeam._fitted.rules import walk
from hornbeam.plot._style import COLOURS, GREY, Axes, axes, text
from hornbeam.tree import DecisionTree

_MOST_LEAVES = 64
_RULE_WIDTH = 26
_INCHES_PER_CHARACTER = 0.072
_INCHES_PER_LEAF = 0.42


def tree(model: DecisionTree, *, max_depth: int | None = None, ax: Axes | None = None) -> Axes:
    """A tree's rules and leaves down to `max_depth`; by default as deep as 64 leaves allow.

    Thresholds are rounded, and the ways of missing values are left out; `to_text` has both.
    """
    if not isinstance(model, DecisionTree):
        raise TypeError(
            "plot.tree draws a single tree; for an ensemble, pass model.estimators_[0]."
        )
    fitted = model._fitted
    nodes = Nodes.of(fitted.native)
    left, depths = nodes.left, nodes.depth.astype(int)
    if (max_depth := checks.limit("max_depth", max_depth, 0)) is None:
        leaves_by_depth = 1 + np.bincount(depths[left >= 0]).cumsum()
        max_depth = int(np.searchsorted(leaves_by_depth, _MOST_LEAVES, side="right"))
    rules = {node: _wrapped(rule) for node, rule in walk(fitted, nodes, max_depth, brief=True)}
    ends = [node for node in rules if left[node] < 0 or depths[node] == max_depth]

    x, y = _layout(nodes, rules, ends)
    labels, colours = _outcomes(fitted, nodes, np.array(ends))
    width = x[-1] + 0.5 + _INCHES_PER_CHARACTER * max(map(len, labels))
    ax = axes(ax, width, 0.5 + _INCHES_PER_LEAF * len(ends))
    for node in rules.keys() - set(ends):
        for child in (left[node], left[node] + 1):
            start, end = x[depths[node]], x[-1] if child in ends else x[depths[child]]
            thickness = 0.6 + 3 * nodes.weight[child] / nodes.weight[0]
            ax.plot(
                [start, start, end], [y[node], y[child], y[child]], color=GREY, linewidth=thickness
            )
            ax.annotate(
                text(rules[child]),
                (start, y[child]),
                (5, 3),
                textcoords="offset points",
                size=8.5,
                linespacing=1,
            )
    for node, label, colour in zip(ends, labels, colours, strict=True):
        box = {"boxstyle": "round,pad=0.35", "facecolor": colour, "edgecolor": GREY}
        ax.text(x[-1] + 0.05, y[node], text(label), va="center", size=8.5, bbox=box)
    ax.set(xlim=(x[0] - 0.1, width), ylim=(len(ends) - 0.5, -0.9))
    ax.set_axis_off()
    return ax


def _layout(nodes: Nodes, rules: dict[int, str], ends: list[int]) -> tuple[Array, dict[int, float]]:
    """Each depth's x in inches, and each node's y in lines. A depth fits its longest rule."""
    left, depths = nodes.left, nodes.depth.astype(int)
    widths = np.full(max(depths[node] for node in rules) + 1, 0.5)
    for node, rule in list(rules.items())[1:]:
        needed = 0.3 + _INCHES_PER_CHARACTER * max(map(len, rule.splitlines()))
        widths[depths[node]] = max(widths[depths[node]], needed)
    y = {node: float(place) for place, node in enumerate(ends)}
    for node in reversed(rules):
        y.setdefault(node, (y.get(left[node], 0) + y.get(left[node] + 1, 0)) / 2)
    return widths.cumsum(), y


def _wrapped(rule: str) -> str:
    return textwrap.fill(rule, _RULE_WIDTH, max_lines=2, placeholder=" ...")


def _outcomes(fitted: Fitted, nodes: Nodes, ends: Array) -> tuple[list[str], list[Any]]:
    """Each end's text and colour: by class and paler if mixed, or darker for a higher mean."""
    task = fitted.task
    decided = task.decide(outputs := nodes.outputs(ends, task), fitted.leaf_decision)
    if task.has_probabilities:
        strengths, labels = outputs[np.arange(len(ends)), decided], task.labels_of(decided)
        heads = [f"{label} ({share:.0%})" for label, share in zip(labels, strengths, strict=True)]
        hues = [COLOURS[index % len(COLOURS)] for index in decided]
    else:
        strengths = (decided - decided.min()) / (np.ptp(decided) or 1)
        heads, hues = [f"{mean:.4g}" for mean in decided], [COLOURS[0]] * len(ends)
    tails = [
        f", n = {nodes.count[node]:,}" + (", split further" if nodes.left[node] >= 0 else "")
        for node in ends
    ]
    to_rgb = require("matplotlib.colors", "plot").to_rgb
    colours = [
        1 - (0.08 + 0.5 * strength) * (1 - np.array(to_rgb(hue)))
        for hue, strength in zip(hues, strengths, strict=True)
    ]
    return [head + tail for head, tail in zip(heads, tails, strict=True)], colours
