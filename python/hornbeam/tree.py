"""Single decision trees."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from hornbeam import _checks
from hornbeam._averaging import CLASS_CRITERION, AveragingModel
from hornbeam._docs import documented, setting
from hornbeam._native import decide
from hornbeam._nodes import rules_text
from hornbeam._summary import Text
from hornbeam._tasks import Classifier, Regressor
from hornbeam._types import Array


class DecisionTree(AveragingModel):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree. `y` and `sample_weight` may name columns of `X`."""
        data = self._read(X, y, sample_weight)
        settings = self._settings(data)
        if self.random_state is not None:
            _checks.seed(self.random_state)
        if isinstance(self, Classifier) and data.classes is not None:
            decision = self._read_decision(data.classes)
            settings |= {"member_decision": decision, "decision": decision}
        self._grow(data, settings)
        return self

    def apply(self, X: Any) -> Array:
        """The node id of each row's leaf, as in `to_frame` and `to_text`."""
        return self._fitted.native.apply(self._query(X))[:, 0]

    def get_n_leaves(self) -> int:
        return int((self._fitted.native.nodes(0)["left"] < 0).sum())

    def get_depth(self) -> int:
        return int(self._fitted.native.nodes(0)["depth"].max())

    def to_text(self, max_depth: int | None = None) -> str:
        """The tree as rules, one line per node, down to `max_depth`."""
        return Text(rules_text(self._fitted, _checks.limit("max_depth", max_depth, 0)))

    def _describe(self) -> tuple[dict[str, str], dict[str, pd.DataFrame]]:
        nodes = self._fitted.native.nodes(0)
        is_leaf, total = nodes["left"] < 0, nodes["weight"][0]
        facts = {
            "Rows": str(nodes["count"][0]),
            "Leaves": str(is_leaf.sum()),
            "Depth": str(nodes["depth"].max()),
        }
        if self._fitted.classes is None:
            facts["Root MSE"] = f"{nodes['impurity'][0] / total:.6g}"
            facts["Training MSE"] = f"{nodes['impurity'][is_leaf].sum() / total:.6g}"
        else:
            proba = nodes["value"] / nodes["weight"][:, np.newaxis]
            decided = decide(proba, self._fitted.settings["decision"])
            wrong = nodes["weight"] - nodes["value"][np.arange(len(proba)), decided]
            facts["Root error"] = f"{wrong[0] / total:.2%}"
            facts["Training error"] = f"{wrong[is_leaf].sum() / total:.2%}"
        return facts, {}


@documented
@dataclass(repr=False, eq=False)
class DecisionTreeClassifier(DecisionTree, Classifier):
    """A classification tree, grown in full with exact splits unless limits are set."""

    criterion: str = setting("gini", CLASS_CRITERION)


@documented
@dataclass(repr=False, eq=False)
class DecisionTreeRegressor(DecisionTree, Regressor):
    """A regression tree, grown in full with exact splits unless limits are set."""
