"""A Dask table's partitions, each with its labels and weights, held by the workers."""

import math
from collections import Counter, defaultdict
from contextlib import suppress
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hornbeam._base.model import Model
from hornbeam._core.cluster import gather
from hornbeam._core.extras import require
from hornbeam._core.types import Array, Floats
from hornbeam._data.arguments import Arguments
from hornbeam._data.columns import learn
from hornbeam._data.headers import select
from hornbeam._data.repeats import told_apart
from hornbeam._data.table import column_at, labels_of, rows_at
from hornbeam._tasks.training import TrainingSet, read_labelled_rows


class Partition(NamedTuple):
    table: Any
    labels: pd.Series[Any]
    weights: Floats


_SAMPLE_ROWS = 100_000
# A fit takes several times the memory of its table.
_SHARE_OF_WORKER = 1 / 6
# A worker with fewer rows than this might have none to hold out, so its rows go to the largest
# worker.
_FEWEST_ROWS_OF_WORKER = 200
# Up to this many copies of a row are sampled together, so that the sample shows that there are
# copies.
_COPIES_TOGETHER = 16
# Text with more distinct values than this in one partition may well be numbers or dates.
_MANY_VALUES = 1000


class Parts:
    def __init__(self, client: Any, model: Model, X: Any, y: Any, sample_weight: Any) -> None:
        are_apart = any(hasattr(v, "to_delayed") for v in (y, sample_weight))
        tables = _delayed(X, are_apart)
        others = [
            _delayed(v, are_apart) if hasattr(v, "to_delayed") else [v] * len(tables)
            for v in (y, sample_weight)
        ]
        is_lazy = all(
            hasattr(v, "to_delayed") or isinstance(v, str | None) for v in (y, sample_weight)
        )
        if not is_lazy or any(len(parts) != len(tables) for parts in others):
            raise ValueError(
                "y and sample_weight must name columns of X, "
                "or be Dask collections with its partitions."
            )
        read = require("dask", "dask").delayed(partial(_read, model), pure=False)
        pieces = client.compute(
            [read(*arguments) for arguments in zip(tables, *others, strict=True)]
        )
        sizes = gather(client, client.map(_size, pieces, pure=False))
        self.client, self._model = client, model
        self.pieces = [piece for piece, (n_rows, _) in zip(pieces, sizes, strict=True) if n_rows]
        self._lengths = [n_rows for n_rows, _ in sizes if n_rows]
        self.n_rows, self.n_bytes = map(sum, zip(*sizes, strict=True))
        if not self.pieces:
            raise ValueError("X has no rows of any weight.")

    def n_shares_needed(self) -> int:
        workers = self.client.scheduler_info(n_workers=-1)["workers"].values()
        limit = min(worker["memory_limit"] or math.inf for worker in workers)
        return max(1, math.ceil(self.n_bytes / (limit * _SHARE_OF_WORKER)))

    def collect(self) -> Partition:
        return joined(gather(self.client, self.pieces))

    def by_worker(self) -> dict[str, list[Any]]:
        holders, pieces, n_rows = (
            self.client.who_has(self.pieces),
            defaultdict(list),
            Counter[str](),
        )
        for piece, length in zip(self.pieces, self._lengths, strict=True):
            if not holders[piece.key]:
                raise RuntimeError("A worker that held a part of the table was lost; fit again.")
            pieces[worker := min(holders[piece.key])].append(piece)
            n_rows[worker] += length
        (largest, _), *others = n_rows.most_common()
        for worker, length in others:
            pieces[largest] += pieces.pop(worker) if length < _FEWEST_ROWS_OF_WORKER else []
        return pieces

    def sample(self) -> TrainingSet:
        """Random rows, and one of each level, gap and class, for all workers to agree on."""
        options = {"share": _SAMPLE_ROWS / self.n_rows, "model": self._model}
        pieces = gather(self.client, self.client.map(_sample, self.pieces, pure=False, **options))
        return self._model._read(*in_key_order(joined(pieces)))


def keys_of(piece: Partition) -> Array:
    """A random number for each row that follows from its cells, not from where it lies."""
    parts = (pd.util.hash_pandas_object(pd.DataFrame(part), index=False) for part in piece)
    keys = reduce(lambda mixed, own: pd.util.hash_array(mixed ^ own), map(np.asarray, parts))
    return told_apart(keys, _COPIES_TOGETHER)


def in_key_order(piece: Partition) -> Partition:
    return take(piece, np.argsort(keys_of(piece), kind="stable"))


def like(sample: TrainingSet, pieces: list[Partition]) -> TrainingSet:
    """The pieces' rows, encoded as the sample's are. Classes are balanced by its shares."""
    task = sample.task.with_weights_fixed(sample.sample_weights, sample.y)
    return read_labelled_rows(*joined(pieces), sample.schema, task)


def joined(pieces: list[Partition]) -> Partition:
    tables, labels, weights = zip(*pieces, strict=True)
    if isinstance(tables[0], pd.DataFrame):
        table: Any = pd.concat(tables, ignore_index=True)
        # Partitions whose categories differ would otherwise lose their type.
        was_category = tables[0].select_dtypes("category").columns
        table = table.astype(dict.fromkeys(was_category, "category"))
    else:
        table = np.concatenate(tables)
    return Partition(table, pd.concat(labels, ignore_index=True), np.concatenate(weights))


def take(piece: Partition, rows: Array) -> Partition:
    table, labels, weights = piece
    return Partition(rows_at(table, rows), labels.iloc[rows], weights[rows])


def _delayed(collection: Any, keeps_partitions: bool) -> list[Any]:
    if hasattr(collection, "rechunk") and collection.ndim == 2:
        collection = collection.rechunk({1: -1})
    # The optimiser joins small files into one partition, more of them the fewer columns are read.
    parts = collection.to_delayed(optimize_graph=not keeps_partitions)
    return list(parts.ravel() if isinstance(parts, np.ndarray) else parts)


def _read(model: Model, X: Any, y: Any, sample_weight: Any) -> Partition:
    given = Arguments.read(X, y, sample_weight).without_empty_rows()
    table = given.features
    if model.features is not None and isinstance(table, pd.DataFrame):
        # Columns that the model ignores keep their places, but their cells need not travel.
        labels, sides = list(table.columns), list(model._side_columns.values())
        used = {*select("features", model.features, labels, len(labels))}
        used |= {*select("exposure or offset", sides, labels, len(labels))}
        table = table.copy(deep=False)
        for position in set(range(len(labels))) - used:
            table.isetitem(position, np.zeros(len(table), dtype=bool))
    return Partition(table, given.y_series, given.weights)


def _size(piece: Partition) -> tuple[int, int]:
    table, _, weights = piece
    n_bytes = (
        table.memory_usage(deep=True).sum() if isinstance(table, pd.DataFrame) else table.nbytes
    )
    return int(np.count_nonzero(weights)), int(n_bytes)


def _sample(piece: Partition, share: float, model: Model) -> Partition:
    piece = take(piece, np.flatnonzero(piece.weights)) if not piece.weights.all() else piece
    (table, labels, _), factors = piece, model.categorical_features
    wanted = [] if factors is None else factors
    declared = select("categorical_features", wanted, labels_of(table), table.shape[1])
    is_taken = keys_of(piece) / 2.0**64 < share
    for position in range(table.shape[1]):
        is_taken |= _first_of_each_kind(column_at(table, position), position in declared)
    if model._task_type.is_stratified:
        is_taken |= ~labels.duplicated().to_numpy()
    return take(piece, np.flatnonzero(is_taken))


def _first_of_each_kind(column: pd.Series[Any], is_factor: bool) -> Array:
    """A mask of the first row of each level, or else of each way to be missing."""
    is_missing = column.isna().to_numpy()
    if column.dtype.kind in "biufmM" and not is_factor:
        return np.asarray(is_missing & (is_missing.cumsum() == 1))
    is_first = ~column.duplicated().to_numpy()
    if is_first.sum() > _MANY_VALUES:
        # A column that cannot be read here is refused later, when the whole sample is read.
        with suppress(ValueError):
            encoding, values = learn(column.name, column, is_factor)
            return is_first if encoding.levels else is_first & np.isnan(values)
    return is_first
