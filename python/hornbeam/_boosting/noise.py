"""A small second booster that predicts the size of the first one's residuals."""

from dataclasses import replace
from typing import Any

import numpy as np

from hornbeam import _native
from hornbeam._boosting.rounds import Trainer, held_out_outputs
from hornbeam._data.cells import with_columns
from hornbeam._data.training import TrainingSet
from hornbeam._intervals import scale_floor
from hornbeam._types import Cells, Floats

_MAX_ROWS = 4000
_MAX_ROUNDS = 30


def calibrate(
    data: TrainingSet, predictions: Floats, seed: int, n_jobs: int | None
) -> dict[str, Any]:
    """What `scales` and an interval need, from held-out `predictions`, NaN where there are none.

    The residuals are divided by scales from the half of the rows that did not hold them.
    """
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(np.isfinite(predictions)))[
        :_MAX_ROWS
    ]
    sizes = np.abs(data.y - predictions)[rows]
    if len(rows) < 2:
        return {}
    unit = float(sizes.mean()) or 1.0
    # The prediction itself is the best clue to the noise, so it joins the features.
    schema = replace(data.schema, positions=[*data.schema.positions, data.schema.n_columns])
    extended = with_columns(data.cells, {data.n_features: predictions})
    sample = replace(data, schema=schema, cells=extended, offsets=None).take(rows)
    sample = replace(sample, y=sizes / unit, sample_weights=np.ones(len(rows)))

    trainer = Trainer(lambda rows: _settings(rows, seed), None, None, 5, n_jobs, False)
    halves = np.array_split(np.arange(len(rows)), 2)
    folds = [(halves[0], halves[1]), (halves[1], halves[0])]
    trial = trainer.cross_validate(sample, folds, _MAX_ROUNDS)
    held_out = held_out_outputs(trial, halves[::-1], sample)[:, 0]
    final = trainer.fit(sample, trial.n_rounds)
    floor = scale_floor(held_out)
    model = final.runs[0].model(final.n_rounds).to_bytes("", True)
    return {"noise_model": model, "noise_floor": floor, "ratios": sizes / (held_out + floor)}


def scales(
    records: dict[str, Any], cells: Cells, predictions: Floats, n_jobs: int | None
) -> Floats:
    model = _native.Model.from_bytes(records["noise_model"])[0]
    query = (with_columns(cells, {len(model.kinds) - 1: predictions}), 0, model.n_trees, n_jobs)
    return _native.boosted(model, query, None, True)[:, 0] + float(records["noise_floor"])


def _settings(sample: TrainingSet, seed: int) -> dict[str, Any]:
    return {
        "loss": {"tweedie": 1.5},
        "shares_trees": False,
        "learning_rate": 0.2,
        "size": {"max_depth": 3, "max_leaf_nodes": None},
        "rules": {
            "min_samples_split": 2,
            "min_samples_leaf": 1,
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
