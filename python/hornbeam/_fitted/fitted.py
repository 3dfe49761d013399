"""All that a fit leaves behind, in one immutable value."""

import io
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from hornbeam import _native
from hornbeam._core import tagged_json
from hornbeam._core.types import Array, Decision, Floats, Voting
from hornbeam._data.encoding import Encoding
from hornbeam._data.missing import features_with_gaps
from hornbeam._data.precision import Precision
from hornbeam._data.repeats import digest
from hornbeam._data.schema import Schema
from hornbeam._data.version_1 import migrate_encoding
from hornbeam._fitted.learners import LEARNERS, Learner
from hornbeam._tasks.classification import Classification
from hornbeam._tasks.regression import Regression
from hornbeam._tasks.task import Task
from hornbeam._tasks.training import TrainingSet, for_given_rows

_TASKS: dict[str, type[Task]] = {task.name: task for task in (Regression, Classification)}


@dataclass(frozen=True, eq=False)
class Fitted:
    native: _native.Model
    schema: Schema
    task: Task
    dropped: list[int]
    """The positions of the training rows of zero weight, which the core never saw."""
    records: dict[str, Any] = field(default_factory=dict)
    """What else the fit found, such as its history."""
    row_records: dict[str, Any] = field(default_factory=dict)
    """Records that grow with the training rows. A compact file leaves them out."""
    deferred: dict[str, Callable[[], Any]] = field(default_factory=dict)
    """Row records that are worked out only when they are needed, or saved."""

    @classmethod
    def of(
        cls,
        native: _native.Model,
        data: TrainingSet,
        n_jobs: int | None,
        records: dict[str, Any] | None = None,
        row_records: dict[str, Any] | None = None,
    ) -> Self:
        """With what every estimator records of its training rows."""
        records, row_records = dict(records or {}), dict(row_records or {})
        gaps = features_with_gaps(data.cells, data.schema, n_jobs)
        records["features_with_gaps"] = sorted({*gaps, *data.dropped_gaps})
        records["weight_column"] = data.weight_column
        records["n_empty_rows"] = data.n_empty_rows
        records |= records_of_repeats(data)
        if data.repeats.cases is not None:
            row_records["cases"] = data.repeats.cases
        if data.scoring_weights is not None or data.repeats.cases is not None:
            row_records["weighted_table"] = (digest(data.cells, n_jobs), data.sample_weights)
        return cls(native, data.schema, data.task, data.dropped, records, row_records)

    def without_counts_of_rows(self) -> Fitted:
        """For a fit that saw only a sample of its table, whose counts would mislead."""
        kept = {n: item for n, item in self.records.items() if n not in ("n_copies", "n_cases")}
        return replace(self, records=kept)

    def row_record(self, name: str) -> Any:
        """None if there is no such record."""
        if name in self.deferred and name not in self.row_records:
            self.row_records[name] = self.deferred[name]()
        return self.row_records.get(name)

    def under(self, choices: tuple[Any, ...]) -> Fitted:
        """The same fit, deciding by these `Choices`. The last result is kept, with its caches."""
        latest: Fitted = self.__dict__.get("_latest", self)
        if choices != latest.task.choices:
            latest = self.__dict__["_latest"] = replace(self, task=self.task.under(choices))
        return latest

    @cached_property
    def learner(self) -> Learner:
        return LEARNERS[self.native.learner]

    @cached_property
    def forest_settings(self) -> dict[str, Any]:
        """As the core holds them, with every share resolved to a count. A booster has none."""
        return self.native.forest_settings

    @cached_property
    def oob_arrays(self) -> dict[str, Array] | None:
        return _native.oob_arrays(self.native)

    @cached_property
    def cache(self) -> dict[str, Any]:
        """For what other modules work out from the fit when it is first needed."""
        return {}

    @cached_property
    def n_trees(self) -> int:
        return self.native.n_trees

    @cached_property
    def trees_per_round(self) -> int:
        return self.native.trees_per_round

    @cached_property
    def n_rounds(self) -> int:
        return self.native.n_trees // self.trees_per_round

    @cached_property
    def complete_features(self) -> Array:
        """Those that are known to have had no missing value in the training rows."""
        features = np.arange(len(self.schema.positions), dtype=np.uintp)
        return np.delete(features, self.records.get("features_with_gaps", slice(None)))

    @cached_property
    def decision(self) -> Decision:
        """The rule that picks a prediction from the model's outputs."""
        return self.decision_under(self.native.voting)

    def labels(self, outputs: Floats) -> Array:
        """The predictions that outputs lead to, in the terms of the user's y."""
        return self.task.labels_of(self.task.decide(outputs, self.decision))

    def decision_under(self, voting: Voting) -> Decision:
        if voting == "soft":
            return self.task.decision
        return self.task.decision_after_votes(self.native.member_decision)

    @property
    def leaf_decision(self) -> Decision:
        """The same for a node of one of its trees."""
        return self.learner.leaf_decision(self.native, self.task)

    def history(self) -> pd.DataFrame:
        table = pd.DataFrame(self.records["history"])
        return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="round"))

    def restore_rows(self, values: Array, fill: Any = 0) -> Array:
        return for_given_rows(values, self.row_records.get("cases"), self.dropped, fill)

    def core_rows(self, n_given: int) -> Array | None:
        """For each row that the core saw, its position in a table of `n_given` rows. None if a
        table of that size cannot be the training table."""
        cases = self.row_records.get("cases")
        n_kept = n_given - len(self.dropped)
        if n_given <= max(self.dropped, default=0) or (cases is not None and len(cases) != n_kept):
            return None
        kept = np.delete(np.arange(n_given), self.dropped)
        return kept if cases is None else kept.repeat(cases)

    def as_trained(self, data: TrainingSet) -> TrainingSet:
        """The training rows, read again, as the core saw them."""
        cases = self.row_records.get("cases")
        return data.expanded(cases) if cases is not None and len(cases) == data.n_rows else data

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        self.write(file, {})
        return file.getvalue()

    def write(self, file: io.Writer[bytes], about: dict[str, Any], compact: bool = False) -> None:
        """The model file. `about` is stored beside the fit."""
        schema, names = self.schema, () if compact else [*self.row_records, *self.deferred]
        metadata = about | {
            "n_columns": schema.n_columns,
            "labels": schema.labels,
            "positions": schema.positions,
            "encodings": {feature: asdict(coding) for feature, coding in schema.encodings.items()},
            "side_columns": schema.side_columns,
            "precisions": schema.precisions,
            "records": self.records | {"task": self.task.name} | self.task.records,
            "row_records": {name: self.row_record(name) for name in names},
            "dropped": [] if compact else self.dropped,
        }
        self.native.write(file, tagged_json.dumps(metadata), compact)

    @classmethod
    def read(cls, file: io.Reader[bytes]) -> tuple[Fitted, dict[str, Any]]:
        """The fit in a model file, and the file's metadata with its format "version"."""
        native, text, version = _native.Model.read(file)
        try:
            metadata = tagged_json.loads(text)
            build = migrate_encoding if version == 1 else Encoding
            encodings = {key: build(**fields) for key, fields in metadata["encodings"].items()}
            columns = (metadata[name] for name in ("n_columns", "labels", "positions"))
            precisions = {f: Precision(*own) for f, own in metadata.get("precisions", {}).items()}
            schema = Schema(*columns, encodings, metadata["side_columns"], precisions)  # type: ignore[call-arg]
            rest = (metadata[name] for name in ("dropped", "records", "row_records"))
            fitted = cls(native, schema, _task_in(metadata), *rest)
            is_consistent = fitted._is_consistent()
        except Exception as error:
            raise ValueError("cannot load the model: its metadata is damaged") from error
        if not is_consistent:
            raise ValueError("cannot load the model: its metadata does not match its trees")
        return fitted, metadata | {"version": version}

    def _is_consistent(self) -> bool:
        schema = self.schema
        return (
            schema.kinds() == self.native.kinds
            and all(
                position in range(schema.n_columns)
                for position in [*schema.positions, *schema.side_columns.values()]
            )
            and (schema.labels is None or len(schema.labels) == schema.n_columns)
            and self.native.n_predictions == self.task.n_outputs
        )


def _task_in(metadata: dict[str, Any]) -> Task:
    records = metadata["records"]
    if "task" not in records:
        # Format version 1 had two tasks, and stored only the classes of the one.
        classes = metadata["classes"]
        records = records | {
            "task": "regression" if classes is None else "classification",
            "classes": classes,
        }
    return _TASKS[records["task"]].restore(records)


def records_of_repeats(data: TrainingSet) -> dict[str, Any]:
    if (copies := data.repeats.copies) is not None:
        return {"n_copies": data.n_rows - int(copies.max()) - 1}
    return {} if data.repeats.cases is None else {"n_cases": float(data.sample_weights.sum())}
