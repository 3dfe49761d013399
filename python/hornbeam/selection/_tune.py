"""A grid search that grows each tree only once."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from hornbeam._base.model import Model
from hornbeam._core import checks
from hornbeam._core.types import Array
from hornbeam._ensemble import Ensemble
from hornbeam._fitted.summary import Summary
from hornbeam._tasks.predictions import Predictions
from hornbeam._tasks.scoring import Metric
from hornbeam.forest._bagged import Bagged
from hornbeam.selection._jobs import run_jobs
from hornbeam.selection._trial import Sample, measured, read_metrics, seeded, task_type_of


@dataclass(frozen=True, eq=False)
class Tuning:
    """What `tune` found."""

    results: pd.DataFrame = field(repr=False)
    """A row for each candidate and metric: the settings, `metric`, `mean`, `std_error` and `n`."""
    metric: str
    """The metric that chose the best candidate."""
    best_params: dict[str, Any]
    best_score: float
    best_estimator: Any = field(repr=False)
    """That candidate, fitted on all rows."""

    def _repr_html_(self) -> str:
        facts = {
            "Best settings": str(self.best_params),
            f"Best {self.metric}": f"{self.best_score:.4g}",
        }
        return Summary("Tuning", facts, {"Results": self.results})._repr_html_()


@dataclass
class _SharedFit:
    """Candidates that differ only in `cp` and `n_estimators`, and so share one fit."""

    model: Any
    variants: dict[int, dict[str, Any]]
    """By the candidate's place in the grid."""


def tune(
    model: Any,
    grid: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = 10,
    scoring: Any = None,
    refit: str | None = None,
    groups: Any = None,
    sample_weight: Any = None,
    random_state: Any = 0,
    client: Any = None,
    progress: bool | None = None,
) -> Tuning:
    """Score every combination in `grid`, a dict of lists, and fit the best on all rows.

    `cv` gives the folds, or is "oob" for a bagged model's out-of-bag predictions. `scoring` is a
    metric, a list or a dict of them; `refit` names the one that decides, by default the first.
    Of equal candidates the first wins. `random_state` seeds the folds, and the model if it has no
    seed. A Dask `client` spreads the fits over its cluster.
    """
    seed, uses_oob = checks.seed(random_state), isinstance(cv, str) and cv == "oob"
    if uses_oob and not isinstance(model, Bagged):
        raise ValueError("cv='oob' needs a bagged model or a forest; use folds for this one.")
    model = seeded(model, seed)
    sample = Sample.read(X, y, sample_weight, groups, task_type_of(model))
    metrics = read_metrics(scoring, sample.task)
    deciding = (
        next(iter(metrics)) if refit is None else checks.choice("refit", refit, list(metrics))
    )
    candidates = _candidates(grid)

    # A user's scorer asks the model itself, so that must not have more trees than its candidate.
    asks_model = not uses_oob and any(metric.is_users_scorer for metric in metrics.values())
    fits = _shared_fits(model, candidates, ("cp",) if asks_model else ("cp", "n_estimators"))
    models = [fit.model for fit in fits]
    held_from, folds = (sample, [None]) if uses_oob else sample.split(cv, seed, models)
    jobs = [(fit, metrics, fold) for fit in fits for fold in folds]
    summary = _mean_scores(run_jobs(_score, held_from, jobs, client, progress))
    means = summary.loc[summary["metric"] == deciding, "mean"].to_numpy()
    if np.isnan(means).all():
        raise ValueError(f"{deciding} is undefined for every candidate; use another metric.")
    best = int(np.nanargmax(means if metrics[deciding].higher_is_better else -means))

    chosen = [candidates[place] for place in summary.pop("place")]
    names = dict.fromkeys(name for candidate in candidates for name in candidate)
    settings = pd.DataFrame({name: _column([row.get(name) for row in chosen]) for name in names})
    fitted = sample.fit(clone(model).set_params(**candidates[best]), uses_oob)
    return Tuning(
        pd.concat([settings, summary], axis="columns"),
        deciding,
        candidates[best],
        float(means[best]),
        fitted,
    )


def _candidates(grid: Any) -> list[dict[str, Any]]:
    if isinstance(grid, Mapping):
        grid = {
            name: list(values) if isinstance(values, pd.Series | pd.Index) else values
            for name, values in grid.items()
        }
    return [{name: _plain(value) for name, value in row.items()} for row in ParameterGrid(grid)]


def _mean_scores(by_job: list[list[dict[str, Any]]]) -> pd.DataFrame:
    """Over the folds, for each candidate's `place` in the grid and each metric."""
    scores = pd.DataFrame([row for rows in by_job for row in rows])
    by_candidate = scores.groupby(["place", "metric"], sort=False)["score"]
    summary = by_candidate.agg(mean="mean", std_error="sem", n="count").reset_index()
    return summary.sort_values("place", kind="stable", ignore_index=True)


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _column(values: list[Any]) -> pd.Series[Any]:
    """None and counts stay as they are beside floats, since a setting tells them apart."""
    return pd.Series(values, dtype=object if len(set(map(type, values))) > 1 else None)


def _shared_fits(
    model: Any, candidates: list[dict[str, Any]], shareable: tuple[str, ...]
) -> list[_SharedFit]:
    fits: dict[str, _SharedFit] = {}
    for place, candidate in enumerate(candidates):
        own = clone(model).set_params(**candidate)
        variant = {n: v for n, v in candidate.items() if n in shareable and _can_share(own, n, v)}
        # Long values have shortened reprs, so anything but a scalar is told apart by identity.
        rest = {n: v if np.isscalar(v) else id(v) for n, v in candidate.items() if n not in variant}
        fit = fits.setdefault(repr((rest, sorted(variant))), _SharedFit(own, {}))
        fit.variants[place] = variant
    return list(fits.values())


def _can_share(model: Any, name: str, value: Any) -> bool:
    if name == "cp":
        return isinstance(model, Model) and checks.is_number(value)
    return isinstance(model, Ensemble) and checks.is_integer(value) and model._grows_in_order


def _score(
    sample: Sample, fit: _SharedFit, metrics: dict[str, Metric], fold: tuple[Array, Array] | None
) -> list[dict[str, Any]]:
    by_place = _by_oob(sample, fit) if fold is None else _by_fold(sample, fit, fold)
    return [
        {"place": place, "metric": name, "score": score}
        for place, predictions in by_place
        for name, score in measured(metrics, predictions).items()
    ]


def _largest(fit: _SharedFit) -> Any:
    """The model from which all of these candidates can be cut."""
    variants = list(fit.variants.values())
    picks = {"cp": min, "n_estimators": max}
    return clone(fit.model).set_params(**{n: picks[n](v[n] for v in variants) for n in variants[0]})


def _by_fold(
    sample: Sample, fit: _SharedFit, fold: tuple[Array, Array]
) -> Iterator[tuple[int, Predictions]]:
    whole, test = sample.take(fold[0]).fit(_largest(fit)), sample.take(fold[1])
    for place, variant in fit.variants.items():
        model = whole._pruned(variant["cp"], None) if "cp" in variant else whole
        options = {}
        if "n_estimators" in variant:
            options["n_estimators"] = min(variant["n_estimators"], whole._fitted.n_rounds)
        yield place, test.predictions(model, **options)


def _by_oob(sample: Sample, fit: _SharedFit) -> Iterator[tuple[int, Predictions]]:
    growing = _largest(fit).set_params(warm_start=True, oob_score=True)
    training = growing._read(sample.X, sample.labels, sample.weights)
    for place, variant in sorted(
        fit.variants.items(), key=lambda item: item[1].get("n_estimators", 0)
    ):
        growing.n_estimators = variant.get("n_estimators", growing.n_estimators)
        if not growing.__sklearn_is_fitted__() or growing._fitted.n_rounds < growing.n_estimators:
            sample.fit(growing, bags_groups=True)
        model = growing._pruned(variant["cp"], training) if "cp" in variant else growing
        yield place, model.oob_._with_rows(model.oob_._predictions(None), sample.X)
