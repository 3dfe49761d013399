"""The columns that a model was fitted on, and how to find them in another table."""

import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from hornbeam._checks import is_integer
from hornbeam._data.cells import with_columns
from hornbeam._data.columns import NUMBER, Encoding, learn
from hornbeam._data.labels import as_numbers
from hornbeam._data.sparse import Sparse
from hornbeam._data.table import Table, as_native, column_at, is_numeric
from hornbeam._data.text import misreading
from hornbeam._messages import count_of, listing, warn
from hornbeam._types import Cells, FeatureKind, Floats

# A column taken alone is never copied, but costs pandas some microseconds.
_MOST_SEPARATE_COLUMNS = 100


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

    @classmethod
    def learn(
        cls, table: Table, features: Any, factors: Any, sides: Mapping[str, Any]
    ) -> tuple[Schema, Cells]:
        """The schema of a training table, and the table's cells."""
        n_columns = table.shape[1]
        labels: Any = table.columns.tolist() if isinstance(table, pd.DataFrame) else None
        positions = list(range(n_columns))
        side_columns = {
            role: select(role, [name], labels, n_columns)[0] for role, name in sides.items()
        }
        if features is not None:
            positions = select("features", features, labels, n_columns)
        elif labels and re.fullmatch(r"Unnamed: \d+", str(labels[-1])) and n_columns > 1:
            # What read_csv makes of a separator at the end of each line would change the draws.
            positions = positions[:-1] if column_at(table, -1).isna().all() else positions
        for taken in side_columns.values():
            positions = [position for position in positions if position != taken]
        if not positions:
            raise ValueError("features is empty; name at least one column, or use None.")
        declared = set()
        if factors is not None:
            declared = set(select("categorical_features", factors, labels, n_columns))
        encodings: dict[int, Encoding] = {}

        def learn_column(feature: int, column: pd.Series[Any]) -> Floats:
            position = positions[feature]
            name = labels[position] if labels else position
            encoding, values = learn(name, column, position in declared)
            if encoding != NUMBER:
                encodings[feature] = encoding
            return values

        special = [f for f, at in enumerate(positions) if at in declared] if declared else []
        cells = cells_of(table, positions, special, learn_column)
        return cls(
            n_columns, labels, positions, dict(sorted(encodings.items())), side_columns
        ), cells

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

    def features_named(self, setting: str, wanted: Any) -> list[int]:
        """The features that a setting lists by their columns' names or positions, in its order."""
        if isinstance(wanted, str) or not isinstance(wanted, Iterable):
            wanted = [wanted]
        labels = self.labels or [f"x{position}" for position in range(self.n_columns)]
        feature_at = {position: feature for feature, position in enumerate(self.positions)}
        features = []
        for item in wanted:
            (position,) = select(setting, [item], labels, self.n_columns)
            if position not in feature_at:
                raise ValueError(f"{setting} names {item!r}, which is not among the features.")
            features.append(feature_at[position])
        return features

    def offsets(self, table: Table, may_be_unexposed: bool = True) -> Floats | None:
        """What the side columns add to each row's score."""
        total = None
        for role, position in self.side_columns.items():
            name = position if self.labels is None else self.labels[position]
            if not isinstance(table, pd.DataFrame) or self.labels is None:
                column = column_at(table, position)
            elif name in table.columns:
                column = table[name]
            else:
                raise ValueError(f"X lacks the {role} column {name!r}, which the model needs.")
            values = as_numbers(f"The {role} column {name!r}", column)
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

        return cells_of(table, self._locate(table, model_name), self.encodings, encode_column)

    def _locate(self, table: Table, model_name: str) -> list[int]:
        """Each feature's column in `table`."""
        is_frame = isinstance(table, pd.DataFrame)
        if isinstance(table, pd.DataFrame) and self.labels is not None:
            labels: list[Any] = table.columns.tolist()
            position_of = {label: position for position, label in enumerate(labels)}
            if absent := [name for name in self.names if name not in position_of]:
                raise ValueError(
                    f"X lacks columns that the model was fitted on: {listing(absent)}. "
                    f"Add or rename them; X has {listing(table.columns)}."
                    + misreading(labels, absent[:20])
                )
            return [position_of[name] for name in self.names]
        if table.shape[1] != self.n_columns:
            raise ValueError(
                f"X has {table.shape[1]} features, but {model_name} is expecting {self.n_columns} "
                "features as input. Pass the columns that it was fitted on, in the same order."
            )
        if self.has_text_labels and not is_frame:
            warn(
                f"X does not have valid feature names, but {model_name} was fitted with feature "
                "names. Its columns are taken by position."
            )
        return self.positions


def cells_of(
    table: Table,
    positions: list[int],
    special: Iterable[int],
    convert: Callable[[int, pd.Series[Any]], Floats],
) -> Cells:
    """Pass plain numeric columns on in blocks. `convert` the `special` features and the rest."""
    special = set(special)
    if isinstance(table, Sparse):
        whole = table if len(positions) == table.shape[1] else Sparse(table.csc[:, positions])
        converted = {f: convert(f, column_at(table, positions[f])) for f in sorted(special)}
        return with_columns(([whole], None), converted) if converted else ([whole], None)
    if isinstance(table, np.ndarray):
        if is_numeric(table.dtype) and not special:
            is_whole = len(positions) == table.shape[1]
            return [as_native(table if is_whole else table[:, positions])], None
        dtype = object if table.dtype.kind in "OSU" else table.dtype.newbyteorder("=")
        table = pd.DataFrame(table.astype(dtype, copy=False), dtype=dtype, copy=False)

    dtypes, labels = table.dtypes.tolist(), table.columns.tolist()
    by_dtype: dict[object, list[int]] = {}
    matrices, order = [], []
    for feature, position in enumerate(positions):
        is_plain = feature not in special and is_numeric(dtypes[position])
        if is_plain and len(positions) > _MOST_SEPARATE_COLUMNS:
            by_dtype.setdefault(dtypes[position], []).append(feature)
            continue
        column = (
            table[labels[position]] if type(labels[position]) is str else table.iloc[:, position]
        )
        values = column.to_numpy() if is_plain else convert(feature, column)
        matrices.append(as_native(values[:, np.newaxis]))
        order.append(feature)
    for features in by_dtype.values():
        matrices.append(as_native(table.iloc[:, [positions[f] for f in features]].to_numpy()))
        order.extend(features)
    return matrices, order


def select(
    setting: str, wanted: Any, labels: Sequence[Hashable] | None, n_columns: int
) -> list[int]:
    """The columns that a setting picks by name, by position or by a mask."""
    if isinstance(wanted, str) or not isinstance(wanted, Iterable):
        raise TypeError(f"{setting} must be a list of columns, such as [{wanted!r}].")
    items = list(wanted)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != n_columns:
            raise ValueError(f"{setting} is a mask of {len(items)} for {n_columns} columns.")
        return [position for position, is_wanted in enumerate(items) if is_wanted]

    position_of = {label: position for position, label in enumerate(labels or ())}
    if not any(is_integer(label) for label in position_of):
        position_of.update({position: position for position in range(n_columns)})
    if unknown := [i for i in items if not isinstance(i, Hashable) or i not in position_of]:
        offered = listing(labels, most=10) if labels else f"numbered 0 to {n_columns - 1}"
        raise ValueError(
            f"{setting} names {listing(unknown)}, but the features of X are {offered}."
        )
    return sorted({position_of[item] for item in items})
