"""What takes a model's place before a scikit-learn scorer, where only its predictions exist."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from hornbeam._core.types import Array, Floats
from hornbeam._tasks.classification import Classification
from hornbeam._tasks.predictions import Predictions


class _StandIn(BaseEstimator):
    """It answers for the rows of `X`, in any selection."""

    def __init__(self, X: Any, predicted: Array) -> None:
        self.X = X
        self.predicted = predicted

    def predict(self, X: Any) -> Array:
        return self.predicted[self._rows(X)]

    def _rows(self, X: Any) -> Array | slice:
        if X is self.X:
            return slice(None)
        own, asked = pd.Series(_hashes(self.X)).drop_duplicates(), _hashes(X)
        if ((places := pd.Index(own).get_indexer(asked)) < 0).any():
            raise ValueError("Here a scorer can predict only rows of the X that it is given.")
        return np.asarray(own.index[places])


class RegressorStandIn(RegressorMixin, _StandIn):
    pass


class ClassifierStandIn(ClassifierMixin, _StandIn):
    classes_: Array
    proba: Floats | None
    margins: Floats | None
    """For a model without probabilities."""

    @available_if(lambda self: self.proba is not None)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        assert self.proba is not None
        return self.proba[self._rows(X)]

    @available_if(lambda self: self.margins is not None)  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Floats:
        assert self.margins is not None
        return self.margins[self._rows(X)]


def stand_in_for(given: Predictions, classes: Array | None = None) -> Any:
    """A classifier's labels are the user's own, unless other `classes` are given."""
    if not isinstance(given.task, Classification):
        return RegressorStandIn(given.X, given.predicted)
    labels = given.task.classes if classes is None else classes
    model = ClassifierStandIn(given.X, labels[given.predicted])
    model.classes_, model.proba, model.margins = labels, given.outputs, given.margins
    # A user's scorer may ask for either. A named one should rank by the probabilities themselves.
    if classes is None and given.outputs is not None:
        model.margins = _margins_of(given.outputs)
    return model


def _margins_of(proba: Floats) -> Floats:
    """The log-odds of the second of two classes, or else each class's centred logarithm."""
    logs = np.log(proba.clip(min=np.finfo(float).tiny))
    margins: Floats = logs - logs.mean(axis=1, keepdims=True)
    return margins[:, 1] - margins[:, 0] if proba.shape[1] == 2 else margins


def _hashes(X: Any) -> Any:
    if issparse(X):
        return np.asarray(X @ np.random.default_rng(0).random(X.shape[1])).view(np.uint64)
    return pd.util.hash_pandas_object(pd.DataFrame(X), index=False).to_numpy()
