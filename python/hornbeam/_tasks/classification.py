"""Predicting a class, by way of the probability of each."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hornbeam import _native
from hornbeam._core import checks
from hornbeam._core.types import Array, CoreMetric, Decision, Floats
from hornbeam._data.classes import ClassView
from hornbeam._data.labels import (
    Values,
    as_classes,
    as_known_classes,
    by_class,
    class_indices,
    respelled,
)
from hornbeam._tasks.decision import costs_of, read_decision, settings_for
from hornbeam._tasks.task import Answer, Choices, Criterion, Task


class _ClassLabels(NamedTuple):
    classes: NDArray[np.uint16]
    n_classes: int


@dataclass(frozen=True, eq=False)
class Classification(Task):
    view: ClassView
    class_weight: Any = None
    choices: Choices = field(default_factory=Choices)

    name = "classification"
    criteria: ClassVar = {
        "gini": Criterion("gini", "splits to lower the Gini impurity."),
        "entropy": Criterion("entropy", "splits to lower the entropy."),
        "log_loss": Criterion("entropy", "is another name for that."),
    }
    encoded_dtype = np.uint16
    has_probabilities = is_stratified = True
    default_metrics = ("log_loss", "accuracy")

    @classmethod
    def learn(cls, y: Values, dtype: object = None, model: Any = None) -> tuple[Self, Array]:
        encoded, classes, spellings = as_classes(y, dtype)
        view = replace(ClassView.of(classes, y.dtype), spellings=spellings)
        if model is None:
            return cls(view), encoded
        return cls(view, copy.copy(model.class_weight)).under(cls.choices_of(model)), encoded

    def encode(self, name: str, y: Values) -> Array:
        return as_known_classes(name, respelled(pd.Series(y), self.spellings), self.classes)

    def core_labels(self, y: Array) -> Any:
        return _ClassLabels(y, self.n_outputs)

    @property
    def classes(self) -> Array:
        """The labels in sorted order, which is that of the outputs."""
        return self.view.labels

    @property
    def spellings(self) -> dict[str, str]:
        return self.view.spellings

    @property
    def weighs_labels(self) -> bool:
        return bool(self.class_weight)

    def weigh(self, weights: Floats, y: Array) -> Floats:
        return weights if self.class_weight is None else weights * self._factors(weights, y)[y]

    def unweighted(self) -> Self:
        return replace(self, class_weight=None)

    def with_weights_fixed(self, weights: Floats, y: Array) -> Self:
        if not isinstance(self.class_weight, str):
            return self
        labels, factors = pd.Series(self.classes).tolist(), self._factors(weights, y)
        return replace(self, class_weight=dict(zip(labels, factors, strict=True)))

    def _factors(self, weights: Floats, y: Array) -> Floats:
        """What `class_weight` multiplies each class's weights by."""
        setting, factors = self.class_weight, np.ones(self.n_outputs)
        if isinstance(setting, Mapping):
            for index, value in by_class("class_weight", setting, self.classes).items():
                factors[index] = checks.number("class_weight", value, low=0)
        elif isinstance(setting, str) and setting in ("balanced", "balanced_subsample"):
            totals = np.bincount(y, weights, minlength=self.n_outputs)
            present = totals > 0
            factors[present] = totals.sum() / (present.sum() * totals[present])
        else:
            raise ValueError(
                f"class_weight must be 'balanced', a dict by label or None, not {setting!r}. "
                "To balance each tree's bag, use max_samples='balanced'."
            )
        return factors

    @property
    def output_names(self) -> list[str]:
        return [f"proba_{label}" for label in self.classes]

    @property
    def n_outputs(self) -> int:
        return len(self.classes)

    @property
    def output_order(self) -> list[int]:
        return self.view.order

    @property
    def positive_output(self) -> int | None:
        return self.view.known_positive

    def shown_output(self, label: Any, purpose: str) -> int:
        return self.view.shown(label, purpose)

    def output_label(self, output: int) -> Any:
        return self.classes[output]

    def has_outputs_of(self, other: Task) -> bool:
        return isinstance(other, Classification) and np.array_equal(self.classes, other.classes)

    @classmethod
    def choices_of(cls, model: Any) -> tuple[Any, ...]:
        return model.costs, model.cutoff, model.positive

    def under(self, choices: tuple[Any, ...]) -> Self:
        # With a copy, a dict that the user later changes in place is seen to differ.
        own = Choices(*copy.deepcopy(choices))
        return replace(self, view=replace(self.view, named_positive=own.positive), choices=own)

    def settings_for(self, rule: Decision) -> dict[str, Any]:
        return settings_for(rule, self.classes)

    @cached_property
    def decision(self) -> Decision:
        return read_decision(self.choices.costs, self.choices.cutoff, self.view)

    def decision_after_votes(self, of_members: Decision) -> Decision:
        """Costs apply once. Where the members' votes already follow them, the majority decides."""
        if of_members == "likeliest" or self.choices.cutoff is not None:
            return self.decision
        if self.decision != of_members:
            raise ValueError("The members' votes were fitted under other costs; fit again.")
        return "likeliest"

    @property
    def costs(self) -> Floats | None:
        """The true × predicted matrix, if there is one."""
        return costs_of(self.decision)

    def decide(self, outputs: Floats, rule: Decision) -> Array:
        return _native.decide(outputs, rule)

    def labels_of(self, encoded: Array) -> Array:
        return self.view.labels[encoded]

    def outputs_of_nodes(self, values: Floats, weights: Floats) -> Floats:
        values /= weights[:, np.newaxis]
        return values

    @property
    def permutation_metric(self) -> str:
        return "log_loss" if self.costs is None else "cost"

    def core_metric(self, name: str) -> CoreMetric | None:
        if name == "cost":
            return "error" if self.costs is None else {"cost": self.costs.ravel().tolist()}
        if name == "roc_auc" and self.n_outputs == 2:
            return "auc"
        if name == "mean_average_precision":
            return "average_precision"
        return name if name in ("accuracy", "error", "log_loss") else None

    def robust_errors(self, outputs: Floats, y: Array) -> Floats:
        """The Brier scores."""
        return np.asarray((outputs**2).sum(axis=1) - 2 * outputs[np.arange(len(y)), y] + 1)

    def ask(self, model: Any, X: Any, **options: Any) -> Answer:
        """Each class gets an output, even if the model's training rows lacked it."""
        labels = pd.Series(np.ravel(model.predict(X, **options)))
        predicted = as_known_classes("The model", labels, self.classes)
        if not hasattr(model, "predict_proba"):
            has_margins = hasattr(model, "decision_function")
            return Answer(predicted, None, model.decision_function(X) if has_margins else None)
        known = class_indices("The model", pd.Series(model.classes_).tolist(), self.classes)
        proba = np.zeros((len(predicted), self.n_outputs))
        proba[:, known] = model.predict_proba(X, **options)
        return Answer(predicted, proba)

    @property
    def facts(self) -> dict[str, str]:
        if self.n_outputs != 2:
            return {}
        known = self.positive_output
        return {"Positive class": self.view.remedy if known is None else str(self.classes[known])}

    @property
    def node_legend(self) -> str:
        return f"prediction (shares of {', '.join(map(str, self.classes[self.output_order]))})"

    def node_text(self, prediction: Any, outputs: Floats) -> str:
        shares = outputs[self.output_order].tolist()
        return f"{prediction} ({' '.join(f'{share:.3f}' for share in shares)})"

    @property
    def records(self) -> dict[str, Any]:
        return {
            "classes": self.classes,
            "class_order": (self.view.order, self.view.is_ranked),
            "label_spellings": self.spellings,
            "class_weight": self.class_weight,
        }

    @classmethod
    def restore(cls, records: Mapping[str, Any]) -> Self:
        view = ClassView.of(records["classes"])
        order, is_ranked = records.get("class_order", (view.order, False))
        spellings = records.get("label_spellings", {})
        view = replace(view, order=order, is_ranked=is_ranked, spellings=spellings)
        return cls(view, records.get("class_weight"))


def as_classification(task: Task, error: str = "This needs a classifier.") -> Classification:
    """For a setting or a result that has a meaning only with classes."""
    if not isinstance(task, Classification):
        raise ValueError(error)
    return task
