"""Forests whose trees grow on several workers."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hornbeam import _checks, _native
from hornbeam._averaging import job_for
from hornbeam._bagged import Bagged
from hornbeam._cluster import gather, workers_of
from hornbeam._data.training import TrainingSet
from hornbeam._files import native_bytes, native_model
from hornbeam._sampling import plan_sampling
from hornbeam._types import Sampling
from hornbeam.dask._parts import Parts, Piece, in_key_order, joined, keys_of, like, take

_TASKS_PER_WORKER = 2


def fit_spread(model: Bagged, data: TrainingSet, client: Any) -> Bagged:
    """Each worker gets all rows and some of the trees. The result is that of a local fit."""

    def grow(
        data: TrainingSet,
        settings: dict[str, Any],
        sampling: Sampling | None,
        n_trees: int,
        _: None,
    ) -> _native.Model:
        (shared,) = client.scatter([(data, sampling)], broadcast=True, hash=False)
        ranges = _ranges(n_trees, _TASKS_PER_WORKER * len(workers_of(client)))
        files = [
            client.submit(
                _grow_on_all, shared, _without_oob(settings), trees, model.n_jobs, pure=False
            )
            for trees in ranges
        ]
        judged = (data.cells, data.target) if settings["ensemble"]["oob"] else None
        return _join(gather(client, files), judged, model.n_jobs)

    return model._fit(data, grow)


def fit_on_shares(model: Bagged, parts: Parts, n_shares: int) -> Bagged:
    """The rows are dealt at random into shares that fit a worker, and each grows some trees."""
    if model.oob_score:
        raise ValueError("oob_score needs a table that fits in one worker.")
    client = parts.client

    def grow(
        sample: TrainingSet, settings: dict[str, Any], _: Any, n_trees: int, __: None
    ) -> _native.Model:
        seed = settings["ensemble"]["seed"]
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
                task = (_grow_on_share, dealt, shared, model, _without_oob(settings), trees)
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


def _without_oob(settings: dict[str, Any]) -> dict[str, Any]:
    return settings | {"ensemble": settings["ensemble"] | {"oob": False}}


def _grow(
    data: TrainingSet,
    sampling: Sampling | None,
    settings: dict[str, Any],
    trees: range,
    n_jobs: int | None,
) -> _native.Model:
    job = job_for(data, settings, sampling, len(trees))
    job["first_tree"] = trees.start
    return _native.fit_forest(data.cells, job, None, _checks.n_jobs(n_jobs), None)


def _grow_on_all(
    shared: tuple[TrainingSet, Sampling | None],
    settings: dict[str, Any],
    trees: range,
    n_jobs: int | None,
) -> bytes:
    return native_bytes(_grow(*shared, settings, trees, n_jobs), compact=False)


def _deal(piece: Piece, seed: int, share: int, n_shares: int) -> Piece:
    shares = pd.util.hash_array(keys_of(piece) ^ np.uint64(seed)) % n_shares
    return take(piece, np.flatnonzero(shares == share))


def _grow_on_share(
    pieces: list[Piece], sample: TrainingSet, model: Bagged, settings: dict[str, Any], trees: range
) -> bytes:
    data = like(sample, [in_key_order(joined(pieces))])
    sampling = plan_sampling(model.bootstrap, model.max_samples, data)
    settings = settings | {"rules": settings["rules"] | model._row_limits(data)}
    return native_bytes(_grow(data, sampling, settings, trees, model.n_jobs))


def _join(files: list[bytes], data: Any, n_jobs: int | None) -> _native.Model:
    parts = [native_model(file) for file in files]
    return _native.join(parts, data, _checks.n_jobs(n_jobs))
