"""From the `costs` and `cutoff` settings to the rule that picks a class, and its results."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from hornbeam import _checks
from hornbeam._data.labels import by_class, class_indices
from hornbeam._messages import listing
from hornbeam._types import Array, Decision, Floats


def read_decision(costs: Any, cutoff: Any, classes: Array) -> Decision:
    if costs is not None and cutoff is not None:
        raise ValueError("costs and cutoff are two ways to decide; set only one of them.")
    if costs is not None:
        return {"costs": cost_matrix(costs, classes).ravel().tolist()}
    if cutoff is not None:
        return _cutoff_rule(cutoff, classes)
    return "likeliest"


def costs_of(decision: Decision) -> Floats | None:
    """The true × predicted matrix of a rule that has one."""
    if isinstance(decision, dict) and "costs" in decision:
        return np.reshape(decision["costs"], (math.isqrt(len(decision["costs"])), -1))
    return None


def count_table(y: Array, predicted: Array, classes: Array, errors: bool) -> pd.DataFrame:
    """Rows counted by the indices of their true and predicted class, and perhaps error rates."""
    n_classes = len(classes)
    cells = y.astype(np.int64) * n_classes + predicted
    counts = np.bincount(cells, minlength=n_classes**2).reshape(n_classes, n_classes)
    index, columns = (pd.Index(classes, name=name) for name in ("true", "predicted"))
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
    matrix[truths, predictions] = [_checks.number("costs", cost) for cost in costs.values()]
    return matrix


def _cutoff_rule(cutoff: Any, classes: Array) -> Decision:
    if not isinstance(cutoff, Mapping):
        share = _checks.number("cutoff", cutoff, 0, 1)
        if classes.tolist() != [0, 1]:
            raise ValueError(
                f"A bare cutoff needs 0/1 or boolean labels, not {listing(classes)}. "
                f"Name the class: cutoff={{{listing(classes[-1:])}: {share}}}."
            )
        return {"from": (1, share)}
    shares = {
        index: _checks.number("cutoff", share, 0, 1)
        for index, share in by_class("cutoff", cutoff, classes).items()
    }
    if len(shares) == 1:
        return {"from": next(iter(shares.items()))}
    if len(shares) != len(classes) or 0 in shares.values():
        raise ValueError(
            f"cutoff must name one class, or give each of {listing(classes)} a share above 0."
        )
    return {"shares": [shares[index] for index in range(len(classes))]}
