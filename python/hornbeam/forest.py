"""Bagging, random forests and extra trees."""

from dataclasses import dataclass, replace
from typing import Any, Self

from hornbeam import _checks, _native
from hornbeam._bagged import BOOTSTRAP, Bagged, BaggedClassifier, BaggedRegressor
from hornbeam._data.training import TrainingSet
from hornbeam._docs import documented, setting
from hornbeam._ensemble import N_ESTIMATORS
from hornbeam._pruning import CP

_MAX_FEATURES = (
    "The features drawn at each split, out of the tree's: a count, a share, 'sqrt', 'log2', or "
    "None for all."
)
_KEEP_DRAWING = (
    "Whether a node draws more features until one offers a split, as in scikit-learn. "
    "False makes it a leaf, as in R."
)
_GRID = (
    "None draws a threshold anywhere in the node's range; a count, from a grid of as many steps."
)


class _Bagging(Bagged):
    cp: float | None

    def _settings(self, data: TrainingSet) -> dict[str, Any]:
        cp = None if self.cp is None else _checks.number("cp", self.cp, low=0)
        return super()._settings(data) | {"cp": cp}

    def _pruned(self, cp: float, training: TrainingSet | None) -> Self:
        """What a fit with this higher cp would give. OOB results need the `training` rows."""
        rows = training and self._fitted.as_trained(training)
        data = None if rows is None else (rows.cells, rows.target)
        native = _native.prune(self._fitted.native, cp, data, _checks.n_jobs(self.n_jobs))
        pruned = self._copy(cp=cp)
        pruned._state = replace(self._fitted, native=native)
        return pruned


class _Forest(Bagged):
    max_features: float | str | None
    keep_drawing: bool

    def _settings(self, data: TrainingSet) -> dict[str, Any]:
        settings = super()._settings(data)
        settings["rules"]["draws_once"] = not _checks.flag("keep_drawing", self.keep_drawing)
        return settings

    def _features_per_split(self, per_tree: int) -> int:
        return _checks.feature_count("max_features", self.max_features, per_tree)


class _ExtraTrees(_Forest):
    def _settings(self, data: TrainingSet) -> dict[str, Any]:
        settings = super()._settings(data)
        settings["rules"]["random_splits"] = True
        return settings


@documented
@dataclass(repr=False, eq=False)
class BaggingClassifier(BaggedClassifier, _Bagging):
    """Classification trees on bootstrap samples, each trying every feature at every split."""

    n_estimators: int = setting(100, N_ESTIMATORS, positional=True)
    cp: float | None = setting(None, CP)

    _members_weigh_costs = True


@documented
@dataclass(repr=False, eq=False)
class BaggingRegressor(BaggedRegressor, _Bagging):
    """Regression trees on bootstrap samples, each trying every feature at every split."""

    n_estimators: int = setting(100, N_ESTIMATORS, positional=True)
    cp: float | None = setting(None, CP)


@documented
@dataclass(repr=False, eq=False)
class RandomForestClassifier(BaggedClassifier, _Forest):
    """Classification trees on bootstrap samples, with features drawn at each split."""

    max_features: float | str | None = setting("sqrt", _MAX_FEATURES)
    keep_drawing: bool = setting(True, _KEEP_DRAWING)


@documented
@dataclass(repr=False, eq=False)
class RandomForestRegressor(BaggedRegressor, _Forest):
    """Regression trees on bootstrap samples, with features drawn at each split."""

    max_features: float | str | None = setting(1 / 3, _MAX_FEATURES)
    keep_drawing: bool = setting(True, _KEEP_DRAWING)


@documented
@dataclass(repr=False, eq=False)
class ExtraTreesClassifier(BaggedClassifier, _ExtraTrees):
    """Classification trees on all rows, in which each drawn feature offers one random split."""

    max_features: float | str | None = setting("sqrt", _MAX_FEATURES)
    keep_drawing: bool = setting(True, _KEEP_DRAWING)
    max_bins: int | None = setting(None, _GRID)
    bootstrap: bool = setting(False, BOOTSTRAP)


@documented
@dataclass(repr=False, eq=False)
class ExtraTreesRegressor(BaggedRegressor, _ExtraTrees):
    """Regression trees on all rows, in which each drawn feature offers one random split."""

    max_features: float | str | None = setting(1 / 3, _MAX_FEATURES)
    keep_drawing: bool = setting(True, _KEEP_DRAWING)
    max_bins: int | None = setting(None, _GRID)
    bootstrap: bool = setting(False, BOOTSTRAP)
