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
from hornbeam._core.types import Array, Cells, Floats, ForestJob, Sampling
from hornbeam._fitted.fitted import Fitted
from hornbeam._fitted.intervals import conformal_quantile, least_bound, typical_weight
from hornbeam._fitted.predictor import Predictor
from hornbeam._tasks.folds import folds_of
from hornbeam._tasks.training import TrainingSet
from hornbeam.tree._cart import forest_job

# Quantiles further out than this rest on too few labels. A label beyond them gets a rank that grows
# with its distance from them.
_TAIL = 0.025
_FEWEST_ROWS = 20
_CV_ROWS, _CV_FOLDS, _CV_TREES = 2048, 3, 200


@dataclass(frozen=True)
class Ranks:
    ranks: Floats
    weights: Floats
    usual_width: float
    """The median distance between the two tail quantiles."""
    least: float


def _ranks_of(fitted: Fitted, n_jobs: int | None) -> Ranks | None:
    """None if too few rows were left out."""
    if (stored := fitted.row_record("ranks")) is not None:
        return Ranks(**stored)
    if "ranks" not in fitted.cache:
        fitted.cache["ranks"] = _ranks([fitted.native], n_jobs)
    ranks: Ranks | None = fitted.cache["ranks"]
    return ranks


def cross_validated_ranks(
    data: TrainingSet, job: ForestJob, n_jobs: int | None
) -> Callable[[], dict[str, Any] | None]:
    """For a forest that leaves no row out, a function that finds the ranks by cross-validation.

    Few users ask for quantiles, so the fit only keeps a sample of the rows for it.
    """
    settings, n_trees = job["settings"], min(job["n_trees"], _CV_TREES)
    seed, least = settings["kind"]["seed"], least_bound(data.y)
    rows = np.random.default_rng(seed).choice(data.n_rows, min(data.n_rows, _CV_ROWS), False)
    sample = data.take(np.sort(rows))
    settings = settings | {"kind": settings["kind"] | {"oob": True}}

    def forest(rows: TrainingSet, test: Array) -> _native.Model:
        # Each bag draws all rows of the training stratum and none of the test stratum, so the
        # out-of-bag rows are the fold's test rows.
        strata = np.isin(np.arange(rows.n_rows), test).astype(np.uint16)
        draws = [rows.n_rows - len(test), 0]
        bags = Sampling(replace=False, draws=draws, strata=strata, groups=None, rates=None)
        return _native.fit_forest(
            rows.cells, forest_job(rows, settings, bags, n_trees), None, n_jobs, None
        )

    def find() -> dict[str, Any] | None:
        if sample.n_rows < _FEWEST_ROWS:
            return None
        rows = sample.with_repeats(n_jobs)
        folds = folds_of(rows, _CV_FOLDS, seed)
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


def quantiles(predictor: Predictor, cells: Cells, shares: list[float]) -> Floats:
    """Rows × shares. With no rows to calibrate on, they are the neighbours' own quantiles."""
    native, n_jobs = predictor.fitted.native, predictor.n_jobs
    if (ranks := _ranks_of(predictor.fitted, n_jobs)) is None:
        return _native.quantiles(native, cells, shares, n_jobs)
    wanted, new_weight = np.array(shares), typical_weight(ranks.weights)
    lower = -conformal_quantile(-ranks.ranks, ranks.weights, new_weight, 1 - wanted)
    upper = conformal_quantile(ranks.ranks, ranks.weights, new_weight, wanted)
    levels = np.where(wanted < 0.5, lower, upper)
    inner = levels.clip(_TAIL, 1 - _TAIL)
    found = _native.quantiles(native, cells, [_TAIL, 1 - _TAIL, *inner], n_jobs)
    scales = found[:, 1] - found[:, 0] + ranks.usual_width
    bounds: Floats = found[:, 2:] + np.outer(scales, levels - inner)
    return bounds.clip(min=ranks.least)
