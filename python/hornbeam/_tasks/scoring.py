"""Metrics by name, applied to predictions that are already made.

The core measures those that it has, so that they agree with early stopping and with permutation
importance. scikit-learn measures the rest.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer, get_scorer_names

from hornbeam import _native
from hornbeam._core.messages import listing, warn
from hornbeam._core.types import CoreMetric, Floats, Targets
from hornbeam._tasks.classification import as_classification
from hornbeam._tasks.predictions import Predictions
from hornbeam._tasks.stand_in import stand_in_for
from hornbeam._tasks.task import Task

type Scoring = str | Callable[..., float]

_ALIASES = {
    "auc": "roc_auc",
    "brier": "brier_score",
    "mae": "mean_absolute_error",
    "mse": "mean_squared_error",
    "rmse": "root_mean_squared_error",
}
# scikit-learn has no scorers for these.
_CLASS_LOSSES = ("error", "cost")
# These are of the second of two classes, and so of the positive one once that is put second.
_OF_POSITIVE_CLASS = {
    "average_precision",
    "f1",
    "jaccard",
    "negative_likelihood_ratio",
    "positive_likelihood_ratio",
    "precision",
    "recall",
}


@dataclass(frozen=True)
class Metric:
    name: str
    higher_is_better: bool
    measure: Callable[[Predictions], float]
    is_users_scorer: bool = False
    """Such a scorer may look at the model and at X, not just at the predictions."""

    def in_core(self, task: Task) -> CoreMetric | None:
        """The same metric for the core to measure without calling back, if it has it."""
        return (
            None if self.is_users_scorer else task.core_metric(_ALIASES.get(self.name, self.name))
        )


def read_metric(scoring: Any, may_be_plain: bool = False) -> Metric:
    """A name, or a scikit-learn scorer. If `may_be_plain`, also a function of (y_true, y_pred)."""
    if isinstance(scoring, str):
        return _named(scoring)
    if not callable(scoring):
        raise TypeError(f"A metric is a name or a scikit-learn scorer, not {scoring!r}.")
    name = getattr(getattr(scoring, "_score_func", scoring), "__name__", "score")
    parameters = inspect.signature(scoring).parameters.values()
    if sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters) == 3:
        prefix = "neg_" if getattr(scoring, "_sign", 1) < 0 else ""
        return Metric(
            prefix + name, True, partial(_ask_users_scorer, scoring), is_users_scorer=True
        )
    if not may_be_plain:
        raise TypeError(
            f"scoring cannot tell whether higher is better for {name}; "
            "wrap it in sklearn.metrics.make_scorer."
        )
    return Metric(name, True, partial(_ask_function, scoring))


def measure_in_core(metric: CoreMetric, given: Predictions) -> float:
    """It reads the outputs or the predicted classes, whichever the metric needs."""
    outputs = np.empty(0) if given.outputs is None else np.ravel(given.outputs)
    classes = given.predicted if given.task.has_probabilities else np.empty(0, np.uint16)
    targets = Targets(given.task.core_labels(given.y), given.weights)
    return _native.measure(metric, outputs, classes, targets)


def _named(name: str) -> Metric:
    full, known = _ALIASES.get(name, name), get_scorer_names()
    is_loss = full in _CLASS_LOSSES or f"neg_{full}" in known
    if not (is_loss or full in known):
        raise ValueError(
            f"The metric {name!r} is unknown. Use {listing([*_CLASS_LOSSES, *_ALIASES], 10)}, "
            "or one of sklearn.metrics.get_scorer_names(), with or without its 'neg_'."
        )
    return Metric(name, not is_loss, partial(_measure_named, full))


def _measure_named(name: str, given: Predictions) -> float:
    plain, task = name.removeprefix("neg_"), given.task
    if plain in (*_CLASS_LOSSES, "log_loss"):
        as_classification(task, f"The metric {plain!r} needs classes; use 'rmse' or 'mae'.")
    if plain == "log_loss" and given.outputs is None:
        raise ValueError("The metric 'log_loss' needs a model that gives class probabilities.")
    # Without probabilities, scikit-learn's AUC ranks the rows by their margins.
    if (in_core := task.core_metric(plain)) and not (in_core == "auc" and given.outputs is None):
        return measure_in_core(in_core, given) * (1 if name == plain else -1)
    if plain in _OF_POSITIVE_CLASS and task.n_outputs == 2:
        given = _with_positive_second(name, given)
    if name == "roc_auc" and task.n_outputs > 2:
        name = "roc_auc_ovr"
    sign = 1 if name in get_scorer_names() else -1
    scorer = get_scorer(name if sign > 0 else f"neg_{name}")
    # Encoded labels suit these scorers whatever the type of the user's own.
    model = stand_in_for(given, np.arange(task.n_outputs))
    return sign * float(scorer(model, given.X, given.y, **_weighting(given)))


def _with_positive_second(name: str, given: Predictions) -> Predictions:
    if given.task.shown_output(None, f"The metric {name!r}") == 1:
        return given
    outputs = None if given.outputs is None else given.outputs[:, ::-1]
    margins = None if given.margins is None else -given.margins
    y, predicted = 1 - given.y, 1 - given.predicted
    return replace(given, y=y, predicted=predicted, outputs=outputs, margins=margins)


def _ask_users_scorer(scorer: Callable[..., float], given: Predictions) -> float:
    model = stand_in_for(given) if given.model is None else given.model
    options = _weighting(given)
    if options and not _takes_weights(scorer):
        warn("The scorer takes no sample_weight, so it counts all rows the same.")
        options = {}
    try:
        return float(scorer(model, given.X, given.task.labels_of(given.y), **options))
    except (TypeError, AttributeError) as error:
        if given.X is None:
            error.add_note("The scorer's X is None here. For out-of-bag scores, pass X= to score.")
        raise


def _takes_weights(scorer: Callable[..., float]) -> bool:
    parameters = inspect.signature(getattr(scorer, "_score_func", scorer)).parameters.values()
    return any(p.name == "sample_weight" or p.kind == p.VAR_KEYWORD for p in parameters)


def _ask_function(function: Callable[..., float], given: Predictions) -> float:
    truth, predicted = map(given.task.labels_of, (given.y, given.predicted))
    return float(function(truth, predicted, **_weighting(given)))


def _weighting(given: Predictions) -> dict[str, Floats]:
    return {} if given.weights is None else {"sample_weight": given.weights}
