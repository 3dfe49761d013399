"""Series that drift: where later dates are harder to predict than rows held out at random.

A row of a random fold has neighbours on both sides in time. The rows that a model meets in use
have none, so on such a series only the latest dates show how good it is.
"""

from dataclasses import dataclass

import numpy as np

from hornbeam import _native
from hornbeam._core.types import Floats, Rows
from hornbeam._data.cells import with_columns
from hornbeam._tasks.dates import date_columns
from hornbeam._tasks.folds import Folds
from hornbeam._tasks.training import TrainingSet

_STARTS = (0.8, 0.6)
_FEWEST_ROWS = 20
# The horizon is a share of the span of the dates.
_BACKTEST_ROWS, _LONGEST_HORIZON = 4000, 1 / 3
# The latest dates count as clearly worse if their error is this many times the usual, and higher by
# this many standard errors.
_WORSE_RATIO, _WORSE_STANDARD_ERRORS = 1.05, 2
# Rows that are near in time share their drift, so its size is in effect estimated from a few
# values. As with Student's t, the bounds must lie further out; simulated series need this much.
_ESTIMATION_ALLOWANCE = 1.05


@dataclass(frozen=True)
class Horizons:
    """How far held-out rows lie beyond the rows that predicted them."""

    feature: int
    seconds: Floats
    """For each row; 0 where it was not held out."""


@dataclass(frozen=True)
class Growth:
    """How the error grows past the last date."""

    rate: float
    """The share of its size at that date that each second adds."""
    factor: float
    """How much larger it is than the held-out rows showed."""


def latest_folds(data: TrainingSet, model: _native.Model, n_jobs: int | None) -> Folds:
    """The last fifth, and the one before it, by the date that `model` gains most from. Each is
    tested after all that precede it. There are no folds if the model uses no date."""
    if not (columns := date_columns(data)):
        return []
    decreases, features, _ = _native.impurity_decreases(model, n_jobs)
    gains = np.bincount(features, decreases, data.n_features)
    feature = max(columns, key=lambda feature: gains[feature])
    dates, end, folds = columns[feature], np.inf, []
    for start in np.nanquantile(dates, _STARTS, method="higher") if gains[feature] > 0 else ():
        fold = np.flatnonzero(~(dates >= start)), np.flatnonzero((start <= dates) & (dates < end))
        if min(map(len, fold)) >= _FEWEST_ROWS:
            folds.append(fold)
            end = start
    return folds


def is_clearly_worse(data: TrainingSet, forward: Floats, at_random: Floats) -> bool:
    """Compares two sets of held-out outputs on the rows that both have."""
    rows = np.flatnonzero(np.isfinite(forward[:, 0] + at_random[:, 0]))
    if len(rows) < _FEWEST_ROWS:
        return False
    y, weights = data.y[rows], data.sample_weights[rows]
    worse, usual = (data.task.robust_errors(own[rows], y) * weights for own in (forward, at_random))
    std_error = np.std(worse - usual) / len(rows) ** 0.5
    margin = max((_WORSE_RATIO - 1) * usual.mean(), _WORSE_STANDARD_ERRORS * std_error)
    return bool(worse.mean() - usual.mean() > margin)


def horizons_of(training: TrainingSet, tested: TrainingSet, folds: Folds) -> Horizons | None:
    """The horizons along a date feature by which every fold's test rows come after its training
    rows; None if there is no such feature."""
    later = date_columns(tested)
    for feature, dates in date_columns(training).items():
        if feature in later:
            seconds = np.zeros(tested.n_rows)
            for train, test in folds:
                seconds[test] = later[feature][test] - np.fmax.reduce(dates[train])
            seconds = np.nan_to_num(seconds)
            if seconds.min() >= 0 and seconds.max() > 0:
                return Horizons(feature, seconds)
    return None


def growth(
    model: _native.Model,
    training: TrainingSet,
    feature: int,
    held_out: tuple[Floats, Floats],
    seed: int,
    n_jobs: int | None,
) -> Growth:
    """From the sizes of the `held_out` errors and their horizons, and from a backtest.

    The held-out rows follow one origin or a few, whose place in a season or a cycle may have been
    lucky. The backtest has many origins, but misses drift that other features carry.
    """
    if not held_out[0].any():
        return Growth(0.0, 1.0)
    backtest = _backtest(model, training, feature, np.random.default_rng(seed), n_jobs)
    pooled = (np.concatenate(pair) for pair in zip(held_out, backtest, strict=True))
    rate = max(_rate(*pooled), _rate(*backtest))
    own, of_backtest = (np.mean(size / (1 + rate * ahead)) for size, ahead in (held_out, backtest))
    return Growth(float(rate), _ESTIMATION_ALLOWANCE * max(1.0, float(of_backtest / own)))


def _rate(sizes: Floats, seconds: Floats) -> float:
    """The slope of a line through the sizes, over its height at the start."""
    slope = np.cov(sizes, seconds)[0, 1] / (seconds.var(ddof=1) or np.inf)
    # A steep line could start at or below 0, but noise gives even the nearest rows some error.
    start = max(sizes.mean() - slope * seconds.mean(), sizes.mean() / 4)
    return float(slope / start) if slope > 0 else 0.0


def _backtest(
    model: _native.Model,
    data: TrainingSet,
    feature: int,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> tuple[Floats, Floats]:
    """The sizes of the errors, and the horizons, of rows that are predicted with an earlier date.

    Trees predict for any later date what they do for their last, so this is nearly what a model
    that was fitted on that earlier date would have said.
    """
    dates = date_columns(data)[feature]
    last, reach = np.nanmax(dates), _LONGEST_HORIZON * (np.nanmax(dates) - np.nanmin(dates))
    # A model of few rounds lags a trend most at its end, and only the end matters.
    rows = rng.choice(np.flatnonzero(dates >= last - reach), _BACKTEST_ROWS)
    sample, seconds = data.take(rows), rng.uniform(0, reach, len(rows))
    backdated = Rows(with_columns(sample.cells, {feature: dates[rows] - seconds}), sample.offsets)
    predictions = _native.predict(model, backdated, model.n_trees, n_jobs)[:, 0]
    return np.abs(sample.y - predictions), seconds
