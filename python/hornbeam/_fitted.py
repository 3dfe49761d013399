"""All that a fit leaves behind, in one immutable value."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hornbeam import _json
from hornbeam._data.columns import Encoding
from hornbeam._data.schema import Schema
from hornbeam._native import Forest
from hornbeam._types import Array


@dataclass(frozen=True, eq=False)
class Fitted:
    native: Forest
    schema: Schema
    classes: Array | None
    dropped: list[int]
    """The positions of the training rows of zero weight, which the core never saw."""

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The settings as the core holds them, with every share resolved to a count."""
        return self.native.settings

    @cached_property
    def oob_arrays(self) -> dict[str, Array] | None:
        return self.native.oob()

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
            "classes": self.classes,
            "dropped": [] if compact else self.dropped,
        }
        return self.native.to_bytes(_json.dumps(metadata), compact)

    @classmethod
    def from_bytes(cls, data: bytes) -> "tuple[Fitted, dict[str, Any]]":
        """The fit in a model file, and the file's metadata."""
        native, text = Forest.from_bytes(data)
        try:
            metadata = _json.loads(text)
            encodings = {key: Encoding(**fields) for key, fields in metadata["encodings"].items()}
            schema = Schema(
                metadata["n_columns"], metadata["labels"], metadata["positions"], encodings
            )
            fitted = cls(native, schema, metadata["classes"], metadata["dropped"])
            is_consistent = fitted._is_consistent()
        except Exception as error:
            raise ValueError("cannot load the model: its metadata is damaged") from error
        if not is_consistent:
            raise ValueError("cannot load the model: its metadata does not match its trees")
        return fitted, metadata

    def _is_consistent(self) -> bool:
        schema = self.schema
        return (
            schema.kinds() == self.native.kinds
            and all(position in range(schema.n_columns) for position in schema.positions)
            and (schema.labels is None or len(schema.labels) == schema.n_columns)
            and self.native.width == (1 if self.classes is None else self.classes.shape[0])
        )
