"""What every hornbeam estimator shares: reading data, describing itself, and being saved."""

import dataclasses
import io
import math
import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, estimator_html_repr

from hornbeam._core import checks
from hornbeam._core.docs import setting
from hornbeam._core.files import replacing
from hornbeam._core.types import Array, Floats
from hornbeam._data.table import as_table
from hornbeam._explain.dependence import partial_dependence
from hornbeam._explain.importance import ImportanceRequest, importance_table, shares_by_column
from hornbeam._explain.shap import ShapValues
from hornbeam._fitted.fitted import Fitted
from hornbeam._fitted.learners import Learner
from hornbeam._fitted.node_frame import nodes_frame
from hornbeam._fitted.predictor import Predictor
from hornbeam._fitted.summary import Summary, facts_of_data, shortened
from hornbeam._io import version_1
from hornbeam._io.onnx.export import to_onnx
from hornbeam._tasks.scoring import Scoring
from hornbeam._tasks.task import Task
from hornbeam._tasks.training import TrainingSet, read_training_set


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

    _task_type: ClassVar[type[Task]]
    """Set by `Classifier` or `Regressor`."""
    _learner_type: ClassVar[type[Learner]]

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
        """Each column's share of the fall in impurity, or of the gain, as in scikit-learn."""
        return shares_by_column(self._fitted, checks.n_jobs(self.n_jobs))

    def importance(
        self,
        kind: str | None = None,
        X: Any = None,
        y: Any = None,
        *,
        sample_weight: Any = None,
        groups: Mapping[Hashable, Sequence[Hashable]] | None = None,
        by_class: bool = False,
        scoring: Scoring | None = None,
        n_repeats: int | None = None,
        random_state: Any = 0,
    ) -> pd.DataFrame:
        """The features, most important first.

        Beside `importance` stand its `std_error` over the trees or shuffles, its `share` of 100
        (negative values count as 0), and `trees_used`, the number of trees that split on the
        feature. The table's heading names the `kind`. By default that is "oob_impurity" for a model
        with out-of-bag results, and otherwise "impurity".

        - "impurity": the fall in weighted impurity at a feature's splits, averaged over the trees,
          as R's MeanDecreaseGini or IncNodePurity. For boosting it is the relative influence.
          It favours columns with many distinct values.
        - "oob_impurity": the same, rescored on the rows that each tree left out. It averages 0 for
          a column of noise, however many values that has. Its `std_error` also covers the luck of
          the table, which all trees share.
        - "oob_permutation": the rise in each tree's error on those rows when the column is
          shuffled. `by_class` adds a column for each class. It needs the training data.
        - "permutation": the mean worsening of `scoring` on any labelled rows, over `n_repeats`
          shuffles (5 by default). The default metric is the squared error, the log loss, or the
          cost if the model has costs.
        - "shap": the mean absolute SHAP value on the rows of `X`, summed over classes.

        `groups` maps names to lists of columns that are judged together.
        """
        request = ImportanceRequest(
            model=self,
            kind=kind,
            X=X,
            y=y,
            sample_weight=sample_weight,
            groups=groups,
            by_class=by_class,
            scoring=scoring,
            n_repeats=n_repeats,
            random_state=random_state,
        )
        return importance_table(self._predictor, request)

    def shap_values(self, X: Any) -> ShapValues:
        """Each feature's exact Shapley value for each row, with the trees' own training weights
        standing in for the features that are left out."""
        predictor = self._predictor
        return ShapValues.build(predictor, predictor.rows(X))

    def partial_dependence(
        self,
        X: Any,
        features: Any,
        *,
        grid: Any = None,
        grid_resolution: int = 25,
        per_row: bool = False,
        sample_weight: Any = None,
    ) -> pd.DataFrame:
        """The mean prediction over `X` with one or two `features` set to each point of a grid.

        `grid` lists the values, in a dict by column for two. The default has a factor's levels, or
        up to `grid_resolution` quantiles. `per_row` gives every row's curve, not their mean.

        The mean follows `sample_weight`. By default that is the fit's, if `X` is the training table
        or has the column that held the weights.
        """
        return partial_dependence(
            self._predictor,
            as_table(X),
            features,
            grid=grid,
            grid_resolution=grid_resolution,
            per_row=checks.flag("per_row", per_row),
            sample_weight=sample_weight,
        )

    def to_frame(self) -> pd.DataFrame:
        """One row per node, of every tree."""
        return nodes_frame(self._fitted)

    def summary(self) -> Summary:
        """The model's size, its estimated error and the features that it uses."""
        names = self._fitted.schema.names
        native = self._fitted.native
        used = [str(names[feature]) for feature in native.used_features] * native.has_splits
        facts, tables = self._describe()
        facts |= facts_of_data(self._fitted)
        listed = f": {shortened(used)}" if used else ""
        facts["Features used"] = f"{len(used)} of {len(names)}{listed}"
        return Summary(type(self).__name__, facts, tables)

    def save(self, path: str | os.PathLike[str], compact: bool = False) -> None:
        """Write the model to a file that `hornbeam.load` reads.

        `compact` leaves out all per-row state: out-of-bag results, and the means to redraw bags.
        Functions, splitters and generators among the settings are not stored; set them again
        before another fit.
        """
        own = next(cls for cls in type(self).__mro__ if cls.__module__.startswith("hornbeam."))
        settings = {field.name: getattr(self, field.name) for field in dataclasses.fields(own)}
        if not checks.is_integer(self.random_state):
            settings["random_state"] = None
        for name in ("cv", "loss", "scoring"):
            if not isinstance(value := settings.get(name), str | int | np.integer | None):
                settings[name] = f"unsaved {getattr(value, '__name__', type(value).__name__)}"
        about = {"estimator": own.__name__, "settings": settings}
        fitted, compact = self._fitted, checks.flag("compact", compact)
        with replacing(path) as file:
            fitted.write(file, about, compact)

    def to_onnx(self, dtype: Any = np.float64) -> Any:
        """The model as an `onnx.ModelProto`, whose numeric inputs have this `dtype`.

        A model fitted on an array takes one matrix, "X". One fitted on a frame takes each column
        by name, as rows × 1. The outputs are "prediction", or "label" and "probabilities".
        """
        return to_onnx(self._fitted, type(self).__name__, dtype)

    def __getstate__(self) -> dict[str, Any]:
        state = self.__dict__.copy()
        if "_state" in state:
            state["_state"] = self._fitted.to_bytes()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if "_state" in state:
            fitted, metadata = Fitted.read(io.BytesIO(state["_state"]))
            self._adopt(fitted, metadata["version"])

    def _adopt(self, fitted: Fitted, version: int) -> None:
        """Take on a fit that was read from a file of this format version."""
        self._state = version_1.migrate(self, fitted) if version == 1 else fitted

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in self.__dict__

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _repr_html_(self) -> str:
        """A fitted model shows its summary in a notebook, and any other scikit-learn's diagram."""
        if self.__sklearn_is_fitted__():
            return self.summary()._repr_html_()
        return str(estimator_html_repr(self))

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    @property
    def _fitted(self) -> Fitted:
        """A fit replaces `_state` in one step, so a failed or interrupted one changes nothing."""
        try:
            state = self._state
        except AttributeError:
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet; call fit first."
            ) from None
        return state.under(self._task_type.choices_of(self))

    @property
    def _predictor(self) -> Predictor:
        return Predictor(self._fitted, checks.n_jobs(self.n_jobs), type(self).__name__)

    @property
    def _splits_rows(self) -> bool:
        """Whether a fit holds out some of its rows to choose a setting, and so takes `groups`."""
        return False

    def _describe(self) -> tuple[dict[str, str], dict[str, pd.DataFrame]]:
        """The facts and tables of `summary`."""
        raise NotImplementedError

    def _copy(self, **changes: Any) -> Self:
        """An unfitted model with these settings changed. Unlike `clone`, it shares their values."""
        return replace(self, **changes)

    def _read(
        self, X: Any, y: Any, sample_weight: Any, groups: Any = None, keeps_table: bool = False
    ) -> TrainingSet:
        n_jobs, sides = checks.n_jobs(self.n_jobs), self._side_columns
        return read_training_set(
            self, X, y, sample_weight, groups, n_jobs=n_jobs, sides=sides, keeps_table=keeps_table
        )

    @property
    def _side_columns(self) -> dict[str, Hashable]:
        """By their role, the columns that the model reads but does not split on."""
        return {}

    def _size_limits(self, max_depth: Any) -> dict[str, int | None]:
        return {
            "max_depth": checks.limit("max_depth", max_depth, 0),
            "max_leaf_nodes": checks.limit("max_leaf_nodes", self.max_leaf_nodes, 1),
        }

    def _row_limits(self, data: TrainingSet) -> dict[str, int]:
        return {
            name: checks.count_or_share(name, getattr(self, name), data.n_rows, math.ceil, low)
            for name, low in (("min_samples_split", 2), ("min_samples_leaf", 1))
        }
