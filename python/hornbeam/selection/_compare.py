"""Several models on the same rows."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd
from sklearn.base import clone

from hornbeam._core import checks
from hornbeam._core.types import Array
from hornbeam._tasks.scoring import Metric
from hornbeam.selection._jobs import run_jobs
from hornbeam.selection._trial import (
    Sample,
    common_positive,
    common_task_type,
    measured,
    read_metrics,
    seeded,
)


def compare(
    models: Mapping[Hashable, Any],
    X: Any,
    y: Any,
    *,
    cv: Any = None,
    test: Any = None,
    scoring: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    random_state: Any = 0,
    client: Any = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """A row for each of any scikit-learn estimators, and a column for each metric.

    All are fitted afresh, on the same folds (10 by default) or on all of `X` for one `test` set.
    That is a pair (X, y), or a table with the columns that `y` and `sample_weight` name. With
    folds, each metric has its standard error beside it. `random_state` seeds the folds and any
    model without a seed. A Dask `client` spreads the fits over its cluster.

    Metrics of one class, such as "recall", are all of the `positive` that some model names.
    """
    if cv is not None and test is not None:
        raise ValueError("cv and test are two ways to compare; give only one of them.")
    task_type, seed = common_task_type(models), checks.seed(random_state)
    positive = common_positive(models.values())
    sample = replace(Sample.read(X, y, sample_weight, groups, task_type), positive=positive)
    metrics = read_metrics(scoring, sample.task)
    copies = [seeded(model, seed) for model in models.values()]
    index = pd.Index(list(models), name="model", tupleize_cols=False)

    if test is not None:
        if not (isinstance(test, tuple | list) or isinstance(y, str)):
            raise TypeError("test must be a pair (X_test, y_test), unless y names a column.")
        X_test, y_test = test if isinstance(test, tuple | list) else (test, y)
        names = [name if isinstance(name, str) else None for name in (sample_weight, groups)]
        held_out = Sample.read(X_test, y_test, names[0], names[1], sample.task)
        held_out = replace(held_out, positive=positive)
        jobs = [(model, metrics) for model in copies]
        return pd.DataFrame(
            run_jobs(_on_test, (sample, held_out), jobs, client, progress), index=index
        )

    sample, folds = sample.split(10 if cv is None else cv, seed, copies)
    tasks = [(model, metrics, fold) for model in copies for fold in folds]
    scores = pd.DataFrame(run_jobs(_on_fold, sample, tasks, client, progress))
    by_model = scores.groupby(scores.index // len(folds))
    table = by_model.mean().join(by_model.sem().add_suffix("_std_error")).set_axis(index)
    return table[[f"{name}{suffix}" for name in metrics for suffix in ("", "_std_error")]]


def _on_test(
    samples: tuple[Sample, Sample], model: Any, metrics: dict[str, Metric]
) -> dict[str, float]:
    return measured(metrics, samples[1].predictions(samples[0].fit(clone(model))))


def _on_fold(
    sample: Sample, model: Any, metrics: dict[str, Metric], fold: tuple[Array, Array]
) -> dict[str, float]:
    return _on_test((sample.take(fold[0]), sample.take(fold[1])), model, metrics)
