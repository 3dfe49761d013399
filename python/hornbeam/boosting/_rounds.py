"""Running a booster's rounds in the core, on one set of rows or on folds."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from hornbeam import _native
from hornbeam._core.progress import progress_bar
from hornbeam._core.types import Array, BoostJob, Decision, EvalMetric, Floats
from hornbeam._tasks.folds import Folds
from hornbeam._tasks.predictions import Predictions
from hornbeam._tasks.scoring import Metric, measure_in_core
from hornbeam._tasks.training import TrainingSet
from hornbeam.boosting._custom import base_score_of, derivatives_of
from hornbeam.boosting._distributed import Worker
from hornbeam.boosting._losses import Loss

# These are no mean over rows, so they need all rows in one process.
_RANKING_METRICS = ("auc", "average_precision")
_RANKING_GAIN = 0.01

RANKING = Metric("mean_average_precision", True, partial(measure_in_core, "average_precision"))
"""Picks the round under class weights. There a few confident misses of a rare class turn the
held-out loss upwards while the model is still improving, so rounds go on for as long as the ranking
gets better."""


@dataclass(frozen=True)
class Trial:
    """Runs that were advanced together, and their best round."""

    runs: list[_native.BoostRun]
    n_rounds: int
    history: dict[str, Floats]
    rank: tuple[float, float]
    """The best mean score and the mean loss at its round, signed so that lower is better."""

    def model(self) -> _native.Model:
        """That of the first run."""
        return self.runs[0].model(self.n_rounds)

    def held_out_outputs(self, tested: list[Array], data: TrainingSet) -> Floats:
        """Each row's mean prediction from the runs that `tested` it; NaN if none did."""
        sums, counts = np.zeros((data.n_rows, data.task.n_outputs)), np.zeros(data.n_rows)
        for run, test in zip(self.runs, tested, strict=True):
            np.add.at(sums, test, run.best_predictions().reshape(len(test), -1))
            np.add.at(counts, test, 1)
        return sums / np.where(counts > 0, counts, np.nan)[:, np.newaxis]


@dataclass(frozen=True, kw_only=True)
class Trainer:
    """One candidate's settings, ready to be fitted to any rows."""

    settings_for: Callable[[TrainingSet], dict[str, Any]]
    """Shares and defaults depend on the rows, so each fold has its own settings."""
    loss: Loss
    patience: int | None
    n_jobs: int | None
    metric: Metric | None = None
    """What picks the round, unless the loss does."""
    progress: bool | None = False
    worker: Worker | None = None

    def fit(
        self,
        data: TrainingSet,
        max_rounds: int,
        validation: TrainingSet | None = None,
        earlier: _native.Model | None = None,
    ) -> Trial:
        run = self._run(data, validation, earlier)
        return self._advance([run], max_rounds, is_validated=validation is not None)

    def cross_validate(self, data: TrainingSet, folds: Folds, max_rounds: int) -> Trial:
        def split(train: Array, test: Array) -> tuple[TrainingSet, TrainingSet]:
            # Workers that share a fit must keep the levels that they agreed on.
            return (data.take(train), data.take(test)) if self.worker else data.split(train, test)

        runs = [self._run(*split(train, test)) for train, test in folds]
        return self._advance(runs, max_rounds, is_validated=True)

    def _run(
        self,
        data: TrainingSet,
        validation: TrainingSet | None,
        earlier: _native.Model | None = None,
    ) -> _native.BoostRun:
        loss, typical = self.loss, self.worker.sample if self.worker else data
        settings = self.settings_for(typical)
        job: BoostJob = {
            "kinds": data.schema.kinds(),
            "training": data.dataset,
            "validation": validation.dataset if validation else None,
            "eval_metric": self._eval_metric(validation, settings["decision"])
            if validation
            else None,
            "loss": loss.core,
            "custom_loss": None,
            "settings": settings,
            "distributed": self.worker.for_core(data) if self.worker else None,
        }
        if loss.function is not None:
            job["custom_loss"] = {
                "derivatives": derivatives_of(loss.function, data, loss.n_scores),
                "base_score": None
                if loss.n_scores > 1
                else [base_score_of(loss.function, typical)],
            }
        return _native.BoostRun(job, earlier, self.n_jobs)

    def _eval_metric(self, rows: TrainingSet, decision: Decision) -> EvalMetric | None:
        """The metric in the core if it has it, or else a function of the predictions."""
        metric, function = self.metric, self.loss.function
        if metric is None:
            if function is None:
                return None
            # A custom loss's value is not known, but its derivatives tell how much it has changed.
            return {"derivatives": derivatives_of(function, rows, self.loss.n_scores)}
        in_core = metric.in_core(rows.task)
        if in_core == "log_loss" and function is None and not rows.task.weighs_labels:
            # It is the loss, which the core measures anyway.
            return None
        if in_core and not (self.worker and in_core in _RANKING_METRICS):
            return {"metric": in_core, "weights": rows.scoring_weights}

        def measure(outputs: Floats, data: TrainingSet) -> float:
            return metric.measure(Predictions.of(outputs, data, decision))

        if self.worker:
            return {"function": self.worker.over_all_rows(measure, rows)}
        return {"function": lambda outputs: measure(outputs, rows)}

    def _advance(self, runs: list[_native.BoostRun], max_rounds: int, is_validated: bool) -> Trial:
        higher_is_better = self.metric is not None and self.metric.higher_is_better
        schedule = {
            "max_rounds": max_rounds,
            "patience": self.patience,
            "higher_is_better": higher_is_better,
            "prolonging_gain": _RANKING_GAIN if self.metric is RANKING else None,
        }
        with progress_bar(self.progress, max_rounds, "round") as report:
            n_rounds, records = _native.advance(runs, schedule, self.n_jobs, report)
        training, loss, score = records.reshape(-1, len(runs), 3).transpose(2, 0, 1)
        history = {"train_loss": training.mean(axis=1)}
        if is_validated:
            history |= _history_columns("loss", loss)
            if self.metric or self.loss.function is not None:
                name = self.metric.name if self.metric else "loss_change"
                history |= _history_columns(name, score)
        signed = score.mean(axis=1) * (-1 if higher_is_better else 1)
        rank = min(zip(signed, loss.mean(axis=1), strict=True), default=(np.inf, np.inf))
        return Trial(runs, n_rounds, history, rank)


def _history_columns(name: str, values: Floats) -> dict[str, Floats]:
    """From rounds × runs of a held-out measure."""
    if (n_runs := values.shape[1]) == 1:
        return {f"validation_{name}": values[:, 0]}
    std_errors = values.std(axis=1, ddof=1) / n_runs**0.5
    return {f"cv_{name}": values.mean(axis=1), f"cv_{name}_std_error": std_errors}


def balanced(
    model: _native.Model, data: TrainingSet, worker: Worker | None, n_jobs: int | None
) -> _native.Model:
    """A model under a log link, scaled so that its training total is the observed one.

    Shrunken steps on the log scale leave the mean of the predictions too low.
    """
    means = _native.predict(model, data.rows, model.n_trees, n_jobs)
    totals = np.array([(part * data.sample_weights).sum() for part in (data.y, means[:, 0])])
    observed, predicted = worker.add(totals) if worker else totals
    return _native.shifted(model, math.log(observed / predicted)) if observed > 0 else model
