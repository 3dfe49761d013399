"""The measures that scikit-learn lacks: costs, and tables with labels on them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics

from hornbeam._core.messages import listing
from hornbeam._core.types import Array, Floats
from hornbeam._data.classes import ClassView
from hornbeam._data.labels import as_numbers, refuse_mislabelled
from hornbeam._tasks.decision import cost_matrix, count_table

__all__ = [
    "best_cutoff",
    "confusion_table",
    "cost_by_cutoff",
    "cost_scorer",
    "report",
    "total_cost",
]

type Costs = Mapping[tuple[Any, Any], float]


def confusion_table(y_true: Any, y_pred: Any, *, errors: bool = False) -> pd.DataFrame:
    """Rows counted by true and predicted label. `errors` adds each true label's error rate."""
    (truth, predicted), view = _encode(y_true, y_pred)
    return count_table(truth, predicted, view, errors)


def total_cost(y_true: Any, y_pred: Any, costs: Costs, *, sample_weight: Any = None) -> float:
    """The sum of `costs[true, predicted]`. Errors not listed cost 1, and right answers 0."""
    (truth, predicted), view = _encode(y_true, y_pred, costs=costs)
    losses = cost_matrix(costs, view.labels)[truth, predicted]
    return float(losses @ _weights(sample_weight, len(truth)))


def cost_scorer(costs: Costs) -> Any:
    """A scikit-learn scorer: minus the mean cost per row, so that higher is better."""
    return metrics.make_scorer(mean_cost, greater_is_better=False, costs=costs)


def mean_cost(y_true: Any, y_pred: Any, costs: Costs, *, sample_weight: Any = None) -> float:
    total = total_cost(y_true, y_pred, costs, sample_weight=sample_weight)
    return total / float(_weights(sample_weight, len(y_true)).sum())


def cost_by_cutoff(
    y_true: Any,
    proba: Any,
    costs: Costs | None = None,
    *,
    positive: Any = None,
    sample_weight: Any = None,
) -> pd.DataFrame:
    """For two classes: the total cost and the rates, predicting `positive` from each cutoff up.

    `positive` is by default the last label in sorted order. `proba` is its probability, or has
    a column for each class in that order. The last cutoff lies above every probability.
    """
    (truth,), view = _encode(y_true, costs=costs, positive=positive)
    one = view.positive("A cutoff")
    scores = np.asarray(proba, dtype=float)
    scores = as_numbers("proba", pd.Series(scores[:, one] if scores.ndim == 2 else scores))
    if len(scores) != len(truth):
        raise ValueError(f"y_true has {len(truth)} rows, but proba has {len(scores)}.")
    cutoffs, places = np.unique(scores, return_inverse=True)
    # By true class, the weight below each cutoff.
    below = np.zeros((2, len(cutoffs) + 1))
    np.add.at(below, (truth, places + 1), _weights(sample_weight, len(truth)))
    below = below.cumsum(axis=1)
    flagged, matrix = below[:, -1:] - below, cost_matrix(costs or {}, view.labels)
    rates = flagged / np.where(below[:, -1:] > 0, below[:, -1:], np.nan)
    columns = {
        "cutoff": np.append(cutoffs, np.nextafter(cutoffs[-1], np.inf)),
        "cost": matrix[:, one] @ flagged + matrix[:, 1 - one] @ below,
        "false_positive_rate": rates[1 - one],
        "true_positive_rate": rates[one],
    }
    table = pd.DataFrame(columns).rename_axis(columns=_heading(view, one))
    table.attrs["positive"] = view.labels.tolist()[one]
    return table


def best_cutoff(
    y_true: Any,
    proba: Any,
    costs: Costs | None = None,
    *,
    positive: Any = None,
    sample_weight: Any = None,
) -> float:
    """The cutoff of least cost in `cost_by_cutoff`. Choose it on held-out or OOB probabilities."""
    table = cost_by_cutoff(y_true, proba, costs, positive=positive, sample_weight=sample_weight)
    return min(float(table["cutoff"].to_numpy()[table["cost"].argmin()]), 1.0)


def report(
    y_true: Any, y_pred: Any, proba: Any = None, costs: Costs | None = None, *, positive: Any = None
) -> "pd.Series[float]":  # noqa: UP037 (help() evaluates it, and pandas cannot)
    """The usual measures of a classifier.

    With two classes, the result's name says which is `positive`: by default the last label in
    sorted order. `proba` is its probability, or has a column for each class in that order.
    """
    (truth, predicted), view = _encode(y_true, y_pred, costs=costs, positive=positive)
    n_classes, is_right = len(view.labels), truth == predicted
    hits = np.bincount(truth[is_right], minlength=n_classes)
    recalls, precisions = (
        (hits / pd.Series(np.bincount(labels, minlength=n_classes))).to_numpy()
        for labels in (truth, predicted)
    )
    measures, one = {"accuracy": is_right.mean(), "balanced_accuracy": np.nanmean(recalls)}, None
    if n_classes == 2 or positive is not None:
        one = view.positive("Sensitivity")
        measures |= {
            "sensitivity": recalls[one],
            "specificity": recalls[1 - one],
            "precision": precisions[one],
        }
    if proba is not None:
        scores, labels = np.asarray(proba, dtype=float), truth
        if one is not None:
            scores, labels = scores[:, one] if scores.ndim == 2 else scores, truth == one
        measures["auc"] = metrics.roc_auc_score(labels, scores, multi_class="ovr")
        measures["log_loss"] = metrics.log_loss(labels * 1, scores, labels=range(n_classes))
    if costs is not None:
        measures["total_cost"] = cost_matrix(costs, view.labels)[truth, predicted].sum()
    return pd.Series(measures, dtype=float, name=None if one is None else _heading(view, one))


def _heading(view: ClassView, positive: int) -> str:
    return f"positive class: {view.labels[positive]}"


def _encode(
    *columns: Any, costs: Costs | None = None, positive: Any = None
) -> tuple[list[Array], ClassView]:
    """Each column as indices into the sorted labels, which include those that settings name.

    The first column holds the true labels, and any second one the predictions.
    """
    parts = [np.asarray(column).ravel() for column in columns]
    if len({len(part) for part in parts}) > 1 or len(parts[0]) == 0:
        raise ValueError(f"The labels must be as many, and not none: {[len(p) for p in parts]}.")
    codes, distinct = pd.factorize(np.concatenate([part.astype(object) for part in parts]))
    if (codes < 0).any():
        raise ValueError(f"{(codes < 0).sum()} labels are missing. Drop those rows.")
    labels = distinct.tolist()
    true_labels, *predicted = (distinct[pd.unique(part)] for part in np.split(codes, len(parts)))
    # A fold may lack a class. But costs that fit none of the labels, or add a third, are a slip.
    named = {label for pair in costs or () if isinstance(pair, tuple) for label in pair}
    if named & set(labels) and (len(labels) != 2 or len(named) > 2):
        labels += list(named - set(labels))
    if len(labels) == 1 and positive is not None and positive not in labels:
        labels.append(positive)
    try:
        order = sorted(range(len(labels)), key=labels.__getitem__)
    except TypeError as error:
        raise TypeError(f"The labels are of different types: {listing(labels)}.") from error
    classes = pd.Series([labels[index] for index in order]).to_numpy()
    for known in predicted:
        refuse_mislabelled(true_labels.tolist(), known.tolist(), "predicted labels", len(parts[0]))
    view = ClassView.of(classes, getattr(columns[0], "dtype", None), positive)
    return np.split(np.argsort(order)[codes], len(parts)), view


def _weights(sample_weight: Any, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = as_numbers("sample_weight", pd.Series(np.asarray(sample_weight)))
    if len(weights) != n_rows:
        raise ValueError(f"sample_weight must hold one value for each of {n_rows} rows.")
    return weights
