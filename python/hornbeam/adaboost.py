"""AdaBoost."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax

from hornbeam import _checks, _native
from hornbeam._averaging import CLASS_CRITERION, AveragingModel, job_for
from hornbeam._docs import documented, setting
from hornbeam._ensemble import EnsembleClassifier, warn_if_constant
from hornbeam._fitted import Fitted
from hornbeam._progress import progress_bar
from hornbeam._types import Floats, Rows


@documented
@dataclass(repr=False, eq=False)
class AdaBoostClassifier(AveragingModel, EnsembleClassifier):
    """SAMME: small trees in turn, each weighting the rows that the earlier ones got wrong.

    The probabilities are the softmax of the weighted votes, which is what the exponential loss
    implies. scikit-learn's rank the rows alike, but stay near 1/K, and so would not suit costs.
    """

    n_estimators: int = setting(
        50,
        "The most rounds. It stops at a perfect tree, or at one no better than chance.",
        positional=True,
    )
    learning_rate: float = setting(
        1.0,
        "Multiplies each tree's weight. Above 2 the rounds diverge, so only those up to the least "
        "training error are kept.",
    )
    resample: bool = setting(False, "Whether to draw rows by weight instead of weighting them.")
    max_depth: int | None = setting(1, "The depth of each tree; 1 gives stumps.")
    criterion: str = setting("gini", CLASS_CRITERION)

    _votes_by_softmax = True

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees. `y` and `sample_weight` may name columns of `X`."""
        n_trees = _checks.integer("n_estimators", self.n_estimators, 1, _native.MAX_TREES)
        own = {
            "learning_rate": _checks.positive("learning_rate", self.learning_rate, 1e6),
            "resample": _checks.flag("resample", self.resample),
            "seed": _checks.seed(self.random_state),
        }
        data = self._read(X, y, sample_weight)
        settings = self._settings(data)
        settings |= {"voting": "hard", "decision": self._read_decision(data)}
        settings["rules"]["discount_levels"] = True
        job, n_jobs = job_for(data, settings, None, n_trees), _checks.n_jobs(self.n_jobs)
        with progress_bar(self.progress, n_trees, "round") as report:
            native, errors = _native.fit_adaboost(data.cells, job, own, n_jobs, report)
        weighted, training = np.array(errors).T
        history = {"weight": np.array(native.says), "error": weighted, "train_error": training}
        self._state = Fitted.of(native, data, n_jobs, {"history": history})
        warn_if_constant(self._fitted, data, self.max_depth, "Loosen the limits on its trees.")
        return self

    @property
    def n_estimators_(self) -> int:
        """The number of rounds kept."""
        return self._fitted.n_rounds

    @property
    def estimator_weights_(self) -> Floats:
        """Each tree's weight in the vote."""
        return np.array(self._fitted.records["history"]["weight"])

    @property
    def estimator_errors_(self) -> Floats:
        """Each tree's error on the rows as its round weighted them."""
        return np.array(self._fitted.records["history"]["error"])

    @property
    def history_(self) -> pd.DataFrame:
        """By round: the tree's `weight` and weighted `error`, and the ensemble's `train_error`."""
        return self._fitted.history()

    def decision_function(self, X: Any, *, n_estimators: int | None = None) -> Floats:
        """The votes' margins, scaled as in scikit-learn. Two classes have one column."""
        return self._margins(self._fitted.native.sums(self._query(self._rows(X), n_estimators)))

    def staged_decision_function(self, X: Any) -> Iterator[Floats]:
        """The margins after each round."""
        return (self._margins(votes) for _, votes in self._staged_sums(self._rows(X)))

    def _margins(self, votes: Floats) -> Floats:
        n_classes = votes.shape[1]
        shares = votes / np.maximum(votes.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        margins: Floats = shares - (1 - shares) / max(n_classes - 1, 1)
        return margins[:, 1] - margins[:, 0] if n_classes == 2 else margins

    def _raw_from_sums(self, values: Floats, base: Floats, rows: Rows) -> tuple[Floats, Floats]:
        n_classes = self.n_classes_
        values *= (1 + 1 / max(n_classes - 1, 1)) / (self.estimator_weights_.sum() or 1)
        return np.diff(values) if n_classes == 2 else values, self._margins(base).reshape(
            len(base), -1 if len(base) else 1
        )

    def _from_sums(self, sums: Floats, offsets: Floats | None, n_trees: int) -> Floats:
        return np.asarray(softmax(sums, axis=1))

    def _staged_outputs(self, X: Any) -> Iterator[Floats]:
        return (softmax(votes, axis=1) for _, votes in self._staged_sums(self._rows(X)))

    def _describe(self) -> tuple[dict[str, str], dict[str, pd.DataFrame]]:
        last = self.history_.iloc[-1]
        facts = {
            "Rounds": str(self.n_estimators_),
            "Training error": f"{last['train_error']:.2%}",
            "Last tree's weighted error": f"{last['error']:.2%}",
        }
        return facts, {}
