"""SHAP values with their names and data."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hornbeam._data.cells import as_matrix
from hornbeam._data.labels import class_indices
from hornbeam._data.schema import Schema
from hornbeam._extras import require
from hornbeam._types import Array, Cells, Floats


@dataclass(frozen=True, eq=False, repr=False)
class ShapValues:
    """Each feature's part in each prediction. `values.sum(axis=1) + base_values` is the prediction.

    That is a booster's raw score, AdaBoost's `decision_function`, and for other models the
    probabilities or the predicted number.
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

    @classmethod
    def build(
        cls,
        values: Floats,
        base_values: Floats,
        cells: Cells,
        schema: Schema,
        classes: Array | None,
    ) -> ShapValues:
        factors = [
            schema.names[f] for f, coding in schema.encodings.items() if coding.kind == "factor"
        ]
        if values.shape[2] == 1:
            values, base_values, classes = values[:, :, 0], base_values[:, 0], None
        return cls(values, base_values, as_matrix(cells), schema.names, classes, factors)

    def to_frame(self, label: Any = None) -> pd.DataFrame:
        """Rows × features. Where classes have their own values, those of `label`, or the last."""
        values = self.values
        if self.classes is not None:
            values = values[
                :, :, -1 if label is None else class_indices("label", [label], self.classes)[0]
            ]
        elif label is not None:
            raise ValueError("label has no effect: there is one value for each row and feature.")
        return pd.DataFrame(values, columns=pd.Index(self.feature_names, tupleize_cols=False))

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
        return f"<SHAP values of shape {self.values.shape}>"
