"""The measures that scikit-learn lacks: costs, and tables with labels on them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics

from hornbeam._data.labels import as_numbers, class_indices
from hornbeam._decision import cost_matrix, count_table
from hornbeam._messages import listing
from hornbeam._types import Array, Floats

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
    (truth, predicted), classes = _encode(y_true, y_pred)
    return count_table(truth, predicted, classes, errors)


def total_cost(y_true: Any, y_pred: Any, costs: Costs, *, sample_weight: Any = None) -> float:
    """The sum of `costs[true, predicted]`. Errors not listed cost 1, and right answers 0."""
    (truth, predicted), classes = _encode(y_true, y_pred, costs=costs)
    return float(
        cost_matrix(costs, classes)[truth, predicted] @ _weights(sample_weight, len(truth))
    )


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

    `positive` is by default the last label in order. `proba` is its probability, or has a column
    for each class. The last cutoff lies above every probability.
    """
    (truth,), classes = _encode(y_true, costs=costs)
    if len(classes) != 2:
        raise ValueError(f"A cutoff needs two classes, not {listing(classes)}.")
    one = 1 if positive is None else class_indices("positive", [positive], classes)[0]
    scores = np.asarray(proba, dtype=float)
    scores = as_numbers("proba", pd.Series(scores[:, one] if scores.ndim == 2 else scores))
    if len(scores) != len(truth):
        raise ValueError(f"y_true has {len(truth)} rows, but proba has {len(scores)}.")
    cutoffs, places = np.unique(scores, return_inverse=True)
    # By true class, the weight below each cutoff.
    below = np.zeros((2, len(cutoffs) + 1))
    np.add.at(below, (truth, places + 1), _weights(sample_weight, len(truth)))
    below = below.cumsum(axis=1)
    flagged, matrix = below[:, -1:] - below, cost_matrix(costs or {}, classes)
    rates = flagged / np.where(below[:, -1:] > 0, below[:, -1:], np.nan)
    columns = {
        "cutoff": np.append(cutoffs, np.nextafter(cutoffs[-1], np.inf)),
        "cost": matrix[:, one] @ flagged + matrix[:, 1 - one] @ below,
        "false_positive_rate": rates[1 - one],
        "true_positive_rate": rates[one],
    }
    return pd.DataFrame(columns)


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
    y_true: Any, y_pred: Any, proba: Any = None, costs: Costs | None = None
) -> "pd.Series[float]":  # noqa: UP037 (help() evaluates it, and pandas cannot)
    """The usual measures of a classifier. With two classes, the last label in order is positive."""
    (truth, predicted), classes = _encode(y_true, y_pred, costs=costs)
    table = count_table(truth, predicted, classes, errors=False)
    recalls = (table.to_numpy().diagonal() / table.sum(axis="columns")).to_numpy()
    precisions = (table.to_numpy().diagonal() / table.sum(axis="index")).to_numpy()
    measures = {"accuracy": np.mean(truth == predicted), "balanced_accuracy": np.nanmean(recalls)}
    if len(classes) == 2:
        measures |= {
            "sensitivity": recalls[1],
            "specificity": recalls[0],
            "precision": precisions[1],
        }
    if proba is not None:
        scores = np.asarray(proba, dtype=float)
        scores = scores[:, 1] if scores.shape[1:] == (2,) else scores
        measures["auc"] = metrics.roc_auc_score(truth, scores, multi_class="ovr")
        measures["log_loss"] = metrics.log_loss(truth, scores, labels=range(len(classes)))
    if costs is not None:
        measures["total_cost"] = cost_matrix(costs, classes)[truth, predicted].sum()
    return pd.Series(measures, dtype=float)


def _encode(*columns: Any, costs: Costs | None = None) -> tuple[list[Array], Array]:
    """Each column as indices into the sorted labels, which include those that `costs` names."""
    parts = [np.asarray(column).ravel() for column in columns]
    if len({len(part) for part in parts}) > 1 or len(parts[0]) == 0:
        raise ValueError(f"The labels must be as many, and not none: {[len(p) for p in parts]}.")
    codes, distinct = pd.factorize(np.concatenate([part.astype(object) for part in parts]))
    if (codes < 0).any():
        raise ValueError(f"{(codes < 0).sum()} labels are missing. Drop those rows.")
    labels = distinct.tolist()
    # A fold may lack a class. But costs that fit none of the labels, or add a third, are a slip.
    named = {label for pair in costs or () if isinstance(pair, tuple) for label in pair}
    if named & set(labels) and (len(labels) != 2 or len(named) > 2):
        labels += list(named - set(labels))
    try:
        order = sorted(range(len(labels)), key=labels.__getitem__)
    except TypeError as error:
        raise TypeError(f"The labels are of different types: {listing(labels)}.") from error
    classes = pd.Series([labels[index] for index in order]).to_numpy()
    return np.split(np.argsort(order)[codes], len(parts)), classes


def _weights(sample_weight: Any, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = as_numbers("sample_weight", pd.Series(np.asarray(sample_weight)))
    if len(weights) != n_rows:
        raise ValueError(f"sample_weight must hold one value for each of {n_rows} rows.")
    return weights
