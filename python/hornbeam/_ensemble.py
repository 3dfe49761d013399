"""What all models of many trees share: their members, and predictions after each round."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, overload

from hornbeam._base.model import Model
from hornbeam._core import checks
from hornbeam._core.docs import setting
from hornbeam._core.messages import warn
from hornbeam._core.types import Array, Floats
from hornbeam._fitted.fitted import Fitted
from hornbeam._tasks.training import TrainingSet
from hornbeam.tree import DecisionTree, DecisionTreeClassifier, DecisionTreeRegressor

N_ESTIMATORS = "The number of trees."
_TREES: tuple[type[DecisionTree], ...] = (DecisionTreeClassifier, DecisionTreeRegressor)


class Members(Sequence[DecisionTree]):
    """An ensemble's trees. Each becomes an estimator only when it is asked for."""

    def __init__(self, fitted: Fitted, settings: dict[str, Any]) -> None:
        """`settings` are those of the ensemble that a single tree may share."""
        self._fitted, self._task = fitted, fitted.learner.member_task(fitted.task)
        self._type = next(tree for tree in _TREES if isinstance(self._task, tree._task_type))
        self._per_round = fitted.learner.members_per_round(fitted.native)
        names = {field.name for field in dataclasses.fields(self._type)} - {"random_state", "cv"}
        self._settings = {name: settings[name] for name in names & settings.keys()}
        self._settings |= self._task.settings_for(fitted.leaf_decision)

    def __len__(self) -> int:
        return self._fitted.n_rounds * self._per_round

    @overload
    def __getitem__(self, index: int) -> DecisionTree: ...
    @overload
    def __getitem__(self, index: slice) -> list[DecisionTree]: ...
    def __getitem__(self, index: int | slice) -> DecisionTree | list[DecisionTree]:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self[position] for position in chosen]
        fitted = self._fitted
        native = fitted.native.member(
            chosen * fitted.trees_per_round // self._per_round, chosen % self._per_round
        )
        tree = self._type(**self._settings)
        schema = dataclasses.replace(fitted.schema, side_columns={})
        shared = fitted.records.keys() & {"features_with_gaps"}
        tree._state = Fitted(native, schema, self._task, [], {n: fitted.records[n] for n in shared})
        return tree

    def __repr__(self) -> str:
        return f"<{len(self)} fitted {self._type.__name__}s>"


@dataclass(repr=False, eq=False)
class Ensemble(Model):
    n_estimators: Any = setting(500, N_ESTIMATORS, positional=True)

    @property
    def estimators_(self) -> Members:
        """The members, each a working single tree.

        A booster's are regression trees, one for each score in each round.
        """
        return Members(self._fitted, self._member_settings())

    def apply(self, X: Any, *, n_estimators: int | None = None) -> Array:
        """Rows × trees: the node id of each row's leaf."""
        predictor = self._predictor
        return predictor.leaves(predictor.rows(X), n_estimators)

    def predict_trees(self, X: Any, *, n_estimators: int | None = None) -> Array:
        """Rows × trees: the prediction of each of `estimators_`."""
        predictor = self._predictor
        return predictor.member_predictions(predictor.rows(X), n_estimators)

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """The predictions after each round."""
        return map(self._fitted.labels, self._staged_outputs(X))

    def _staged_outputs(self, X: Any) -> Iterator[Floats]:
        predictor = self._predictor
        return predictor.staged_outputs(predictor.rows(X))

    def _member_settings(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    @property
    def _grows_in_order(self) -> bool:
        """Whether a fit of fewer rounds would give the first trees of this one."""
        return not self._splits_rows

    def _earlier_fit(self, warm_start: Any, data: TrainingSet) -> Fitted | None:
        """The fit to add to. The core checks the rest; names and levels are known only here."""
        if not (checks.flag("warm_start", warm_start) and self.__sklearn_is_fitted__()):
            return None
        earlier = self._fitted
        if not (earlier.schema == data.schema and earlier.task.has_outputs_of(data.task)):
            raise ValueError(
                "warm_start needs the same X and y as the first fit; "
                "set warm_start=False to start afresh."
            )
        return earlier


def warn_if_constant(fitted: Fitted, data: TrainingSet, max_depth: Any, remedy: str) -> None:
    """Say so if a booster made no split, unless it was asked for none or had nothing to learn."""
    if not (fitted.native.has_splits or max_depth == 0 or (data.y == data.y[0]).all()):
        warn(f"No tree could make a split, so the model predicts a constant. {remedy}")
