"""The fit that single trees and bagged ensembles share: trees whose opinions are averaged."""

import math
from dataclasses import dataclass
from typing import Any

from hornbeam import _checks
from hornbeam._data.training import TrainingSet
from hornbeam._docs import setting
from hornbeam._fitted import Fitted
from hornbeam._model import Model
from hornbeam._native import Forest
from hornbeam._progress import progress_bar
from hornbeam._types import Floats, Job, Query, Sampling

CLASS_CRITERION = "'gini' or 'entropy'."
NUMBER_CRITERION = "'squared_error'."


@dataclass(repr=False, eq=False)
class AveragingModel(Model):
    criterion: str = setting("squared_error", NUMBER_CRITERION)
    min_weight_fraction_leaf: float = setting(0.0, "The share of all weight that a leaf needs.")

    def _settings(self, data: TrainingSet) -> dict[str, Any]:
        """The core's settings for a single tree that predicts its likeliest class."""
        criteria = ("squared_error",) if data.classes is None else ("gini", "entropy")
        criterion = _checks.choice("criterion", self.criterion, criteria)

        def rows(name: str, low: int) -> int:
            return _checks.count_or_share(name, getattr(self, name), data.n_rows, math.ceil, low)

        return {
            "size": {
                "max_depth": _checks.limit("max_depth", self.max_depth, 0),
                "max_leaf_nodes": _checks.limit("max_leaf_nodes", self.max_leaf_nodes, 1),
            },
            "rules": {
                "impurity": "entropy" if criterion == "entropy" else "gini",
                "min_samples_split": rows("min_samples_split", 2),
                "min_samples_leaf": rows("min_samples_leaf", 1),
                "min_weight_fraction_leaf": _checks.number(
                    "min_weight_fraction_leaf", self.min_weight_fraction_leaf, 0, 0.5
                ),
                "max_bins": _checks.limit("max_bins", self.max_bins, 2),
                "random_splits": False,
                "discount_levels": False,
            },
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
        earlier: Forest | None = None,
    ) -> None:
        job: Job = {
            "kinds": data.schema.kinds(),
            "labels": data.y if data.classes is None else (data.y, len(data.classes)),
            "weights": data.weights,
            "settings": settings,
            "sampling": sampling,
            "n_trees": n_trees,
        }
        n_jobs = _checks.n_jobs(self.n_jobs)
        with progress_bar(self.progress, n_trees, "tree") as report:
            native = Forest.fit(data.cells, job, earlier, n_jobs, report)
        self._state = Fitted(native, data.schema, data.classes, data.dropped)

    def _outputs(self, query: Query) -> Floats:
        _, start, stop, _ = query
        sums = self._fitted.native.sums(query)
        sums /= stop - start
        return sums
