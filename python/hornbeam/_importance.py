"""How much a model depends on each feature."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd

from hornbeam import _checks, _native
from hornbeam._data.cells import Columns, with_columns
from hornbeam._data.training import TrainingSet, read_labelled_rows
from hornbeam._fitted import Fitted
from hornbeam._scoring import Scoring, answers_of, read_metric
from hornbeam._types import Floats, Rows

_OPTIONS = {
    "impurity": set[str](),
    "oob_impurity": {"X", "y", "sample_weight"},
    "oob_permutation": {"X", "y", "sample_weight", "by_class"},
    "permutation": {"X", "y", "sample_weight", "scoring", "n_repeats"},
    "shap": {"X", "y"},
}


class Explainable(Protocol):
    n_jobs: int | None

    @property
    def _fitted(self) -> Fitted: ...
    def _outputs(self, rows: Rows) -> Floats: ...
    def _rows(self, X: Any) -> Rows: ...
    def _shapley(self, rows: Rows) -> tuple[Floats, Floats]: ...


@dataclass(frozen=True)
class Request:
    kind: str | None
    groups: Any
    by_class: bool
    scoring: Scoring | None
    n_repeats: int | None
    random_state: Any


def shares_by_column(fitted: Fitted, n_jobs: int | None) -> Floats:
    gains = fitted.native.impurity_decreases(n_jobs)
    if not fitted.is_booster:
        totals = gains.sum(axis=1, keepdims=True)
        gains = gains / np.where(totals > 0, totals, 1) * np.array(fitted.native.says)[:, None]
    shares = np.zeros(fitted.schema.n_columns)
    shares[fitted.schema.positions] = gains.sum(axis=0) / (gains.sum() or 1)
    return shares


def importance(model: Explainable, request: Request, X: Any, y: Any, weights: Any) -> pd.DataFrame:
    fitted, n_jobs = model._fitted, _checks.n_jobs(model.n_jobs)
    has_gains = _native.has_oob_gains(fitted.native)
    default = "oob_impurity" if has_gains else "impurity"
    kind = _checks.choice("kind", default if request.kind is None else request.kind, list(_OPTIONS))
    given = vars(request) | {"X": X, "y": y, "sample_weight": weights}
    given["by_class"] = _checks.flag("by_class", request.by_class) or None
    for name in sorted(set[str]().union(*_OPTIONS.values()) - _OPTIONS[kind]):
        if given[name] is not None:
            raise ValueError(f"{name} has no effect on the importance of kind {kind!r}.")
    is_gathered = kind == "oob_impurity" and has_gains and X is y is weights is None
    if kind != "impurity" and not is_gathered and (X is None or (y is None and kind != "shap")):
        needed = "X" if kind == "shap" else "X and y"
        raise ValueError(f"The importance of kind {kind!r} needs {needed}.")

    groups = _read_groups(request.groups, fitted)

    def grouped(by_feature: Floats) -> Floats:
        return np.column_stack([by_feature[:, members].sum(axis=1) for members in groups.values()])

    extra: dict[Hashable, Floats] = {}
    if kind == "impurity":
        mean, std_error = _impurity(fitted, grouped(fitted.native.impurity_decreases(n_jobs)))
    elif kind == "shap":
        by_class = np.moveaxis(model._shapley(model._rows(X))[0], 2, 0)
        mean, std_error = _mean_and_error(np.sum([np.abs(grouped(v)) for v in by_class], axis=0))
    elif kind == "permutation":
        data = read_labelled_rows(X, y, weights, fitted.schema, fitted.class_view)
        mean, std_error = _mean_and_error(_permute(model, data, groups, request))
    elif kind == "oob_impurity":
        training = None if is_gathered else _training_data(fitted, kind, X, y, weights)
        pairs = _native.oob_impurity_decreases(fitted.native, training, n_jobs)
        mean, tree_error = _mean_and_error(grouped(pairs[:, 0::2]))
        std_error = np.hypot(tree_error, _table_error(grouped(pairs[:, 1::2])))
    else:
        rises = _native.oob_permutation_losses(
            fitted.native,
            _training_data(fitted, kind, X, y, weights),
            list(groups.values()),
            _checks.seed(request.random_state),
            n_jobs,
        )
        by_tree, *by_classes = np.moveaxis(rises.reshape(len(rises), len(groups), -1), 2, 0)
        extra = _class_columns(fitted, by_classes) if request.by_class else {}
        mean, std_error = _mean_and_error(by_tree)

    positive = np.maximum(mean, 0)
    columns = {
        "importance": mean,
        "std_error": std_error,
        "share": 100 * positive / (positive.sum() or 1),
        "trees_used": (grouped(fitted.native.split_counts(n_jobs)) > 0).sum(axis=0),
    }
    index = pd.Index(list(groups), name="feature", tupleize_cols=False)
    table = pd.DataFrame(columns | extra, index=index)
    table.attrs["kind"] = "influence" if kind == "impurity" and _is_boosted(fitted) else kind
    table.columns.name = table.attrs["kind"]
    return table.sort_values("importance", ascending=False, kind="stable")


def _read_groups(groups: Any, fitted: Fitted) -> dict[Hashable, list[int]]:
    """Each named group's features. A feature in no group stands alone."""
    if not isinstance(groups, Mapping | None):
        raise TypeError(f"groups must map names to lists of columns, not {groups!r}.")
    schema = fitted.schema
    groups = groups or {}
    named = dict(zip(groups, schema.feature_groups("groups", groups.values()), strict=True))
    taken = {feature for features in named.values() for feature in features}
    alone = {name: [feature] for feature, name in enumerate(schema.names) if feature not in taken}
    if clash := named.keys() & alone.keys():
        raise ValueError(f"The group {clash.pop()!r} has the name of another feature; rename it.")
    return named | alone


def _is_boosted(fitted: Fitted) -> bool:
    return "history" in fitted.records


def _impurity(fitted: Fitted, by_tree: Floats) -> tuple[Floats, Floats]:
    if not _is_boosted(fitted):
        return _mean_and_error(by_tree)
    # Each tree corrects the earlier ones, so their spread says nothing of the total's error.
    totals = np.array(fitted.native.says) @ by_tree
    return 100 * totals / (totals.sum() or 1), np.full(len(totals), math.nan)


def _mean_and_error(samples: Floats) -> tuple[Floats, Floats]:
    """By column, skipping NaN."""
    frame = pd.DataFrame(samples)
    return frame.mean().to_numpy(), frame.sem().to_numpy()


def _table_error(signed: Floats) -> Floats:
    """How much the mean gains would vary between tables, from the trees' gains under random signs.

    Trees that share their signs share the table's luck, so the mean product of two of them is its
    variance. A row counts both in the bag and out of it, which doubles that.
    """
    unit = np.abs(signed).max() or 1.0
    sets = [signed[first :: _native.SIGN_SETS] / unit for first in range(_native.SIGN_SETS)]
    products = sum(trees.sum(axis=0) ** 2 - (trees**2).sum(axis=0) for trees in sets)
    n_pairs = sum(len(trees) * (len(trees) - 1) for trees in sets)
    std_error: Floats = unit * np.sqrt(2 * np.maximum(products, 0) / max(n_pairs, 1))
    return std_error


def _class_columns(fitted: Fitted, by_classes: list[Floats]) -> dict[Hashable, Floats]:
    if (view := fitted.class_view) is None:
        raise ValueError("by_class needs a classifier.")
    columns: dict[Hashable, Floats] = {}
    for position in view.order:
        label, rises = view.labels[position], by_classes[position]
        columns[f"importance_{label}"], columns[f"std_error_{label}"] = _mean_and_error(rises)
    return columns


def _training_data(fitted: Fitted, kind: str, X: Any, y: Any, weights: Any) -> Any:
    if not fitted.records.get("leaves_rows_out"):
        raise ValueError(
            f"The importance of kind {kind!r} needs trees that left rows out, as in a forest with "
            "bootstrap or max_samples. Use the kind 'permutation' on held-out rows."
        )
    class_weight = fitted.records["class_weight"]
    data = fitted.as_trained(
        read_labelled_rows(X, y, weights, fitted.schema, fitted.class_view, class_weight)
    )
    return data.cells, data.target


def _permute(
    model: Explainable, data: TrainingSet, groups: dict[Hashable, list[int]], request: Request
) -> Floats:
    """Repeats × groups: how much worse the metric gets."""
    fitted = model._fitted
    default = "mse" if fitted.classes is None else "log_loss" if fitted.costs is None else "cost"
    metric = read_metric(default if request.scoring is None else request.scoring)
    n_repeats = 5 if request.n_repeats is None else request.n_repeats
    rises = np.zeros((_checks.integer("n_repeats", n_repeats, 1, 10**6), len(groups)))
    columns = Columns(data.cells)
    is_used = fitted.native.split_counts(_checks.n_jobs(model.n_jobs)).sum(axis=0) > 0

    def badness(changed: dict[int, Floats]) -> float:
        outputs = model._outputs((with_columns(data.cells, changed), data.offsets))
        score = metric.measure(answers_of(outputs, data, fitted.decision, fitted.costs))
        return -score if metric.higher_is_better else score

    intact, rng = badness({}), np.random.default_rng(_checks.seed(request.random_state))
    for repeat in rises:
        order = rng.permutation(data.n_rows)
        for place, features in enumerate(groups.values()):
            if is_used[features].any():
                repeat[place] = badness({f: columns[f][order] for f in features}) - intact
    return rises
