"""How much a model depends on each feature."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from hornbeam import _checks, _native
from hornbeam._data.cells import Columns, is_sparse, n_rows_of, take_rows, with_columns
from hornbeam._data.table import as_given, with_rows_moved
from hornbeam._data.training import TrainingSet, read_labelled_rows
from hornbeam._fitted import Fitted
from hornbeam._scoring import Scoring, answers_of, read_metric
from hornbeam._types import Array, Floats, Rows, SparseRows

_SHAP_VALUES_AT_ONCE, _FEWEST_ROWS_AT_ONCE = 1 << 22, 32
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


@dataclass(frozen=True)
class Groups:
    """The named groups, and then each feature that is in none."""

    names: list[Hashable]
    members: csr_array
    """Features × groups: 1 where the feature is in the group."""

    @classmethod
    def read(cls, groups: Any, fitted: Fitted) -> Groups:
        if not isinstance(groups, Mapping | None):
            raise TypeError(f"groups must map names to lists of columns, not {groups!r}.")
        groups, schema = groups or {}, fitted.schema
        lists = schema.feature_groups("groups", groups.values())
        listed = np.array([feature for features in lists for feature in features], dtype=int)
        alone = np.delete(np.arange(len(schema.names)), listed)
        names = [schema.names[feature] for feature in alone.tolist()]
        if clash := groups.keys() & names:
            raise ValueError(
                f"The group {clash.pop()!r} has the name of another feature; rename it."
            )
        sizes = np.r_[list(map(len, lists)), np.ones(len(alone))].astype(int)
        places = np.r_[listed, alone], np.repeat(np.arange(len(sizes)), sizes)
        shape = len(schema.names), len(sizes)
        return cls([*groups, *names], csr_array((np.ones(len(places[0])), places), shape=shape))


def _by_tree(entries: SparseRows, n_columns: int) -> csr_array:
    return csr_array(entries, shape=(len(entries[2]) - 1, n_columns))


def shares_by_column(fitted: Fitted, n_jobs: int | None) -> Floats:
    gains = _by_tree(fitted.native.impurity_decreases(n_jobs), len(fitted.schema.positions))
    weights = np.array(fitted.native.says)
    if not fitted.is_booster:
        totals = gains.sum(axis=1)
        weights /= np.where(totals > 0, totals, 1)
    by_feature, shares = weights @ gains, np.zeros(fitted.schema.n_columns)
    shares[fitted.schema.positions] = by_feature / (by_feature.sum() or 1)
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

    groups, n_features = Groups.read(request.groups, fitted), len(fitted.schema.positions)
    extra: dict[Hashable, Floats] = {}
    if kind == "impurity":
        gains = _by_tree(fitted.native.impurity_decreases(n_jobs), n_features)
        mean, std_error = _impurity(fitted, gains @ groups.members)
    elif kind == "shap":
        mean, std_error = _mean_shap(model, model._rows(X), groups)
    elif kind == "permutation":
        data = read_labelled_rows(
            X, y, weights, fitted.schema, fitted.class_view, keeps_table=callable(request.scoring)
        )
        mean, std_error = _mean_and_error(_permute(model, data, groups, request))
    elif kind == "oob_impurity":
        training = None if is_gathered else _training_data(fitted, kind, X, y, weights)
        entries = _native.oob_impurity_decreases(fitted.native, training, n_jobs)
        pairs = _by_tree(entries, 2 * n_features)
        mean, tree_error = _mean_and_error(pairs[:, 0::2] @ groups.members)
        std_error = np.hypot(tree_error, _table_error(pairs[:, 1::2] @ groups.members))
    else:
        training = _training_data(fitted, kind, X, y, weights)
        (mean, std_error), *by_classes = _oob_rises(fitted, training, groups, request, n_jobs)
        extra = _class_columns(fitted, by_classes) if request.by_class else {}

    splits = _by_tree(fitted.native.split_counts(n_jobs), n_features) @ groups.members
    positive = np.maximum(mean, 0)
    columns = {
        "importance": mean,
        "std_error": std_error,
        "share": 100 * positive / (positive.sum() or 1),
        "trees_used": np.bincount(splits.indices, minlength=len(groups.names)),
    }
    index = pd.Index(groups.names, name="feature", tupleize_cols=False)
    table = pd.DataFrame(columns | extra, index=index)
    table.attrs["kind"] = "influence" if kind == "impurity" and _is_boosted(fitted) else kind
    table.columns.name = table.attrs["kind"]
    return table.sort_values("importance", ascending=False, kind="stable")


def _is_boosted(fitted: Fitted) -> bool:
    return "history" in fitted.records


def _impurity(fitted: Fitted, by_tree: csr_array) -> tuple[Floats, Floats]:
    if not _is_boosted(fitted):
        return _mean_and_error(by_tree)
    # Each tree corrects the earlier ones, so their spread says nothing of the total's error.
    totals = np.array(fitted.native.says) @ by_tree
    return 100 * totals / (totals.sum() or 1), np.full(len(totals), math.nan)


def _mean_and_error(samples: csr_array, n_samples: int | None = None) -> tuple[Floats, Floats]:
    """By column. If only `n_samples` of the rows count, the others are empty."""
    count, n_columns = samples.shape[0] if n_samples is None else n_samples, samples.shape[1]
    mean = samples.sum(axis=0) / (count or math.nan)
    # Gains are squares of the target already, so squaring them as they are could overflow.
    unit = np.abs(samples.data).max(initial=0) or 1.0
    deviations = (samples.data - mean[samples.indices]) / unit
    n_zeros = count - np.bincount(samples.indices, minlength=n_columns)
    squares = np.bincount(samples.indices, deviations**2, n_columns) + n_zeros * (mean / unit) ** 2
    return mean, unit * np.sqrt(squares / (count * (count - 1) or math.nan))


def _mean_shap(model: Explainable, rows: Rows, groups: Groups) -> tuple[Floats, Floats]:
    """A few rows at a time, since rows × features × classes is far more than the answer."""
    native, (cells, offsets) = model._fitted.native, rows
    members, n_rows = groups.members[native.used_features], n_rows_of(cells)
    used = np.unique(members.indices)
    members, row_size = members[:, used], len(native.used_features) * native.width
    length = max(_FEWEST_ROWS_AT_ONCE, _SHAP_VALUES_AT_ONCE // row_size)
    mean, squares = np.zeros((2, len(groups.names)))
    for first in range(0, n_rows, length):
        part = slice(first, first + length)
        values = model._shapley(
            (take_rows(cells, part), None if offsets is None else offsets[part])
        )
        sizes: Any = sum(np.abs(own @ members) for own in np.moveaxis(values[0], 2, 0))
        shift, share = sizes.mean(axis=0) - mean[used], len(sizes) / (first + len(sizes))
        squares[used] += len(sizes) * sizes.var(axis=0) + shift**2 * first * share
        mean[used] += shift * share
    return mean, np.sqrt(squares / (n_rows * (n_rows - 1) or math.nan))


def _oob_rises(
    fitted: Fitted, training: Any, groups: Groups, request: Request, n_jobs: int | None
) -> list[tuple[Floats, Floats]]:
    """The mean and its error: overall, and then for each class if those are wanted."""
    if (np.diff(groups.members.indptr) != 1).any() or 0 in groups.members.sum(axis=0):
        raise ValueError("For this kind, groups must not overlap or be empty.")
    by_class, n_groups = bool(request.by_class and fitted.class_view), len(groups.names)
    n_losses = 1 + fitted.native.width * by_class
    _native.ensure_room(n_groups * n_losses * 48)
    group_of, seed = groups.members.indices.astype(np.uint32), _checks.seed(request.random_state)
    entries = _native.oob_permutation_losses(
        fitted.native, training, group_of, by_class, seed, n_jobs
    )
    rises = _by_tree(entries, (n_groups + 1) * n_losses).tocsc()
    n_trees = rises[:, n_groups * n_losses :].sum(axis=0).astype(int)
    return [
        _mean_and_error(rises[:, np.arange(n_groups) * n_losses + loss].tocsr(), n_trees[loss])
        for loss in range(n_losses)
    ]


def _table_error(signed: csr_array) -> Floats:
    """How much the mean gains would vary between tables, from the trees' gains under random signs.

    Trees that share their signs share the table's luck, so the mean product of two of them is its
    variance. A row counts both in the bag and out of it, which doubles that.
    """
    unit = np.abs(signed.data).max(initial=0) or 1.0
    sets = [
        signed[first :: _native.SIGN_SETS] / unit
        for first in range(min(_native.SIGN_SETS, signed.shape[0]))
    ]
    products = sum(trees.sum(axis=0) ** 2 - (trees**2).sum(axis=0) for trees in sets)
    n_pairs = sum(trees.shape[0] * (trees.shape[0] - 1) for trees in sets)
    std_error: Any = unit * np.sqrt(2 * np.maximum(products, 0) / max(n_pairs, 1))
    return np.asarray(std_error)


def _class_columns(
    fitted: Fitted, by_classes: list[tuple[Floats, Floats]]
) -> dict[Hashable, Floats]:
    if (view := fitted.class_view) is None:
        raise ValueError("by_class needs a classifier.")
    columns: dict[Hashable, Floats] = {}
    for position in view.order:
        label = view.labels[position]
        columns[f"importance_{label}"], columns[f"std_error_{label}"] = by_classes[position]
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


def _permute(model: Explainable, data: TrainingSet, groups: Groups, request: Request) -> csr_array:
    """Repeats × groups: how much worse the metric gets."""
    fitted = model._fitted
    default = "mse" if fitted.classes is None else "log_loss" if fitted.costs is None else "cost"
    metric = read_metric(default if request.scoring is None else request.scoring)
    n_repeats = 5 if request.n_repeats is None else request.n_repeats
    n_repeats = _checks.integer("n_repeats", n_repeats, 1, 10**6)
    columns, members = Columns(data.cells), groups.members.tocsc()
    used = np.unique(groups.members[fitted.native.used_features].indices).tolist()

    def badness(features: list[int], order: Array) -> float:
        if is_sparse(data.cells) and len(data.cells[0]) == 1:
            with data.cells[0][0].moved(features, order):
                outputs = model._outputs((data.cells, data.offsets))
        else:
            changed = with_columns(data.cells, {f: columns[f][order] for f in features})
            outputs = model._outputs((changed, data.offsets))
        answers = answers_of(outputs, data, fitted.decision, fitted.costs)
        if data.table is not None:
            positions = fitted.schema.locate(data.table, "the model")
            shuffled = with_rows_moved(data.table, [positions[f] for f in features], order)
            answers = replace(answers, X=as_given(shuffled), model=model)
        score = metric.measure(answers)
        return -score if metric.higher_is_better else score

    intact = badness([], np.arange(data.n_rows))
    rng = np.random.default_rng(_checks.seed(request.random_state))
    rises = []
    for _ in range(n_repeats):
        order = rng.permutation(data.n_rows)
        for group in used:
            features = members.indices[members.indptr[group] : members.indptr[group + 1]].tolist()
            rises.append(badness(features, order) - intact)
    entries = rises, used * n_repeats, np.arange(n_repeats + 1) * len(used)
    return csr_array(entries, shape=(n_repeats, len(groups.names)))
