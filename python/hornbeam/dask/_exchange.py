"""Adding up and gathering the workers' arrays, through Dask queues and the client."""

import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from hornbeam._core.cluster import SECONDS_BETWEEN_CHECKS
from hornbeam._core.extras import require
from hornbeam._core.types import Array

# While it waits for a slow worker, the client tells the others that it is still there.
_SECONDS_BETWEEN_HEARTBEATS, _SECONDS_OF_PATIENCE = 5, 60
_HEARTBEAT, _CALLED_OFF = "heartbeat", "called off"


class Server:
    """The client's end. All workers write to one queue, and each reads from its own."""

    def __init__(self, client: Any, n_workers: int) -> None:
        queue = require("distributed", "dask").Queue
        names = [f"hornbeam-{uuid.uuid4().hex}" for _ in range(1 + n_workers)]
        self._inbox, *self._outboxes = (queue(name, client=client) for name in names)

    def address(self, rank: int) -> tuple[int, str, str]:
        """What a worker needs to `connect`."""
        return rank, self._inbox.name, self._outboxes[rank].name

    def serve(self, check: Callable[[], None]) -> dict[str, int]:
        """Until the workers are done. Returns the number of exchanges, and the bytes sent up."""
        traffic = {"exchanges": 0, "bytes": 0}
        while True:
            request, arrays = self._receive(check)
            if request == "done":
                return traffic
            if request == "add":
                replies = [np.sum(arrays, axis=0).tobytes()] * len(arrays)
            else:
                replies = [np.concatenate(arrays).tobytes()] + [b""] * (len(arrays) - 1)
            for outbox, reply in zip(self._outboxes, replies, strict=True):
                outbox.put(reply)
            traffic["exchanges"] += 1
            traffic["bytes"] += sum(array.nbytes for array in arrays)

    def call_off(self) -> None:
        for outbox in self._outboxes:
            outbox.put(_CALLED_OFF)

    def close(self) -> None:
        names = [queue.name for queue in (self._inbox, *self._outboxes)]
        self._inbox.client.run_on_scheduler(_delete_queues, names)

    def _receive(self, check: Callable[[], None]) -> tuple[str, list[Array]]:
        """The workers' next request, and the array of each."""
        arrays, shapes, heard = dict[int, Array](), set(), time.monotonic()
        while len(arrays) < len(self._outboxes):
            try:
                rank, request, dtype, data = self._inbox.get(timeout=SECONDS_BETWEEN_CHECKS)
                arrays[rank] = np.frombuffer(data, dtype)
                shapes.add((request, dtype, len(data) if request == "add" else None))
            except TimeoutError:
                check()
            if time.monotonic() > heard + _SECONDS_BETWEEN_HEARTBEATS:
                heard = time.monotonic()
                for rank in arrays:
                    self._outboxes[rank].put(_HEARTBEAT)
        if len(shapes) > 1:
            raise RuntimeError("The workers are out of step. Do all run the same hornbeam?")
        return request, [arrays[rank] for rank in sorted(arrays)]


def _delete_queues(names: list[str], dask_scheduler: Any) -> None:
    """The scheduler keeps a queue until each user has released it, which a lost worker cannot."""
    extension = dask_scheduler.extensions["queues"]
    for name in names:
        while name in extension.queues:
            extension.release(name)


@contextmanager
def connect(rank: int, *names: str) -> Iterator[Callable[[str, Array], Array]]:
    """A worker's end: a function of a request, "add" or "gather", and its own array."""
    distributed = require("distributed", "dask")
    outbox, inbox = (distributed.Queue(name, client=distributed.get_client()) for name in names)

    def exchange(request: str, own: Array) -> Array:
        outbox.put((rank, request, own.dtype.str, own.tobytes()))
        while (reply := inbox.get(timeout=_SECONDS_OF_PATIENCE)) == _HEARTBEAT:
            pass
        if reply == _CALLED_OFF:
            raise RuntimeError("The fit was called off.")
        return np.frombuffer(reply, own.dtype).copy()

    try:
        yield exchange
        outbox.put((rank, "done", "u1", b""))
    finally:
        outbox.close()
        inbox.close()
