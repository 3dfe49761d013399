"""Gradient boosting."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any

from sklearn.utils import Tags

from hornbeam import _checks
from hornbeam._boosting import losses, noise
from hornbeam._boosting.base import GradientBoosting
from hornbeam._data.training import TrainingSet
from hornbeam._docs import documented, setting
from hornbeam._ensemble import EnsembleClassifier, EnsembleRegressor
from hornbeam._types import Decision, Floats

_FUNCTION = "or a function of (y, scores) that returns gradients and Hessians, before weighting."


@documented
@dataclass(repr=False, eq=False)
class GradientBoostingClassifier(GradientBoosting, EnsembleClassifier):
    """Newton boosting of classification scores, which by default picks its own number of rounds."""

    loss: str | Callable[..., Any] = setting(
        "log_loss",
        f"'log_loss', which is 'logistic' for two classes and 'softmax' for more, {_FUNCTION} "
        "It gets y as indices into `classes_`.",
    )
    multiclass: str = setting(
        "auto",
        "'per_class' grows a tree for each class in every round. 'shared' grows one, with a step "
        "for each class in its leaves. With an integer n_estimators, 'auto' is 'per_class'.",
    )

    def decision_function(self, X: Any, *, n_estimators: int | None = None) -> Floats:
        """The log-odds of the second of two classes, or rows × classes of scores."""
        return _margins(self._scores(self._rows(X), n_estimators))

    def staged_decision_function(self, X: Any) -> Iterator[Floats]:
        """The scores after each round."""
        return map(_margins, self._staged_outputs(X, responds=False))

    def _loss(self, data: TrainingSet) -> losses.CoreLoss:
        assert data.classes is not None
        return losses.class_loss(self.loss, len(data.classes))

    def _decision(self, data: TrainingSet) -> Decision:
        return self._read_decision(data)


def _margins(scores: Floats) -> Floats:
    if scores.shape[1] == 2:
        return scores[:, 1] - scores[:, 0]
    return scores[:, 0] if scores.shape[1] == 1 else scores


@documented
@dataclass(repr=False, eq=False)
class GradientBoostingRegressor(GradientBoosting, EnsembleRegressor):
    """Newton boosting of a mean or a quantile, which by default picks its own number of rounds."""

    loss: str | Callable[..., Any] = setting(
        "squared_error",
        "'squared_error', 'absolute_error', 'huber', 'quantile', under a log link 'poisson', "
        f"'gamma' or 'tweedie', {_FUNCTION}",
    )
    quantile: float | None = setting(
        None,
        "The quantile to predict under loss='quantile' (None is 0.5). Under 'huber', the share of "
        "the residuals that count squared (None is 0.9).",
    )
    tweedie_power: float | None = setting(
        None, "From 1 to 2: the variance's power of the mean under loss='tweedie'. None is 1.5."
    )
    exposure: Hashable | None = setting(
        None, "A column that multiplies the mean under a log link, and is no feature."
    )

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Floats:
        """Rows × 2: bounds that hold about this share of new targets, wider where noise is high.

        Each of the two is calibrated on the residuals of the folds or of the validation rows.
        """
        records = self._fitted.row_records
        if "residuals" not in records:
            raise ValueError(
                "predict_interval needs held-out residuals. Fit with cv=5, X_val or "
                "n_estimators='auto', and do not save with compact=True."
            )
        rows = self._rows(X)
        predictions, n_jobs = self._outputs(rows)[:, 0], _checks.n_jobs(self.n_jobs)
        return noise.interval(records, rows[0], predictions, coverage, n_jobs)

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.target_tags.positive_only = self.loss in ("poisson", "gamma", "tweedie")
        return tags

    def _loss(self, data: TrainingSet) -> losses.CoreLoss:
        loss = losses.regression_loss(self.loss, self.quantile, self.tweedie_power)
        if self.exposure is not None and losses.power_of(loss) is None:
            raise ValueError("exposure needs a log link: loss='poisson', 'gamma' or 'tweedie'.")
        losses.check_domain(self.loss, loss, data)
        return loss
