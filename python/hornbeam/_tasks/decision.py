"""From the `costs` and `cutoff` settings to the rule that picks a class, and its results."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from hornbeam._core import checks
from hornbeam._core.messages import listing
from hornbeam._core.types import Array, Decision, Floats
from hornbeam._data.classes import ClassView
from hornbeam._data.labels import by_class, class_indices


def read_decision(costs: Any, cutoff: Any, view: ClassView) -> Decision:
    if costs is not None and cutoff is not None:
        raise ValueError("costs and cutoff are two ways to decide; set only one of them.")
    if costs is not None:
        return {"costs": cost_matrix(costs, view.labels).ravel().tolist()}
    if cutoff is not None:
        return _read_cutoff(cutoff, view)
    return "likeliest"


def cutoff_rule(position: int, probability: float) -> Decision:
    return {"cutoff": {"class": position, "probability": probability}}


def settings_for(decision: Decision, classes: Array) -> dict[str, Any]:
    """The `costs` and `cutoff` that give this rule."""
    labels = pd.Series(classes).tolist()
    settings: dict[str, Any] = {"costs": None, "cutoff": None}
    if (costs := costs_of(decision)) is not None:
        unusual = np.argwhere(costs != 1 - np.eye(len(labels)))
        settings["costs"] = {(labels[i], labels[j]): float(costs[i, j]) for i, j in unusual}
    elif isinstance(decision, dict):
        if "shares" in decision:
            settings["cutoff"] = dict(zip(labels, decision["shares"], strict=True))
        else:
            settings["cutoff"] = {
                labels[decision["cutoff"]["class"]]: decision["cutoff"]["probability"]
            }
    return settings


def costs_of(decision: Decision) -> Floats | None:
    """The true × predicted matrix of a rule that has one."""
    if isinstance(decision, dict) and "costs" in decision:
        return np.reshape(decision["costs"], (math.isqrt(len(decision["costs"])), -1))
    return None


def count_table(
    y: Array, predicted: Array, view: ClassView, errors: bool, weights: Floats | None = None
) -> pd.DataFrame:
    """Rows counted by the indices of their true and predicted class, and perhaps error rates."""
    n_classes, places = len(view.labels), np.argsort(view.order)
    cells = places[y] * n_classes + places[predicted]
    counts = np.bincount(cells, weights, minlength=n_classes**2).reshape(n_classes, n_classes)
    index, columns = (pd.Index(view.labels[view.order], name=n) for n in ("true", "predicted"))
    table = pd.DataFrame(counts, index=index, columns=columns)
    if errors:
        rates = 1 - counts.diagonal() / table.sum(axis="columns")
        table.insert(n_classes, "class error", rates, allow_duplicates=True)
    return table


def cost_matrix(costs: Any, classes: Array) -> Floats:
    if not isinstance(costs, Mapping) or not all(
        isinstance(pair, tuple) and len(pair) == 2 for pair in costs
    ):
        raise TypeError(f"costs must be a dict {{(true, predicted): cost}}, not {costs!r}.")
    matrix = 1 - np.eye(len(classes))
    truths = class_indices("costs", (truth for truth, _ in costs), classes)
    predictions = class_indices("costs", (predicted for _, predicted in costs), classes)
    matrix[truths, predictions] = [checks.number("costs", cost) for cost in costs.values()]
    return matrix


def _read_cutoff(cutoff: Any, view: ClassView) -> Decision:
    classes = view.labels
    if not isinstance(cutoff, Mapping):
        share = checks.number("cutoff", cutoff, 0, 1)
        if len(classes) != 2:
            raise ValueError(
                f"A bare cutoff needs two classes, not {listing(classes)}. "
                f"Name the class: cutoff={{{view.name(-1)}: {share}}}."
            )
        return cutoff_rule(view.positive("A bare cutoff"), share)
    shares = {
        index: checks.number("cutoff", share, 0, 1)
        for index, share in by_class("cutoff", cutoff, classes).items()
    }
    if len(shares) == 1:
        return cutoff_rule(*shares.popitem())
    if len(shares) != len(classes) or 0 in shares.values():
        raise ValueError(
            f"cutoff must name one class, or give each of {listing(classes)} a share above 0."
        )
    return {"shares": [shares[index] for index in range(len(classes))]}
