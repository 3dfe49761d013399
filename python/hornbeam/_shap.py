"""SHAP values with their names and data."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from hornbeam import _native
from hornbeam._data.cells import as_matrix, is_sparse
from hornbeam._data.classes import ClassView
from hornbeam._extras import require
from hornbeam._fitted import Fitted
from hornbeam._types import Array, Cells, Floats


@dataclass(frozen=True, eq=False, repr=False)
class ShapValues:
    """Each feature's part in each prediction. `values.sum(axis=1) + base_values` is the prediction.

    That is a booster's raw score, AdaBoost's `decision_function`, and for other models the
    probabilities or the predicted number. A single score for two classes is that of `positive`.
    """

    base_values: Floats
    """Rows, or rows × classes: the mean prediction over the training rows, with any offset."""
    feature_names: list[Hashable]
    classes: Array | None
    """The labels of the last axis of `values`, if it has one for classes."""
    factors: list[Hashable]
    """The features whose values have no order."""
    _view: ClassView | None
    _used: Array
    """The features that the model splits on. On a wide table they are few, and the rest get 0."""
    _used_values: Floats
    _cells: Cells

    @classmethod
    def build(cls, values: Floats, base_values: Floats, cells: Cells, fitted: Fitted) -> ShapValues:
        schema, classes, view = fitted.schema, fitted.classes, fitted.class_view
        factors = [
            schema.names[f] for f, coding in schema.encodings.items() if coding.kind == "factor"
        ]
        if values.shape[2] == 1:
            values, base_values, classes = values[:, :, 0], base_values[:, 0], None
            if view and len(view.labels) == 2 and view.positive("A SHAP value") == 0:
                values, base_values = -values, -base_values
        # Dense cells are views of the user's table, which may change.
        cells = cells if is_sparse(cells) else ([as_matrix(cells)], None)
        used = fitted.native.used_features
        return cls(base_values, schema.names, classes, factors, view, used, values, cells)

    @cached_property
    def values(self) -> Floats:
        """Rows × features, and × classes where there is a value for each class."""
        return self._for_all_features(self._used_values)

    @cached_property
    def data(self) -> Floats:
        """Rows × features, as numbers. A factor's cell is its level's position in the model."""
        return as_matrix(self._cells) if is_sparse(self._cells) else np.asarray(self._cells[0][0])

    @property
    def positive(self) -> Any:
        """Of two classes, the one that is shown unless another is asked for; otherwise None."""
        position = self._view.known_positive if self._view else None
        return None if self._view is None or position is None else self._view.labels[position]

    def to_frame(self, label: Any = None) -> pd.DataFrame:
        """Rows × features, for the class `label`: by default the positive one, or else the last."""
        values, heading = self._of_class(label)
        columns = pd.Index(self.feature_names, name=heading, tupleize_cols=False)
        return pd.DataFrame(self._for_all_features(values), columns=columns)

    def _of_class(self, label: Any) -> tuple[Floats, str | None]:
        """Rows × used features, and the name of their class."""
        view, values = self._view, self._used_values
        if view is None:
            if label is not None:
                raise ValueError(
                    "label has no effect: there is one value for each row and feature."
                )
            return values, None
        shown = view.shown(label, "A SHAP value")
        if self.classes is not None:
            values = values[:, :, shown]
        elif len(view.labels) == 2 and shown != view.known_positive:
            values = -values
        return values, f"class {view.labels[shown]}"

    def _for_all_features(self, values: Floats) -> Floats:
        if len(self._used) == len(self.feature_names):
            return values
        shape = (len(values), len(self.feature_names), *values.shape[2:])
        _native.ensure_room(8 * math.prod(shape))
        whole = np.zeros(shape)
        whole[:, self._used] = values
        return whole

    def to_explanation(self) -> Any:
        """The same as a `shap.Explanation`, for the plots of the shap package."""
        return require("shap", "shap").Explanation(
            self.values,
            self.base_values,
            self.data,
            feature_names=[str(name) for name in self.feature_names],
            output_names=None if self.classes is None else [str(label) for label in self.classes],
        )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.values, dtype=dtype)

    def __repr__(self) -> str:
        is_one_class = self.classes is None and self.positive is not None
        whose = f" for class {self.positive}" if is_one_class else ""
        n_rows, _, *n_classes = self._used_values.shape
        return f"<SHAP values{whose} of shape {(n_rows, len(self.feature_names), *n_classes)}>"

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state if "_used" in state else _from_version_1(state))


def _from_version_1(state: dict[str, Any]) -> dict[str, Any]:
    """It held the values of all features, and no more of the classes than their labels."""
    view = None if state["classes"] is None else ClassView.of(state["classes"])
    used, cells = np.arange(len(state["feature_names"])), ([state["data"]], None)
    return state | {"_view": view, "_used": used, "_used_values": state["values"], "_cells": cells}
