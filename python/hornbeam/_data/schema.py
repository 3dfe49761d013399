"""The columns that a model was fitted on, and how to find them in another table."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from hornbeam._core.messages import count_of, listing, warn
from hornbeam._core.types import Cells, FeatureKind, Floats
from hornbeam._data.blocks import cells_of
from hornbeam._data.cells import Columns, features_of, with_columns
from hornbeam._data.columns import EMPTY, learn
from hornbeam._data.encoding import NUMBER, Encoding
from hornbeam._data.headers import (
    find_labels,
    holds_no_data,
    is_unnamed,
    misreading,
    positions_of,
    refuse_unsplit,
    select,
)
from hornbeam._data.labels import as_numbers
from hornbeam._data.precision import Precision, rounded, survey
from hornbeam._data.table import Table, column_at, has_long_integers, labels_of


@dataclass(frozen=True)
class Schema:
    """A feature is a column that the model uses; features are numbered in the columns' order."""

    n_columns: int
    labels: list[Hashable] | None
    """The columns' names, if the model was fitted on a frame."""
    positions: list[int]
    """Each feature's column."""
    encodings: dict[int, Encoding]
    """By feature, for all but plain numbers."""
    side_columns: dict[str, int]
    """The columns that hold a booster's "exposure" and "offset"."""
    precisions: dict[int, Precision] = field(default_factory=dict, compare=False)
    """By feature."""

    @classmethod
    def learn(
        cls,
        table: Table,
        features: Any,
        factors: Any,
        sides: Mapping[str, Any],
        left_out: Table | None,
        n_jobs: int | None,
    ) -> tuple[Schema, Cells]:
        """The schema of a training table, and the table's cells. The fit skips `left_out` rows."""
        n_columns, labels = table.shape[1], labels_of(table)
        side_columns = {
            role: select(role, [name], labels, n_columns)[0] for role, name in sides.items()
        }
        positions = _feature_columns(table, features, set(side_columns.values()))
        declared = set()
        if factors is not None:
            declared = set(select("categorical_features", factors, labels, n_columns))
        encodings: dict[int, Encoding] = {}

        def learn_column(feature: int, column: pd.Series[Any]) -> Floats:
            position = positions[feature]
            name = labels[position] if labels else position
            is_text = left_out is not None and column.dtype.kind == "O"
            others = column_at(left_out, position) if is_text else None  # type: ignore[arg-type]
            encoding, values = learn(name, column, position in declared, others)
            if not encoding.is_plain:
                encodings[feature] = encoding
            return values

        special = [f for f, at in enumerate(positions) if at in declared] if declared else []
        cells = cells_of(table, positions, special, learn_column, has_long_integers)
        if labels is not None:
            encodings = dict.fromkeys(_empty_features(cells), EMPTY) | encodings
        encodings = dict(sorted(encodings.items()))
        precisions = survey(cells, len(positions), n_jobs)
        schema = cls(n_columns, labels, positions, encodings, side_columns, precisions)
        return schema, schema.rounded(cells)

    @cached_property
    def decimals(self) -> dict[int, int]:
        """The features that are rounded, with their places."""
        return {f: own.decimals for f, own in self.precisions.items() if own.decimals is not None}

    def rounded(self, cells: Cells) -> Cells:
        if not self.decimals:
            return cells
        columns = Columns(cells)
        return with_columns(cells, {f: rounded(columns[f], n) for f, n in self.decimals.items()})

    @cached_property
    def names(self) -> list[Hashable]:
        """Each feature's name."""
        if self.labels is None:
            return [f"x{position}" for position in self.positions]
        return [self.labels[position] for position in self.positions]

    @cached_property
    def has_text_labels(self) -> bool:
        return self.labels is not None and all(isinstance(label, str) for label in self.labels)

    @cached_property
    def plain_shape(self) -> tuple[int] | None:
        """The shape of a row, if a matrix of floats needs no checks and no encoding."""
        is_plain = len(self.positions) == self.n_columns and not (
            self.encodings or self.has_text_labels
        )
        return (self.n_columns,) if is_plain else None

    def encoding(self, feature: int) -> Encoding:
        return self.encodings.get(feature, NUMBER)

    def kinds(self) -> list[FeatureKind]:
        kinds: list[FeatureKind] = ["ordered"] * len(self.positions)
        for feature, encoding in self.encodings.items():
            if encoding.kind == "factor":
                kinds[feature] = {"factor": len(encoding.levels)}
        return kinds

    def feature_groups(self, setting: str, groups: Iterable[Any]) -> list[list[int]]:
        """`features_named` for many lists, in one search of the columns."""
        lists = [_as_list(group) for group in groups]
        features = iter(self.features_named(setting, [item for items in lists for item in items]))
        return [list(islice(features, len(items))) for items in lists]

    def features_named(self, setting: str, wanted: Any) -> list[int]:
        """The features that a setting lists by their columns' names or positions, in its order."""
        items = _as_list(wanted)
        positions = positions_of(setting, items, self._labels_or_names, self.n_columns)
        for item, position in zip(items, positions, strict=True):
            if position not in self._feature_at:
                raise ValueError(f"{setting} names {item!r}, which is not among the features.")
        return [self._feature_at[position] for position in positions]

    @cached_property
    def _labels_or_names(self) -> list[Hashable]:
        return self.labels or [f"x{position}" for position in range(self.n_columns)]

    @cached_property
    def _feature_at(self) -> dict[int, int]:
        return {position: feature for feature, position in enumerate(self.positions)}

    @cached_property
    def _label_set(self) -> set[Hashable]:
        return set(self.labels or ())

    def offsets(self, table: Table, may_be_unexposed: bool = True) -> Floats | None:
        """What the side columns add to each row's score."""
        total = None
        for role, position in self.side_columns.items():
            name = position if self.labels is None else self.labels[position]
            found: int | None = position
            if self.labels is not None and (labels := labels_of(table)) is not None:
                (found,) = find_labels(labels, [name], self._label_set)
            if found is None:
                raise ValueError(f"X lacks the {role} column {name!r}, which the model needs.")
            values = as_numbers(f"The {role} column {name!r}", column_at(table, found))
            if role == "exposure":
                if n_rows := int(((values < 0) if may_be_unexposed else (values <= 0)).sum()):
                    raise ValueError(
                        f"The exposure column {name!r} must be positive, but is not in "
                        f"{count_of(n_rows, 'row')}. Drop those rows."
                    )
                with np.errstate(divide="ignore"):
                    values = np.log(values)
            total = values if total is None else total + values
        return total

    def encode(self, table: Table, model_name: str) -> Cells:
        """The cells of a table to predict on."""

        def encode_column(feature: int, column: pd.Series[Any]) -> Floats:
            return self.encoding(feature).encode(self.names[feature], column)

        positions = self.locate(table, model_name)
        return self.rounded(cells_of(table, positions, self.encodings, encode_column))

    def locate(self, table: Table, model_name: str) -> list[int]:
        """Each feature's column in `table`."""
        labels = labels_of(table)
        if labels is not None and self.labels is not None:
            found: list[Any] = find_labels(labels, self.names, self._label_set)
            if None in found:
                absent = [name for name, at in zip(self.names, found, strict=True) if at is None]
                raise ValueError(
                    f"X lacks columns that the model was fitted on: {listing(absent)}. "
                    f"Add or rename them; X has {listing(labels)}." + misreading(labels, absent)
                )
            return found
        if table.shape[1] != self.n_columns:
            raise ValueError(
                f"X has {table.shape[1]} features, but {model_name} is expecting {self.n_columns} "
                "features as input. Pass the columns that it was fitted on, in the same order."
            )
        if self.has_text_labels:
            warn(
                f"X does not have valid feature names, but {model_name} was fitted with feature "
                "names. Its columns are taken by position."
            )
        elif labels is not None and all(isinstance(label, str) for label in labels):
            warn(
                f"X has feature names, but {model_name} was fitted without feature names. Its "
                "columns are taken by position."
            )
        return self.positions


def _as_list(wanted: Any) -> list[Any]:
    return [wanted] if isinstance(wanted, str) or not isinstance(wanted, Iterable) else list(wanted)


def _feature_columns(table: Table, features: Any, taken: set[int]) -> list[int]:
    n_columns, labels = table.shape[1], labels_of(table)
    if features is not None:
        positions = select("features", features, labels, n_columns)
    elif isinstance(table, pd.DataFrame) and labels:
        # Row numbers can give a sorted target away, and an empty column would change the draws.
        positions = [
            position
            for position, label in enumerate(labels)
            if not (is_unnamed(label) and holds_no_data(table, position))
        ] or list(range(n_columns))
        refuse_unsplit(table, positions)
    else:
        positions = list(range(n_columns))
    if not (positions := [position for position in positions if position not in taken]):
        raise ValueError("features is empty; name at least one column, or use None.")
    return positions


def _empty_features(cells: Cells) -> list[int]:
    first_row = np.concatenate([matrix[0] for matrix in cells.matrices])
    if not len(suspects := np.array(features_of(cells))[np.isnan(first_row)]):
        return []
    columns = Columns(cells)
    return [feature for feature in suspects.tolist() if np.isnan(columns[feature]).all()]
