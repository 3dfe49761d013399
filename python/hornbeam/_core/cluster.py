"""Waiting for a Dask cluster's results, without waiting for ever."""

import math
import time
from collections.abc import Collection
from typing import Any

SECONDS_BETWEEN_CHECKS = 0.5
_SECONDS_BETWEEN_LOOKS = 0.005
# A nanny restarts a killed worker well within this time.
_SECONDS_WITHOUT_WORKERS = 5
_ALL_LOST = "Every worker was lost in the middle of the fit; fit again."


def workers_of(client: Any) -> list[str]:
    """The workers' addresses. The fit has already begun, so having none means that all were
    lost."""
    if not (workers := list(client.nthreads())):
        raise RuntimeError(_ALL_LOST)
    return workers


def gather(client: Any, futures: list[Any], needed_workers: Collection[str] = ()) -> list[Any]:
    """The futures' results. Dask reruns a lost task, but with no worker left it would wait for
    ever, so this raises an error instead."""
    last_seen, last_check = None, -math.inf
    while not all(future.done() for future in futures):
        if (now := time.monotonic()) > last_check + SECONDS_BETWEEN_CHECKS:
            check(client, futures, needed_workers)
            last_seen, last_check = now if client.nthreads() else last_seen, now
        if last_seen is not None and now > last_seen + _SECONDS_WITHOUT_WORKERS:
            raise RuntimeError(_ALL_LOST)
        time.sleep(_SECONDS_BETWEEN_LOOKS)
    check(client, futures)
    return list(client.gather(futures))


def check(client: Any, futures: list[Any], needed_workers: Collection[str] = ()) -> None:
    """Raise the error of any task that has failed, or can no longer finish."""
    if needed_workers and (lost := set(needed_workers) - set(client.nthreads())):
        raise RuntimeError(f"The worker {min(lost)} was lost in the middle of the fit; fit again.")
    for future in futures:
        if future.status == "error":
            future.result()
    if any(future.status == "cancelled" for future in futures):
        raise RuntimeError("A worker that held a part of the data was lost; fit again.")
