"""Boosting on partitions that stay where they are.

Every worker runs the whole fit on its own rows. Wherever the core needs a sum over all rows, it
sends its part through a Dask queue to the client, which adds the parts and sends the total back.
"""

import io
import time
import uuid
from dataclasses import replace
from typing import Any

import numpy as np

from hornbeam import _checks
from hornbeam._boosting.base import NO_SPLIT_REMEDY, GradientBoosting
from hornbeam._data.training import TrainingSet
from hornbeam._ensemble import warn_if_constant
from hornbeam._extras import require
from hornbeam._fitted import Fitted
from hornbeam._types import Array
from hornbeam.dask._parts import Parts, Piece, like

_SECONDS_BETWEEN_CHECKS = 0.5
# A worker that hears nothing for this long takes the client for dead.
_SECONDS_OF_PATIENCE = 3600
_DONE = "done"


def fit(model: GradientBoosting, parts: Parts) -> Fitted:
    if model.cv is not None or model.max_bins is None:
        raise ValueError(
            "On a Dask table, boosting needs max_bins and takes no cv; "
            "set n_estimators='auto' or n_iter_no_change."
        )
    if not (
        _checks.is_integer(model.min_samples_leaf) and _checks.is_integer(model.min_samples_split)
    ):
        raise ValueError("On a Dask table, min_samples_leaf and min_samples_split must be counts.")
    model._refuse_idle_settings(has_validation=False, has_groups=False)
    client, sample, holdings = parts.client, parts.sample(model), parts.by_worker()
    own = model._copy(random_state=_checks.seed(model.random_state), progress=False)

    queue = require("distributed", "dask").Queue
    names = [f"hornbeam-{uuid.uuid4().hex}" for _ in range(1 + len(holdings))]
    inbox, *outboxes = queues = [queue(name, client=client) for name in names]
    (shared,) = client.scatter([sample], broadcast=True, hash=False)
    futures = [
        client.submit(
            _work,
            own,
            pieces,
            shared,
            rank,
            (names[0], names[1 + rank]),
            workers=[worker],
            pure=False,
        )
        for rank, (worker, pieces) in enumerate(holdings.items())
    ]
    try:
        traffic = _serve(inbox, outboxes, lambda: _check(client, futures, set(holdings)))
        while not futures[0].done():
            _check(client, futures, set(holdings))
            time.sleep(0.01)
        fitted = Fitted.read(io.BytesIO(futures[0].result()))[0]
    except BaseException:
        for outbox in outboxes:
            outbox.put(None)
        client.cancel(futures)
        raise
    for used in queues:
        used.close()
    fitted.records["traffic"] = traffic
    if sample.n_rows < parts.n_rows:
        fitted = fitted.without_counts_of_rows()
    warn_if_constant(fitted, sample, model.max_depth, NO_SPLIT_REMEDY)
    return fitted


def _serve(inbox: Any, outboxes: list[Any], check: Any) -> dict[str, int]:
    """Adds up the workers' arrays until they finish. Counts the exchanges and the bytes sent up."""
    traffic = {"exchanges": 0, "bytes": 0}
    while True:
        arrived: dict[int, tuple[str, bytes]] = {}
        while len(arrived) < len(outboxes):
            try:
                rank, dtype, data = inbox.get(timeout=_SECONDS_BETWEEN_CHECKS)
                arrived[rank] = (dtype, data)
            except TimeoutError:
                check()
        shapes = {(dtype, len(data)) for dtype, data in arrived.values()}
        if len(shapes) > 1:
            raise RuntimeError("The workers are out of step. Do all run the same hornbeam?")
        if shapes == {(_DONE, 0)}:
            return traffic
        total = np.sum(
            [np.frombuffer(data, dtype) for _, (dtype, data) in sorted(arrived.items())], axis=0
        )
        for outbox in outboxes:
            outbox.put(total.tobytes())
        traffic = {
            "exchanges": traffic["exchanges"] + 1,
            "bytes": traffic["bytes"] + total.nbytes * len(outboxes),
        }


def _check(client: Any, futures: list[Any], workers: set[str]) -> None:
    if lost := workers - set(client.nthreads()):
        raise RuntimeError(f"The worker {min(lost)} was lost in the middle of the fit; fit again.")
    for future in futures:
        if future.status in ("error", "cancelled"):
            future.result()


def _work(
    model: GradientBoosting,
    pieces: list[Piece],
    sample: TrainingSet,
    rank: int,
    names: tuple[str, str],
) -> bytes:
    distributed = require("distributed", "dask")
    outbox, inbox = (distributed.Queue(name, client=distributed.get_client()) for name in names)

    def add(own: Array) -> Array:
        outbox.put((rank, own.dtype.str, own.tobytes()))
        if (total := inbox.get(timeout=_SECONDS_OF_PATIENCE)) is None:
            raise RuntimeError("The fit was called off.")
        return np.frombuffer(total, own.dtype).copy()

    model._fit(like(sample, pieces), None, (add, sample))
    outbox.put((rank, _DONE, b""))
    return replace(model._fitted, dropped=[], row_records={}).to_bytes() if rank == 0 else b""
