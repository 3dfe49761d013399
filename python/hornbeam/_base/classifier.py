"""What an estimator needs beside `Model` to be a classifier."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin

from hornbeam._core.docs import setting
from hornbeam._core.messages import warn
from hornbeam._core.types import Array, Decision, Floats
from hornbeam._data.arguments import Arguments
from hornbeam._data.classes import POSITIVE, ClassView
from hornbeam._data.labels import refuse_mislabelled, respelled
from hornbeam._fitted.fitted import Fitted
from hornbeam._fitted.predictor import Predictor
from hornbeam._tasks.classification import Classification, as_classification
from hornbeam._tasks.decision import read_decision
from hornbeam._tasks.task import Task
from hornbeam._tasks.training import TrainingSet

type Cutoff = float | Mapping[Any, float]


@dataclass(repr=False, eq=False)
class Classifier(ClassifierMixin):
    class_weight: str | Mapping[Any, float] | None = setting(
        None,
        "Multiplies the rows' weights: a dict by label, or 'balanced'. Bags are drawn by weight, "
        "so 'balanced_subsample' is the same.",
    )
    costs: Mapping[tuple[Any, Any], float] | None = setting(
        None,
        "{(true, predicted): cost}. `predict` then gives the class of least expected cost. "
        "Errors not listed cost 1, and right answers 0.",
    )
    cutoff: Cutoff | None = setting(
        None,
        "{label: p} predicts that class from probability p up. With a share for every class, the "
        "largest probability/share wins. A bare number is for the `positive` class.",
    )
    positive: Any = setting(None, POSITIVE)

    _task_type: ClassVar[type[Task]] = Classification

    if TYPE_CHECKING:

        @property
        def _fitted(self) -> Fitted: ...
        @property
        def _predictor(self) -> Predictor: ...

    @property
    def classes_(self) -> Array:
        """The labels in sorted order, which is the order of every per-class result."""
        return self._task.classes

    @property
    def n_classes_(self) -> int:
        return len(self.classes_)

    def predict_proba(self, X: Any, *, n_estimators: int | None = None) -> Floats:
        """Rows × classes of probabilities, from all trees or the first `n_estimators`."""
        predictor = self._predictor
        return predictor.outputs(predictor.rows(X), n_estimators)

    def predict_log_proba(self, X: Any, *, n_estimators: int | None = None) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X, n_estimators=n_estimators))

    def predict(
        self, X: Any, *, cutoff: Cutoff | None = None, n_estimators: int | None = None
    ) -> Array:
        """Each row's label. A `cutoff` given here replaces the model's costs or cutoff."""
        proba = self.predict_proba(X, n_estimators=n_estimators)
        if cutoff is None:
            return self._fitted.labels(proba)
        return labels_at_cutoff(self._task, proba, cutoff)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. `y` and `sample_weight` may name columns of `X`."""
        return accuracy(self.predict, self._task.view, Arguments.read(X, y, sample_weight))

    @property
    def _task(self) -> Classification:
        return as_classification(self._fitted.task)

    def _read_decision(self, data: TrainingSet, samples_by_class: bool = False) -> Decision:
        decision = checked_decision(data.task)
        if self.costs is not None and (samples_by_class or self.class_weight is not None):
            balancing = "max_samples by class" if samples_by_class else "class_weight"
            warn(
                f"costs and {balancing} together count the imbalance twice: balancing already "
                "shifts the probabilities that the costs act on. Use one of them."
            )
        return decision


def checked_decision(task: Task) -> Decision:
    """Reads `positive`, `costs` and `cutoff`, so that a slip in them fails before the fit."""
    as_classification(task).view.check()
    return task.decision


def labels_at_cutoff(task: Classification, proba: Floats, cutoff: Cutoff) -> Array:
    return task.labels_of(task.decide(proba, read_decision(None, cutoff, task.view)))


def accuracy(predict: Callable[[Any], Array], view: ClassView, given: Arguments) -> float:
    given = given.without_empty_rows()
    truth, known = respelled(given.y_series, view.spellings), pd.Series(view.labels).tolist()
    if truth.isna().any() or isinstance(truth.iloc[0], str) != isinstance(known[0], str):
        raise ValueError("y has missing labels, or labels of another type than at the fit.")
    refuse_mislabelled(truth.drop_duplicates().tolist(), known, "classes", len(truth))
    predicted = pd.Series(predict(given.table)).to_numpy(dtype=object)
    return float(np.average(truth.to_numpy(dtype=object) == predicted, weights=given.weights))
