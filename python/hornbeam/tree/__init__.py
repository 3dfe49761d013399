"""Single decision trees."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from hornbeam import _native
from hornbeam._base.classifier import Classifier
from hornbeam._base.model import Model
from hornbeam._base.regressor import Regressor
from hornbeam._core import checks
from hornbeam._core.docs import documented, setting
from hornbeam._core.files import native_bytes, native_model
from hornbeam._core.types import Array
from hornbeam._fitted.fitted import Fitted, records_of_repeats
from hornbeam._fitted.learners import SingleTree
from hornbeam._fitted.nodes import Nodes
from hornbeam._fitted.rules import rules_text
from hornbeam._fitted.summary import Text
from hornbeam._tasks.classification import Classification
from hornbeam._tasks.folds import CV, folds_of
from hornbeam._tasks.regression import Regression
from hornbeam._tasks.training import TrainingSet
from hornbeam.tree import _pruning
from hornbeam.tree._cart import MIN_WEIGHT_FRACTION_LEAF, forest_job, forest_settings, grow

_DEFAULT_FOLDS = 10
_CP_ROWS_IN_SUMMARY = 20


@dataclass(repr=False, eq=False)
class DecisionTree(Model):
    criterion: str = setting(None, "Each task has its own.")
    min_weight_fraction_leaf: float = setting(0.0, MIN_WEIGHT_FRACTION_LEAF)
    cp: float | Literal["cv"] | None = setting(
        None,
        f"{_pruning.CP} 'cv' takes the smallest tree within one standard error of the least "
        "cross-validated error.",
    )
    cv: Any = setting(None, f"Adds errors to `cp_table_`; 10 folds if cp='cv'. {CV}")

    _learner_type = SingleTree

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the tree. Whole `groups` go in or out of a fold of `cv`.

        `y`, `sample_weight` and `groups` may name columns of `X`, which are then not features.
        """
        data = self._read(X, y, sample_weight, groups)
        settings = self._settings(data)
        cv = _DEFAULT_FOLDS if self._splits_rows and self.cv is None else self.cv
        if groups is not None and cv is None:
            raise ValueError("groups has no effect on a single tree without cv.")
        if self.random_state is not None and cv is None:
            checks.seed(self.random_state)

        job = forest_job(data, settings)
        job["shortens_thresholds"] = True
        records = {"has_short_thresholds": True}
        fitted = Fitted.of(grow(self, data, job), data, checks.n_jobs(self.n_jobs), records)
        self._state = fitted if cv is None else self._cross_validated(fitted, data, settings, cv)
        return self

    @property
    def cp_(self) -> float | None:
        """The cp that the tree was pruned at."""
        cp: float | None = self._fitted.forest_settings["cp"]
        return cp

    @property
    def cp_table_(self) -> pd.DataFrame:
        """The nested subtrees: the least `cp` that gives each, its `n_splits` and its `rel_error`.

        With `cv` it also has `cv_error` and `cv_std`. Errors are shares of the root's.
        """
        if "cp_table" in self._fitted.records:
            return pd.DataFrame(self._fitted.records["cp_table"])
        return _pruning.cp_table(self._fitted.native)

    def prune(self, cp: float) -> Self:
        """A copy that is pruned at `cp`, without a new fit. Infinity leaves the root alone."""
        # No split can gain more than the root's whole loss.
        cp, fitted = checks.number("cp", 1.0 if cp == math.inf else cp, low=0), self._fitted
        native, records = fitted.native, dict(fitted.records)
        if "unpruned" in fitted.row_records:
            native = native_model(fitted.row_records["unpruned"])
        if cp < (least := native.forest_settings["cp"] or 0):
            raise ValueError(f"The tree is already pruned at cp={least:g}; fit again for less.")
        if "cp_table" in records:
            n_rows = 1 + int((records["cp_table"]["cp"][:-1] > cp).sum())
            table = {name: column[:n_rows].copy() for name, column in records["cp_table"].items()}
            table["cp"][-1] = cp
            records["cp_table"] = table
        pruned = self._copy(cp=cp)
        row_records = {
            name: item for name, item in fitted.row_records.items() if name != "unpruned"
        }
        pruned._state = dataclasses.replace(
            fitted, native=self._prune(native, cp), records=records, row_records=row_records
        )
        return pruned

    def apply(self, X: Any) -> Array:
        """The node id of each row's leaf, as in `to_frame` and `to_text`."""
        predictor = self._predictor
        return predictor.leaves(predictor.rows(X))[:, 0]

    def get_n_leaves(self) -> int:
        return int(self._fitted.native.leaf_counts[0])

    def get_depth(self) -> int:
        return int(Nodes.of(self._fitted.native).depth.max())

    def to_text(self, max_depth: int | None = None) -> str:
        """The tree as rules, one line per node, down to `max_depth`."""
        return Text(rules_text(self._fitted, checks.limit("max_depth", max_depth, 0)))

    def _prune(self, native: _native.Model, cp: float) -> _native.Model:
        return _native.prune(native, cp, None, checks.n_jobs(self.n_jobs))

    def _pruned(self, cp: float, training: TrainingSet | None) -> Self:
        return self.prune(cp)

    @property
    def _splits_rows(self) -> bool:
        return isinstance(self.cp, str)

    def _settings(self, data: TrainingSet) -> dict[str, Any]:
        settings = forest_settings(self, data, {"name": "tree"})
        if self._splits_rows:
            checks.choice("cp", self.cp, ["cv"])
            settings["cp"] = 0.0
        elif self.cp is not None:
            settings["cp"] = checks.number("cp", self.cp, low=0)
        return settings

    def _cross_validated(
        self, fitted: Fitted, data: TrainingSet, settings: dict[str, Any], cv: Any
    ) -> Fitted:
        """The fit with errors in its cp table, and pruned by those if cp is "cv"."""
        n_jobs = checks.n_jobs(self.n_jobs)
        data = data.with_repeats(n_jobs) if checks.is_integer(cv) else data
        folds = folds_of(data, cv, checks.seed(self.random_state))
        # A fold is pruned on the whole table's scale, which may keep more than its own cp would.
        settings = settings | {"cp": (settings["cp"] or 0) / 4}
        table = _pruning.cross_validate(
            fitted.native,
            (data.split(train, test) for train, test in folds),
            lambda rows: grow(self, rows, forest_job(rows, settings)),
            data,
            n_jobs,
        )
        fitted.records.update(records_of_repeats(data))
        fitted.records["cp_table"] = {name: table[name].to_numpy() for name in table.columns}
        if not self._splits_rows:
            return fitted
        fitted.row_records["unpruned"] = native_bytes(fitted.native)
        native = self._prune(fitted.native, _pruning.one_standard_error_cp(table))
        return dataclasses.replace(fitted, native=native)

    def _training_errors(self, nodes: Nodes) -> dict[str, str]:
        """Those of the root and of the whole tree, for `summary`."""
        raise NotImplementedError

    def _describe(self) -> tuple[dict[str, str], dict[str, pd.DataFrame]]:
        nodes = Nodes.of(self._fitted.native)
        facts = {
            "Rows": str(nodes.count[0]),
            "Leaves": str(nodes.is_leaf.sum()),
            "Depth": str(nodes.depth.max()),
        } | self._training_errors(nodes)
        if self.cp_ is None and "cp_table" not in self._fitted.records:
            return facts, {}
        if self.cp_ is not None:
            facts["Pruned at cp"] = f"{self.cp_:.4g}"
        return facts, {"Complexity table": self.cp_table_.head(_CP_ROWS_IN_SUMMARY)}


@documented
@dataclass(repr=False, eq=False)
class DecisionTreeClassifier(Classifier, DecisionTree):
    """A classification tree, grown in full with exact splits unless limits are set."""

    criterion: str = setting("gini", Classification.describe_criteria())

    def _settings(self, data: TrainingSet) -> dict[str, Any]:
        settings, decision = super()._settings(data), self._read_decision(data)
        settings["task"] |= {"member_decision": decision, "decision": decision}
        return settings

    def _training_errors(self, nodes: Nodes) -> dict[str, str]:
        ids = np.r_[0, np.flatnonzero(nodes.is_leaf)]
        decided = nodes.decided(ids, self._task, self._task.decision)
        wrong, total = nodes.weight[ids] - nodes.values[ids, decided], nodes.weight[0]
        return {
            "Root error": f"{wrong[0] / total:.2%}",
            "Training error": f"{wrong[1:].sum() / total:.2%}",
        }


@documented
@dataclass(repr=False, eq=False)
class DecisionTreeRegressor(Regressor, DecisionTree):
    """A regression tree, grown in full with exact splits unless limits are set."""

    criterion: str = setting("squared_error", Regression.describe_criteria())

    def _training_errors(self, nodes: Nodes) -> dict[str, str]:
        criterion, total = self._fitted.forest_settings["task"]["criterion"], nodes.weight[0]
        name = "MSE" if criterion == "squared_error" else "mean deviance"
        return {
            f"Root {name}": f"{nodes.impurity[0] / total:.6g}",
            f"Training {name}": f"{nodes.impurity[nodes.is_leaf].sum() / total:.6g}",
        }
