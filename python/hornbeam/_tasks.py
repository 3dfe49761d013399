"""What it means for a model to be a classifier or a regressor.

List these last among a class's bases: a dataclass takes each default from the first base with it.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score

from hornbeam._data.arguments import Arguments
from hornbeam._data.classes import POSITIVE, ClassView
from hornbeam._data.labels import as_numbers, refuse_mislabelled, respelled
from hornbeam._data.training import TrainingSet
from hornbeam._decision import read_decision
from hornbeam._docs import setting
from hornbeam._fitted import Fitted
from hornbeam._messages import warn
from hornbeam._model import Model
from hornbeam._native import decide
from hornbeam._types import Array, Decision, Floats

type Cutoff = float | Mapping[Any, float]


@dataclass(repr=False, eq=False)
class Classifier(ClassifierMixin, Model):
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

    @property
    def classes_(self) -> Array:
        """The labels in sorted order, which is the order of every per-class result."""
        assert self._fitted.classes is not None
        return self._fitted.classes

    @property
    def n_classes_(self) -> int:
        return len(self.classes_)

    def predict_proba(self, X: Any, *, n_estimators: int | None = None) -> Floats:
        """Rows × classes of probabilities, from all trees or the first `n_estimators`."""
        return self._outputs(self._rows(X), n_estimators)

    def predict_log_proba(self, X: Any, *, n_estimators: int | None = None) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X, n_estimators=n_estimators))

    def predict(
        self, X: Any, *, cutoff: Cutoff | None = None, n_estimators: int | None = None
    ) -> Array:
        """Each row's label. A `cutoff` given here replaces the model's costs or cutoff."""
        return self._decide(self.predict_proba(X, n_estimators=n_estimators), cutoff)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. `y` and `sample_weight` may name columns of `X`."""
        assert self._fitted.class_view is not None
        return accuracy(self.predict, self._fitted.class_view, Arguments.read(X, y, sample_weight))

    @property
    def _fitted(self) -> Fitted:
        return super()._fitted.under(self.costs, self.cutoff, self.positive)

    def _read_decision(self, data: TrainingSet, samples_by_class: bool = False) -> Decision:
        assert data.class_view is not None
        data.class_view.check()
        decision = read_decision(self.costs, self.cutoff, data.class_view)
        if self.costs is not None and (samples_by_class or self.class_weight is not None):
            balancing = "max_samples by class" if samples_by_class else "class_weight"
            warn(
                f"costs and {balancing} together count the imbalance twice: balancing already "
                "shifts the probabilities that the costs act on. Use one of them."
            )
        return decision

    def _decide(self, proba: Floats, cutoff: Cutoff | None = None) -> Array:
        fitted = self._fitted
        assert fitted.class_view is not None
        rule = fitted.decision if cutoff is None else read_decision(None, cutoff, fitted.class_view)
        return fitted.class_view.labels[decide(proba, rule)]


def accuracy(predict: Callable[[Any], Array], view: ClassView, given: Arguments) -> float:
    given = given.without_empty_rows()
    truth, known = respelled(given.y_series, view.spellings), pd.Series(view.labels).tolist()
    if truth.isna().any() or isinstance(truth.iloc[0], str) != isinstance(known[0], str):
        raise ValueError("y has missing labels, or labels of another type than at the fit.")
    refuse_mislabelled(truth.drop_duplicates().tolist(), known, "classes", len(truth))
    predicted = pd.Series(predict(given.table)).to_numpy(dtype=object)
    return float(np.average(truth.to_numpy(dtype=object) == predicted, weights=given.weights))


class Regressor(RegressorMixin, Model):
    def predict(self, X: Any, *, n_estimators: int | None = None) -> Floats:
        """Each row's prediction, from all trees or the first `n_estimators`."""
        return self._outputs(self._rows(X), n_estimators)[:, 0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R². `y` and `sample_weight` may name columns of `X`."""
        given = Arguments.read(X, y, sample_weight).without_empty_rows()
        truth, predicted = as_numbers("y", given.y), self.predict(given.table)
        return float(r2_score(truth, predicted, sample_weight=given.weights))
