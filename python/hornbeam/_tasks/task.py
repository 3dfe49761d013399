"""The contract of a task."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from hornbeam._core.types import Array, CoreMetric, Decision, Floats
from hornbeam._data.labels import Values


class Choices(NamedTuple):
    """The settings that act on a model's predictions, and so need no new fit."""

    costs: Any = None
    cutoff: Any = None
    positive: Any = None


class Criterion(NamedTuple):
    """A value of the `criterion` setting."""

    core_name: str
    """Its name in `forest_task`, in `rust/task/mod.rs`."""
    description: str


class Answer(NamedTuple):
    """What any scikit-learn estimator says of some rows, in a task's encoding."""

    predicted: Array
    outputs: Floats | None
    """None for a classifier without probabilities."""
    margins: Floats | None = None
    """The `decision_function` of such a classifier."""


class Task(ABC):
    """All that depends on the kind of y: how it is read, what is predicted, and how that is scored.

    An estimator names its type of task. A fit learns an instance from y, such as the labels of the
    classes, and the fitted model keeps it. An instance never changes, and holds no rows.

    Three forms of y appear here. *Labels* are the user's own values. *Encoded* labels are what the
    core learns, such as the positions of classes. *Outputs* are rows × `n_outputs` of what the core
    predicts, such as probabilities.

    The methods that are not abstract suit a task with one output and no decision to make.
    """

    name: ClassVar[str]
    """Model files store it."""
    criteria: ClassVar[dict[str, Criterion]]
    encoded_dtype: ClassVar[type[np.generic]]
    has_probabilities: ClassVar[bool] = False
    """Whether the outputs are probabilities, from which a prediction is then decided."""
    is_stratified: ClassVar[bool] = False
    """Whether folds and samples should hold each encoded label in its share."""
    default_metrics: ClassVar[tuple[str, ...]]
    """Those of `tune` and `compare`."""
    choices: tuple[Any, ...] = ()
    """The `Choices` that it decides by, if it takes any."""

    # Reading y.

    @classmethod
    @abstractmethod
    def learn(cls, y: Values, dtype: object = None, model: Any = None) -> tuple[Self, Array]:
        """The task of a training y, and that y encoded.

        `dtype` is that of the user's array, if y came as one. `model` is the estimator, for any
        settings that belong to the task.
        """

    @abstractmethod
    def encode(self, name: str, y: Values) -> Array:
        """Further labels, encoded as the training ones were. Errors call them `name`."""

    def core_labels(self, y: Array) -> Any:
        """Encoded labels in a form that `LabelArrays` in `rust/python/arrays.rs` reads."""
        return y

    @property
    def spellings(self) -> dict[str, str]:
        """The label that each other spelling in the training y was merged into."""
        return {}

    # Weights that depend on the label.

    @property
    def weighs_labels(self) -> bool:
        return False

    def weigh(self, weights: Floats, y: Array) -> Floats:
        """The weights that rows have in a fit, from their own."""
        return weights

    def unweighted(self) -> Self:
        """The same task, in which rows keep their own weights."""
        return self

    def with_weights_fixed(self, weights: Floats, y: Array) -> Self:
        """The same task, which weighs the labels of any rows as it does those of these."""
        return self

    # Naming the outputs.

    @property
    @abstractmethod
    def output_names(self) -> list[str]:
        """For the columns of tables."""

    @property
    def n_outputs(self) -> int:
        return 1

    @property
    def output_order(self) -> list[int]:
        """The order in which tables and plots show the outputs."""
        return list(range(self.n_outputs))

    @property
    def positive_output(self) -> int | None:
        """Of two complementary outputs, the one that results refer to, if that is beyond doubt."""
        return None

    def shown_output(self, label: Any, purpose: str) -> int:
        """The output that `label` names, or else the default one. Errors name the `purpose`."""
        if label is not None:
            raise ValueError("label has no effect on a model without classes.")
        return 0

    def output_label(self, output: int) -> Any:
        """The label that an output is the probability of; None if it is no probability."""
        return None

    def has_outputs_of(self, other: Task) -> bool:
        return type(self) is type(other)

    # From outputs to predictions.

    @classmethod
    def choices_of(cls, model: Any) -> tuple[Any, ...]:
        """An estimator's present `Choices`. This runs at every prediction."""
        return ()

    def under(self, choices: tuple[Any, ...]) -> Self:
        """The same task with these `Choices`."""
        return self

    def settings_for(self, rule: Decision) -> dict[str, Any]:
        """The settings of an estimator that decides by this rule."""
        return {}

    @property
    def decision(self) -> Decision:
        """The core's rule for picking a prediction from the outputs."""
        return "likeliest"

    def decision_after_votes(self, of_members: Decision) -> Decision:
        """The same for shares of votes, each of which was cast by the rule `of_members`."""
        return self.decision

    def decide(self, outputs: Floats, rule: Decision) -> Array:
        """Each row's encoded prediction."""
        return outputs[:, 0]

    def labels_of(self, encoded: Array) -> Array:
        return encoded

    def outputs_of_nodes(self, values: Floats, weights: Floats) -> Floats:
        """From the values and the weights that the core keeps of some nodes of a tree."""
        return values

    # Scoring.

    @property
    @abstractmethod
    def permutation_metric(self) -> str:
        """The default metric of permutation importance."""

    @abstractmethod
    def core_metric(self, name: str) -> CoreMetric | None:
        """The core's form of a metric with this scikit-learn name; None if the core has none."""

    @abstractmethod
    def robust_errors(self, outputs: Floats, y: Array) -> Floats:
        """Each row's error, by a measure that a few outliers cannot swamp."""

    @abstractmethod
    def ask(self, model: Any, X: Any, **options: Any) -> Answer:
        """The predictions of any fitted scikit-learn estimator of this task."""

    # Text and files.

    @property
    def facts(self) -> dict[str, str]:
        """For `summary`."""
        return {}

    @property
    def node_legend(self) -> str:
        """What `node_text` shows."""
        return "prediction"

    @abstractmethod
    def node_text(self, prediction: Any, outputs: Floats) -> str:
        """A node's prediction, in a tree's rules."""

    @property
    def records(self) -> dict[str, Any]:
        """What a model file needs to `restore` the task."""
        return {}

    @classmethod
    def restore(cls, records: Mapping[str, Any]) -> Self:
        return cls()

    @classmethod
    def describe_criteria(cls) -> str:
        """The documentation of the `criterion` setting."""
        return " ".join(f"{name!r} {own.description}" for name, own in cls.criteria.items())
