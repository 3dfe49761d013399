"""Permutation importance on any labelled rows. The core shuffles and predicts."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from hornbeam import _native
from hornbeam._core.types import Array, Floats, Shuffles
from hornbeam._data.table import as_given, with_rows_moved
from hornbeam._explain.estimate import Estimate
from hornbeam._explain.feature_groups import FeatureGroups
from hornbeam._fitted.predictor import Predictor
from hornbeam._tasks.predictions import Predictions
from hornbeam._tasks.scoring import Metric
from hornbeam._tasks.training import TrainingSet


def permutation(
    predictor: Predictor,
    data: TrainingSet,
    groups: FeatureGroups,
    *,
    metric: Metric,
    n_repeats: int,
    seed: int,
    model: Any,
) -> Estimate:
    """How much worse the metric gets. `model` is the estimator, for a user's scorer."""
    fitted, members = predictor.fitted, groups.members.tocsc()
    used = np.unique(groups.members[fitted.native.used_features].indices).tolist()

    def measure(outputs: Floats, features: list[int], order: Array) -> float:
        predictions = Predictions.of(outputs, data, fitted.decision)
        if data.table is not None:
            positions = fitted.schema.locate(data.table, "the model")
            moved = with_rows_moved(data.table, [positions[f] for f in features], order)
            predictions = replace(predictions, X=as_given(moved), model=model)
        return metric.measure(predictions)

    shuffles: Shuffles = {
        "groups": [members.indices[slice(*members.indptr[g : g + 2])].tolist() for g in used],
        "n_repeats": n_repeats,
        "seed": seed,
        "decision": fitted.decision,
        "metric": metric.in_core(data.task) or measure,
    }
    scores = _native.permutation_scores(fitted.native, data.dataset, shuffles, predictor.n_jobs)
    rises = (scores[1:] - scores[0]) * (-1 if metric.higher_is_better else 1)
    entries = rises, used * n_repeats, np.arange(n_repeats + 1) * len(used)
    return Estimate.of(csr_array(entries, shape=(n_repeats, len(groups.names))))
