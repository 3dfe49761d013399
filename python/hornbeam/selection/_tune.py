"""A grid search that grows each tree only once."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.model_selection import ParameterGrid

from hornbeam import _checks
from hornbeam._bagged import Bagged
from hornbeam._boosting.base import GradientBoosting
from hornbeam._ensemble import Ensemble
from hornbeam._model import Model
from hornbeam._scoring import Answers, Metric
from hornbeam._summary import Summary
from hornbeam._types import Array
from hornbeam.adaboost import AdaBoostClassifier
from hornbeam.selection._jobs import run_jobs
from hornbeam.selection._trial import Sample, measured, read_metrics, seeded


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
class _Family:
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
    seed, uses_oob = _checks.seed(random_state), isinstance(cv, str) and cv == "oob"
    if uses_oob and not isinstance(model, Bagged):
        raise ValueError("cv='oob' needs a bagged model or a forest; use folds for this one.")
    model = seeded(model, seed)
    sample = Sample.read(X, y, sample_weight, groups, is_classifier(model))
    metrics = read_metrics(scoring, is_classifier(model))
    deciding = (
        next(iter(metrics)) if refit is None else _checks.choice("refit", refit, list(metrics))
    )
    if isinstance(grid, Mapping):
        grid = {
            name: list(values) if isinstance(values, pd.Series | pd.Index) else values
            for name, values in grid.items()
        }
    candidates = [
        {name: _plain(value) for name, value in row.items()} for row in ParameterGrid(grid)
    ]

    # A user's scorer asks the model itself, so that must not have more trees than its candidate.
    asks_model = not uses_oob and any(metric.is_users_scorer for metric in metrics.values())
    families = _families(model, candidates, ("cp",) if asks_model else ("cp", "n_estimators"))
    models = [family.model for family in families]
    held_from, folds = (sample, [None]) if uses_oob else sample.split(cv, seed, models)
    jobs = [(family, metrics, fold) for family in families for fold in folds]
    scores = pd.DataFrame(
        [row for rows in run_jobs(_score, held_from, jobs, client, progress) for row in rows]
    )
    by_candidate = scores.groupby(["place", "metric"], sort=False)["score"]
    summary = by_candidate.agg(mean="mean", std_error="sem", n="count").reset_index()
    summary = summary.sort_values("place", kind="stable", ignore_index=True)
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


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _column(values: list[Any]) -> pd.Series[Any]:
    """None and counts stay as they are beside floats, since a setting tells them apart."""
    return pd.Series(values, dtype=object if len(set(map(type, values))) > 1 else None)


def _families(
    model: Any, candidates: list[dict[str, Any]], shareable: tuple[str, ...]
) -> list[_Family]:
    families: dict[str, _Family] = {}
    for place, candidate in enumerate(candidates):
        own = clone(model).set_params(**candidate)
        variant = {n: v for n, v in candidate.items() if n in shareable and _can_share(own, n, v)}
        # Long values have shortened reprs, so anything but a scalar is told apart by identity.
        rest = {n: v if np.isscalar(v) else id(v) for n, v in candidate.items() if n not in variant}
        family = families.setdefault(repr((rest, sorted(variant))), _Family(own, {}))
        family.variants[place] = variant
    return list(families.values())


def _can_share(model: Any, name: str, value: Any) -> bool:
    if name == "cp":
        return isinstance(model, Model) and _checks.is_number(value)
    # Rounds chosen by validation or by a diverging rate are not the first k of a longer fit.
    is_prefix = not (isinstance(model, GradientBoosting) and model._splits_rows) and not (
        isinstance(model, AdaBoostClassifier) and model.learning_rate > 2
    )
    return (
        name == "n_estimators"
        and isinstance(model, Ensemble)
        and _checks.is_integer(value)
        and is_prefix
    )


def _score(
    sample: Sample, family: _Family, metrics: dict[str, Metric], fold: tuple[Array, Array] | None
) -> list[dict[str, Any]]:
    judged = _by_oob(sample, family) if fold is None else _by_fold(sample, family, fold)
    return [
        {"place": place, "metric": name, "score": score}
        for place, answers in judged
        for name, score in measured(metrics, answers).items()
    ]


def _largest(family: _Family) -> Any:
    """The model from which all of the family can be cut."""
    variants = list(family.variants.values())
    picks = {"cp": min, "n_estimators": max}
    return clone(family.model).set_params(
        **{n: picks[n](v[n] for v in variants) for n in variants[0]}
    )


def _by_fold(
    sample: Sample, family: _Family, fold: tuple[Array, Array]
) -> Iterator[tuple[int, Answers]]:
    whole, test = sample.take(fold[0]).fit(_largest(family)), sample.take(fold[1])
    for place, variant in family.variants.items():
        model = whole
        if "cp" in variant:
            model = (
                whole._pruned(variant["cp"], None)
                if hasattr(whole, "_pruned")
                else whole.prune(variant["cp"])
            )
        options = {}
        if "n_estimators" in variant:
            options["n_estimators"] = min(variant["n_estimators"], whole._fitted.n_rounds)
        yield place, test.answers(model, **options)


def _by_oob(sample: Sample, family: _Family) -> Iterator[tuple[int, Answers]]:
    growing = _largest(family).set_params(warm_start=True, oob_score=True)
    training = growing._read(sample.X, sample.labels, sample.weights)
    for place, variant in sorted(
        family.variants.items(), key=lambda item: item[1].get("n_estimators", 0)
    ):
        growing.n_estimators = variant.get("n_estimators", growing.n_estimators)
        if not growing.__sklearn_is_fitted__() or growing._fitted.n_rounds < growing.n_estimators:
            sample.fit(growing, bags_groups=True)
        model = growing._pruned(variant["cp"], training) if "cp" in variant else growing
        yield place, model.oob_._with_rows(model.oob_._answers(None), sample.X)
