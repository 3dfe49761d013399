"""Reading a table's text once for all folds.

Alone, a fold may lack the "?" that shows a column to be numbers, or the "2A" that shows it to be
codes, and so be refused where the whole table is not.
"""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from hornbeam._data.columns import learn
from hornbeam._data.headers import select


def read_text_columns(X: Any) -> pd.DataFrame | None:
    """By position, those that are numbers as floats, and those that are factors as categories."""
    if not isinstance(X, pd.DataFrame):
        return None
    readings: dict[int, Any] = {}
    for position, (name, column) in enumerate(X.items()):
        if not pd.api.types.is_string_dtype(column.dtype):
            continue
        # A column that cannot be read is left for the models that use it to refuse.
        with suppress(ValueError, TypeError):
            encoding, values = learn(name, column, is_factor=False)
            if encoding.kind == "factor":
                codes = np.nan_to_num(values, nan=-1).astype(int)
                levels = pd.Index(encoding.levels, dtype=object)
                readings[position] = pd.Categorical.from_codes(codes, levels)
            elif encoding.kind == "number":
                readings[position] = values
    return pd.DataFrame(readings) if readings else None


def with_readings(X: pd.DataFrame, readings: pd.DataFrame, factors: Any) -> pd.DataFrame:
    """The `factors` that a model declares stay as given."""
    wanted = [] if factors is None else factors
    declared = select("categorical_features", wanted, list(X.columns), X.shape[1])
    X = X.copy(deep=False)
    for position in readings.columns.difference(declared):
        X.isetitem(int(position), readings[position].array)
    return X
