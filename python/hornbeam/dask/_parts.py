"""A Dask table's partitions, each with its labels and weights, held by the workers."""

import math
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from hornbeam._data.arguments import Arguments
from hornbeam._data.headers import select
from hornbeam._data.table import column_at
from hornbeam._data.training import TrainingSet, read_labelled_rows
from hornbeam._extras import require
from hornbeam._model import Model
from hornbeam._types import Array, Floats

type Piece = tuple[Any, "pd.Series[Any]", Floats]
"""Features, labels and weights."""

_SAMPLE_ROWS = 100_000
# A fit takes several times the memory of its table.
_SHARE_OF_WORKER = 1 / 6


class Parts:
    def __init__(self, client: Any, X: Any, y: Any, sample_weight: Any) -> None:
        tables = _delayed(X)
        others = [
            _delayed(v) if hasattr(v, "to_delayed") else [v] * len(tables)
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
        read = require("dask", "dask").delayed(_read, pure=False)
        pieces = client.compute(
            [read(*arguments) for arguments in zip(tables, *others, strict=True)]
        )
        sizes = client.gather(client.map(_size, pieces, pure=False))
        self.client = client
        self.pieces = [piece for piece, (n_rows, _) in zip(pieces, sizes, strict=True) if n_rows]
        self.n_rows, self.n_bytes = map(sum, zip(*sizes, strict=True))
        if not self.pieces:
            raise ValueError("X has no rows of any weight.")

    def n_shares_needed(self) -> int:
        workers = self.client.scheduler_info(n_workers=-1)["workers"].values()
        limit = min(worker["memory_limit"] or math.inf for worker in workers)
        return max(1, math.ceil(self.n_bytes / (limit * _SHARE_OF_WORKER)))

    def collect(self) -> Piece:
        return joined(self.client.gather(self.pieces))

    def by_worker(self) -> dict[str, list[Any]]:
        holders, pieces = self.client.who_has(self.pieces), defaultdict(list)
        for piece in self.pieces:
            if not holders[piece.key]:
                raise RuntimeError("A worker that held a part of the table was lost; fit again.")
            pieces[min(holders[piece.key])].append(piece)
        return pieces

    def sample(self, model: Model) -> TrainingSet:
        """Random rows, and one of each level, gap and class, for all workers to agree on."""
        share, has_classes = _SAMPLE_ROWS / self.n_rows, hasattr(model, "predict_proba")
        options = {
            "share": share,
            "factors": model.categorical_features,
            "has_classes": has_classes,
        }
        futures = self.client.map(
            _sample, self.pieces, range(len(self.pieces)), pure=False, **options
        )
        return model._read(*joined(self.client.gather(futures)))


def like(sample: TrainingSet, pieces: list[Piece]) -> TrainingSet:
    """The pieces' rows, encoded as the sample's are. Classes are balanced by its shares."""
    class_weight = sample.class_weight
    if isinstance(class_weight, str) and sample.classes is not None and sample.weights is not None:
        factors = np.ones(len(sample.classes))
        factors[sample.y] = sample.weights / sample.sample_weights
        class_weight = dict(zip(pd.Series(sample.classes).tolist(), factors, strict=True))
    elif isinstance(class_weight, str):
        class_weight = None
    return read_labelled_rows(*joined(pieces), sample.schema, sample.class_view, class_weight)


def joined(pieces: list[Piece]) -> Piece:
    tables, labels, weights = zip(*pieces, strict=True)
    if isinstance(tables[0], pd.DataFrame):
        table: Any = pd.concat(tables, ignore_index=True)
        # Partitions whose categories differ would otherwise lose their type.
        was_category = tables[0].select_dtypes("category").columns
        table = table.astype(dict.fromkeys(was_category, "category"))
    else:
        table = np.concatenate(tables)
    return table, pd.concat(labels, ignore_index=True), np.concatenate(weights)


def take(piece: Piece, rows: Array) -> Piece:
    table, labels, weights = piece
    return (
        table.iloc[rows] if isinstance(table, pd.DataFrame) else table[rows],
        labels.iloc[rows],
        weights[rows],
    )


def _delayed(collection: Any) -> list[Any]:
    if hasattr(collection, "rechunk") and collection.ndim == 2:
        collection = collection.rechunk({1: -1})
    parts = collection.to_delayed()
    return list(parts.ravel() if isinstance(parts, np.ndarray) else parts)


def _read(X: Any, y: Any, sample_weight: Any) -> Piece:
    given = Arguments.read(X, y, sample_weight).without_empty_rows()
    return given.features, given.y_series, given.weights


def _size(piece: Piece) -> tuple[int, int]:
    table, _, weights = piece
    n_bytes = (
        table.memory_usage(deep=True).sum() if isinstance(table, pd.DataFrame) else table.nbytes
    )
    return int(np.count_nonzero(weights)), int(n_bytes)


def _sample(piece: Piece, seed: int, share: float, factors: Any, has_classes: bool) -> Piece:
    piece = take(piece, np.flatnonzero(piece[2])) if not piece[2].all() else piece
    table, labels, _ = piece
    names: Any = table.columns.tolist() if isinstance(table, pd.DataFrame) else None
    declared = (
        [] if factors is None else select("categorical_features", factors, names, table.shape[1])
    )
    is_taken = np.random.default_rng(seed).random(len(table)) < share
    for position in range(table.shape[1]):
        column = column_at(table, position)
        if position in declared or column.dtype.kind not in "biufmM":
            is_taken |= ~column.duplicated().to_numpy()
        elif (is_missing := column.isna().to_numpy()).any():
            is_taken[is_missing.argmax()] = True
    if has_classes:
        is_taken |= ~labels.duplicated().to_numpy()
    return take(piece, np.flatnonzero(is_taken))
