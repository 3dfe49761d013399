"""The fit that single trees and bagged ensembles share: trees whose opinions are averaged."""

from dataclasses import dataclass
from typing import Any

from hornbeam import _checks, _native
from hornbeam._data.training import TrainingSet
from hornbeam._docs import setting
from hornbeam._model import Model
from hornbeam._progress import progress_bar
from hornbeam._types import Floats, Job, Sampling

CLASS_CRITERION = "'gini', or 'entropy' and its other name 'log_loss'."
NUMBER_CRITERION = "'squared_error'."


@dataclass(repr=False, eq=False)
class AveragingModel(Model):
    criterion: str = setting("squared_error", NUMBER_CRITERION)
    min_weight_fraction_leaf: float = setting(0.0, "The share of all weight that a leaf needs.")

    def _settings(self, data: TrainingSet) -> dict[str, Any]:
        """The core's settings for a single tree that predicts its likeliest class."""
        criteria = ("squared_error",) if data.classes is None else ("gini", "entropy", "log_loss")
        criterion = _checks.choice("criterion", self.criterion, criteria)

        return {
            "size": self._size_limits(self.max_depth),
            "rules": self._row_limits(data)
            | {
                "impurity": "entropy" if criterion in ("entropy", "log_loss") else "gini",
                "min_weight_fraction_leaf": _checks.number(
                    "min_weight_fraction_leaf", self.min_weight_fraction_leaf, 0, 0.5
                ),
                "max_bins": _checks.limit("max_bins", self.max_bins, 2),
                "random_splits": False,
                "draws_once": False,
                "discount_levels": False,
            },
            "cp": None,
            "ensemble": None,
            "voting": "soft",
            "member_decision": "likeliest",
            "decision": "likeliest",
        }

    def _grow(
        self,
        data: TrainingSet,
        settings: dict[str, Any],
        sampling: Sampling | None = None,
        n_trees: int = 1,
        earlier: _native.Model | None = None,
        shortens_thresholds: bool = False,
    ) -> _native.Model:
        job, n_jobs = job_for(data, settings, sampling, n_trees), _checks.n_jobs(self.n_jobs)
        job["shortens_thresholds"] = shortens_thresholds
        with progress_bar(self.progress, n_trees, "tree") as report:
            return _native.fit_forest(data.cells, job, earlier, n_jobs, report)

    def _from_sums(self, sums: Floats, offsets: Floats | None, n_trees: int) -> Floats:
        if n_trees > 1:
            sums /= n_trees
        return sums


def job_for(
    data: TrainingSet, settings: dict[str, Any], sampling: Sampling | None, n_trees: int
) -> Job:
    return {
        "kinds": data.schema.kinds(),
        "target": data.target,
        "oob_weights": None if sampling is None else data.scoring_weights,
        "settings": settings,
        "sampling": sampling,
        "shortens_thresholds": False,
        "first_tree": 0,
        "n_trees": n_trees,
    }
