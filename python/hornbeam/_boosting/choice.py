"""Choosing among candidate settings and rounds, and fitting the model to keep."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hornbeam import _native
from hornbeam._boosting.rounds import Outcome, Trainer, held_out_outputs
from hornbeam._data.training import TrainingSet
from hornbeam._fitted import Fitted
from hornbeam._folds import Folds
from hornbeam._types import Floats

type History = dict[str, Floats]

_ROUNDS_FOR_TOO_FEW_ROWS = 100


@dataclass(frozen=True)
class Result:
    model: _native.Model
    n_rounds: int
    choice: int
    """Which of the trainers made it."""
    history: History
    held_out: Floats | None
    """The predictions for the validation rows, or from the folds."""


def train(
    trainers: list[Trainer],
    data: TrainingSet,
    max_rounds: int,
    validation: TrainingSet | None,
    folds: Folds | None,
    earlier: Fitted | None,
) -> Result:
    """With folds, the best trial is repeated on all rows. With validation rows it is kept."""
    is_shared = trainers[0].shared is not None
    if is_shared and folds is not None:
        # Every process must run as many trials, however few rows it has.
        folds = folds[:1] or [(np.arange(data.n_rows),) * 2]
    if folds:
        choice, trial = _best(
            trainers, lambda trainer: trainer.cross_validate(data, folds, max_rounds)
        )
        # One process's held-out rows need not be typical.
        held_out = None if is_shared else held_out_outputs(trial, [test for _, test in folds], data)
        history, n_rounds = trial.history, trial.n_rounds
        del trial
        model = trainers[choice].fit(data, n_rounds).runs[0].model(n_rounds)
        return Result(model, n_rounds, choice, history, held_out)

    most = max_rounds if folds is None else min(max_rounds, _ROUNDS_FOR_TOO_FEW_ROWS)
    choice, outcome = _best(
        trainers if validation else trainers[:1],
        lambda trainer: trainer.fit(data, most, validation, earlier.native if earlier else None),
    )
    history = outcome.history if earlier is None else _continued(earlier, outcome.history)
    predictions = None
    if validation and not is_shared and len(outcome.history["train_loss"]):
        predictions = held_out_outputs(outcome, [np.arange(validation.n_rows)], validation)
    return Result(
        outcome.runs[0].model(outcome.n_rounds), outcome.n_rounds, choice, history, predictions
    )


def _best(trainers: list[Trainer], attempt: Callable[[Trainer], Outcome]) -> tuple[int, Outcome]:
    """The last of several costs most, and is left out if the first has beaten the others."""
    choice, best = 0, attempt(trainers[0])
    for index, trainer in enumerate(trainers[1:], 1):
        if choice == 0 and index == len(trainers) - 1 > 1:
            break
        choice, best = min((choice, best), (index, attempt(trainer)), key=lambda t: t[1].badness)
    return choice, best


def _continued(earlier: Fitted, history: History) -> History:
    joined = pd.concat([earlier.history().iloc[: earlier.n_rounds], pd.DataFrame(history)])
    return {name: joined[name].to_numpy(dtype=float) for name in joined.columns}
