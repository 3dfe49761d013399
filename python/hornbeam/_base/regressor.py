"""What an estimator needs beside `Model` to be a regressor."""

from typing import TYPE_CHECKING, Any, ClassVar

from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from hornbeam._core.types import Floats
from hornbeam._data.arguments import Arguments
from hornbeam._data.labels import as_numbers
from hornbeam._fitted.predictor import Predictor
from hornbeam._tasks.regression import Regression
from hornbeam._tasks.task import Task


class Regressor(RegressorMixin):
    _task_type: ClassVar[type[Task]] = Regression

    if TYPE_CHECKING:

        @property
        def _predictor(self) -> Predictor: ...

    def predict(self, X: Any, *, n_estimators: int | None = None) -> Floats:
        """Each row's prediction, from all trees or the first `n_estimators`."""
        predictor = self._predictor
        return predictor.outputs(predictor.rows(X), n_estimators).ravel()

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R². `y` and `sample_weight` may name columns of `X`."""
        given = Arguments.read(X, y, sample_weight).without_empty_rows()
        truth, predicted = as_numbers("y", given.y), self.predict(given.table)
        return float(r2_score(truth, predicted, sample_weight=given.weights))
