"""All that a fit leaves behind, in one immutable value."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from hornbeam import _json, _native
from hornbeam._data.columns import Encoding
from hornbeam._data.schema import Schema
from hornbeam._decision import costs_of
from hornbeam._types import Array, Floats


@dataclass(frozen=True, eq=False)
class Fitted:
    native: _native.Model
    schema: Schema
    classes: Array | None
    dropped: list[int]
    """The positions of the training rows of zero weight, which the core never saw."""
    records: dict[str, Any] = field(default_factory=dict)
    """What else the fit found, such as its history."""
    row_records: dict[str, Any] = field(default_factory=dict)
    """The same for what grows with the training rows, and is left out of a compact file."""

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The settings as the core holds them, with every share resolved to a count."""
        return self.native.settings

    @cached_property
    def oob_arrays(self) -> dict[str, Array] | None:
        return _native.oob_arrays(self.native)

    @cached_property
    def trees_per_round(self) -> int:
        return int(self.settings.get("trees_per_round", 1))

    @cached_property
    def n_rounds(self) -> int:
        return self.native.n_trees // self.trees_per_round

    @property
    def is_booster(self) -> bool:
        return "link" in self.settings

    @property
    def costs(self) -> Floats | None:
        """The true × predicted matrix, whether the model applies it or its members do."""
        rules = (self.settings.get(name, "likeliest") for name in ("decision", "member_decision"))
        matrices = (costs_of(rule) for rule in rules)
        return next((matrix for matrix in matrices if matrix is not None), None)

    def history(self) -> pd.DataFrame:
        table = pd.DataFrame(self.records["history"])
        return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="round"))

    def restore_rows(self, values: Array) -> Array:
        """Per-row `values` with zeros put back at the dropped rows."""
        if not self.dropped:
            return values
        return np.insert(values, np.array(self.dropped) - np.arange(len(self.dropped)), 0, axis=0)

    def to_bytes(self, about: dict[str, Any], compact: bool = False) -> bytes:
        """The model file. `about` is stored beside the fit."""
        schema = self.schema
        metadata = about | {
            "n_columns": schema.n_columns,
            "labels": schema.labels,
            "positions": schema.positions,
            "encodings": {feature: asdict(coding) for feature, coding in schema.encodings.items()},
            "side_columns": schema.side_columns,
            "classes": self.classes,
            "records": self.records,
            "row_records": {} if compact else self.row_records,
            "dropped": [] if compact else self.dropped,
        }
        return self.native.to_bytes(_json.dumps(metadata), compact)

    @classmethod
    def from_bytes(cls, data: bytes) -> tuple[Fitted, dict[str, Any]]:
        """The fit in a model file, and the file's metadata."""
        native, text = _native.Model.from_bytes(data)
        try:
            metadata = _json.loads(text)
            encodings = {key: Encoding(**fields) for key, fields in metadata["encodings"].items()}
            columns = (metadata[name] for name in ("n_columns", "labels", "positions"))
            schema = Schema(*columns, encodings, metadata["side_columns"])  # type: ignore[call-arg]
            rest = (metadata[name] for name in ("classes", "dropped", "records", "row_records"))
            fitted = cls(native, schema, *rest)
            is_consistent = fitted._is_consistent()
        except Exception as error:
            raise ValueError("cannot load the model: its metadata is damaged") from error
        if not is_consistent:
            raise ValueError("cannot load the model: its metadata does not match its trees")
        return fitted, metadata

    def _is_consistent(self) -> bool:
        schema = self.schema
        n_outputs = 2 if self.settings.get("link") == "logit" else self.native.width
        return (
            schema.kinds() == self.native.kinds
            and all(
                position in range(schema.n_columns)
                for position in [*schema.positions, *schema.side_columns.values()]
            )
            and (schema.labels is None or len(schema.labels) == schema.n_columns)
            and n_outputs == (1 if self.classes is None else self.classes.shape[0])
        )
