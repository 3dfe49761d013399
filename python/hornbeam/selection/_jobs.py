"""Running independent fits, here or on a Dask cluster."""

from collections.abc import Callable, Sequence
from typing import Any

from hornbeam._core.cluster import gather
from hornbeam._core.progress import progress_bar


def run_jobs[T](
    work: Callable[..., T],
    shared: Any,
    jobs: Sequence[tuple[Any, ...]],
    client: Any,
    progress: bool | None,
) -> list[T]:
    """`work(shared, *job)` for each job, in order. `shared` travels to a cluster only once."""
    if client is not None:
        (handle,) = client.scatter([shared], broadcast=True, hash=False)
        return gather(client, [client.submit(work, handle, *job, pure=False) for job in jobs])
    results = []
    with progress_bar(progress, len(jobs), "fit") as report:
        for job in jobs:
            results.append(work(shared, *job))
            if report:
                report(len(results))
    return results
