"""From the sampling settings to the draws that make a bag."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hornbeam import _checks
from hornbeam._data.labels import by_class
from hornbeam._data.training import TrainingSet
from hornbeam._messages import listing
from hornbeam._native import MAX_ROWS
from hornbeam._types import Array, Sampling


def plan_sampling(bootstrap: bool, max_samples: Any, data: TrainingSet) -> Sampling | None:
    """The plan for the bags, or None if every tree gets every row once."""
    if max_samples is None and not bootstrap:
        if data.groups is not None:
            raise ValueError("groups has no effect without sampling; set bootstrap or max_samples.")
        return None

    strata = None
    if isinstance(max_samples, str | Mapping):
        if data.classes is None:
            raise ValueError(f"max_samples={max_samples!r} needs classes; give a count or a share.")
        strata = _classes_of_units(data)
        sizes = np.bincount(strata, minlength=len(data.classes)).tolist()
        draws = _draws_by_class(max_samples, sizes, data.classes, bootstrap)
    else:
        n_units = _n_units(data)
        draws = [n_units if max_samples is None else _draws(max_samples, n_units, bootstrap, low=1)]
    return {"replace": bootstrap, "draws": draws, "strata": strata, "groups": data.groups}


def leaves_rows_out(sampling: Sampling | None, data: TrainingSet) -> bool:
    return sampling is not None and (sampling["replace"] or sum(sampling["draws"]) < _n_units(data))


def _n_units(data: TrainingSet) -> int:
    """The number of things to draw from: groups if there are any, or else rows."""
    return data.n_rows if data.groups is None else int(data.groups.max()) + 1


def _draws(
    value: Any, n_units: int, bootstrap: bool, low: int, setting: str = "max_samples"
) -> int:
    high = MAX_ROWS if bootstrap and n_units else n_units
    return _checks.count_or_share(setting, value, n_units, round, low, high)


def _draws_by_class(
    max_samples: Any, sizes: list[int], classes: Array, bootstrap: bool
) -> list[int]:
    if isinstance(max_samples, str):
        _checks.choice("max_samples", max_samples, ["balanced"])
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
