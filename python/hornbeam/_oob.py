"""Out-of-bag results: each row as judged by the trees that did not learn from it."""

from typing import Any

import numpy as np
import pandas as pd

from hornbeam import _checks
from hornbeam._decision import count_table
from hornbeam._fitted import Fitted
from hornbeam._native import decide
from hornbeam._scoring import Answers, Scoring, read_metric
from hornbeam._types import Array, Decision, Floats, Voting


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
        counts: Floats = np.where(self._seen, self._counts, np.nan)
        return self._by_row(name) / counts[:, np.newaxis]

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

    def _score(self, metric: Scoring, answers: Answers) -> float:
        measure = read_metric(metric, may_be_plain=True).measure
        return measure(answers) if self._seen.any() else np.nan


class RegressorOutOfBag(_OutOfBag):
    """A regressor's out-of-bag results. Rows never left out are NaN and count in no score."""

    @property
    def curve(self) -> pd.DataFrame:
        """The mean squared error after each tree."""
        return self._curve(["mse"])

    def predict(self) -> Floats:
        """Each row's mean prediction."""
        return self._mean("sums")[:, 0]

    def score(self, metric: Scoring = "r2", *, sample_weight: Any = None) -> float:
        """A metric by name ("mse", "rmse", "mae" or scikit-learn's), a scorer or a function."""
        return self._score(metric, self._answers(sample_weight))

    def _answers(self, sample_weight: Any) -> Answers:
        return Answers(self._y, self.predict()[self._seen], self._weights(sample_weight))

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
        return count_table(self._y, self._decide(voting), self._classes, errors)

    def score(
        self,
        metric: Scoring = "accuracy",
        voting: Voting | None = None,
        *,
        sample_weight: Any = None,
    ) -> float:
        """A metric by name, a scorer, or a function of (y_true, y_pred).

        The names are "error", "cost" (the mean per row), "auc", "log_loss", "brier" and
        scikit-learn's.
        """
        return self._score(metric, self._answers(sample_weight, voting))

    def _answers(self, sample_weight: Any, voting: Voting | None = None) -> Answers:
        proba, weights = self.predict_proba(voting)[self._seen], self._weights(sample_weight)
        return Answers(
            self._y, self._decide(voting), weights, proba, self._classes, self._fitted.costs
        )

    def __repr__(self) -> str:
        return f"<out-of-bag results on {self._seen.sum()} rows: error {self.score('error'):.2%}>"

    @property
    def _classes(self) -> Array:
        assert self._fitted.classes is not None
        return self._fitted.classes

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
