"""A booster's intervals: a small second booster predicts the size of its held-out residuals."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from hornbeam import _native
from hornbeam._core.files import native_bytes, native_model
from hornbeam._core.types import Array, Cells, Floats, Rows
from hornbeam._data.cells import Columns, with_columns
from hornbeam._data.schema import Schema
from hornbeam._fitted.intervals import Residuals, least_bound, scale_floor, typical_weight
from hornbeam._tasks.dates import date_columns, last_dates
from hornbeam._tasks.training import TrainingSet
from hornbeam.boosting import _drift as drift
from hornbeam.boosting._losses import Loss
from hornbeam.boosting._rounds import Trainer
from hornbeam.boosting._selection import HeldOut

_MAX_ROWS = 4000
_MAX_ROUNDS = 30
_LOSS = Loss("tweedie", {"name": "tweedie", "parameter": 1.5})


def calibrate(
    booster: _native.Model,
    training: TrainingSet,
    tested: TrainingSet,
    held_out: HeldOut,
    seed: int,
    n_jobs: int | None,
) -> dict[str, Any]:
    """The records that `interval` needs, from the `held_out` predictions of the `tested` rows."""
    predictions = held_out.outputs[:, 0]
    rows, weights = _sample(tested, np.isfinite(predictions), seed)
    if len(rows) < 2:
        return {}
    records: dict[str, Any] = {}
    errors, replaced = (tested.y - predictions)[rows], {tested.n_features: predictions}
    if horizons := drift.horizons_of(training, tested, held_out.folds):
        feature, seconds = horizons.feature, horizons.seconds[rows]
        growth = drift.growth(booster, training, feature, (np.abs(errors), seconds), seed, n_jobs)
        errors *= growth.factor / (1 + growth.rate * seconds)
        records["growth"] = (feature, last_dates(training)[feature], growth.rate)
        # The errors of some past dates say nothing of which future ones will be hard, and the
        # prediction gives the date away.
        replaced = dict.fromkeys(
            [*date_columns(tested), tested.n_features], np.zeros(tested.n_rows)
        )

    extended = replace(
        tested, schema=_extended(tested.schema), cells=with_columns(tested.cells, replaced)
    )
    sizes = np.abs(errors) / (np.abs(errors).mean() or 1.0)
    sample = replace(extended.take(rows), y=sizes, sample_weights=np.ones(len(rows)), offsets=None)
    model, scales = _fit_sizes(sample, seed, n_jobs)

    floor = scale_floor(scales)
    least = min(least_bound(training.y), least_bound(tested.y))
    residuals = Residuals(errors / (scales + floor), weights, typical_weight(weights), floor, least)
    # A series that has drifted one way may go on to drift the other.
    residuals = residuals.mirrored() if horizons else residuals
    return records | {"noise_model": native_bytes(model), "residuals": vars(residuals)}


def interval(
    records: dict[str, Any], cells: Cells, predictions: Floats, coverage: Any, n_jobs: int | None
) -> Floats:
    model = native_model(records["noise_model"])
    rows = Rows(with_columns(cells, {len(model.kinds) - 1: predictions}))
    scales = _native.predict(model, rows, model.n_trees, n_jobs)[:, 0]
    growth = np.ones(len(predictions))
    if "growth" in records:
        feature, last_date, rate = records["growth"]
        growth += rate * np.fmax(Columns(cells)[feature] - last_date, 0)
    return Residuals(**records["residuals"]).interval(predictions, scales, coverage, growth)


def _extended(schema: Schema) -> Schema:
    """The schema of the noise model, which has the prediction as a last feature, since that is the
    best clue to the noise. Each factor gains a level for the values that the booster never saw."""
    encodings = {
        feature: coding.with_levels((*coding.levels, math.nan))
        if coding.kind == "factor"
        else coding
        for feature, coding in schema.encodings.items()
    }
    return replace(schema, positions=[*schema.positions, schema.n_columns], encodings=encodings)


def _sample(data: TrainingSet, is_held_out: Array, seed: int) -> tuple[Array, Floats]:
    """Some held-out rows in a random order, with their weights. One stands for all its copies."""
    rng, rows = np.random.default_rng(seed), np.flatnonzero(is_held_out)
    weights = np.array(data.sample_weights)
    if (copies := data.repeats.copies) is not None:
        # Rows that stay together may still differ in y, as shares of one case do.
        sets = pd.factorize(copies.astype(np.int64) * data.n_rows + pd.factorize(data.y)[0])[0]
        weights = np.bincount(sets, weights)[sets]
        rows = rows[np.unique(sets[rows], return_index=True)[1]]
    rows = rng.permutation(rows)[:_MAX_ROWS]
    if data.groups is not None:
        # The sample is later cut in halves that predict each other, so a group's rows are kept side
        # by side.
        rows = rows[np.argsort(rng.permutation(data.n_rows)[data.groups[rows]], kind="stable")]
    return rows, weights[rows]


def _fit_sizes(sample: TrainingSet, seed: int, n_jobs: int | None) -> tuple[_native.Model, Floats]:
    """The model, and each row's size as predicted from the other half of the rows."""
    trainer = Trainer(
        settings_for=partial(_settings, seed=seed), loss=_LOSS, patience=5, n_jobs=n_jobs
    )
    first, second = np.array_split(np.arange(sample.n_rows), 2)
    trial = trainer.cross_validate(sample, [(first, second), (second, first)], _MAX_ROUNDS)
    scales = trial.held_out_outputs([second, first], sample)[:, 0]
    return trainer.fit(sample, trial.n_rounds).model(), scales


def _settings(sample: TrainingSet, seed: int) -> dict[str, Any]:
    return {
        "shares_trees": False,
        "learning_rate": 0.2,
        "size": {"max_depth": 3, "max_leaf_nodes": None},
        "rules": {
            "rows": {"min_samples_split": 2, "min_samples_leaf": 1},
            "min_child_weight": 10.0,
            "min_split_gain": 0.0,
            "penalty": {"l1": 0.0, "l2": 10.0},
            "features_per_split": sample.n_features,
            "max_thresholds": None,
            "monotone": [],
            "interactions": [],
        },
        "max_bins": 32,
        "subsample": 1.0,
        "features_per_tree": sample.n_features,
        "seed": seed,
        "decision": "likeliest",
    }
