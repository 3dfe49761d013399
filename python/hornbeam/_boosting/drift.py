"""Series that drift: where later dates are harder to predict than rows held out at random.

A row of a random fold has neighbours on both sides in time. The rows that a model meets in use
have none, so on such a series only the latest dates show how good it is.
"""

from dataclasses import dataclass

import numpy as np

from hornbeam import _native
from hornbeam._data.dates import date_columns
from hornbeam._data.training import TrainingSet
from hornbeam._folds import Folds
from hornbeam._types import Array, Floats

_LATEST_SHARE = 0.2
_FEWEST_ROWS = 20
# The latest dates are clearly worse from this ratio of errors, and this many standard errors.
_WORSE_RATIO, _WORSE_STANDARD_ERRORS = 1.05, 3


@dataclass(frozen=True)
class Horizons:
    """How far held-out rows lie beyond the rows that predicted them."""

    feature: int
    seconds: Floats
    """For each row; 0 where it was not held out."""


def latest_fold(data: TrainingSet, model: _native.Model, n_jobs: int | None) -> Folds:
    """The latest fifth by the date that `model` gains most from; empty if it uses none."""
    if not (columns := date_columns(data)):
        return []
    gains = model.impurity_decreases(n_jobs).sum(axis=0)
    feature = max(columns, key=lambda feature: gains[feature])
    dates = columns[feature]
    is_latest = dates >= np.nanquantile(dates, 1 - _LATEST_SHARE, method="higher")
    fold = np.flatnonzero(~is_latest), np.flatnonzero(is_latest)
    return [fold] if gains[feature] > 0 and min(map(len, fold)) >= _FEWEST_ROWS else []


def is_clearly_worse(data: TrainingSet, forward: Floats, at_random: Floats) -> bool:
    """Compares two sets of held-out outputs on the rows that both have."""
    rows = np.flatnonzero(np.isfinite(forward[:, 0] + at_random[:, 0]))
    if len(rows) < _FEWEST_ROWS:
        return False
    worse, usual = (_errors(outputs[rows], data, rows) for outputs in (forward, at_random))
    std_error = np.std(worse - usual) / len(rows) ** 0.5
    margin = max((_WORSE_RATIO - 1) * usual.mean(), _WORSE_STANDARD_ERRORS * std_error)
    return bool(worse.mean() - usual.mean() > margin)


def _errors(outputs: Floats, data: TrainingSet, rows: Array) -> Floats:
    """Absolute errors or Brier scores, since a few outliers cannot swamp either."""
    y = data.y[rows]
    if data.classes is None:
        errors = np.abs(outputs[:, 0] - y)
    else:
        errors = (outputs**2).sum(axis=1) - 2 * outputs[np.arange(len(y)), y] + 1
    weighted: Floats = errors * data.sample_weights[rows]
    return weighted


def horizons_of(training: TrainingSet, judged: TrainingSet, folds: Folds) -> Horizons | None:
    """If by some date feature every fold tests `judged` rows that follow its `training` rows."""
    later = date_columns(judged)
    for feature, dates in date_columns(training).items():
        if feature in later:
            seconds = np.zeros(judged.n_rows)
            for train, test in folds:
                seconds[test] = later[feature][test] - np.fmax.reduce(dates[train])
            seconds = np.nan_to_num(seconds)
            if seconds.min() >= 0 and seconds.max() > 0:
                return Horizons(feature, seconds)
    return None


def growth_rate(sizes: Floats, seconds: Floats) -> float:
    """By what share of its size at the start the error grows in each second, if it grows."""
    if np.ptp(seconds) == 0 or not sizes.any():
        return 0.0
    slope = max(np.cov(sizes, seconds)[0, 1] / seconds.var(ddof=1), 0)
    # Noise alone gives the nearest rows some error, however steep the line.
    start = max(sizes.mean() - slope * seconds.mean(), sizes.mean() / 4)
    return float(slope / start)
