"""From the `cv` setting to training and test rows."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from hornbeam._core import checks
from hornbeam._core.types import Array
from hornbeam._tasks.training import TrainingSet

type Folds = list[tuple[Array, Array]]

CV = "A count of folds, a scikit-learn splitter, or a list of (train, test) positions."


def read_folds(cv: Any, y: Array, stratified: bool, groups: Array | None, seed: int) -> Folds:
    """A count gives shuffled folds: stratified for classes, and by group if there are groups."""
    if checks.is_integer(cv):
        return _count_folds(cv, y, stratified, groups, seed)
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise TypeError(f"cv cannot be {cv!r}. {CV}")
    splits = cv.split(np.empty((len(y), 0)), y, groups) if hasattr(cv, "split") else cv
    folds = [(_positions(train, len(y)), _positions(test, len(y))) for train, test in splits]
    if not folds:
        raise ValueError("cv gave no folds. A generator can be used only once; make it a list.")
    return folds


def folds_of(data: TrainingSet, cv: Any, seed: int) -> Folds:
    """Folds of the rows that have weight. A splitter or a list numbers the rows as given."""
    stratified = data.task.is_stratified
    if checks.is_integer(cv):
        if data.repeats.copies is not None:
            return folds_of_copies(cv, data.y, stratified, data.repeats.copies, seed)
        return read_folds(cv, data.y, stratified, data.groups, seed)
    return splitter_folds(cv, data.given_y, stratified, data.given_groups, data.kept)


def splitter_folds(cv: Any, y: Array, stratified: bool, groups: Array | None, kept: Array) -> Folds:
    """From a splitter's or a list's folds of all rows, those of the `kept` ones."""
    places = np.cumsum(kept) - 1
    folds = [
        (places[train[kept[train]]], places[test[kept[test]]])
        for train, test in read_folds(cv, y, stratified, groups, 0)
    ]
    if not all(len(train) and len(test) for train, test in folds):
        raise ValueError("cv has a fold in which all training or all test rows have zero weight.")
    return folds


def folds_of_copies(count: int, y: Array, stratified: bool, copies: Array, seed: int) -> Folds:
    """The folds of one row from each set of `copies`, which the others then follow."""
    label_of_set = np.empty(copies.max() + 1, dtype=y.dtype)
    label_of_set[copies] = y
    if len(label_of_set) < count <= len(y):
        # Leaving out one row at a time becomes leaving out one set.
        count = len(label_of_set)
    folds = []
    for _, tested in _count_folds(count, label_of_set, stratified, None, seed):
        is_tested = np.isin(copies, tested)
        folds.append((np.flatnonzero(~is_tested), np.flatnonzero(is_tested)))
    return folds


def _count_folds(count: int, y: Array, stratified: bool, groups: Array | None, seed: int) -> Folds:
    n_units, unit = (len(y), "rows") if groups is None else (len(np.unique(groups)), "groups")
    if not 2 <= count <= n_units:
        raise ValueError(f"cv must be from 2 to the {n_units} {unit} (n_samples), not {count}.")
    stratifies = stratified and np.bincount(y).max() >= count
    # Stratifying groups takes a loop in Python over each of them.
    splitter: Any
    if groups is not None:
        splitter = StratifiedGroupKFold if stratifies and n_units <= 2000 else GroupKFold
    else:
        splitter = StratifiedKFold if stratifies else KFold
    with warnings.catch_warnings():
        # A class with fewer rows than folds is simply absent from some of them.
        warnings.filterwarnings("ignore", "The least populated class")
        splits = splitter(count, shuffle=True, random_state=seed % 2**32).split(y, y, groups)
        return [(train, test) for train, test in splits if len(train) and len(test)]


def _positions(rows: Any, n_rows: int) -> Array:
    positions = np.asarray(rows)
    if positions.dtype == bool and positions.shape == (n_rows,):
        positions = np.flatnonzero(positions)
    is_sound = positions.ndim == 1 and positions.dtype.kind in "iu" and len(positions) > 0
    if not is_sound or positions.min() < 0 or positions.max() >= n_rows:
        raise ValueError(f"Each part of a fold in cv must list positions from 0 to {n_rows - 1}.")
    return positions
