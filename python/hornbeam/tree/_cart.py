"""The settings and the fit that single trees, bagged ensembles and AdaBoost share."""

from typing import Any, Protocol

from hornbeam import _native
from hornbeam._base.model import Model
from hornbeam._core import checks
from hornbeam._core.progress import progress_bar
from hornbeam._core.types import ForestJob, Sampling
from hornbeam._tasks.training import TrainingSet

MIN_WEIGHT_FRACTION_LEAF = "The share of all weight that a leaf needs."


class CartModel(Protocol):
    """An estimator whose trees split by a criterion."""

    criterion: str
    min_weight_fraction_leaf: float
    max_depth: int | None
    max_bins: int | None

    def _size_limits(self, max_depth: Any) -> dict[str, int | None]: ...
    def _row_limits(self, data: TrainingSet) -> dict[str, int]: ...


def forest_settings(model: CartModel, data: TrainingSet, kind: dict[str, Any]) -> dict[str, Any]:
    """The core's `ForestSettings`, for unpruned trees that predict their likeliest class."""
    criteria = data.task.criteria
    criterion = criteria[checks.choice("criterion", model.criterion, list(criteria))]
    fraction = checks.number("min_weight_fraction_leaf", model.min_weight_fraction_leaf, 0, 0.5)
    return {
        "kind": kind,
        "task": {
            "criterion": criterion.core_name,
            "voting": "soft",
            "member_decision": "likeliest",
            "decision": "likeliest",
        },
        "size": model._size_limits(model.max_depth),
        "rules": {
            "rows": model._row_limits(data),
            "min_weight_fraction_leaf": fraction,
            "max_bins": checks.limit("max_bins", model.max_bins, 2),
            "random_splits": False,
            "draws_once": False,
            "discount_levels": False,
        },
        "cp": None,
    }


def forest_job(
    data: TrainingSet, settings: dict[str, Any], sampling: Sampling | None = None, n_trees: int = 1
) -> ForestJob:
    return {
        "kinds": data.schema.kinds(),
        "targets": data.targets,
        "oob_weights": None if sampling is None else data.scoring_weights,
        "settings": settings,
        "sampling": sampling,
        "shortens_thresholds": False,
        "first_tree": 0,
        "n_trees": n_trees,
    }


def grow(
    model: Model, data: TrainingSet, job: ForestJob, earlier: _native.Model | None = None
) -> _native.Model:
    """Runs a job on the model's threads, with its progress bar."""
    n_jobs = checks.n_jobs(model.n_jobs)
    with progress_bar(model.progress, job["n_trees"], "tree") as report:
        return _native.fit_forest(data.cells, job, earlier, n_jobs, report)
