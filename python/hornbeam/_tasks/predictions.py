"""A model's predictions beside the truth, which is all that a metric needs."""

from dataclasses import dataclass
from typing import Any, Self

from hornbeam._core.types import Array, Decision, Floats
from hornbeam._data.table import as_given
from hornbeam._tasks.task import Task
from hornbeam._tasks.training import TrainingSet


@dataclass(frozen=True)
class Predictions:
    """`y` and `predicted` are in the task's encoding."""

    task: Task
    y: Array
    weights: Floats | None
    predicted: Array
    outputs: Floats | None
    """None for a classifier without probabilities."""
    margins: Floats | None = None
    """The `decision_function` of such a classifier."""
    X: Any = None
    """For a user's scorer: the rows' features, if they are at hand."""
    model: Any = None
    """For the same: an estimator that gives these predictions, if there is one."""

    @classmethod
    def of(cls, outputs: Floats, data: TrainingSet, rule: Decision) -> Self:
        """From a hornbeam model's outputs for the rows of `data`, in one line or by row."""
        outputs = outputs.reshape(data.n_rows, -1)
        X = None if data.table is None else as_given(data.table)
        predicted = data.task.decide(outputs, rule)
        return cls(data.task, data.y, data.scoring_weights, predicted, outputs, X=X)
