"""The cp table of a single tree, with its cross-validated error."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from hornbeam import _native
from hornbeam._core.types import Array
from hornbeam._tasks.training import TrainingSet

CP = (
    "Prunes every split that does not lower the training loss by more than this share of the "
    "root's, as in rpart. None does not prune."
)


def cp_table(tree: _native.Model) -> pd.DataFrame:
    return pd.DataFrame(_native.cp_table(tree)[0])


def cross_validate(
    tree: _native.Model,
    folds: Iterable[tuple[TrainingSet, TrainingSet]],
    grow: Callable[[TrainingSet], _native.Model],
    data: TrainingSet,
    n_jobs: int | None,
) -> pd.DataFrame:
    """The cp table with `cv_error` and `cv_std`, by rpart's method.

    Each row is judged at the geometric mean of its range of cp. A fold's tree is pruned with the
    same penalty per split and per unit of weight as the whole tree.
    """
    table, root_risk = cp_table(tree), _native.cp_table(tree)[1]
    cps = table["cp"].to_numpy()
    typical, total_weight = typical_cps(cps), _weight_of(data)
    sums, tested_weight = np.zeros((len(cps), 2)), 0.0
    for train, test in folds:
        fold_tree = grow(train)
        fold_risk = _native.cp_table(fold_tree)[1]
        scale = root_risk / fold_risk * _weight_of(train) / total_weight if fold_risk else 1
        sums += _native.held_out_losses(fold_tree, test.dataset, (typical * scale).tolist(), n_jobs)
        tested_weight += _weight_of(test)
    spread = np.sqrt(np.maximum(sums[:, 1] - sums[:, 0] ** 2 / tested_weight, 0))
    # The sum above treats each unit of weight as an independent row. This corrects it for unequal
    # weights and for copies.
    spread *= np.sqrt(total_weight / _effective_rows(data))
    # Folds need not test each row exactly once.
    unit = (root_risk or 1) * tested_weight / total_weight
    return table.assign(cv_error=sums[:, 0] / unit, cv_std=spread / unit)


def typical_cps(cps: Array) -> Array:
    """For each row of a cp table, the geometric mean of the range of cp that gives its tree."""
    return np.append(np.inf, np.sqrt(cps[1:] * cps[:-1]))


def one_standard_error_cp(table: pd.DataFrame) -> float:
    """The cp of the smallest tree whose error is within one standard error of the least."""
    errors: Array = table["cv_error"].to_numpy()
    limit = errors.min() + table["cv_std"].to_numpy()[errors.argmin()]
    return float(table["cp"].to_numpy()[np.argmax(errors <= limit)])


def _weight_of(data: TrainingSet) -> float:
    return data.n_rows if data.weights is None else float(data.weights.sum())


def _effective_rows(data: TrainingSet) -> float:
    """Kish's count of the equal, independent rows that would give as precise a mean."""
    weights = np.ones(data.n_rows) if data.weights is None else data.weights
    if data.repeats.copies is not None:
        weights = np.bincount(data.repeats.copies, weights)
    return float(weights.sum() ** 2 / (weights @ weights))
