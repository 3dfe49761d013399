"""What all models of many trees share: their members, and predictions after each round."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, overload

import numpy as np

from hornbeam import _checks
from hornbeam._data.training import TrainingSet
from hornbeam._decision import settings_for
from hornbeam._docs import setting
from hornbeam._fitted import Fitted
from hornbeam._messages import warn
from hornbeam._model import Model
from hornbeam._tasks import Classifier, Regressor
from hornbeam._types import Array, Floats, Rows
from hornbeam.tree import DecisionTree, DecisionTreeClassifier, DecisionTreeRegressor

N_ESTIMATORS = "The number of trees."


class Members(Sequence[DecisionTree]):
    """An ensemble's trees. Each becomes an estimator only when it is asked for."""

    def __init__(self, fitted: Fitted, ensemble: Model) -> None:
        self._fitted = fitted
        has_classes = fitted.classes is not None and not fitted.is_booster
        self._type = DecisionTreeClassifier if has_classes else DecisionTreeRegressor
        self._width = fitted.native.width if fitted.is_booster else 1
        names = {field.name for field in dataclasses.fields(self._type)} - {"random_state", "cv"}
        if fitted.is_booster:
            names &= {"features", "categorical_features", "n_jobs"}
        self._settings = {
            name: getattr(ensemble, name) for name in names if hasattr(ensemble, name)
        }
        if fitted.classes is not None and has_classes:
            self._settings |= settings_for(fitted.member_decision, fitted.classes)

    def __len__(self) -> int:
        return self._fitted.n_rounds * self._width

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
            chosen * fitted.trees_per_round // self._width, chosen % self._width
        )
        tree = self._type(**self._settings)
        schema = dataclasses.replace(fitted.schema, side_columns={})
        classes = None if fitted.is_booster else fitted.classes
        shared = fitted.records.keys() & {"features_with_gaps", "class_order"}
        tree._state = Fitted(native, schema, classes, [], {n: fitted.records[n] for n in shared})
        return tree

    def __repr__(self) -> str:
        return f"<{len(self)} fitted {self._type.__name__}s>"


@dataclass(repr=False, eq=False)
class Ensemble(Model):
    n_estimators: Any = setting(500, N_ESTIMATORS, positional=True)

    @property
    def estimators_(self) -> Members:
        """The members, each a working single tree.

        A booster's are regression trees that predict its steps: one for each score in each round.
        """
        return Members(self._fitted, self)

    def apply(self, X: Any, *, n_estimators: int | None = None) -> Array:
        """Rows × trees: the node id of each row's leaf."""
        return self._fitted.native.apply(self._query(self._rows(X), n_estimators))

    def predict_trees(self, X: Any, *, n_estimators: int | None = None) -> Array:
        """Rows × trees: the prediction of each of `estimators_`."""
        fitted, query = self._fitted, self._query(self._rows(X), n_estimators)
        if fitted.is_booster and fitted.trees_per_round < fitted.native.width:
            return np.hstack(list(self._sums_by_round((query[0], None), n_estimators)))
        predictions = fitted.native.predict_trees(query)
        if fitted.classes is None or fitted.is_booster:
            return predictions
        return fitted.classes[predictions.astype(np.uint16)]

    def _sums_by_round(self, rows: Rows, n_estimators: int | None = None) -> Iterator[Floats]:
        native, step = self._fitted.native, self._fitted.trees_per_round
        cells, _, n_trees, n_jobs = self._query(rows, n_estimators)
        return (
            native.sums((cells, start, start + step, n_jobs)) for start in range(0, n_trees, step)
        )

    def _staged_sums(self, rows: Rows) -> Iterator[tuple[int, Floats]]:
        return enumerate(itertools.accumulate(self._sums_by_round(rows)), start=1)

    def _staged_outputs(self, X: Any) -> Iterator[Floats]:
        return (sums / n_rounds for n_rounds, sums in self._staged_sums(self._rows(X)))

    def _earlier_fit(self, warm_start: Any, data: TrainingSet) -> Fitted | None:
        """The fit to add to. The core checks the rest; names and levels are known only here."""
        if not (_checks.flag("warm_start", warm_start) and self.__sklearn_is_fitted__()):
            return None
        earlier = self._fitted
        same_classes = np.array_equal(earlier.classes, data.classes)  # type: ignore[arg-type]
        if not (earlier.schema == data.schema and same_classes):
            raise ValueError(
                "warm_start needs the same X and y as the first fit; "
                "set warm_start=False to start afresh."
            )
        return earlier


@dataclass(repr=False, eq=False)
class EnsembleClassifier(Ensemble, Classifier):
    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        """The probabilities after each round."""
        return self._staged_outputs(X)

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """The labels after each round."""
        return map(self._decide, self._staged_outputs(X))


class EnsembleRegressor(Ensemble, Regressor):
    def staged_predict(self, X: Any) -> Iterator[Floats]:
        """The predictions after each round."""
        return (outputs[:, 0] for outputs in self._staged_outputs(X))


def warn_if_constant(fitted: Fitted, data: TrainingSet, max_depth: Any, remedy: str) -> None:
    """Say so if a booster made no split, unless it was asked for none or had nothing to learn."""
    if not (fitted.native.has_splits or max_depth == 0 or (data.y == data.y[0]).all()):
        warn(f"No tree could make a split, so the model predicts a constant. {remedy}")
