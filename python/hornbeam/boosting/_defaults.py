"""The values that "auto" stands for. The rules look at a table's shape, not at its contents."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from hornbeam._tasks.training import TrainingSet
from hornbeam.boosting._losses import Loss

MAX_AUTO_ROUNDS = 5000
ROUNDS_FOR_TOO_FEW_ROWS = 100
_TINY, _SMALL, _MEDIUM, _LARGE = 500, 5000, 15_000, 100_000
_LARGEST_RATE_FACTOR = 2.5


class _TreeShape(NamedTuple):
    max_depth: int
    max_thresholds: int | None
    l2_regularization: float
    learning_rate: float


def _tree_shapes(n_rows: int) -> list[_TreeShape]:
    """From the shallowest trees to the deepest."""
    if n_rows < _SMALL:
        return [
            _TreeShape(2, 2, 2.0, 0.08),
            _TreeShape(3, None, 1.0, 0.04),
            _TreeShape(4, 2, 2.0, 0.04),
            _TreeShape(6, 8, 2.0, 0.06),
        ]
    # Few thresholds suit small tables. Their number grows smoothly with the rows, so that no size
    # of table meets a sudden change.
    thresholds = int(2 * (n_rows / _SMALL) ** 3)
    return [
        _TreeShape(2, min(thresholds, 8), 2.0, 0.1),
        *([_TreeShape(4, thresholds, 2.0, 0.04)] if n_rows < _MEDIUM else []),
        _TreeShape(5, None, 1.0, 0.04),
        _TreeShape(7, 8, 10.0, 0.04),
    ]


def candidates(given: Mapping[str, Any], data: TrainingSet) -> list[dict[str, Any]]:
    """The settings to try, with what n_estimators="auto" chooses in place of "auto"."""
    found: list[dict[str, Any]] = []
    for tuned in _tuned(data) if _is_auto(given["n_estimators"]) else [{}]:
        if given["max_leaf_nodes"] is not None:
            tuned.pop("max_depth", None)
        if "min_child_weight" in tuned:
            tuned["min_child_weight"] = _Scaled(tuned["min_child_weight"])
            tuned["l2_regularization"] = _Scaled(tuned["l2_regularization"])
        if (settings := _filled(given, tuned)) not in found:
            found.append(settings)
    return found


def resolve(given: Mapping[str, Any], loss: Loss, data: TrainingSet) -> dict[str, Any]:
    """A candidate's settings for some rows, in which only `n_estimators` may still be "auto"."""
    size = data.n_rows if data.weights is None else max(data.n_rows, float(data.weights.sum()))
    plain = {
        "learning_rate": 0.1,
        "max_depth": 6 if given["max_leaf_nodes"] is None else None,
        "subsample": 1.0,
        "max_features": None,
        "max_thresholds": None,
        "l2_regularization": _Scaled(1.0),
        "min_child_weight": _Scaled(min(1.0, size / 500)),
        "n_iter_no_change": None,
        "multiclass": "per_class",
    }
    # Tiny weights or counts shrink the Hessians, so a fixed penalty would stop all learning.
    mean_weight = 1.0 if data.weights is None else float(data.weights.mean())
    unit = min(loss.typical_hessian(data) * mean_weight, 1.0)
    return {
        name: value.factor * unit if isinstance(value, _Scaled) else value
        for name, value in _filled(given, plain).items()
    }


def inner_folds(data: TrainingSet) -> tuple[int, int]:
    """Into how many parts the rows are split to choose the rounds, and how many are tested."""
    n_units = data.n_rows if data.groups is None else int(data.groups.max()) + 1
    if n_units < 5:
        return n_units, n_units
    return 5, 5 if data.n_rows < _SMALL else 2 if data.n_rows < _MEDIUM else 1


@dataclass(frozen=True)
class _Scaled:
    """A multiple of the typical weighted Hessian, or of 1 if that is less."""

    factor: float


def _filled(given: Mapping[str, Any], choices: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: choices.get(name, value) if _is_auto(value) else value
        for name, value in given.items()
    }


def _is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


def _tuned(data: TrainingSet) -> list[dict[str, Any]]:
    """The candidates that held-out rows decide among."""
    # Softmax's doubled Hessians shorten its steps, and each round costs a tree for every class. So
    # it gets a higher learning rate.
    rate_factor = _LARGEST_RATE_FACTOR if data.task.n_outputs > 2 else 1
    # On a large table a higher learning rate loses little accuracy, and saves many rounds.
    rate_factor = max(rate_factor, min((data.n_rows / _LARGE) ** 0.5, _LARGEST_RATE_FACTOR))
    common = {
        "subsample": 0.7 if data.n_rows < _SMALL else 0.8,
        "max_features": 0.25 if data.n_rows < _TINY else 0.5 if data.n_features <= 40 else 0.3,
        "min_child_weight": 0.1,
        "n_iter_no_change": 60,
    }
    return [
        common | shape._asdict() | {"learning_rate": rate_factor * shape.learning_rate}
        for shape in _tree_shapes(data.n_rows)
    ]
