"""Running a booster's rounds, and choosing how many to keep."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hornbeam import _native
from hornbeam._boosting.custom import LossFunction, derivatives_of, start_of
from hornbeam._boosting.peers import Peers
from hornbeam._data.training import TrainingSet
from hornbeam._decision import costs_of
from hornbeam._folds import Folds
from hornbeam._progress import progress_bar
from hornbeam._scoring import Metric, answers_of
from hornbeam._types import Array, BoostJob, Decision, Floats, Judge

_CORE_METRICS = {
    "auc": "auc",
    "roc_auc": "auc",
    "rmse": "rmse",
    "root_mean_squared_error": "rmse",
    "mae": "mae",
    "mean_absolute_error": "mae",
}
# These are no mean over rows, so they need all rows in one process.
_RANKING_METRICS = ("auc", "average_precision")


@dataclass(frozen=True)
class CoreMetric:
    """A measure that only the core takes, and that picks the round where `scoring` is None."""

    name: str
    higher_is_better: bool


LOSS_CHANGE = CoreMetric("loss_change", False)
"""For a custom loss, whose value is not known: its change since the start."""

RANKING = CoreMetric("mean_average_precision", True)
"""Under class weights. There a few confident misses of a rare class turn the held-out loss upwards
while the model is still improving, so rounds go on for as long as the ranking gets better."""
_RANKING_GAIN = 0.01


@dataclass(frozen=True)
class Outcome:
    runs: list[_native.Run]
    n_rounds: int
    history: dict[str, Floats]
    badness: tuple[float, float]
    """The best mean score and the mean loss at its round, with lower always better."""


@dataclass(frozen=True)
class Trainer:
    settings_for: Callable[[TrainingSet], dict[str, Any]]
    """Shares and defaults depend on the rows, so each fold has its own settings."""
    loss_function: LossFunction | None
    metric: Metric | CoreMetric | None
    patience: int | None
    n_jobs: int | None
    progress: bool | None
    peers: Peers | None = None

    def fit(
        self,
        data: TrainingSet,
        max_rounds: int,
        validation: TrainingSet | None = None,
        earlier: _native.Model | None = None,
    ) -> Outcome:
        return self._advance(
            [self._run(data, validation, earlier)], max_rounds, validation is not None
        )

    def cross_validate(self, data: TrainingSet, folds: Folds, max_rounds: int) -> Outcome:
        def split(train: Array, test: Array) -> tuple[TrainingSet, TrainingSet]:
            # Processes that share a fit must keep the levels that they agreed on.
            return (data.take(train), data.take(test)) if self.peers else data.split(train, test)

        runs = [self._run(*split(train, test)) for train, test in folds]
        return self._advance(runs, max_rounds, is_judged=True)

    def _run(
        self,
        data: TrainingSet,
        validation: TrainingSet | None,
        earlier: _native.Model | None = None,
    ) -> _native.Run:
        typical = self.peers.sample if self.peers else data
        settings = self.settings_for(typical)
        custom = self.loss_function and (
            derivatives_of(self.loss_function, data),
            start_of(self.loss_function, typical),
        )
        job: BoostJob = {
            "kinds": data.schema.kinds(),
            "training": data.rows,
            "validation": validation.rows if validation else None,
            "judge": self._judge(validation, settings["decision"]) if validation else None,
            "settings": settings,
            "shared": (peers.add, peers.row_keys(data), typical.rows)
            if (peers := self.peers)
            else None,
            "custom": custom,
        }
        return _native.Run(job, earlier, self.n_jobs)

    def _judge(self, rows: TrainingSet, decision: Decision) -> Judge | None:
        """The metric in the core if it has it, or else a function of the predictions."""
        if self.metric is None:
            return None
        if self.metric is LOSS_CHANGE:
            assert self.loss_function is not None
            return {"derivatives": derivatives_of(self.loss_function, rows)}
        in_core = _core_metric(self.metric.name, rows, decision)
        if in_core is not None and not (self.peers and in_core in _RANKING_METRICS):
            return {"metric": in_core, "weights": rows.scoring_weights}
        is_loss = rows.classes is not None and not (rows.class_weight or self.loss_function)
        if self.metric.name == "log_loss" and is_loss:
            return None
        metric, costs = self.metric, costs_of(decision)

        def measure(flat: Floats, judged: TrainingSet) -> float:
            if in_core is not None:
                return _native.measure(in_core, flat, (judged.target[0], judged.scoring_weights))
            assert isinstance(metric, Metric)
            return metric.measure(
                answers_of(flat.reshape(judged.n_rows, -1), judged, decision, costs)
            )

        if self.peers:
            return {"function": self.peers.over_all_rows(measure, rows)}
        return {"function": lambda flat: measure(flat, rows)}

    def _advance(self, runs: list[_native.Run], max_rounds: int, is_judged: bool) -> Outcome:
        schedule = {
            "max_rounds": max_rounds,
            "patience": self.patience,
            "higher_is_better": self.metric is not None and self.metric.higher_is_better,
            "prolonging_gain": _RANKING_GAIN if self.metric is RANKING else None,
        }
        with progress_bar(self.progress, max_rounds, "round") as report:
            flat, n_rounds = _native.advance(runs, schedule, self.n_jobs, report)
        training, loss, score = flat.reshape(-1, len(runs), 3).transpose(2, 0, 1)
        history = {"train_loss": training.mean(axis=1)}
        judged = {"loss": loss} | ({} if self.metric is None else {self.metric.name: score})
        for name, values in judged.items() if is_judged else ():
            if len(runs) == 1:
                history[f"validation_{name}"] = values[:, 0]
            else:
                history[f"cv_{name}"] = values.mean(axis=1)
                history[f"cv_{name}_std_error"] = values.std(axis=1, ddof=1) / len(runs) ** 0.5
        signed = score.mean(axis=1) * (-1 if schedule["higher_is_better"] else 1)
        badness = min(zip(signed, loss.mean(axis=1), strict=True), default=(np.inf, np.inf))
        return Outcome(runs, n_rounds, history, badness)


def _core_metric(name: str, rows: TrainingSet, decision: Decision) -> Any:
    n_classes = 0 if rows.classes is None else len(rows.classes)
    if name in _CORE_METRICS and (n_classes == 2 if "auc" in name else n_classes == 0):
        return _CORE_METRICS[name]
    if name == RANKING.name:
        return "average_precision"
    if name == "accuracy" and n_classes:
        return {"accuracy": decision}
    if name in ("cost", "error") and n_classes:
        costs = costs_of(decision) if name == "cost" else None
        matrix = 1 - np.eye(n_classes) if costs is None else costs
        return {"cost": (decision, matrix.ravel().tolist())}
    return None


def held_out_outputs(outcome: Outcome, tested: list[Array], data: TrainingSet) -> Floats:
    """Each row's mean prediction from the runs that `tested` it; NaN if none did."""
    sums = np.zeros((data.n_rows, 1 if data.classes is None else len(data.classes)))
    counts = np.zeros(data.n_rows)
    for run, test in zip(outcome.runs, tested, strict=True):
        np.add.at(sums, test, run.best_outputs().reshape(len(test), -1))
        np.add.at(counts, test, 1)
    return sums / np.where(counts > 0, counts, np.nan)[:, np.newaxis]


def balanced(
    model: _native.Model, data: TrainingSet, peers: Peers | None, n_jobs: int | None
) -> _native.Model:
    """A model under a log link, scaled so that its training total is the observed one.

    Shrunken steps on the log scale leave the mean of the predictions too low.
    """
    means = _native.boosted(model, (data.cells, 0, model.n_trees, n_jobs), data.offsets, True)
    totals = np.array([(part * data.sample_weights).sum() for part in (data.y, means[:, 0])])
    observed, predicted = peers.add(totals) if peers else totals
    return _native.shifted(model, math.log(observed / predicted)) if observed > 0 else model
