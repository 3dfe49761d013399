"""The table of how much a model depends on each feature, by any of the kinds of importance."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hornbeam import _native
from hornbeam._core import checks
from hornbeam._core.types import Floats, Rows
from hornbeam._data.cells import n_rows_of, part_of
from hornbeam._explain.estimate import Estimate
from hornbeam._explain.feature_groups import FeatureGroups
from hornbeam._explain.oob_importance import oob_impurity, oob_permutation, training_data
from hornbeam._explain.permutation import permutation
from hornbeam._fitted.fitted import Fitted
from hornbeam._fitted.nodes import as_csr
from hornbeam._fitted.predictor import Predictor
from hornbeam._tasks.classification import as_classification
from hornbeam._tasks.scoring import Scoring, read_metric
from hornbeam._tasks.training import read_labelled_rows

_SHAP_VALUES_AT_ONCE, _FEWEST_ROWS_AT_ONCE = 1 << 22, 32
_OPTIONS = {
    "impurity": set[str](),
    "oob_impurity": {"X", "y", "sample_weight"},
    "oob_permutation": {"X", "y", "sample_weight", "by_class"},
    "permutation": {"X", "y", "sample_weight", "scoring", "n_repeats"},
    "shap": {"X", "y"},
}


@dataclass(frozen=True, kw_only=True)
class ImportanceRequest:
    """An estimator, and the arguments of its `importance`."""

    model: Any
    kind: str | None
    X: Any
    y: Any
    sample_weight: Any
    groups: Any
    by_class: bool
    scoring: Scoring | None
    n_repeats: int | None
    random_state: Any

    @property
    def has_data(self) -> bool:
        return not (self.X is self.y is self.sample_weight is None)

    def checked_kind(self, has_oob_gains: bool) -> str:
        """Raises if the kind lacks an argument, or is given one that it would ignore."""
        default = "oob_impurity" if has_oob_gains else "impurity"
        kind = checks.choice("kind", default if self.kind is None else self.kind, list(_OPTIONS))
        given = vars(self) | {"by_class": checks.flag("by_class", self.by_class) or None}
        for name in sorted(set[str]().union(*_OPTIONS.values()) - _OPTIONS[kind]):
            if given[name] is not None:
                raise ValueError(f"{name} has no effect on the importance of kind {kind!r}.")
        needs_data = kind != "impurity" and (kind != default or self.has_data)
        if needs_data and (self.X is None or (self.y is None and kind != "shap")):
            needed = "X" if kind == "shap" else "X and y"
            raise ValueError(f"The importance of kind {kind!r} needs {needed}.")
        return kind


def shares_by_column(fitted: Fitted, n_jobs: int | None) -> Floats:
    """`feature_importances_`."""
    gains = as_csr(_native.impurity_decreases(fitted.native, n_jobs), len(fitted.schema.positions))
    by_feature = fitted.learner.importance_weights(fitted.native, gains.sum(axis=1)) @ gains
    shares = np.zeros(fitted.schema.n_columns)
    shares[fitted.schema.positions] = by_feature / (by_feature.sum() or 1)
    return shares


def importance_table(predictor: Predictor, request: ImportanceRequest) -> pd.DataFrame:
    fitted = predictor.fitted
    kind = request.checked_kind(fitted.native.has_oob_gains)
    groups = FeatureGroups.read(request.groups, fitted.schema)
    (mean, std_error), *by_class = _estimates(predictor, kind, groups, request)
    splits = groups.totals(_native.split_counts(fitted.native, predictor.n_jobs))
    positive = np.maximum(mean, 0)
    columns = {
        "importance": mean,
        "std_error": std_error,
        "share": 100 * positive / (positive.sum() or 1),
        "trees_used": np.bincount(splits.indices, minlength=len(groups.names)),
    }
    for output in fitted.task.output_order if by_class else ():
        label = fitted.task.output_label(output)
        columns[f"importance_{label}"], columns[f"std_error_{label}"] = by_class[output]
    table = pd.DataFrame(columns, index=pd.Index(groups.names, name="feature", tupleize_cols=False))
    is_influence = kind == "impurity" and fitted.learner.is_sequential
    table.columns.name = table.attrs["kind"] = "influence" if is_influence else kind
    return table.sort_values("importance", ascending=False, kind="stable")


def _estimates(
    predictor: Predictor, kind: str, groups: FeatureGroups, request: ImportanceRequest
) -> list[Estimate]:
    """The importance, and then that for each class if those are wanted."""
    fitted, given = predictor.fitted, (request.X, request.y, request.sample_weight)
    match kind:
        case "impurity":
            return [_impurity(predictor, groups)]
        case "shap":
            return [_mean_shap(predictor, predictor.rows(request.X), groups)]
        case "permutation":
            return [_held_out_permutation(predictor, groups, request)]
        case "oob_impurity":
            data = training_data(fitted, kind, *given) if request.has_data else None
            return [oob_impurity(predictor, data, groups)]
    if by_class := bool(request.by_class):
        as_classification(fitted.task, "by_class needs a classifier.")
    data, seed = training_data(fitted, kind, *given), checks.seed(request.random_state)
    return oob_permutation(predictor, data, groups, by_class, seed)


def _impurity(predictor: Predictor, groups: FeatureGroups) -> Estimate:
    native = predictor.fitted.native
    by_tree = groups.totals(_native.impurity_decreases(native, predictor.n_jobs))
    if not predictor.fitted.learner.is_sequential:
        return Estimate.of(by_tree)
    # Each tree corrects the earlier ones, so their spread says nothing of the total's error.
    totals = np.array(native.tree_weights) @ by_tree
    return Estimate(100 * totals / (totals.sum() or 1), np.full(len(totals), math.nan))


def _held_out_permutation(
    predictor: Predictor, groups: FeatureGroups, request: ImportanceRequest
) -> Estimate:
    schema, task = predictor.fitted.schema, predictor.fitted.task.unweighted()
    metric = read_metric(task.permutation_metric if request.scoring is None else request.scoring)
    data = read_labelled_rows(
        request.X,
        request.y,
        request.sample_weight,
        schema,
        task,
        keeps_table=metric.is_users_scorer,
    )
    n_repeats = 5 if request.n_repeats is None else request.n_repeats
    return permutation(
        predictor,
        data,
        groups,
        metric=metric,
        n_repeats=checks.integer("n_repeats", n_repeats, 1, 10**6),
        seed=checks.seed(request.random_state),
        model=request.model,
    )


def _mean_shap(predictor: Predictor, rows: Rows, groups: FeatureGroups) -> Estimate:
    """A few rows at a time, since rows × features × classes is far more than the answer."""
    native = predictor.fitted.native
    members, n_rows = groups.members[native.used_features], n_rows_of(rows.cells)
    used = np.unique(members.indices)
    members, row_size = members[:, used], len(native.used_features) * native.n_outputs
    length = max(_FEWEST_ROWS_AT_ONCE, _SHAP_VALUES_AT_ONCE // row_size)
    mean, squares = np.zeros((2, len(groups.names)))
    for first in range(0, n_rows, length):
        values = predictor.shap_parts(part_of(rows, slice(first, first + length))).values
        sizes: Any = sum(np.abs(own @ members) for own in np.moveaxis(values, 2, 0))
        shift, share = sizes.mean(axis=0) - mean[used], len(sizes) / (first + len(sizes))
        squares[used] += len(sizes) * sizes.var(axis=0) + shift**2 * first * share
        mean[used] += shift * share
    return Estimate(mean, np.sqrt(squares / (n_rows * (n_rows - 1) or math.nan)))
