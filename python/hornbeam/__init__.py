"""Decision trees, bagging, random forests and boosting on a Rust core."""

from importlib.metadata import version

from hornbeam._data.columns import NewLevelWarning
from hornbeam._load import load
from hornbeam._oob import ClassifierOutOfBag, RegressorOutOfBag
from hornbeam.adaboost import AdaBoostClassifier
from hornbeam.boosting import GradientBoostingClassifier, GradientBoostingRegressor
from hornbeam.forest import (
    BaggingClassifier,
    BaggingRegressor,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from hornbeam.tree import DecisionTreeClassifier, DecisionTreeRegressor

__version__ = version("hornbeam")

__all__ = [
    "AdaBoostClassifier",
    "BaggingClassifier",
    "BaggingRegressor",
    "ClassifierOutOfBag",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "GradientBoostingClassifier",
    "GradientBoostingRegressor",
    "NewLevelWarning",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "RegressorOutOfBag",
    "load",
]
