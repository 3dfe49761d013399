"""Fitting any scikit-learn estimator on some rows, and scoring it on others."""

import warnings
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline

from hornbeam._base.model import Model
from hornbeam._core import checks
from hornbeam._core.messages import listing
from hornbeam._core.types import Array, Cells, Floats
from hornbeam._data.arguments import Arguments
from hornbeam._data.blocks import cells_of
from hornbeam._data.encoding import NewLevelWarning
from hornbeam._data.headers import select
from hornbeam._data.labels import respelled
from hornbeam._data.repeats import find_repeats
from hornbeam._data.table import as_given, as_table, labels_of
from hornbeam._tasks.classification import Classification
from hornbeam._tasks.folds import Folds, folds_of_copies, read_folds, splitter_folds
from hornbeam._tasks.predictions import Predictions
from hornbeam._tasks.regression import Regression
from hornbeam._tasks.scoring import Metric, read_metric
from hornbeam._tasks.task import Choices, Task
from hornbeam._tasks.training import unless_equal
from hornbeam.baseline import LogisticBaseline
from hornbeam.selection._readings import read_text_columns, with_readings


@dataclass(frozen=True)
class Sample:
    """A table without the columns that served as y, weights or groups."""

    X: Any
    labels: pd.Series[Any]
    y: Array
    """In the task's encoding."""
    task: Task
    weights: Floats | None
    groups: Array | None
    positive: Any = None
    """The positive class for a model that names none."""
    given_labels: pd.Series[Any] | None = None
    """Before their spellings were merged, so that a final fit can learn of those."""
    is_empty: Array | None = None
    """Which of the rows given were empty, and so are not among these."""
    readings: pd.DataFrame | None = None
    """The text columns as hornbeam reads them in the whole table; set by `split`."""

    @classmethod
    def read(
        cls, X: Any, y: Any, sample_weight: Any, groups: Any, task: Task | type[Task]
    ) -> Sample:
        """Training rows get a type of task to learn, and test rows the task that was learned."""
        arguments = Arguments.read(X, y, sample_weight, groups)
        given = arguments.without_empty_rows()
        labels = given.y_series
        if isinstance(task, Task):
            target = task.encode("The test y", labels)
        else:
            task, target = task.learn(labels)
        return cls(
            as_given(given.features),
            respelled(labels, task.spellings),
            target,
            task,
            None if sample_weight is None else given.weights,
            given.groups,
            given_labels=labels,
            is_empty=arguments.is_empty,
        )

    def split(self, cv: Any, seed: int, models: list[Any]) -> tuple[Sample, Folds]:
        """The rows to hold out from, which for a table of counts are its cases, and their folds."""
        sample, groups, stratified = self, self.groups, self.task.is_stratified
        if any(map(_is_ours, models)):
            sample = replace(self, readings=read_text_columns(self.X))
        if self.is_empty is not None and isinstance(cv, Iterable):
            rows = np.arange(len(self.is_empty))
            return sample, splitter_folds(cv, rows, stratified, None, ~self.is_empty)
        if checks.is_integer(cv) and groups is not None:
            groups = pd.factorize(groups)[0]
        elif checks.is_integer(cv):
            weights = None if self.weights is None else unless_equal(self.weights)
            repeats = find_repeats(self._cells(models), self.y, weights, None, 1)
            if repeats.copies is not None:
                return sample, folds_of_copies(cv, self.y, stratified, repeats.copies, seed)
            if repeats.cases is not None and weights is not None:
                rows = np.repeat(np.arange(len(self.y)), repeats.cases)
                sample = replace(sample.take(rows), weights=weights[rows] / repeats.cases[rows])
        return sample, read_folds(cv, sample.y, stratified, groups, seed)

    def _cells(self, models: Iterable[Any]) -> Cells:
        """The columns that some model uses, as numbers that are equal where the cells are."""
        table, wanted = as_table(self.X), [getattr(model, "features", None) for model in models]
        positions = list(range(table.shape[1]))
        if all(features is not None for features in wanted):
            labels = labels_of(table)
            used = (select("features", features, labels, len(positions)) for features in wanted)
            positions = sorted(set[int]().union(*used))
        return cells_of(table, positions, [], lambda _, column: _codes(column))

    def take(self, rows: Array) -> Sample:
        return replace(
            self,
            X=self.X.iloc[rows] if isinstance(self.X, pd.DataFrame) else self.X[rows],
            labels=self.labels.iloc[rows],
            y=self.y[rows],
            weights=None if self.weights is None else self.weights[rows],
            groups=None if self.groups is None else self.groups[rows],
            given_labels=None,
            readings=None if self.readings is None else self.readings.iloc[rows],
        )

    def _table_for(self, model: Any) -> Any:
        if self.readings is None or not _is_ours(model):
            return self.X
        return with_readings(self.X, self.readings, model.categorical_features)

    def fit(self, model: Any, bags_groups: bool = False) -> Any:
        """Groups reach a model only if it holds rows out itself, or is to bag them."""
        options: dict[str, Any] = {}
        if self.weights is not None:
            step = f"{model.steps[-1][0]}__" if isinstance(model, Pipeline) else ""
            options[f"{step}sample_weight"] = self.weights
        splits_rows = isinstance(model, Model) and model._splits_rows
        if self.groups is not None and (bags_groups or splits_rows):
            options["groups"] = self.groups
        as_given = self.given_labels is not None and _is_ours(model)
        labels = self.given_labels if as_given else self.labels
        return model.fit(self._table_for(model), labels, **options)

    def predictions(self, model: Any, **options: Any) -> Predictions:
        """Those of a fitted model, to be scored under its own costs and positive class."""
        with expecting_new_levels():
            answer = self.task.ask(model, self._table_for(model), **options)
        positive = self.positive if (named := _positive_of(model)) is None else named
        task = self.task.under(
            Choices(costs=getattr(_last_step(model), "costs", None), positive=positive)
        )
        return Predictions(task, self.y, self.weights, *answer, X=self.X, model=model)


def expecting_new_levels() -> AbstractContextManager[Any]:
    """Folds are bound to meet levels that their training rows lack."""
    return warnings.catch_warnings(action="ignore", category=NewLevelWarning)


def measured(metrics: Mapping[str, Metric], predictions: Predictions) -> dict[str, float]:
    with expecting_new_levels():
        return {name: metric.measure(predictions) for name, metric in metrics.items()}


def _is_ours(model: Any) -> bool:
    return isinstance(model, Model | LogisticBaseline)


def _codes(column: pd.Series[Any]) -> Floats:
    # A pipeline may take cells that cannot be hashed, such as lists.
    codes, _ = pd.factorize(column.map(repr) if column.dtype == object else column)
    return codes.astype(float)


def _last_step(model: Any) -> Any:
    return model[-1] if isinstance(model, Pipeline) else model


def _positive_of(model: Any) -> Any:
    """Some of scikit-learn's regressors have a setting of this name, with another meaning."""
    return getattr(_last_step(model), "positive", None) if is_classifier(model) else None


def common_positive(models: Iterable[Any]) -> Any:
    named = {label for label in map(_positive_of, models) if label is not None}
    if len(named) > 1:
        raise ValueError(f"The models name different classes as positive: {listing(named)}.")
    return next(iter(named), None)


def task_type_of(model: Any) -> type[Task]:
    if isinstance(model, Model):
        return model._task_type
    return Classification if is_classifier(model) else Regression


def common_task_type(models: Mapping[Any, Any]) -> type[Task]:
    if not isinstance(models, Mapping) or not models:
        raise TypeError("models must be a dict of estimators by name, with at least one.")
    if len(types := set(map(task_type_of, models.values()))) > 1:
        raise ValueError("models mixes classifiers and regressors.")
    return types.pop()


def read_metrics(scoring: Any, task: Task) -> dict[str, Metric]:
    """One metric, a list of them, or a dict by name."""
    if scoring is None:
        scoring = task.default_metrics
    if isinstance(scoring, Mapping):
        metrics = {name: read_metric(item) for name, item in scoring.items()}
    else:
        items = [scoring] if isinstance(scoring, str) or callable(scoring) else scoring
        metrics = {metric.name: metric for metric in map(read_metric, items)}
    if not metrics:
        raise ValueError("scoring must name at least one metric.")
    return metrics


def seeded(model: Any, seed: int) -> Any:
    """An unfitted copy, whose every unset seed is `seed`."""
    copy = clone(model)
    unset = [name for name, value in copy.get_params().items() if is_seed(name) and value is None]
    return copy.set_params(**dict.fromkeys(unset, seed % 2**32))


def is_seed(setting: str) -> bool:
    return setting.rpartition("__")[2] == "random_state"
