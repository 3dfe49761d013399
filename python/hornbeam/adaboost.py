"""AdaBoost."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from hornbeam import _native
from hornbeam._base.classifier import Classifier
from hornbeam._core import checks
from hornbeam._core.docs import documented, setting
from hornbeam._core.progress import progress_bar
from hornbeam._core.types import Floats
from hornbeam._ensemble import Ensemble, warn_if_constant
from hornbeam._fitted.fitted import Fitted
from hornbeam._fitted.learners import AdaBoost
from hornbeam._tasks.classification import Classification
from hornbeam.tree._cart import MIN_WEIGHT_FRACTION_LEAF, forest_job, forest_settings


@documented
@dataclass(repr=False, eq=False)
class AdaBoostClassifier(Classifier, Ensemble):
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
    criterion: str = setting("gini", Classification.describe_criteria())
    min_weight_fraction_leaf: float = setting(0.0, MIN_WEIGHT_FRACTION_LEAF)

    _learner_type = AdaBoost

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees. `y` and `sample_weight` may name columns of `X`."""
        n_trees = checks.integer("n_estimators", self.n_estimators, 1, _native.MAX_TREES)
        own = {
            "learning_rate": checks.positive("learning_rate", self.learning_rate, 1e6),
            "resample": checks.flag("resample", self.resample),
            "seed": checks.seed(self.random_state),
        }
        data = self._read(X, y, sample_weight)
        settings = forest_settings(self, data, {"name": "adaboost"})
        settings["task"] |= {"voting": "hard", "decision": self._read_decision(data)}
        settings["rules"]["discount_levels"] = True
        job, n_jobs = forest_job(data, settings, None, n_trees), checks.n_jobs(self.n_jobs)
        with progress_bar(self.progress, n_trees, "round") as report:
            native, errors = _native.fit_adaboost(data.cells, job, own, n_jobs, report)
        weighted, training = np.array(errors).T
        history = {
            "weight": np.array(native.tree_weights),
            "error": weighted,
            "train_error": training,
        }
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
        predictor = self._predictor
        return predictor.margins(predictor.rows(X), n_estimators)

    def staged_decision_function(self, X: Any) -> Iterator[Floats]:
        """The margins after each round."""
        return self._predictor.staged_margins(self._predictor.rows(X))

    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        """The probabilities after each round."""
        return self._staged_outputs(X)

    @property
    def _grows_in_order(self) -> bool:
        return self.learning_rate <= 2

    def _describe(self) -> tuple[dict[str, str], dict[str, pd.DataFrame]]:
        last = self.history_.iloc[-1]
        facts = {
            "Rounds": str(self.n_estimators_),
            "Training error": f"{last['train_error']:.2%}",
            "Last tree's weighted error": f"{last['error']:.2%}",
        }
        return facts, {}
