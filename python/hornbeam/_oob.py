"""Out-of-bag results: each row as judged by the trees that did not learn from it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names

from hornbeam import _checks
from hornbeam._decision import costs_of
from hornbeam._fitted import Fitted
from hornbeam._native import decide
from hornbeam._types import Array, Decision, Floats, Voting

_ALIASES = {
    "auc": "roc_auc",
    "brier": "brier_score",
    "mae": "mean_absolute_error",
    "mse": "mean_squared_error",
    "rmse": "root_mean_squared_error",
}

Metric = str | Callable[[Array, Array], float]


class _Answers(BaseEstimator):
    """Stands in for a model before scikit-learn's scorers, with its predictions already made."""

    def __init__(self, predictions: Array, proba: Floats | None = None) -> None:
        self.predictions = predictions
        self.proba = proba

    def predict(self, X: None) -> Array:
        return self.predictions


class _NumberAnswers(RegressorMixin, _Answers):
    pass


class _ClassAnswers(ClassifierMixin, _Answers):
    classes_: Array

    def predict_proba(self, X: None) -> Floats | None:
        return self.proba


class _OutOfBag:
    def __init__(self, fitted: Fitted, arrays: dict[str, Array]) -> None:
        self._fitted = fitted
        self._arrays = arrays
        self._counts = self._by_row("counts")[:, 0].astype(np.int64)
        self._seen = self._counts > 0
        self._y = self._by_row("labels")[self._seen, 0]

    @property
    def counts(self) -> Array:
        """The number of trees that left each row out."""
        return self._counts.copy()

    def _by_row(self, name: str) -> Array:
        return self._fitted.restore_rows(
            self._arrays[name].reshape(len(self._arrays["counts"]), -1)
        )

    def _mean(self, name: str) -> Floats:
        return self._by_row(name) / np.where(self._seen, self._counts, np.nan)[:, np.newaxis]

    def _curve(self, columns: list[Any]) -> pd.DataFrame:
        values = self._arrays["curve"].reshape(-1, len(columns))
        index = pd.RangeIndex(1, len(values) + 1, name="n_trees")
        return pd.DataFrame(values, index=index, columns=pd.Index(columns), copy=True)

    def _weights(self, sample_weight: Any) -> Floats | None:
        if sample_weight is None:
            return None
        weights = np.asarray(sample_weight, dtype=float)
        if weights.shape != self._seen.shape:
            raise ValueError(
                f"sample_weight must hold one value for each of {len(self._seen)} rows."
            )
        return weights[self._seen]

    def _score(self, metric: Metric, answers: _Answers, y: Array, sample_weight: Any) -> float:
        if not self._seen.any():
            return np.nan
        weights = self._weights(sample_weight)
        options = {} if weights is None else {"sample_weight": weights}
        if hasattr(metric, "_score_func"):
            return float(metric(answers, None, y, **options))  # type: ignore[operator, call-arg, arg-type]
        if callable(metric):
            return float(metric(y, answers.predictions, **options))
        name, known = _ALIASES.get(metric, metric), get_scorer_names()
        sign = -1 if f"neg_{name}" in known else 1
        if sign == 1 and name not in known:
            raise ValueError(
                f"metric {metric!r} is unknown; use one of sklearn.metrics.get_scorer_names(), "
                "with or without its 'neg_', or a function of (y_true, y_pred)."
            )
        scorer = get_scorer(name if sign == 1 else f"neg_{name}")
        return sign * float(scorer(answers, None, y, **options))


class RegressorOutOfBag(_OutOfBag):
    """A regressor's out-of-bag results. Rows never left out are NaN and count in no score."""

    @property
    def curve(self) -> pd.DataFrame:
        """The mean squared error after each tree."""
        return self._curve(["mse"])

    def predict(self) -> Floats:
        """Each row's mean prediction."""
        return self._mean("sums")[:, 0]

    def score(self, metric: Metric = "r2", *, sample_weight: Any = None) -> float:
        """A metric by name ("mse", "rmse", "mae" or scikit-learn's), a scorer or a function."""
        answers = _NumberAnswers(self.predict()[self._seen])
        return self._score(metric, answers, self._y, sample_weight)

    def __repr__(self) -> str:
        return f"<out-of-bag results on {self._seen.sum()} rows: MSE {self.score('mse'):.4g}>"


class ClassifierOutOfBag(_OutOfBag):
    """A classifier's out-of-bag results. Rows never left out are NaN and count in no score."""

    @property
    def votes(self) -> Array:
        """Rows × classes: the number of votes."""
        return self._by_row("votes").astype(np.int64)

    @property
    def proba(self) -> Floats:
        """Rows × classes: the mean of the leaves' class shares."""
        return self._mean("sums")

    @property
    def curve(self) -> pd.DataFrame:
        """The error rate after each tree, overall and within each true class."""
        return self._curve(["overall", *self._classes])

    def predict_proba(self, voting: Voting | None = None) -> Floats:
        """`proba` under soft voting, and vote shares under hard; by default as the model votes."""
        return self._mean("sums" if self._voting(voting) == "soft" else "votes")

    def predict(self, voting: Voting | None = None) -> Array:
        """Each row's class under the model's costs or cutoff."""
        labels = self._classes[self._decide(voting)]
        if self._seen.all():
            return labels
        fits_float = (
            labels.dtype.kind in "iuf" and (labels.astype(float) == labels.astype(object)).all()
        )
        padded = np.full(len(self._seen), np.nan, dtype=float if fits_float else object)
        padded[self._seen] = pd.Series(labels).to_numpy(dtype=padded.dtype)
        return padded

    def confusion(self, voting: Voting | None = None, *, errors: bool = False) -> pd.DataFrame:
        """Rows counted by true and predicted class. `errors` adds each class's error rate."""
        n_classes = len(self._classes)
        cells = self._y.astype(np.int64) * n_classes + self._decide(voting)
        counts = np.bincount(cells, minlength=n_classes**2).reshape(n_classes, n_classes)
        index, columns = (pd.Index(self._classes, name=name) for name in ("true", "predicted"))
        table = pd.DataFrame(counts, index=index, columns=columns)
        if errors:
            rates = 1 - counts.diagonal() / table.sum(axis="columns")
            table.insert(n_classes, "class error", rates, allow_duplicates=True)
        return table

    def score(
        self,
        metric: Metric = "accuracy",
        voting: Voting | None = None,
        *,
        sample_weight: Any = None,
    ) -> float:
        """A metric by name, a scorer, or a function of (y_true, y_pred).

        The names are "error", "cost" (the mean per row), "auc", "log_loss", "brier" and
        scikit-learn's.
        """
        decided = self._decide(voting)
        if metric in ("error", "cost") and self._seen.any():
            costs = self._costs if metric == "cost" else None
            losses = decided != self._y if costs is None else costs[self._y, decided]
            return float(np.average(losses, weights=self._weights(sample_weight)))
        # Named metrics get class indices, which they accept whatever the labels are.
        classes = np.arange(len(self._classes)) if isinstance(metric, str) else self._classes
        answers = _ClassAnswers(classes[decided], self.predict_proba(voting)[self._seen])
        answers.classes_ = classes
        if metric == "auc" and len(classes) > 2:
            metric = "roc_auc_ovr"
        return self._score(metric, answers, classes[self._y], sample_weight)

    def __repr__(self) -> str:
        return f"<out-of-bag results on {self._seen.sum()} rows: error {self.score('error'):.2%}>"

    @property
    def _classes(self) -> Array:
        assert self._fitted.classes is not None
        return self._fitted.classes

    @property
    def _costs(self) -> Floats | None:
        return costs_of(self._rule("soft"), len(self._classes))

    def _voting(self, voting: Voting | None) -> str:
        chosen = self._fitted.settings["voting"] if voting is None else voting
        return _checks.choice("voting", chosen, ("soft", "hard"))

    def _rule(self, voting: str) -> Decision:
        """Costs apply once: where the members' votes have them, the majority decides."""
        settings = self._fitted.settings
        if settings["member_decision"] == "likeliest":
            rule: Decision = settings["decision"]
            return rule
        return settings["member_decision"] if voting == "soft" else "likeliest"

    def _decide(self, voting: Voting | None) -> Array:
        return decide(self.predict_proba(voting)[self._seen], self._rule(self._voting(voting)))
