"""SHAP values with their names and data."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hornbeam._data.cells import as_matrix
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

    values: Floats
    """Rows × features, and × classes where there is a value for each class."""
    base_values: Floats
    """Rows, or rows × classes: the mean prediction over the training rows, with any offset."""
    data: Floats
    """Rows × features, as numbers. A factor's cell is its level's position in the model."""
    feature_names: list[Hashable]
    classes: Array | None
    """The labels of the last axis of `values`, if it has one for classes."""
    factors: list[Hashable]
    """The features whose values have no order."""
    _view: ClassView | None = None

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
        return cls(values, base_values, as_matrix(cells), schema.names, classes, factors, view)

    @property
    def positive(self) -> Any:
        """Of two classes, the one that is shown unless another is asked for; otherwise None."""
        position = self._view.known_positive if self._view else None
        return None if self._view is None or position is None else self._view.labels[position]

    def to_frame(self, label: Any = None) -> pd.DataFrame:
        """Rows × features, for the class `label`: by default the positive one, or else the last."""
        view = self._view or (None if self.classes is None else ClassView.of(self.classes))
        values, heading = self.values, None
        if view is not None:
            shown = view.shown(label, "A SHAP value")
            if self.classes is not None:
                values = values[:, :, shown]
            elif len(view.labels) == 2 and shown != view.known_positive:
                values = -values
            heading = f"class {view.labels[shown]}"
        elif label is not None:
            raise ValueError("label has no effect: there is one value for each row and feature.")
        columns = pd.Index(self.feature_names, name=heading, tupleize_cols=False)
        return pd.DataFrame(values, columns=columns)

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
        return f"<SHAP values{whose} of shape {self.values.shape}>"
