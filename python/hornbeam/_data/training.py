"""Everything that `fit` is given, checked and lined up row by row."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.exceptions import DataConversionWarning

from hornbeam import _checks
from hornbeam._data.labels import as_classes, as_numbers, by_class
from hornbeam._data.schema import Schema
from hornbeam._data.table import Table, as_table
from hornbeam._messages import count_of, listing, warn
from hornbeam._types import Array, Cells, Floats


@dataclass(frozen=True)
class TrainingSet:
    """The rows to learn from. Rows of zero weight are already gone."""

    schema: Schema
    cells: Cells
    y: Array
    """Numbers, or indices into `classes`."""
    classes: Array | None
    weights: Floats | None
    groups: NDArray[np.uint32] | None
    dropped: list[int]
    """The positions that rows of zero weight had."""

    @property
    def n_rows(self) -> int:
        return len(self.y)

    @property
    def n_features(self) -> int:
        return len(self.schema.positions)


def read_training_set(
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    *,
    features: Any,
    categorical_features: Any,
    is_classification: bool,
    class_weight: Any,
) -> TrainingSet:
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None.")
    given = as_table(X)
    table = _without_named(given, [y, sample_weight, groups])
    for count, what in zip(table.shape, ("sample(s)", "feature(s)"), strict=True):
        if count == 0:
            raise ValueError(
                f"X has 0 {what} (shape={table.shape}) while a minimum of 1 is required."
            )

    labels, classes = read_column(given, "y", y), None
    target: Array
    if is_classification:
        target, classes = as_classes(labels, y.dtype if isinstance(y, np.ndarray) else None)
    else:
        target = as_numbers("y", labels)
    weights = _read_weights(given, sample_weight)
    if classes is not None and class_weight is not None:
        weights = weights * _class_weights(class_weight, target, classes, weights)[target]
    group_labels = None if groups is None else read_column(given, "groups", groups)

    kept = weights > 0
    if not kept.any():
        raise ValueError("Every row's weight is zero; check sample_weight and class_weight.")
    if not kept.all():
        table, target, weights = table[kept], target[kept], weights[kept]
        group_labels = None if group_labels is None else group_labels[kept]
    schema, cells = Schema.learn(table, features, categorical_features)
    _warn_of_leak(given, labels, schema)
    return TrainingSet(
        schema=schema,
        cells=cells,
        y=target,
        classes=classes,
        weights=None if (weights == 1).all() else weights,
        groups=None if group_labels is None else _number_groups(group_labels),
        dropped=np.flatnonzero(~kept).tolist(),
    )


def read_column(table: Table, name: str, values: Any) -> "pd.Series[Any]":
    """One value per row of `table`, from the name of a column or from the values themselves."""
    if isinstance(values, str):
        if not isinstance(table, pd.DataFrame):
            raise TypeError(f"{name}={values!r} names a column, but X is not a DataFrame.")
        if values not in table.columns:
            raise ValueError(
                f"{name}={values!r} is not among X's columns: {listing(table.columns, 10)}."
            )
        return table[values]

    is_indexed = isinstance(values, pd.Series | pd.DataFrame)
    if not is_indexed and not isinstance(values, pd.Index | pd.api.extensions.ExtensionArray):
        values = _as_array(values)
    if values.ndim == 2 and values.shape[1] == 1:
        if name == "y":
            warn(
                "A column-vector y was passed when a 1d array was expected.", DataConversionWarning
            )
        values = values.iloc[:, 0] if is_indexed else values[:, 0]
    if values.shape != (len(table),):
        raise ValueError(
            f"{name} must hold one value for each of X's {len(table)} rows, or name a column, "
            f"but its shape is {values.shape}."
        )
    if is_indexed and isinstance(table, pd.DataFrame):
        _refuse_reordered(name, table.index, values.index)
    return pd.Series(values, copy=False)


def _as_array(values: Any) -> Array:
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        return np.array(values.tolist(), dtype=object)
    array = np.asarray(values)
    if array.dtype.kind == "U" and not isinstance(values, np.ndarray):
        # NumPy has turned any NaN or number in this list into text.
        return np.asarray(values, dtype=object)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _refuse_reordered(name: str, of_table: "pd.Index[Any]", of_values: "pd.Index[Any]") -> None:
    if not of_table.equals(of_values) and of_table.isin(of_values).all():
        raise ValueError(
            f"X and {name} have the same index in a different order, so their rows may not match. "
            f"Pass {name}.loc[X.index] to match by index, or {name}.to_numpy() by position."
        )


def _without_named(table: Table, arguments: list[Any]) -> Table:
    names = [argument for argument in arguments if isinstance(argument, str)]
    if names and isinstance(table, pd.DataFrame):
        return table.drop(columns=names, errors="ignore")
    return table


def _read_weights(table: Table, sample_weight: Any) -> Floats:
    if sample_weight is None:
        return np.ones(len(table))
    if _checks.is_number(sample_weight):
        sample_weight = np.full(len(table), sample_weight)
    weights = as_numbers("sample_weight", read_column(table, "sample_weight", sample_weight))
    if n_negative := int((weights < 0).sum()):
        raise ValueError(
            f"sample_weight is negative in {count_of(n_negative, 'row')}. Use 0 to leave a row out."
        )
    return weights


def _class_weights(class_weight: Any, target: Array, classes: Array, weights: Floats) -> Floats:
    factors = np.ones(len(classes))
    if isinstance(class_weight, Mapping):
        for index, factor in by_class("class_weight", class_weight, classes).items():
            factors[index] = _checks.number("class_weight", factor, low=0)
    elif isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(target, weights, minlength=len(classes))
        present = totals > 0
        factors[present] = totals.sum() / (present.sum() * totals[present])
    else:
        raise ValueError(
            f"class_weight must be 'balanced', a dict by label or None, not {class_weight!r}. "
            "To balance each tree's bag, use max_samples='balanced'."
        )
    return factors


def _number_groups(labels: "pd.Series[Any]") -> NDArray[np.uint32]:
    codes, _ = pd.factorize(labels)
    if n_missing := int((codes < 0).sum()):
        raise ValueError(f"groups is missing in {count_of(n_missing, 'row')}. Give each a group.")
    return codes.astype(np.uint32)


def _warn_of_leak(table: Table, y: "pd.Series[Any]", schema: Schema) -> None:
    name: Hashable = y.name
    is_feature = isinstance(name, str) and schema.labels is not None and name in schema.names
    if is_feature and isinstance(table, pd.DataFrame) and table[name].equals(y):
        warn(
            f"The target {name!r} is also a feature, so the model will only copy it. "
            f"Use fit(X, {name!r}), which takes it out of X."
        )
