"""Bagging, random forests and extra trees."""

from dataclasses import dataclass

from hornbeam._core.docs import documented, setting
from hornbeam._ensemble import N_ESTIMATORS
from hornbeam.forest._bagged import BOOTSTRAP, BaggedClassifier, BaggedRegressor, TreeOptions
from hornbeam.tree._pruning import CP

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


@documented
@dataclass(repr=False, eq=False)
class BaggingClassifier(BaggedClassifier):
    """Classification trees on bootstrap samples, each trying every feature at every split."""

    n_estimators: int = setting(100, N_ESTIMATORS, positional=True)
    cp: float | None = setting(None, CP)

    _members_weigh_costs = True

    def _tree_options(self) -> TreeOptions:
        return TreeOptions(cp=self.cp)


@documented
@dataclass(repr=False, eq=False)
class BaggingRegressor(BaggedRegressor):
    """Regression trees on bootstrap samples, each trying every feature at every split."""

    n_estimators: int = setting(100, N_ESTIMATORS, positional=True)
    cp: float | None = setting(None, CP)

    def _tree_options(self) -> TreeOptions:
        return TreeOptions(cp=self.cp)


@documented
@dataclass(repr=False, eq=False)
class RandomForestClassifier(BaggedClassifier):
    """Classification trees on bootstrap samples, with features drawn at each split."""

    max_features: float | str | None = setting("sqrt", _MAX_FEATURES)
    keep_drawing: bool = setting(True, _KEEP_DRAWING)

    def _tree_options(self) -> TreeOptions:
        return TreeOptions(self.max_features, self.keep_drawing)


@documented
@dataclass(repr=False, eq=False)
class RandomForestRegressor(BaggedRegressor):
    """Regression trees on bootstrap samples, with features drawn at each split."""

    max_features: float | str | None = setting(1 / 3, _MAX_FEATURES)
    keep_drawing: bool = setting(True, _KEEP_DRAWING)

    def _tree_options(self) -> TreeOptions:
        return TreeOptions(self.max_features, self.keep_drawing)


@documented
@dataclass(repr=False, eq=False)
class ExtraTreesClassifier(BaggedClassifier):
    """Classification trees on all rows, in which each drawn feature offers one random split."""

    max_features: float | str | None = setting("sqrt", _MAX_FEATURES)
    keep_drawing: bool = setting(True, _KEEP_DRAWING)
    max_bins: int | None = setting(None, _GRID)
    bootstrap: bool = setting(False, BOOTSTRAP)

    def _tree_options(self) -> TreeOptions:
        return TreeOptions(self.max_features, self.keep_drawing, random_splits=True)


@documented
@dataclass(repr=False, eq=False)
class ExtraTreesRegressor(BaggedRegressor):
    """Regression trees on all rows, in which each drawn feature offers one random split."""

    max_features: float | str | None = setting(1 / 3, _MAX_FEATURES)
    keep_drawing: bool = setting(True, _KEEP_DRAWING)
    max_bins: int | None = setting(None, _GRID)
    bootstrap: bool = setting(False, BOOTSTRAP)

    def _tree_options(self) -> TreeOptions:
        return TreeOptions(self.max_features, self.keep_drawing, random_splits=True)
