"""The values that "auto" stands for. They depend on a table's shape, and on nothing else in it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hornbeam._data.training import TrainingSet

MAX_AUTO_ROUNDS = 5000


def resolve(given: Mapping[str, Any], data: TrainingSet, power: float | None) -> dict[str, Any]:
    """The settings with every "auto" replaced, except that of `n_estimators`."""
    chosen = _plain(given)
    if _is_auto(given["n_estimators"]):
        chosen |= _tuned(given, data)
    unit = _hessian_unit(data, power)
    chosen["l2_regularization"] *= unit
    size = data.n_rows if data.weights is None else max(data.n_rows, float(data.weights.sum()))
    chosen["min_child_weight"] *= unit * min(1.0, size / 500)
    return {
        name: chosen.get(name, value) if _is_auto(value) else value for name, value in given.items()
    }


def inner_folds(data: TrainingSet) -> tuple[int, int]:
    """Into how many parts the rows are split to choose the rounds, and how many are tested."""
    n_units = data.n_rows if data.groups is None else int(data.groups.max()) + 1
    if n_units < 5:
        return n_units, n_units
    return (5, 5) if data.n_rows < 5000 else (5, 1)


def _is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


def _plain(given: Mapping[str, Any]) -> dict[str, Any]:
    """Plain Newton boosting, for a given number of rounds."""
    return {
        "learning_rate": 0.1,
        "max_depth": 6 if given["max_leaf_nodes"] is None else None,
        "subsample": 1.0,
        "max_features": None,
        "max_thresholds": None,
        "l2_regularization": 1.0,
        "min_child_weight": 1.0,
        "n_iter_no_change": None,
        "multiclass": "per_class",
    }


def _tuned(given: Mapping[str, Any], data: TrainingSet) -> dict[str, Any]:
    return {"learning_rate": 0.05, "subsample": 0.8, "max_features": 0.5, "n_iter_no_change": 50}


def _hessian_unit(data: TrainingSet, power: float | None) -> float:
    """Tiny weights or counts shrink the Hessians, so a fixed penalty would stop all learning."""
    unit = 1.0 if data.weights is None else float(data.weights.mean())
    if power is not None:
        unit *= float(np.average(data.y, weights=data.weights)) ** (2 - power)
    return min(unit, 1.0)
