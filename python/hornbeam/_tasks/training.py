"""Everything that `fit` is given, checked and lined up row by row."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hornbeam._core.messages import count_of
from hornbeam._core.types import Array, Cells, Dataset, Floats, Rows, Targets
from hornbeam._data.arguments import Arguments
from hornbeam._data.cells import Columns, take_rows, with_columns
from hornbeam._data.leaks import warn_of_leak
from hornbeam._data.missing import gaps_in_table
from hornbeam._data.repeats import Repeats, find_repeats
from hornbeam._data.schema import Schema
from hornbeam._data.table import Table, as_table, rows_at
from hornbeam._tasks.task import Task


@dataclass(frozen=True)
class TrainingSet:
    """Labelled rows. Those of zero weight are already gone."""

    schema: Schema
    cells: Cells
    y: Array
    """In the task's encoding."""
    task: Task
    sample_weights: Floats
    offsets: Floats | None
    kept: Array
    """A mask over the rows that `fit` was given: True for those that are in this set."""
    given_y: Array
    given_groups: Array | None
    index: pd.Index[Any] | None = None
    """The labels of the rows given, if they came in a frame."""
    weight_column: str | None = None
    """The name of the column that held the weights, if one did."""
    dropped_gaps: list[int] = field(default_factory=list)
    """The features that are missing in some row of zero weight."""
    table: Table | None = None
    """These rows' features as they were given, if they are kept for a user's scorer."""
    n_empty_rows: int = 0
    """The number of given rows in which every cell was empty."""
    repeats: Repeats = field(default_factory=Repeats)
    """Set by `with_repeats`. If it has `cases`, the rows here are already expanded to them."""

    @property
    def n_rows(self) -> int:
        return len(self.y)

    @property
    def n_features(self) -> int:
        return len(self.schema.positions)

    @property
    def dropped(self) -> list[int]:
        """The positions that rows of zero weight had."""
        positions: list[int] = np.flatnonzero(~self.kept).tolist()
        return positions

    @cached_property
    def weights(self) -> Floats | None:
        """With the class weights applied. None if all are 1."""
        weights = self.task.weigh(self.sample_weights, self.y)
        return None if (weights == 1).all() else weights

    @cached_property
    def scoring_weights(self) -> Floats | None:
        """The rows' own weights, without the class weights: those shape a model, but not the
        population that it is scored on. None if all rows count the same."""
        return unless_equal(self.sample_weights)

    @cached_property
    def groups(self) -> NDArray[np.uint32] | None:
        """The rows that must stay together, numbered from 0: as given, or else the copies."""
        if self.given_groups is None:
            return self.repeats.copies
        return _number_groups(self.given_groups[self.kept])

    @property
    def targets(self) -> Targets:
        return Targets(self.task.core_labels(self.y), self.weights)

    @property
    def rows(self) -> Rows:
        return Rows(self.cells, self.offsets)

    @property
    def dataset(self) -> Dataset:
        return Dataset(self.cells, self.targets, self.offsets)

    def with_repeats(self, n_jobs: int | None) -> TrainingSet:
        """The set from which to hold out rows: copies are marked, and counts are expanded."""
        if self.given_groups is not None:
            return self
        repeats = find_repeats(self.cells, self.y, self.scoring_weights, self.offsets, n_jobs)
        if repeats.cases is not None:
            return self.expanded(repeats.cases)
        return self if repeats.copies is None else replace(self, repeats=repeats)

    def expanded(self, cases: Array) -> TrainingSet:
        """With each row repeated, and its weight shared among its `cases`."""
        rows = np.repeat(np.arange(self.n_rows), cases)
        return replace(
            self.take(rows),
            sample_weights=(self.sample_weights / cases)[rows],
            kept=self.kept,
            given_y=self.given_y,
            repeats=Repeats(cases=cases),
        )

    def for_given_rows(self, values: Floats) -> Floats:
        return for_given_rows(values, self.repeats.cases, self.dropped, np.nan)

    def take(self, rows: Array) -> TrainingSet:
        """A subset that keeps the encoding."""
        return self._subset(self.schema, take_rows(self.cells, rows), rows)

    def split(self, train: Array, test: Array) -> tuple[TrainingSet, TrainingSet]:
        """Two subsets. As in a separate fit, only the first says which levels there are."""
        first, second = take_rows(self.cells, train), take_rows(self.cells, test)
        columns = [Columns(cells) for cells in (first, second)] if self.schema.encodings else []
        encodings = dict(self.schema.encodings)
        recoded: list[dict[int, Array]] = [{}, {}]
        for feature, encoding in self.schema.encodings.items():
            if encoding.kind == "factor":
                # Missing cells get the index -1, which picks the NaN at the end.
                indices = [np.nan_to_num(part[feature], nan=-1).astype(int) for part in columns]
                seen = pd.unique(indices[0][indices[0] >= 0])
                levels = tuple(encoding.levels[index] for index in seen)
                encodings[feature] = encoding.with_levels(levels)
                renumbering = np.full(len(encoding.levels) + 1, encodings[feature].new_code)
                renumbering[-1] = np.nan
                renumbering[seen] = np.arange(len(seen))
                recoded[0][feature], recoded[1][feature] = (renumbering[i] for i in indices)
        schema = replace(self.schema, encodings=encodings)
        return (
            self._subset(schema, with_columns(first, recoded[0]), train),
            self._subset(schema, with_columns(second, recoded[1]), test),
        )

    def _subset(self, schema: Schema, cells: Cells, rows: Array) -> TrainingSet:
        return replace(
            self,
            schema=schema,
            cells=cells,
            y=self.y[rows],
            sample_weights=self.sample_weights[rows],
            offsets=None if self.offsets is None else self.offsets[rows],
            kept=np.ones(len(rows), dtype=bool),
            given_y=self.y[rows],
            given_groups=None,
            index=None,
            table=None if self.table is None else rows_at(self.table, rows),
            repeats=Repeats(),
        )


def for_given_rows(values: Array, cases: Array | None, dropped: list[int], fill: Any) -> Array:
    """From `values` for the rows that the core saw, one for each row that `fit` was given.

    A dropped row gets `fill`, and a row of counts the value of the first of its `cases`.
    """
    if cases is not None:
        values = values[cases.cumsum() - cases]
    if not dropped:
        return values
    return np.insert(values, np.array(dropped) - np.arange(len(dropped)), fill, axis=0)


def unless_equal(weights: Floats) -> Floats | None:
    return None if (weights == weights[0]).all() else weights


class ReadsTables(Protocol):
    """An estimator, with the settings that say how to read its training table."""

    features: Sequence[Hashable] | None
    categorical_features: Sequence[Hashable] | None
    _task_type: ClassVar[type[Task]]


def read_training_set(
    model: ReadsTables,
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any = None,
    *,
    n_jobs: int | None = None,
    sides: Mapping[str, Any] | None = None,
    keeps_table: bool = False,
) -> TrainingSet:
    """`sides` names the columns of a booster's exposure and offset."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None.")
    _refuse_empty(X := as_table(X))
    given = Arguments.read(X, y, sample_weight, groups)
    _refuse_empty(table := given.features)
    dtype = y.dtype if isinstance(y, np.ndarray) else None
    task, target = model._task_type.learn(given.y, dtype, model)
    kept = _rows_with_weight(task.weigh(given.weights, target))
    rows, left_out = (table, None) if kept.all() else (table[kept], table[~kept])
    schema, cells = Schema.learn(
        rows, model.features, model.categorical_features, sides or {}, left_out, n_jobs
    )
    warn_of_leak(rows, given.y if left_out is None else given.y[kept], schema)
    is_weightless = ~kept if given.is_empty is None else ~(kept | given.is_empty)
    return TrainingSet(
        schema=schema,
        cells=cells,
        y=target[kept],
        task=task,
        sample_weights=given.weights if left_out is None else given.weights[kept],
        offsets=schema.offsets(rows, may_be_unexposed=False),
        kept=kept,
        given_y=target,
        given_groups=given.groups,
        index=table.index if isinstance(table, pd.DataFrame) else None,
        weight_column=sample_weight if isinstance(sample_weight, str) else None,
        dropped_gaps=gaps_in_table(table[is_weightless], schema) if is_weightless.any() else [],
        table=rows if keeps_table else None,
        n_empty_rows=0 if given.is_empty is None else int(given.is_empty.sum()),
    )


def _refuse_empty(table: Table) -> None:
    for count, what in zip(table.shape, ("sample(s)", "feature(s)"), strict=True):
        if count == 0:
            raise ValueError(
                f"X has 0 {what} (shape={table.shape}) while a minimum of 1 is required."
            )


def read_labelled_rows(
    X: Any,
    y: Any,
    sample_weight: Any,
    schema: Schema,
    task: Task,
    *,
    suffix: str = "",
    keeps_table: bool = False,
) -> TrainingSet:
    """Rows that are encoded as a model's training rows were. `suffix` ends the arguments' names."""
    table = as_table(X)
    if y is None or len(table) == 0:
        raise ValueError(f"X{suffix} needs at least one row, and y{suffix} beside it.")
    given = Arguments.read(table, y, sample_weight, suffix=suffix)
    target = task.encode(f"y{suffix}", given.y)
    kept = _rows_with_weight(task.weigh(given.weights, target))
    table = table if kept.all() else table[kept]
    return TrainingSet(
        schema=schema,
        cells=schema.encode(table, "the model"),
        y=target[kept],
        task=task,
        sample_weights=given.weights[kept],
        offsets=schema.offsets(table, may_be_unexposed=False),
        kept=kept,
        given_y=target,
        given_groups=None,
        table=given.features[kept] if keeps_table else None,
    )


def _rows_with_weight(weights: Floats) -> Array:
    if not (kept := weights > 0).any():
        raise ValueError("Every row's weight is zero; check sample_weight and class_weight.")
    return kept


def _number_groups(labels: Array) -> NDArray[np.uint32]:
    codes, _ = pd.factorize(labels)
    if n_missing := int((codes < 0).sum()):
        raise ValueError(f"groups is missing in {count_of(n_missing, 'row')}. Give each a group.")
    return codes.astype(np.uint32)
