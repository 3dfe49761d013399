"""Gradient boosting."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from sklearn.utils import Tags

from hornbeam import _native
from hornbeam._base.classifier import Classifier
from hornbeam._base.regressor import Regressor
from hornbeam._core import checks
from hornbeam._core.docs import documented, setting
from hornbeam._core.types import Decision, Floats
from hornbeam._tasks.classification import as_classification
from hornbeam._tasks.training import TrainingSet
from hornbeam.boosting import _constraints as constraints
from hornbeam.boosting import _custom as custom
from hornbeam.boosting import _losses as losses
from hornbeam.boosting import _noise as noise
from hornbeam.boosting._estimator import Booster
from hornbeam.boosting._losses import Loss
from hornbeam.boosting._selection import Selection
from hornbeam.boosting._settings import FitRows

_FUNCTION = "or a function of (y, scores) that returns gradients and Hessians, before weighting."


@documented
@dataclass(repr=False, eq=False)
class GradientBoostingClassifier(Classifier, Booster):
    """Newton boosting of classification scores, which by default picks its own number of rounds."""

    loss: str | Callable[..., Any] = setting(
        "log_loss",
        f"'log_loss', which is 'logistic' for two classes and 'softmax' for more, {_FUNCTION} "
        "It gets y as indices into `classes_`.",
    )
    multiclass: str = setting(
        "auto",
        "'per_class' grows a tree for each class in every round. 'shared' grows one, with a value "
        "for each class in its leaves. With an integer n_estimators, 'auto' is 'per_class'.",
    )

    def decision_function(self, X: Any, *, n_estimators: int | None = None) -> Floats:
        """The log-odds of the second of two classes, or rows × classes of scores."""
        predictor = self._predictor
        return predictor.margins(predictor.rows(X), n_estimators)

    def staged_decision_function(self, X: Any) -> Iterator[Floats]:
        """The scores after each round."""
        return self._predictor.staged_margins(self._predictor.rows(X))

    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        """The probabilities after each round."""
        return self._staged_outputs(X)

    def _loss(self, data: TrainingSet) -> Loss:
        loss = losses.class_loss(self.loss, data.task.n_outputs)
        if self.offset is not None and loss.core["name"] == "softmax":
            raise ValueError("offset needs a single score, so it does not suit multiclass models.")
        return loss

    def _decision(self, data: TrainingSet) -> Decision:
        return self._read_decision(data)

    def _directions(self, data: TrainingSet, loss: Loss) -> list[int]:
        signs, view = super()._directions(data, loss), as_classification(data.task).view
        return constraints.for_classes(signs, view, loss.n_scores) if signs else signs

    def _automatic_settings(self) -> dict[str, Any]:
        return super()._automatic_settings() | {"multiclass": self.multiclass}


@documented
@dataclass(repr=False, eq=False)
class GradientBoostingRegressor(Regressor, Booster):
    """Newton boosting of a mean or a quantile, which by default picks its own number of rounds."""

    loss: str | Callable[..., Any] = setting(
        "squared_error",
        f"{losses.describe_regression_losses()} {_FUNCTION}",
    )
    quantile: float | None = setting(
        None,
        "The quantile to predict or, under a Huber loss, the share of the residuals that count "
        f"squared. {losses.describe_defaults('quantile')}",
    )
    tweedie_power: float | None = setting(
        None,
        f"From 1 to 2: the variance's power of the mean. "
        f"{losses.describe_defaults('tweedie_power')}",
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
        predictor = self._predictor
        predictions = predictor.outputs(rows := predictor.rows(X))[:, 0]
        return noise.interval(records, rows.cells, predictions, coverage, predictor.n_jobs)

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.target_tags.positive_only = self.loss in ("poisson", "gamma", "tweedie")
        return tags

    @property
    def _side_columns(self) -> dict[str, Hashable]:
        return (
            {} if self.exposure is None else {"exposure": self.exposure}
        ) | super()._side_columns

    def _loss(self, data: TrainingSet) -> Loss:
        parameters = {"quantile": self.quantile, "tweedie_power": self.tweedie_power}
        loss = losses.regression_loss(self.loss, parameters)
        if self.exposure is not None and loss.power is None:
            raise ValueError("exposure needs a log link: loss='poisson', 'gamma' or 'tweedie'.")
        loss.check_domain(data.y, "y")
        return loss

    def _adapt_loss(self, loss: Loss, rows: FitRows) -> Loss:
        if loss.function is not None:
            add = rows.worker.add if rows.worker else None
            function = custom.with_sound_hessians(loss.function, rows.typical, add)
            return replace(
                loss, function=function, typical_hessian=partial(custom.mean_hessian, function)
            )
        if (
            loss.name == "squared_error"
            and (rows.validation or self._splits_rows)
            and not rows.worker
        ):
            losses.warn_of_outliers(rows.training)
        return loss

    def _interval_records(
        self, model: _native.Model, rows: FitRows, selection: Selection, seed: int
    ) -> dict[str, Any]:
        if (held_out := selection.latest or selection.held_out) is None:
            return {}
        tested, n_jobs = rows.validation or rows.training, checks.n_jobs(self.n_jobs)
        return noise.calibrate(model, rows.training, tested, held_out, seed, n_jobs)

    def _uses_of_latest_dates(self) -> list[str]:
        return [*super()._uses_of_latest_dates(), "they calibrate the intervals"]
