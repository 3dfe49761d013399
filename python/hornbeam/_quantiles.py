"""A forest's quantiles, calibrated on the rows that its trees left out.

The labels that share leaves with a row are its neighbours. With few columns a row has few of them,
and their 5% quantile is far too near their middle; with many it is too far out. So each left-out
row gets a rank among its own neighbours, and the quantile of those ranks is the share to ask for.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hornbeam import _native
from hornbeam._averaging import job_for
from hornbeam._data.training import TrainingSet
from hornbeam._fitted import Fitted
from hornbeam._folds import folds_of
from hornbeam._intervals import conformal_quantile, least_bound, typical_weight
from hornbeam._types import Array, Floats, Query, Sampling

# Quantiles further out rest on too few trees. Beyond these, a rank grows with the distance.
_TAIL = 0.025
_FEWEST_ROWS = 20
_PILOT_ROWS, _PILOT_FOLDS, _PILOT_TREES = 2048, 3, 200


@dataclass(frozen=True)
class Ranks:
    ranks: Floats
    weights: Floats
    usual_width: float
    """The median distance between the two tail quantiles."""
    least: float


def ranks_of(fitted: Fitted, n_jobs: int | None) -> Ranks | None:
    """None if too few rows were left out."""
    if (stored := fitted.row_record("ranks")) is not None:
        return Ranks(**stored)
    if "ranks" not in fitted.cache:
        fitted.cache["ranks"] = _ranks([fitted.native], n_jobs)
    ranks: Ranks | None = fitted.cache["ranks"]
    return ranks


def pilot_ranks(
    data: TrainingSet, settings: dict[str, Any], n_trees: int, n_jobs: int | None
) -> Callable[[], dict[str, Any] | None]:
    """For a forest that leaves no row out, a function that finds the ranks by cross-validation.

    Few users ask for quantiles, so the fit only keeps a sample of the rows for it.
    """
    seed, least = settings["ensemble"]["seed"], least_bound(data.y)
    rows = np.random.default_rng(seed).choice(data.n_rows, min(data.n_rows, _PILOT_ROWS), False)
    sample = data.take(np.sort(rows))
    settings = settings | {"ensemble": settings["ensemble"] | {"oob": True}}

    def forest(rows: TrainingSet, test: Array) -> _native.Model:
        # Every bag holds the whole of one stratum and none of the other.
        strata = np.isin(np.arange(rows.n_rows), test).astype(np.uint16)
        draws = [rows.n_rows - len(test), 0]
        bags = Sampling(replace=False, draws=draws, strata=strata, groups=None, rates=None)
        job = job_for(rows, settings, bags, min(n_trees, _PILOT_TREES))
        return _native.fit_forest(rows.cells, job, None, n_jobs, None)

    def find() -> dict[str, Any] | None:
        if sample.n_rows < _FEWEST_ROWS:
            return None
        rows = sample.with_repeats(n_jobs)
        folds = folds_of(rows, _PILOT_FOLDS, seed)
        ranks = _ranks((forest(rows, test) for _, test in folds), n_jobs)
        return None if ranks is None else vars(ranks) | {"least": least}

    return find


def _ranks(forests: Iterable[_native.Model], n_jobs: int | None) -> Ranks | None:
    parts, least = [], 0.0
    for forest in forests:
        if (oob := _native.oob_arrays(forest)) is None:
            return None
        parts.append(_native.oob_quantile_ranks(forest, _TAIL, n_jobs))
        least = min(least, least_bound(oob["labels"]))
    lines = np.concatenate(parts)
    weights, y, below, up_to, low, high = lines[lines[:, 0] > 0].T
    if len(y) < _FEWEST_ROWS:
        return None
    usual_width = float(np.median(high - low) or np.mean(high - low) or np.ptp(y) or 1)
    # A label that ties with neighbours takes a random rank among theirs.
    within = below + np.random.default_rng(0).random(len(y)) * (up_to - below)
    beyond = (y - y.clip(low, high)) / (high - low + usual_width)
    ranks = np.select([y < low, y > high], [_TAIL, 1 - _TAIL], within.clip(_TAIL, 1 - _TAIL))
    return Ranks(ranks + beyond, weights, usual_width, least)


def quantiles(fitted: Fitted, query: Query, shares: list[float], ranks: Ranks | None) -> Floats:
    """Rows × shares. Without `ranks` they are the neighbours' own quantiles."""
    if ranks is None:
        return _native.quantiles(fitted.native, query, shares)
    wanted, new_weight = np.array(shares), typical_weight(ranks.weights)
    lower = -conformal_quantile(-ranks.ranks, ranks.weights, new_weight, 1 - wanted)
    upper = conformal_quantile(ranks.ranks, ranks.weights, new_weight, wanted)
    levels = np.where(wanted < 0.5, lower, upper)
    inner = levels.clip(_TAIL, 1 - _TAIL)
    found = _native.quantiles(fitted.native, query, [_TAIL, 1 - _TAIL, *inner])
    scales = found[:, 1] - found[:, 0] + ranks.usual_width
    bounds: Floats = found[:, 2:] + np.outer(scales, levels - inner)
    return bounds.clip(min=ranks.least)
