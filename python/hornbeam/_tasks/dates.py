"""The date features of a training set."""

import numpy as np

from hornbeam._core.types import Floats
from hornbeam._data.cells import Columns
from hornbeam._tasks.training import TrainingSet


def date_columns(data: TrainingSet) -> dict[int, Floats]:
    """By feature, in seconds. A column with no date at all is left out."""
    features = [f for f, encoding in data.schema.encodings.items() if encoding.kind == "date"]
    if not features:
        return {}
    columns = Columns(data.cells)
    return {f: columns[f] for f in features if not np.isnan(columns[f]).all()}


def last_dates(data: TrainingSet) -> dict[int, float]:
    return {feature: float(np.nanmax(dates)) for feature, dates in date_columns(data).items()}
