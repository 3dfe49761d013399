"""Choosing among candidate settings and rounds, and fitting the model to keep."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hornbeam import _native
from hornbeam._boosting import drift
from hornbeam._boosting.rounds import Outcome, Trainer, held_out_outputs
from hornbeam._data.training import TrainingSet
from hornbeam._fitted import Fitted
from hornbeam._folds import Folds
from hornbeam._types import Floats

type History = dict[str, Floats]


@dataclass(frozen=True)
class HeldOut:
    """Outputs from models that did not learn from their rows; NaN for rows never held out."""

    outputs: Floats
    folds: Folds
    """The training rows and the held-out rows of each of those models."""


@dataclass(frozen=True)
class Choice:
    """What the held-out rows chose."""

    trainer: int
    n_rounds: int
    history: History
    held_out: HeldOut | None
    latest: HeldOut | None = None
    """The same for the latest dates, if those are predicted clearly worse."""


@dataclass(frozen=True)
class Dates:
    """What to do if the latest dates are predicted clearly worse than random folds."""

    are_checked: bool
    pick_rounds: bool


def train_on_folds(
    trainers: list[Trainer], data: TrainingSet, max_rounds: int, folds: Folds, dates: Dates
) -> tuple[_native.Model, Choice]:
    """The best trial is repeated on all rows."""
    index, trial = _best(trainers, lambda trainer: trainer.cross_validate(data, folds, max_rounds))
    trainer, latest = trainers[index], []
    at_random = _held_out(trial, folds, data)
    choice = Choice(index, trial.n_rounds, trial.history, at_random)
    if dates.are_checked:
        latest = drift.latest_folds(data, trial.runs[0].model(trial.n_rounds), trainer.n_jobs)
    del trial
    if latest and _drifts(trainer, data, max_rounds, latest[:1], at_random):
        # One origin alone may fall at a lucky place in a season or a cycle.
        trial = trainer.cross_validate(data, latest, max_rounds)
        choice = replace(choice, latest=_held_out(trial, latest, data))
        if dates.pick_rounds:
            choice = replace(choice, n_rounds=trial.n_rounds, history=trial.history)
        del trial
    return trainer.fit(data, choice.n_rounds).runs[0].model(choice.n_rounds), choice


def train_once(
    trainers: list[Trainer],
    data: TrainingSet,
    max_rounds: int,
    validation: TrainingSet | None,
    earlier: Fitted | None,
) -> tuple[_native.Model, Choice]:
    """With validation rows the best trial is kept. Without them there is only one."""
    index, outcome = _best(
        trainers if validation else trainers[:1],
        lambda trainer: trainer.fit(
            data, max_rounds, validation, earlier.native if earlier else None
        ),
    )
    history = outcome.history if earlier is None else _continued(earlier, outcome.history)
    held_out = None
    if validation and len(outcome.history["train_loss"]):
        fold = np.arange(data.n_rows), np.arange(validation.n_rows)
        held_out = _held_out(outcome, [fold], validation)
    choice = Choice(index, outcome.n_rounds, history, held_out)
    return outcome.runs[0].model(outcome.n_rounds), choice


def _drifts(
    trainer: Trainer, data: TrainingSet, max_rounds: int, latest: Folds, at_random: HeldOut
) -> bool:
    forward = _held_out(trainer.cross_validate(data, latest, max_rounds), latest, data)
    return drift.is_clearly_worse(data, forward.outputs, at_random.outputs)


def _held_out(outcome: Outcome, folds: Folds, data: TrainingSet) -> HeldOut:
    return HeldOut(held_out_outputs(outcome, [test for _, test in folds], data), folds)


def _best(trainers: list[Trainer], attempt: Callable[[Trainer], Outcome]) -> tuple[int, Outcome]:
    """The trainers go from shallow trees to deep ones. If the shallowest has beaten all but the
    deepest, that one is not tried: it costs the most and is unlikely to win."""
    choice, best = 0, attempt(trainers[0])
    for index, trainer in enumerate(trainers[1:], 1):
        if choice == 0 and index == len(trainers) - 1 > 1:
            break
        choice, best = min((choice, best), (index, attempt(trainer)), key=lambda t: t[1].badness)
    return choice, best


def _continued(earlier: Fitted, history: History) -> History:
    joined = pd.concat([earlier.history().iloc[: earlier.n_rounds], pd.DataFrame(history)])
    return {name: joined[name].to_numpy(dtype=float) for name in joined.columns}
