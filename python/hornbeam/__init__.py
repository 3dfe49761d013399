"""Decision trees, bagging, random forests and boosting on a Rust core."""

from importlib.metadata import version

from hornbeam import dask, metrics, plot
from hornbeam._data.encoding import NewLevelWarning
from hornbeam._explain.shap import ShapValues
from hornbeam._load import load
from hornbeam.adaboost import AdaBoostClassifier
from hornbeam.baseline import LogisticBaseline, logistic_baseline
from hornbeam.boosting import GradientBoostingClassifier, GradientBoostingRegressor
from hornbeam.forest import (
    BaggingClassifier,
    BaggingRegressor,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from hornbeam.forest._oob import ClassifierOutOfBag, RegressorOutOfBag
from hornbeam.selection import Spread, Tuning, compare, prediction_spread, tune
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
    "LogisticBaseline",
    "NewLevelWarning",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "RegressorOutOfBag",
    "ShapValues",
    "Spread",
    "Tuning",
    "compare",
    "dask",
    "load",
    "logistic_baseline",
    "metrics",
    "plot",
    "prediction_spread",
    "tune",
]
