"""Tables whose truth is known, each with fresh rows from the same source."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

NOISE_COLUMNS = ["noise of 2", "noise of 20", "noise number"]
FRESH_ROWS = 5000


@dataclass(frozen=True)
class Rows:
    X: pd.DataFrame
    y: np.ndarray
    weights: np.ndarray | None = None

    def take(self, rows: np.ndarray | slice) -> Rows:
        weights = None if self.weights is None else self.weights[rows]
        return Rows(self.X.iloc[rows], self.y[rows], weights)


type Source = Callable[[int, Generator], Rows]
type Simulation = Callable[[int, Generator], tuple[Rows, Rows]]


def features(n_rows: int, rng: Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """Four columns that matter and three that do not, and a signal of about unit variance."""
    X = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=list("abcd"))
    X["noise of 2"] = rng.integers(0, 2, n_rows)
    X["noise of 20"] = pd.Categorical(rng.integers(0, 20, n_rows), range(20))
    X["noise number"] = rng.normal(size=n_rows)
    signal = 0.7 * X["a"] + 0.7 * np.sin(2 * X["b"]) + 0.5 * X["c"] * (X["d"] > 0)
    return X, signal.to_numpy()


def plain(n_rows: int, rng: Generator) -> Rows:
    X, signal = features(n_rows, rng)
    return Rows(X, signal + rng.normal(scale=np.where(X["d"] > 0, 1, 0.4)))


def classes(log_odds: float, n_rows: int, rng: Generator) -> Rows:
    X, signal = features(n_rows, rng)
    return Rows(X, rng.random(n_rows) < expit(log_odds + 1.5 * signal))


def discrete(n_rows: int, rng: Generator) -> Rows:
    """Ratings on a short scale, by three small factors, so that rows often coincide."""
    X = pd.DataFrame({name: rng.integers(0, k, n_rows) for name, k in (("a", 3), ("b", 4))})
    X["noise of 2"] = rng.integers(0, 2, n_rows)
    return Rows(X, np.round(X["a"] + (X["b"] == 2) + rng.normal(size=n_rows)).to_numpy())


def skewed(n_rows: int, rng: Generator) -> Rows:
    X, signal = features(n_rows, rng)
    return Rows(X, rng.gamma(2, np.exp(0.5 * signal)))


def counts(n_rows: int, rng: Generator) -> Rows:
    X, signal = features(n_rows, rng)
    return Rows(X, rng.poisson(np.exp(0.3 + 0.6 * signal)).astype(float))


def mostly_zero(n_rows: int, rng: Generator) -> Rows:
    X, signal = features(n_rows, rng)
    return Rows(X, (rng.random(n_rows) < expit(signal - 1.5)) * rng.gamma(2, size=n_rows))


def survey(n_rows: int, rng: Generator) -> Rows:
    """A tenth of the rows stand for most of the population, and are noisier than the rest."""
    X, signal = features(n_rows, rng)
    is_rare = rng.random(n_rows) < 0.1
    y = signal + rng.normal(scale=np.where(is_rare, 1.2, 0.4))
    return Rows(X, y, np.where(is_rare, 15, 1) * rng.uniform(0.7, 1.3, n_rows))


def fresh(source: Source, n_rows: int, rng: Generator) -> tuple[Rows, Rows]:
    return source(n_rows, rng), source(FRESH_ROWS, rng)


def repeated(source: Source, n_rows: int, rng: Generator) -> tuple[Rows, Rows]:
    """Each row one to three times, as after a join."""
    training, new = fresh(source, n_rows // 2, rng)
    copies = np.repeat(np.arange(n_rows // 2), rng.integers(1, 4, n_rows // 2))
    return training.take(rng.permutation(copies)), new


def series(n_rows: int, rng: Generator) -> tuple[Rows, Rows]:
    """Eight years with a trend up or down, a wandering level and seasons; then the next two."""
    n_all = n_rows * 5 // 4
    rows, years = plain(n_all, rng), np.linspace(0, 10, n_all)
    wander = rng.normal(scale=0.3 * np.sqrt(10 / n_all), size=n_all).cumsum()
    level = (
        rng.choice([-0.4, 0.4]) * years + wander + 0.5 * np.sin(2 * np.pi * (years + rng.random()))
    )
    dates = pd.Timestamp("2015-01-01") + pd.to_timedelta(years * 365.25, "D")
    rows = replace(rows, X=rows.X.assign(date=dates), y=rows.y + level)
    return rows.take(rng.permutation(n_rows)), rows.take(slice(n_rows, None))


SIMULATIONS: dict[str, Simulation] = {
    "plain": partial(fresh, plain),
    "repeated rows": partial(repeated, plain),
    "discrete": partial(fresh, discrete),
    "skewed": partial(fresh, skewed),
    "counts": partial(fresh, counts),
    "mostly zero": partial(fresh, mostly_zero),
    "survey weights": partial(fresh, survey),
    "drifting series": series,
    "two classes": partial(fresh, partial(classes, 0)),
    "repeated classes": partial(repeated, partial(classes, 0)),
    "rare class": partial(fresh, partial(classes, -3.5)),
}
