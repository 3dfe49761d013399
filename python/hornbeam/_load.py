"""Opening a saved model."""

import os
from pathlib import Path
from typing import Any

from hornbeam import adaboost, boosting, forest, tree
from hornbeam._base.model import Model
from hornbeam._fitted.fitted import Fitted

_ESTIMATORS: dict[str, type[Model]] = {
    estimator.__name__: estimator
    for estimator in (
        tree.DecisionTreeClassifier,
        tree.DecisionTreeRegressor,
        forest.BaggingClassifier,
        forest.BaggingRegressor,
        forest.RandomForestClassifier,
        forest.RandomForestRegressor,
        forest.ExtraTreesClassifier,
        forest.ExtraTreesRegressor,
        adaboost.AdaBoostClassifier,
        boosting.GradientBoostingClassifier,
        boosting.GradientBoostingRegressor,
    )
}


def load(path: str | os.PathLike[str]) -> Any:
    """The estimator that `save` wrote to `path`. Unlike unpickling, this runs no code from it."""
    with Path(path).open("rb") as file:
        fitted, metadata = Fitted.read(file)
    try:
        model = _ESTIMATORS[metadata["estimator"]](**metadata["settings"])
    except (KeyError, TypeError) as error:
        raise ValueError(
            "cannot load the model: it names an estimator or a setting that this version lacks; "
            "upgrade hornbeam"
        ) from error
    if not (
        isinstance(fitted.task, model._task_type)
        and isinstance(fitted.learner, model._learner_type)
    ):
        raise ValueError("cannot load the model: its estimator does not match its trees")
    model._adopt(fitted, metadata["version"])
    return model
