"""Metrics by name, applied to predictions that are already made."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer, get_scorer_names

from hornbeam._data.classes import ClassView
from hornbeam._data.table import as_given
from hornbeam._data.training import TrainingSet
from hornbeam._messages import warn
from hornbeam._native import decide
from hornbeam._stand_in import ClassifierStandIn, RegressorStandIn, margins_of
from hornbeam._types import Array, Decision, Floats

type Scoring = str | Callable[..., float]

_ALIASES = {
    "auc": "roc_auc",
    "brier": "brier_score",
    "mae": "mean_absolute_error",
    "mse": "mean_squared_error",
    "rmse": "root_mean_squared_error",
}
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
class Answers:
    """A model's predictions beside the truth. Classes are indices into the view's labels."""

    y: Array
    predicted: Array
    weights: Floats | None = None
    proba: Floats | None = None
    view: ClassView | None = None
    costs: Floats | None = None
    margins: Floats | None = None
    """The `decision_function` of a model without probabilities."""
    X: Any = None
    """For a user's scorer: the rows' features, if they are at hand."""
    model: Any = None
    """For the same: an estimator that gives these predictions, if there is one."""

    @property
    def classes(self) -> Array | None:
        return self.view.labels if self.view else None


def answers_of(
    outputs: Floats, data: TrainingSet, decision: Decision, costs: Floats | None
) -> Answers:
    """From a hornbeam model's probabilities, or its one column of predictions."""
    weights, X = data.scoring_weights, None if data.table is None else as_given(data.table)
    if data.class_view is None:
        return Answers(data.y, outputs[:, 0], weights, X=X)
    return Answers(data.y, decide(outputs, decision), weights, outputs, data.class_view, costs, X=X)


@dataclass(frozen=True)
class Metric:
    name: str
    higher_is_better: bool
    measure: Callable[[Answers], float]
    is_users_scorer: bool = False
    """Such a scorer may look at the model and at X, not just at the predictions."""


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
            prefix + name, True, partial(_ask_scorer, scoring, True, 1), is_users_scorer=True
        )
    if not may_be_plain:
        raise TypeError(
            f"scoring cannot tell whether higher is better for {name}; "
            "wrap it in sklearn.metrics.make_scorer."
        )
    return Metric(name, True, partial(_ask_function, scoring))


def _named(name: str) -> Metric:
    if name in ("error", "cost"):
        return Metric(name, False, partial(_mean_cost, name == "cost"))
    if name in ("log_loss", "neg_log_loss"):
        return Metric(name, name != "log_loss", partial(_log_loss, 1 if name == "log_loss" else -1))
    full, known = _ALIASES.get(name, name), get_scorer_names()
    if full == "roc_auc":
        return Metric(name, True, _auc)
    if full in known or f"neg_{full}" in known:
        scorer, sign = (get_scorer(full), 1) if full in known else (get_scorer(f"neg_{full}"), -1)
        measure: Callable[[Answers], float] = partial(_ask_scorer, scorer, False, sign)
        if full.removeprefix("neg_") in _OF_POSITIVE_CLASS:
            measure = partial(_of_positive_class, name, measure)
        return Metric(name, sign > 0, measure)
    raise ValueError(
        f"The metric {name!r} is unknown. Use 'error', 'cost', {', '.join(map(repr, _ALIASES))}, "
        "or one of sklearn.metrics.get_scorer_names(), with or without its 'neg_'."
    )


def _of_positive_class(name: str, measure: Callable[[Answers], float], answers: Answers) -> float:
    view = answers.view
    if view and len(view.labels) == 2 and view.positive(f"The metric {name!r}") == 0:
        proba = None if answers.proba is None else answers.proba[:, ::-1]
        margins = None if answers.margins is None else -answers.margins
        y, predicted = 1 - answers.y, 1 - answers.predicted
        answers = replace(answers, y=y, predicted=predicted, proba=proba, margins=margins)
    return measure(answers)


def _mean_cost(uses_costs: bool, answers: Answers) -> float:
    if answers.classes is None:
        raise ValueError("The metrics 'error' and 'cost' need classes; use 'rmse' or 'mae'.")
    y, predicted, costs = answers.y, answers.predicted, answers.costs
    losses = costs[y, predicted] if uses_costs and costs is not None else y != predicted
    return float(np.average(losses, weights=answers.weights))


def _log_loss(sign: int, answers: Answers) -> float:
    """Unlike the scorer, this works where the rows lack a class, and reads one cell of each row."""
    if answers.proba is None:
        raise ValueError("The metric 'log_loss' needs a model that gives class probabilities.")
    of_true_class = answers.proba[np.arange(len(answers.y)), answers.y]
    # scikit-learn's bound, which keeps the loss of a confident mistake finite.
    least = np.finfo(float).eps
    losses = -np.log(np.clip(of_true_class, least, 1 - least))
    return sign * float(np.average(losses, weights=answers.weights))


def _auc(answers: Answers) -> float:
    is_binary = answers.classes is None or len(answers.classes) <= 2
    return _ask_scorer(get_scorer("roc_auc" if is_binary else "roc_auc_ovr"), False, 1, answers)


def _ask_scorer(scorer: Callable[..., float], is_users: bool, sign: int, answers: Answers) -> float:
    """Named metrics get class indices, which they accept whatever the labels are."""
    model: Any = RegressorStandIn(answers.X, answers.predicted)
    y, options = answers.y, _weighting(answers)
    if answers.classes is not None:
        classes = answers.classes if is_users else np.arange(len(answers.classes))
        model = ClassifierStandIn(answers.X, classes[answers.predicted])
        model.classes_, model.proba, y = classes, answers.proba, classes[y]
        model.margins = answers.margins
        if is_users and answers.proba is not None:
            model.margins = margins_of(answers.proba)
    if not is_users:
        return sign * float(scorer(model, answers.X, y, **options))
    if options and not _takes_weights(scorer):
        warn("The scorer takes no sample_weight, so it counts all rows the same.")
        options = {}
    try:
        return float(
            scorer(model if answers.model is None else answers.model, answers.X, y, **options)
        )
    except (TypeError, AttributeError) as error:
        if answers.X is None:
            error.add_note("The scorer's X is None here. For out-of-bag scores, pass X= to score.")
        raise


def _takes_weights(scorer: Callable[..., float]) -> bool:
    parameters = inspect.signature(getattr(scorer, "_score_func", scorer)).parameters.values()
    return any(p.name == "sample_weight" or p.kind == p.VAR_KEYWORD for p in parameters)


def _ask_function(function: Callable[..., float], answers: Answers) -> float:
    pair = [answers.y, answers.predicted]
    if answers.classes is not None:
        pair = [answers.classes[indices] for indices in pair]
    return float(function(*pair, **_weighting(answers)))


def _weighting(answers: Answers) -> dict[str, Floats]:
    return {} if answers.weights is None else {"sample_weight": answers.weights}
