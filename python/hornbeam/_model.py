"""What every hornbeam estimator shares: reading data, describing itself, and being saved."""

import dataclasses
import math
import os
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from hornbeam import _checks
from hornbeam._data.table import as_table
from hornbeam._data.training import TrainingSet, read_column, read_training_set
from hornbeam._docs import setting
from hornbeam._files import write_atomically
from hornbeam._fitted import Fitted
from hornbeam._nodes import nodes_frame
from hornbeam._summary import Summary
from hornbeam._types import Array, Floats, Query

_NAMES_IN_SUMMARY = 30


@dataclass(repr=False, eq=False)
class Model(BaseEstimator):
    max_depth: int | None = setting(None, "The depth of the deepest leaf; the root's is 0.")
    max_leaf_nodes: int | None = setting(
        None, "The most leaves in a tree. With a limit, the split that gains most is made first."
    )
    min_samples_split: float = setting(
        2, "The rows that a node needs to be split, or their share. A row drawn twice is two."
    )
    min_samples_leaf: float = setting(1, "The rows that a leaf needs, or their share.")
    max_bins: int | None = setting(
        None, "The most groups that a node forms of a column's values. None searches exactly."
    )
    features: Sequence[Hashable] | None = setting(
        None, "The columns to use, by name or position. None uses all."
    )
    categorical_features: Sequence[Hashable] | None = setting(
        None, "Columns to treat as factors, besides the text and category columns."
    )
    random_state: int | np.random.RandomState | np.random.Generator | None = setting(
        None, "The seed. It gives the same model on any number of threads."
    )
    n_jobs: int | None = setting(None, "The threads. None uses every core that the process may.")
    progress: bool | None = setting(
        None, "Whether to show a bar. None shows one after two seconds in a terminal or notebook."
    )

    @property
    def n_features_in_(self) -> int:
        """The columns of the training table, less any that served as y, weights or groups."""
        return self._fitted.schema.n_columns

    @property
    def feature_names_in_(self) -> Array:
        """Their names, if the table was a frame and all were text."""
        if not self._fitted.schema.has_text_labels:
            raise AttributeError("The model was fitted without feature names.")
        return np.array(self._fitted.schema.labels, dtype=object)

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of a tree's fall in impurity, averaged over the trees."""
        fitted = self._fitted
        decreases = fitted.native.impurity_decreases(_checks.n_jobs(self.n_jobs))
        totals = decreases.sum(axis=1)
        shares = np.zeros(fitted.schema.n_columns)
        if (useful := totals > 0).any():
            shares[fitted.schema.positions] = (decreases[useful] / totals[useful, None]).mean(
                axis=0
            )
        return shares

    def importance(self, kind: str = "impurity") -> pd.DataFrame:
        """The features, most important first.

        `importance` is the fall in weighted impurity at a feature's splits, averaged over the
        trees: R's MeanDecreaseGini or IncNodePurity. Beside it stand its `std_error`, its `share`
        of 100, and `trees_used`, the number of trees that split on the feature.
        """
        _checks.choice("kind", kind, ["impurity"])
        native, n_jobs = self._fitted.native, _checks.n_jobs(self.n_jobs)
        by_tree = native.impurity_decreases(n_jobs)
        mean = by_tree.mean(axis=0)
        spread = by_tree.std(axis=0, ddof=1) if len(by_tree) > 1 else np.nan
        columns = {
            "importance": mean,
            "std_error": spread / math.sqrt(len(by_tree)),
            "share": 100 * mean / (mean.sum() or 1),
            "trees_used": (native.split_counts(n_jobs) > 0).sum(axis=0),
        }
        index = pd.Index(self._fitted.schema.names, name="feature", tupleize_cols=False)
        table = pd.DataFrame(columns, index=index)
        return table.sort_values("importance", ascending=False, kind="stable")

    def to_frame(self) -> pd.DataFrame:
        """One row per node, of every tree."""
        return nodes_frame(self._fitted)

    def summary(self) -> Summary:
        """The model's size, its estimated error and the features that it uses."""
        names = self._fitted.schema.names
        splits = self._fitted.native.split_counts(_checks.n_jobs(self.n_jobs)).sum(axis=0)
        used = [str(names[feature]) for feature in np.flatnonzero(splits)]
        shown = used[:_NAMES_IN_SUMMARY] + ["..."] * (len(used) > _NAMES_IN_SUMMARY)
        facts, tables = self._describe()
        facts["Features used"] = f"{len(used)} of {len(names)}" + f": {', '.join(shown)}" * bool(
            used
        )
        return Summary(type(self).__name__, facts, tables)

    def save(self, path: str | os.PathLike[str], compact: bool = False) -> None:
        """Write the model to a file that `hornbeam.load` reads.

        `compact` leaves out all per-row state: out-of-bag results, and the means to redraw bags.
        """
        own = next(cls for cls in type(self).__mro__ if cls.__module__.startswith("hornbeam."))
        settings = {field.name: getattr(self, field.name) for field in dataclasses.fields(own)}
        if not _checks.is_integer(self.random_state):
            settings["random_state"] = None
        about = {"estimator": own.__name__, "settings": settings}
        write_atomically(path, self._fitted.to_bytes(about, _checks.flag("compact", compact)))

    def __getstate__(self) -> dict[str, Any]:
        state = self.__dict__.copy()
        if "_state" in state:
            state["_state"] = self._fitted.to_bytes({})
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if "_state" in state:
            self._state = Fitted.from_bytes(state["_state"])[0]

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in self.__dict__

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.input_tags.allow_nan = True
        return tags

    def _html_repr(self) -> str:
        """The hook behind scikit-learn's notebook display."""
        if self.__sklearn_is_fitted__():
            return self.summary()._repr_html_()
        return str(super()._html_repr())  # type: ignore[no-untyped-call]

    @property
    def _fitted(self) -> Fitted:
        """A fit replaces this in one step, so a failed or interrupted one changes nothing."""
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")
        return self._state

    def _describe(self) -> tuple[dict[str, str], dict[str, pd.DataFrame]]:
        """The facts and tables of `summary`."""
        raise NotImplementedError

    def _outputs(self, query: Query) -> Floats:
        """Rows × classes of probabilities, or one column of predictions."""
        raise NotImplementedError

    def _read(self, X: Any, y: Any, sample_weight: Any, groups: Any = None) -> TrainingSet:
        return read_training_set(
            X,
            y,
            sample_weight,
            groups,
            features=self.features,
            categorical_features=self.categorical_features,
            is_classification=is_classifier(self),
            class_weight=getattr(self, "class_weight", None),
        )

    def _query(self, X: Any, n_estimators: int | None = None) -> Query:
        fitted = self._fitted
        n_trees = fitted.native.n_trees
        if n_estimators is not None:
            n_trees = _checks.integer("n_estimators", n_estimators, 1, n_trees)
        cells = fitted.schema.encode(X, type(self).__name__)
        return cells, 0, n_trees, _checks.n_jobs(self.n_jobs)

    @staticmethod
    def _read_answers(X: Any, y: Any, sample_weight: Any) -> "tuple[pd.Series[Any], Any]":
        """The arguments of `score`, either of which may name a column."""
        table = as_table(X)
        if sample_weight is not None:
            sample_weight = read_column(table, "sample_weight", sample_weight)
        return read_column(table, "y", y), sample_weight
