"""SHAP values with their names and data."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from hornbeam import _native
from hornbeam._core.extras import require
from hornbeam._core.types import Array, Cells, Floats, Rows
from hornbeam._data.cells import as_matrix, is_sparse
from hornbeam._fitted.predictor import Predictor
from hornbeam._tasks.classification import Classification
from hornbeam._tasks.regression import Regression
from hornbeam._tasks.task import Task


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
    _task: Task
    _used: Array
    """The features that the model splits on. On a wide table they are few, and the rest get 0."""
    _used_values: Floats
    _cells: Cells

    @classmethod
    def build(cls, predictor: Predictor, rows: Rows) -> ShapValues:
        fitted, (values, base_values) = predictor.fitted, predictor.shap_parts(rows)
        schema, task, classes = fitted.schema, fitted.task, None
        factors = [schema.names[f] for f, own in schema.encodings.items() if own.kind == "factor"]
        if values.shape[2] > 1:
            classes = task.labels_of(np.arange(task.n_outputs))
        else:
            values, base_values = values[:, :, 0], base_values[:, 0]
            if task.n_outputs == 2 and task.shown_output(None, "A SHAP value") == 0:
                values, base_values = -values, -base_values
        # Dense cells are views of the user's table, which may change.
        cells = rows.cells if is_sparse(rows.cells) else Cells([as_matrix(rows.cells)])
        used = fitted.native.used_features
        return cls(base_values, schema.names, classes, factors, task, used, values, cells)

    @cached_property
    def values(self) -> Floats:
        """Rows × features, and × classes where there is a value for each class."""
        return self._for_all_features(self._used_values)

    @cached_property
    def data(self) -> Floats:
        """Rows × features, as numbers. A factor's cell is its level's position in the model."""
        return (
            as_matrix(self._cells)
            if is_sparse(self._cells)
            else np.asarray(self._cells.matrices[0])
        )

    @property
    def positive(self) -> Any:
        """Of two classes, the one that is shown unless another is asked for; otherwise None."""
        output = self._task.positive_output
        return None if output is None else self._task.output_label(output)

    def to_frame(self, label: Any = None) -> pd.DataFrame:
        """Rows × features, for the class `label`: by default the positive one, or else the last."""
        values, heading = self._of_class(label)
        columns = pd.Index(self.feature_names, name=heading, tupleize_cols=False)
        return pd.DataFrame(self._for_all_features(values), columns=columns)

    def _of_class(self, label: Any) -> tuple[Floats, str | None]:
        """Rows × used features, and the name of their class."""
        task, values = self._task, self._used_values
        shown = task.shown_output(label, "A SHAP value")
        if values.ndim == 3:
            values = values[:, :, shown]
        elif task.n_outputs == 2 and shown != task.positive_output:
            values = -values
        return values, f"class {task.output_label(shown)}" if task.has_probabilities else None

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
    task = Regression() if state["classes"] is None else Classification.restore(state)
    used, cells = np.arange(len(state["feature_names"])), Cells([state["data"]])
    return state | {"_task": task, "_used": used, "_used_values": state["values"], "_cells": cells}
