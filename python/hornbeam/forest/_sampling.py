"""From the sampling settings to the draws that make a bag."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq

from hornbeam._core import checks
from hornbeam._core.messages import listing
from hornbeam._core.types import Array, Floats, Sampling
from hornbeam._data.labels import by_class
from hornbeam._native import MAX_ROWS
from hornbeam._tasks.classification import as_classification
from hornbeam._tasks.training import TrainingSet

# The first caps a row's expected draws, so that it stays out of a sixth of the bags and still has
# an out-of-bag prediction. The second caps its chance when drawing without replacement.
_MOST_DRAWS, _HIGHEST_CHANCE = 1.8, 0.83
# One huge weight must not crowd the other rows out, so a bag keeps this share of its draws.
_LEAST_BAG = 0.5
# A rate of 0 would leave a row an infinite weight to carry.
_LEAST_RATE = 1e-100


def plan_sampling(
    bootstrap: bool, max_samples: Any, data: TrainingSet, by_weight: bool = True
) -> Sampling | None:
    """The plan for the bags, or None if every tree gets every row once."""
    if max_samples is None and not bootstrap:
        if data.groups is not None:
            raise ValueError("groups has no effect without sampling; set bootstrap or max_samples.")
        return None

    # Where the user gave groups, max_samples counts groups. Where the groups are only copies of
    # rows, it still counts rows.
    counts_rows = data.given_groups is None
    if isinstance(max_samples, str | Mapping):
        error = f"max_samples={max_samples!r} needs classes; give a count or a share."
        classes = as_classification(data.task, error).classes
        strata = _classes_of_units(data)
        n_units = np.bincount(strata, minlength=len(classes))
        sizes = np.bincount(data.y, minlength=len(classes)) if counts_rows else n_units
        wanted = _draws_by_class(max_samples, sizes.tolist(), classes, bootstrap)
    else:
        strata, n_units = None, np.array([_n_units(data)])
        sizes = np.array([data.n_rows]) if counts_rows else n_units
        wanted = [_draws(1.0 if max_samples is None else max_samples, int(sizes[0]), bootstrap, 1)]
    draws = np.ceil(np.round(np.array(wanted) * n_units / sizes.clip(min=1), 9)).astype(int)
    plan: Sampling = {
        "replace": bootstrap,
        "draws": draws.tolist(),
        "strata": strata,
        "groups": data.groups,
        "rates": None,
    }
    return _weighted(plan, data) if by_weight and data.weights is not None else plan


def _weighted(plan: Sampling, data: TrainingSet) -> Sampling:
    """The plan that draws heavy rows more often. As mere weights they would cancel in pure leaves.

    A row's expected draws are capped, and the core has it carry the rest as weight. The draws that
    the cap cuts off are dropped, since handing them to the light rows would undo the weighting.
    """
    assert data.weights is not None
    weights = data.weights
    if data.groups is not None:
        weights = np.bincount(data.groups, weights) / np.bincount(data.groups)
    strata = np.zeros(len(weights), np.uint16) if plan["strata"] is None else plan["strata"]
    most = _MOST_DRAWS if plan["replace"] else _HIGHEST_CHANCE
    rates, draws = np.ones(len(weights)), list(plan["draws"])
    for stratum in np.flatnonzero(draws):
        units = np.flatnonzero(strata == stratum)
        # Where even equal chances reach the cap, there is no room to favour any row.
        if (highest := most * len(units) / draws[stratum]) > 1:
            rates[units] = _capped_rates(weights[units], highest)
            draws[stratum] = max(1, round(draws[stratum] * rates[units].mean()))
    if np.allclose(rates, 1):
        return plan
    return {**plan, "draws": draws, "rates": rates}


def _capped_rates(weights: Floats, highest: float) -> Floats:
    """In proportion to the weights up to `highest`, with a mean from `_LEAST_BAG` to 1."""
    shares = (weights / weights.mean()).clip(min=_LEAST_RATE)

    def surplus(log_factor: float) -> float:
        return float(np.minimum(shares * math.exp(log_factor), highest).mean() - _LEAST_BAG)

    factor = 1 if surplus(0) >= 0 else math.exp(brentq(surplus, 0, -math.log(_LEAST_RATE)))
    return np.minimum(shares * factor, highest)


def leaves_rows_out(sampling: Sampling | None, data: TrainingSet) -> bool:
    return sampling is not None and (sampling["replace"] or sum(sampling["draws"]) < _n_units(data))


def _n_units(data: TrainingSet) -> int:
    """The number of things to draw from: groups if there are any, or else rows."""
    return data.n_rows if data.groups is None else int(data.groups.max()) + 1


def _draws(
    value: Any, n_units: int, bootstrap: bool, low: int, setting: str = "max_samples"
) -> int:
    high = MAX_ROWS if bootstrap and n_units else n_units
    return checks.count_or_share(setting, value, n_units, round, low, high)


def _draws_by_class(
    max_samples: Any, sizes: list[int], classes: Array, bootstrap: bool
) -> list[int]:
    if isinstance(max_samples, str):
        checks.choice("max_samples", max_samples, ["balanced"])
        smallest = min(size for size in sizes if size)
        return [smallest if size else 0 for size in sizes]
    wanted = by_class("max_samples", max_samples, classes)
    if absent := [label for index, label in enumerate(classes) if index not in wanted]:
        raise ValueError(f"max_samples needs a count for every class, but lacks {listing(absent)}.")
    return [
        _draws(wanted[index], size, bootstrap, 0, f"max_samples[{listing([classes[index]])}]")
        for index, size in enumerate(sizes)
    ]


def _classes_of_units(data: TrainingSet) -> NDArray[np.uint16]:
    if data.groups is None:
        return data.y
    of_group = np.zeros(_n_units(data), dtype=np.uint16)
    of_group[data.groups] = data.y
    if (of_group[data.groups] != data.y).any():
        raise ValueError(
            "max_samples by class draws whole groups, so each group must hold one class. "
            "Give a count or a share of the groups, and use class_weight='balanced'."
        )
    return of_group
