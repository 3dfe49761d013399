"""Forests whose trees grow on several workers."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from hornbeam import _native
from hornbeam._core import checks
from hornbeam._core.cluster import gather, workers_of
from hornbeam._core.files import native_bytes, native_model
from hornbeam._core.types import Cells, Dataset, ForestJob
from hornbeam._tasks.training import TrainingSet
from hornbeam.dask._parts import Partition, Parts, in_key_order, joined, keys_of, like, take
from hornbeam.forest._bagged import Bagged
from hornbeam.forest._sampling import plan_sampling
from hornbeam.tree._cart import forest_job

_TASKS_PER_WORKER = 2


@dataclass(frozen=True)
class _SharedJob:
    cells: Cells
    job: ForestJob


def fit_spread(model: Bagged, data: TrainingSet, client: Any) -> Bagged:
    """Each worker gets all rows and some of the trees. The result is that of a local fit."""

    def grow(data: TrainingSet, job: ForestJob, _: object) -> _native.Model:
        (shared,) = client.scatter([_SharedJob(data.cells, job)], broadcast=True, hash=False)
        ranges = _ranges(job["n_trees"], _TASKS_PER_WORKER * len(workers_of(client)))
        files = [
            client.submit(_grow_on_all, shared, own, model.n_jobs, pure=False) for own in ranges
        ]
        has_oob = job["settings"]["kind"]["oob"]
        return _join(gather(client, files), data.dataset if has_oob else None, model.n_jobs)

    return model._fit(data, grow)


def fit_on_shares(model: Bagged, parts: Parts, n_shares: int) -> Bagged:
    """The rows are dealt at random into shares that fit a worker, and each grows some trees."""
    if model.oob_score:
        raise ValueError("oob_score needs a table that fits in one worker.")
    client = parts.client

    def grow(sample: TrainingSet, job: ForestJob, _: object) -> _native.Model:
        settings, n_trees = job["settings"], job["n_trees"]
        seed = settings["kind"]["seed"]
        (shared,) = client.scatter([sample], broadcast=True, hash=False)
        files: list[bytes] = []
        # One share for each worker at a time, or the dealt rows would pile up in their memory.
        shares, workers = list(enumerate(_ranges(n_trees, n_shares))), workers_of(client)
        for first in range(0, len(shares), len(workers)):
            futures = []
            for (share, trees), worker in zip(shares[first:], workers, strict=False):
                dealt = [
                    client.submit(_deal, piece, seed, share, n_shares, pure=False)
                    for piece in parts.pieces
                ]
                task = (_grow_on_share, dealt, shared, model, settings, trees)
                futures.append(
                    client.submit(*task, workers=[worker], allow_other_workers=True, pure=False)
                )
            files += gather(client, futures)
        return _join(files, None, model.n_jobs)

    model._fit(parts.sample(), grow)
    fitted = model._state.without_counts_of_rows()
    fitted.records["leaves_rows_out"] = False
    model._state = replace(fitted, row_records={}, deferred={})
    return model


def _ranges(n_trees: int, n_parts: int) -> list[range]:
    return [
        range(part[0], part[-1] + 1)
        for part in np.array_split(range(n_trees), n_parts)
        if len(part)
    ]


def _grow(cells: Cells, job: ForestJob, trees: range, n_jobs: int | None) -> _native.Model:
    """Some of a job's trees. Out-of-bag results wait until all are joined."""
    settings = job["settings"] | {"kind": job["settings"]["kind"] | {"oob": False}}
    part: ForestJob = {
        **job,
        "settings": settings,
        "first_tree": trees.start,
        "n_trees": len(trees),
    }
    return _native.fit_forest(cells, part, None, checks.n_jobs(n_jobs), None)


def _grow_on_all(shared: _SharedJob, trees: range, n_jobs: int | None) -> bytes:
    return native_bytes(_grow(shared.cells, shared.job, trees, n_jobs), compact=False)


def _deal(piece: Partition, seed: int, share: int, n_shares: int) -> Partition:
    shares = pd.util.hash_array(keys_of(piece) ^ np.uint64(seed)) % n_shares
    return take(piece, np.flatnonzero(shares == share))


def _grow_on_share(
    pieces: list[Partition],
    sample: TrainingSet,
    model: Bagged,
    settings: dict[str, Any],
    trees: range,
) -> bytes:
    data = like(sample, [in_key_order(joined(pieces))])
    sampling = plan_sampling(model.bootstrap, model.max_samples, data)
    settings = settings | {"rules": settings["rules"] | {"rows": model._row_limits(data)}}
    return native_bytes(
        _grow(data.cells, forest_job(data, settings, sampling), trees, model.n_jobs)
    )


def _join(files: list[bytes], data: Dataset | None, n_jobs: int | None) -> _native.Model:
    parts = [native_model(file) for file in files]
    return _native.join(parts, data, checks.n_jobs(n_jobs))
