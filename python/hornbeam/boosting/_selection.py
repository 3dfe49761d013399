"""Choosing among candidate settings and rounds, and fitting the model to keep."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hornbeam import _native
from hornbeam._core.types import Floats
from hornbeam._fitted.fitted import Fitted
from hornbeam._tasks.folds import Folds
from hornbeam._tasks.training import TrainingSet
from hornbeam.boosting import _drift as drift
from hornbeam.boosting._rounds import Trainer, Trial

type History = dict[str, Floats]


@dataclass(frozen=True)
class HeldOut:
    """Outputs from models that did not learn from their rows; NaN for rows never held out."""

    outputs: Floats
    folds: Folds
    """The training rows and the held-out rows of each of those models."""


@dataclass(frozen=True)
class Selection:
    """What the held-out rows chose."""

    trainer: int
    """The position of the best."""
    n_rounds: int
    history: History
    held_out: HeldOut | None
    latest: HeldOut | None = None
    """The same for the latest dates, if those are predicted clearly worse."""


@dataclass(frozen=True)
class DriftCheck:
    """What to do if the latest dates are predicted clearly worse than random folds."""

    is_wanted: bool
    picks_round: bool


def train_on_folds(
    trainers: list[Trainer], data: TrainingSet, max_rounds: int, folds: Folds, check: DriftCheck
) -> tuple[_native.Model, Selection]:
    """The best trial is repeated on all rows."""
    index, trial = _best(trainers, lambda trainer: trainer.cross_validate(data, folds, max_rounds))
    trainer, latest = trainers[index], []
    at_random = _held_out(trial, folds, data)
    selection = Selection(index, trial.n_rounds, trial.history, at_random)
    if check.is_wanted:
        latest = drift.latest_folds(data, trial.model(), trainer.n_jobs)
    del trial
    if latest and _drifts(trainer, data, max_rounds, latest[:1], at_random):
        # One origin alone may fall at a lucky place in a season or a cycle.
        trial = trainer.cross_validate(data, latest, max_rounds)
        selection = replace(selection, latest=_held_out(trial, latest, data))
        if check.picks_round:
            selection = replace(selection, n_rounds=trial.n_rounds, history=trial.history)
        del trial
    return trainer.fit(data, selection.n_rounds).model(), selection


def train_once(
    trainers: list[Trainer],
    data: TrainingSet,
    max_rounds: int,
    validation: TrainingSet | None,
    earlier: Fitted | None,
) -> tuple[_native.Model, Selection]:
    """With validation rows the best trial is kept. Without them there is only one."""
    index, trial = _best(
        trainers if validation else trainers[:1],
        lambda trainer: trainer.fit(
            data, max_rounds, validation, earlier.native if earlier else None
        ),
    )
    history = trial.history if earlier is None else _continued(earlier, trial.history)
    held_out = None
    if validation and len(trial.history["train_loss"]):
        fold = np.arange(data.n_rows), np.arange(validation.n_rows)
        held_out = _held_out(trial, [fold], validation)
    selection = Selection(index, trial.n_rounds, history, held_out)
    return trial.model(), selection


def _drifts(
    trainer: Trainer, data: TrainingSet, max_rounds: int, latest: Folds, at_random: HeldOut
) -> bool:
    forward = _held_out(trainer.cross_validate(data, latest, max_rounds), latest, data)
    return drift.is_clearly_worse(data, forward.outputs, at_random.outputs)


def _held_out(trial: Trial, folds: Folds, data: TrainingSet) -> HeldOut:
    return HeldOut(trial.held_out_outputs([test for _, test in folds], data), folds)


def _best(trainers: list[Trainer], attempt: Callable[[Trainer], Trial]) -> tuple[int, Trial]:
    """The trainers go from shallow trees to deep ones. If the shallowest has beaten all but the
    deepest, that one is not tried: it costs the most and is unlikely to win."""
    winner, best = 0, attempt(trainers[0])
    for index, trainer in enumerate(trainers[1:], 1):
        if winner == 0 and index == len(trainers) - 1 > 1:
            break
        winner, best = min((winner, best), (index, attempt(trainer)), key=lambda t: t[1].rank)
    return winner, best


def _continued(earlier: Fitted, history: History) -> History:
    joined = pd.concat([earlier.history().iloc[: earlier.n_rounds], pd.DataFrame(history)])
    return {name: joined[name].to_numpy(dtype=float) for name in joined.columns}
