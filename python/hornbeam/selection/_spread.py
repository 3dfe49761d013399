"""How much a model's predictions depend on its seed."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from hornbeam._core import checks
from hornbeam._core.types import Floats
from hornbeam._data.table import Table, as_table
from hornbeam._fitted.summary import Summary
from hornbeam._tasks.task import Choices
from hornbeam.selection._jobs import run_jobs
from hornbeam.selection._trial import Sample, common_positive, common_task_type, is_seed


@dataclass(frozen=True, eq=False, repr=False)
class Spread:
    """What `prediction_spread` found."""

    predictions: pd.DataFrame
    """A row for each `model`, `repeat` and `row`, with its `prediction`."""
    mean: pd.DataFrame
    """Rows × models."""
    std: pd.DataFrame
    """Rows × models: the standard deviation over the repeats."""
    label: Any = None
    """For classifiers, the class whose probability these are."""

    def __repr__(self) -> str:
        return str(self._summary())

    def _repr_html_(self) -> str:
        return self._summary()._repr_html_()

    def _summary(self) -> Summary:
        facts = {"Repeats": str(self.predictions["repeat"].nunique())}
        if self.label is not None:
            facts["Probability of"] = str(self.label)
        return Summary("Prediction spread", facts, {"Standard deviation by row": self.std})


def prediction_spread(
    models: Mapping[Hashable, Any],
    X: Any,
    y: Any,
    X_new: Any,
    *,
    repeats: int = 300,
    label: Any = None,
    random_state: Any = 0,
    client: Any = None,
    progress: bool | None = None,
) -> Spread:
    """Refit each model on the same rows under `repeats` new seeds, and predict `X_new` each time.

    A classifier's prediction is the probability of `label`, by default the positive class.
    """
    sample = Sample.read(X, y, None, None, common_task_type(models))
    task = sample.task.under(Choices(positive=common_positive(models.values())))
    column = task.shown_output(label, "The predicted probability")
    new = as_table(X_new)
    if isinstance(new, pd.DataFrame) and isinstance(sample.X, pd.DataFrame):
        is_named = sample.labels.name not in sample.X.columns
        new = new.drop(columns=[sample.labels.name] * is_named, errors="ignore")
    repeats = checks.integer("repeats", repeats, 2, 10**6)
    seeds = np.random.default_rng(checks.seed(random_state)).choice(2**31, repeats, replace=False)
    jobs = [(model, int(seed), column) for model in models.values() for seed in seeds]
    values = np.reshape(
        run_jobs(_predict, (sample, new), jobs, client, progress), (len(models), repeats, -1)
    )

    names = pd.Index(list(models), name="model", tupleize_cols=False)
    rows = new.index if isinstance(new, pd.DataFrame) else pd.RangeIndex(len(new))
    index = pd.MultiIndex.from_product(
        [names, range(repeats), rows.to_flat_index()], names=["model", "repeat", "row"]
    )
    return Spread(
        pd.Series(values.ravel(), index, name="prediction").reset_index(),
        pd.DataFrame(values.mean(axis=1).T, rows, names),
        pd.DataFrame(values.std(axis=1, ddof=1).T, rows, names),
        task.output_label(column),
    )


def _predict(data: tuple[Sample, Table], model: Any, seed: int, column: int) -> Floats:
    sample, new = data
    copy = clone(model)
    fitted = sample.fit(copy.set_params(**dict.fromkeys(filter(is_seed, copy.get_params()), seed)))
    return np.ravel(
        fitted.predict_proba(new)[:, column]
        if sample.task.has_probabilities
        else fitted.predict(new)
    )
