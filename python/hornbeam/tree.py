"""Single decision trees."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from hornbeam import _checks, _native, _pruning
from hornbeam._averaging import CLASS_CRITERION, AveragingModel
from hornbeam._data.training import TrainingSet
from hornbeam._docs import documented, setting
from hornbeam._files import native_bytes, native_model
from hornbeam._fitted import Fitted, records_of_repeats
from hornbeam._folds import CV, folds_of
from hornbeam._nodes import Nodes, decided_classes
from hornbeam._rules import rules_text
from hornbeam._summary import Text
from hornbeam._tasks import Classifier, Regressor
from hornbeam._types import Array

_DEFAULT_FOLDS = 10
_CP_ROWS_IN_SUMMARY = 20


@dataclass(repr=False, eq=False)
class DecisionTree(AveragingModel):
    cp: float | Literal["cv"] | None = setting(
        None,
        f"{_pruning.CP} 'cv' takes the smallest tree within one standard error of the least "
        "cross-validated error.",
    )
    cv: Any = setting(None, f"Adds errors to `cp_table_`; 10 folds if cp='cv'. {CV}")

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the tree. Whole `groups` go in or out of a fold of `cv`.

        `y`, `sample_weight` and `groups` may name columns of `X`, which are then not features.
        """
        data = self._read(X, y, sample_weight, groups)
        settings = self._settings(data)
        chooses = isinstance(self.cp, str) and bool(_checks.choice("cp", self.cp, ["cv"]))
        if self.cp is not None:
            settings["cp"] = 0.0 if chooses else _checks.number("cp", self.cp, low=0)
        if isinstance(self, Classifier):
            decision = self._read_decision(data)
            settings |= {"member_decision": decision, "decision": decision}
        cv = _DEFAULT_FOLDS if chooses and self.cv is None else self.cv
        if groups is not None and cv is None:
            raise ValueError("groups has no effect on a single tree without cv.")
        if self.random_state is not None and cv is None:
            _checks.seed(self.random_state)

        n_jobs = _checks.n_jobs(self.n_jobs)
        native = self._grow(data, settings, shortens_thresholds=True)
        fitted = Fitted.of(native, data, n_jobs, {"has_short_thresholds": True})
        if cv is not None:
            held_from = data.with_repeats(n_jobs) if _checks.is_integer(cv) else data
            table = self._cross_validate(fitted.native, held_from, settings, cv)
            fitted.records.update(records_of_repeats(held_from))
            fitted.records["cp_table"] = {name: table[name].to_numpy() for name in table.columns}
            if chooses:
                fitted.row_records["unpruned"] = native_bytes(fitted.native)
                native = self._prune(fitted.native, _pruning.one_standard_error_cp(table))
                fitted = dataclasses.replace(fitted, native=native)
        self._state = fitted
        return self

    @property
    def cp_(self) -> float | None:
        """The cp that the tree was pruned at."""
        cp: float | None = self._fitted.settings["cp"]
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
        cp, fitted = _checks.number("cp", 1.0 if cp == math.inf else cp, low=0), self._fitted
        native, records = fitted.native, dict(fitted.records)
        if "unpruned" in fitted.row_records:
            native = native_model(fitted.row_records["unpruned"])
        if cp < (least := native.settings["cp"] or 0):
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
        return self._fitted.native.apply(self._query(self._rows(X)))[:, 0]

    def get_n_leaves(self) -> int:
        return int(self._fitted.native.leaf_counts[0])

    def get_depth(self) -> int:
        return int(Nodes.of(self._fitted.native).depth.max())

    def to_text(self, max_depth: int | None = None) -> str:
        """The tree as rules, one line per node, down to `max_depth`."""
        return Text(rules_text(self._fitted, _checks.limit("max_depth", max_depth, 0)))

    def _prune(self, native: _native.Model, cp: float) -> _native.Model:
        return _native.prune(native, cp, None, _checks.n_jobs(self.n_jobs))

    def _cross_validate(
        self, tree: _native.Model, data: TrainingSet, settings: dict[str, Any], cv: Any
    ) -> pd.DataFrame:
        # A fold is pruned on the whole table's scale, which may keep more than its own cp would.
        settings = settings | {"cp": (settings["cp"] or 0) / 4}
        folds = folds_of(data, cv, _checks.seed(self.random_state))
        return _pruning.cross_validate(
            tree,
            (data.split(train, test) for train, test in folds),
            lambda rows: self._grow(rows, settings),
            data,
            _checks.n_jobs(self.n_jobs),
        )

    def _describe(self) -> tuple[dict[str, str], dict[str, pd.DataFrame]]:
        nodes = Nodes.of(self._fitted.native)
        is_leaf, total = nodes.is_leaf, nodes.weight[0]
        facts = {
            "Rows": str(nodes.count[0]),
            "Leaves": str(is_leaf.sum()),
            "Depth": str(nodes.depth.max()),
        }
        if self._fitted.classes is None:
            facts["Root MSE"] = f"{nodes.impurity[0] / total:.6g}"
            facts["Training MSE"] = f"{nodes.impurity[is_leaf].sum() / total:.6g}"
        else:
            ids = np.r_[0, np.flatnonzero(is_leaf)]
            decided = decided_classes(self._fitted, nodes, ids)
            wrong = nodes.weight[ids] - nodes.values[ids, decided]
            facts["Root error"] = f"{wrong[0] / total:.2%}"
            facts["Training error"] = f"{wrong[1:].sum() / total:.2%}"
        if self.cp_ is None and "cp_table" not in self._fitted.records:
            return facts, {}
        if self.cp_ is not None:
            facts["Pruned at cp"] = f"{self.cp_:.4g}"
        return facts, {"Complexity table": self.cp_table_.head(_CP_ROWS_IN_SUMMARY)}


@documented
@dataclass(repr=False, eq=False)
class DecisionTreeClassifier(DecisionTree, Classifier):
    """A classification tree, grown in full with exact splits unless limits are set."""

    criterion: str = setting("gini", CLASS_CRITERION)


@documented
@dataclass(repr=False, eq=False)
class DecisionTreeRegressor(DecisionTree, Regressor):
    """A regression tree, grown in full with exact splits unless limits are set."""
