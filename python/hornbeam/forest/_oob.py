"""Out-of-bag results: each row as judged by the trees that did not learn from it."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hornbeam import _native
from hornbeam._core import checks
from hornbeam._core.types import Array, Floats, Voting
from hornbeam._data.classes import ClassView
from hornbeam._data.table import as_given, as_table, rows_at
from hornbeam._fitted.fitted import Fitted
from hornbeam._tasks.classification import as_classification
from hornbeam._tasks.decision import count_table
from hornbeam._tasks.predictions import Predictions
from hornbeam._tasks.scoring import Scoring, read_metric

_VOTINGS: tuple[Voting, ...] = ("soft", "hard")


class _OutOfBag:
    def __init__(self, fitted: Fitted, arrays: dict[str, Array]) -> None:
        self._fitted = fitted
        self._arrays = arrays
        self._seen = arrays["counts"] > 0
        self._y = arrays["labels"][self._seen].astype(fitted.task.encoded_dtype)

    @property
    def counts(self) -> Array:
        """The number of trees that left each row out."""
        return self._fitted.restore_rows(self._arrays["counts"].astype(np.int64))

    def _sums(self, name: str) -> Array:
        return self._arrays[name].reshape(len(self._seen), -1)

    def _means(self, name: str) -> Floats:
        """For the rows that were left out."""
        means: Floats = self._sums(name)[self._seen] / self._sums("counts")[self._seen]
        return means

    def _padded(self, values: Array) -> Array:
        """From values for the rows that were left out, those of all rows, with NaN for the rest."""
        padded = np.full((len(self._seen), *values.shape[1:]), np.nan, dtype=values.dtype)
        padded[self._seen] = values
        return self._fitted.restore_rows(padded, np.nan)

    def _curve(self, columns: list[Any]) -> pd.DataFrame:
        values = self._arrays["curve"].reshape(-1, len(columns))
        index = pd.RangeIndex(1, len(values) + 1, name="n_trees")
        return pd.DataFrame(values, index=index, columns=pd.Index(columns), copy=True)

    def _weights(self, sample_weight: Any) -> Floats | None:
        if sample_weight is None:
            return self._arrays["weights"][self._seen] if "weights" in self._arrays else None
        weights, n_given = np.asarray(sample_weight, dtype=float), len(self.counts)
        if weights.shape != (n_given,) or (rows := self._fitted.core_rows(n_given)) is None:
            raise ValueError(f"sample_weight must hold one value for each of {n_given} rows.")
        by_core_row: Floats = weights[rows] / np.bincount(rows)[rows]
        return by_core_row[self._seen]

    def _with_rows(self, predictions: Predictions, X: Any) -> Predictions:
        """With the left-out rows of the training table `X`."""
        table = as_table(X)
        if len(table) != len(self.counts) or (rows := self._fitted.core_rows(len(table))) is None:
            raise ValueError(f"X must be the training table, of {len(self.counts)} rows.")
        return replace(predictions, X=as_given(rows_at(table, rows[self._seen])))

    def _score(self, metric: Scoring, predictions: Predictions, X: Any) -> float:
        measure = read_metric(metric, may_be_plain=True).measure
        predictions = predictions if X is None else self._with_rows(predictions, X)
        return measure(predictions) if self._seen.any() else np.nan


class RegressorOutOfBag(_OutOfBag):
    """A regressor's out-of-bag results. Rows never left out are NaN and count in no score.

    Scores follow the fit's `sample_weight`, unless they are given another.
    """

    @property
    def curve(self) -> pd.DataFrame:
        """The mean squared error after each tree."""
        return self._curve(["mse"])

    def predict(self) -> Floats:
        """Each row's mean prediction."""
        return self._padded(self._means("sums")[:, 0])

    def score(self, metric: Scoring = "r2", *, sample_weight: Any = None, X: Any = None) -> float:
        """A metric by name ("mse", "rmse", "mae" or scikit-learn's), a scorer or a function.

        `X` is the training table, for a scorer that looks at it.
        """
        return self._score(metric, self._predictions(sample_weight), X)

    def _predictions(self, sample_weight: Any) -> Predictions:
        means, weights = self._means("sums"), self._weights(sample_weight)
        return Predictions(self._fitted.task, self._y, weights, means[:, 0], means)

    def __repr__(self) -> str:
        return f"<out-of-bag results on {self._seen.sum()} rows: MSE {self.score('mse'):.4g}>"


class ClassifierOutOfBag(_OutOfBag):
    """A classifier's out-of-bag results. Rows never left out are NaN and count in no score.

    Scores follow the fit's `sample_weight`, unless they are given another, but not `class_weight`.
    """

    @property
    def votes(self) -> Array:
        """Rows × classes: the number of votes."""
        return self._fitted.restore_rows(self._sums("votes").astype(np.int64))

    @property
    def proba(self) -> Floats:
        """Rows × classes: the mean of the leaves' class shares."""
        return self._padded(self._means("sums"))

    @property
    def curve(self) -> pd.DataFrame:
        """The error rate after each tree, overall and within each true class."""
        if self._fitted.decision != self._fitted.native.decision:
            raise ValueError("The curve was recorded under the fit's costs or cutoff; fit again.")
        curve = self._curve(["overall", *self._view.labels])
        return curve.iloc[:, [0, *(1 + position for position in self._view.order)]]

    def predict_proba(self, voting: Voting | None = None) -> Floats:
        """`proba` under soft voting, and vote shares under hard; by default as the model votes."""
        return self._padded(self._proba(voting))

    def predict(self, voting: Voting | None = None) -> Array:
        """Each row's class under the model's costs or cutoff."""
        labels = self._view.labels[self._decide(self._proba(voting), voting)]
        if self._seen.all() and not self._fitted.dropped:
            return self._fitted.restore_rows(labels)
        fits_float = (
            labels.dtype.kind in "iuf" and (labels.astype(float) == labels.astype(object)).all()
        )
        return self._padded(pd.Series(labels).to_numpy(dtype=float if fits_float else object))

    def confusion(self, voting: Voting | None = None, *, errors: bool = False) -> pd.DataFrame:
        """The rows, or their weight, by true and predicted class. `errors` adds error rates."""
        predicted = self._decide(self._proba(voting), voting)
        return count_table(self._y, predicted, self._view, errors, self._weights(None))

    def score(
        self,
        metric: Scoring = "accuracy",
        voting: Voting | None = None,
        *,
        sample_weight: Any = None,
        X: Any = None,
    ) -> float:
        """A metric by name, a scorer, or a function of (y_true, y_pred).

        The names are "error", "cost" (the mean per row), "auc", "log_loss", "brier" and
        scikit-learn's. `X` is the training table, for a scorer that looks at it.
        """
        return self._score(metric, self._predictions(sample_weight, voting), X)

    def _predictions(self, sample_weight: Any, voting: Voting | None = None) -> Predictions:
        proba, weights = self._proba(voting), self._weights(sample_weight)
        return Predictions(self._fitted.task, self._y, weights, self._decide(proba, voting), proba)

    def __repr__(self) -> str:
        return f"<out-of-bag results on {self._seen.sum()} rows: error {self.score('error'):.2%}>"

    @property
    def _view(self) -> ClassView:
        return as_classification(self._fitted.task).view

    def _voting(self, voting: Voting | None) -> Voting:
        chosen = self._fitted.native.voting if voting is None else voting
        return checks.choice("voting", chosen, _VOTINGS)

    def _proba(self, voting: Voting | None) -> Floats:
        return self._means("sums" if self._voting(voting) == "soft" else "votes")

    def _decide(self, proba: Floats, voting: Voting | None) -> Array:
        return _native.decide(proba, self._fitted.decision_under(self._voting(voting)))
