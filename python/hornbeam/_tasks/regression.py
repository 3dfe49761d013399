"""Predicting one number."""

from typing import Any, ClassVar, Self

import numpy as np

from hornbeam._core.types import Array, CoreMetric, Floats
from hornbeam._data.labels import Values, as_numbers
from hornbeam._tasks.task import Answer, Criterion, Task

_CORE_METRICS = {
    "mean_squared_error": "mse",
    "root_mean_squared_error": "rmse",
    "mean_absolute_error": "mae",
}


class Regression(Task):
    name = "regression"
    criteria: ClassVar = {
        "squared_error": Criterion("squared_error", "splits to lower the squared error."),
        "poisson": Criterion("poisson", "is for counts and rates: it lowers the Poisson deviance."),
    }
    encoded_dtype = np.float64
    default_metrics = ("rmse", "r2")

    @classmethod
    def learn(cls, y: Values, dtype: object = None, model: Any = None) -> tuple[Self, Array]:
        return cls(), as_numbers("y", y)

    def encode(self, name: str, y: Values) -> Array:
        return as_numbers(name, y)

    @property
    def output_names(self) -> list[str]:
        return ["prediction"]

    @property
    def permutation_metric(self) -> str:
        return "mse"

    def core_metric(self, name: str) -> CoreMetric | None:
        return _CORE_METRICS.get(name)

    def robust_errors(self, outputs: Floats, y: Array) -> Floats:
        return np.asarray(np.abs(outputs[:, 0] - y))

    def ask(self, model: Any, X: Any, **options: Any) -> Answer:
        predicted = np.ravel(model.predict(X, **options)).astype(float, copy=False)
        return Answer(predicted, predicted[:, np.newaxis])

    def node_text(self, prediction: Any, outputs: Floats) -> str:
        return f"{prediction:.7g}"
