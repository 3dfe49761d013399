"""Boosting on partitions that stay where they are.

Every worker runs the whole fit on its own rows. Wherever the core needs a sum over all rows, it
sends its part through a Dask queue to the client, which adds the parts and sends the total back.
"""

import io
from dataclasses import replace
from functools import partial

from hornbeam._core import checks, cluster
from hornbeam._core.extras import require
from hornbeam._ensemble import warn_if_constant
from hornbeam._fitted.fitted import Fitted
from hornbeam._tasks.training import TrainingSet
from hornbeam.boosting._distributed import Worker
from hornbeam.boosting._estimator import NO_SPLIT_REMEDY, Booster
from hornbeam.boosting._settings import FitRows
from hornbeam.dask._exchange import Server, connect
from hornbeam.dask._parts import Partition, Parts, like


def fit(model: Booster, parts: Parts) -> Fitted:
    if model.cv is not None or model.max_bins is None:
        raise ValueError(
            "On a Dask table, boosting needs max_bins and takes no cv; "
            "set n_estimators='auto' or n_iter_no_change."
        )
    if not (
        checks.is_integer(model.min_samples_leaf) and checks.is_integer(model.min_samples_split)
    ):
        raise ValueError("On a Dask table, min_samples_leaf and min_samples_split must be counts.")
    model._refuse_idle_settings(has_validation=False, has_groups=False)
    client, sample, holdings = parts.client, parts.sample(), parts.by_worker()
    own = model._copy(random_state=checks.seed(model.random_state), progress=False)

    (shared,) = client.scatter([sample], broadcast=True, hash=False)
    server, futures = Server(client, len(holdings)), []
    try:
        for rank, (worker, pieces) in enumerate(holdings.items()):
            task = (_work, own, pieces, shared, server.address(rank))
            futures.append(client.submit(*task, workers=[worker], pure=False))
        traffic = server.serve(partial(cluster.check, client, futures, holdings))
        fitted = Fitted.read(io.BytesIO(cluster.gather(client, futures, holdings)[0]))[0]
    except BaseException:
        client.cancel(futures)
        server.call_off()
        raise
    finally:
        server.close()
    fitted.records["traffic"] = traffic
    if sample.n_rows < parts.n_rows:
        fitted = fitted.without_counts_of_rows()
    warn_if_constant(fitted, sample, model.max_depth, NO_SPLIT_REMEDY)
    return fitted


def _work(
    model: Booster, pieces: list[Partition], sample: TrainingSet, address: tuple[int, str, str]
) -> bytes:
    # This task waits for others. If it kept its worker's thread, two fits could block each other.
    require("distributed", "dask").secede()
    with connect(*address) as exchange:
        add, gather = partial(exchange, "add"), partial(exchange, "gather")
        worker = Worker(add, gather, sample, checks.n_jobs(model.n_jobs))
        fitted = model._copy()._fit(FitRows(like(sample, pieces), worker=worker))._fitted
    return replace(fitted, dropped=[], row_records={}).to_bytes() if address[0] == 0 else b""
