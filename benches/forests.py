"""Each library's way to fit the same trees, forests and AdaBoost."""

import importlib
import importlib.util
import math
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import ydf
from tables import Fit, Predict, Split

N_TREES = 100


def features_per_split(data: Split) -> int:
    n_features = data.X.shape[1]
    return math.isqrt(n_features) if data.n_classes else max(1, n_features // 3)


def fit_estimator(module: str, family: str, data: Split, **settings: Any) -> Predict:
    task = "Classifier" if data.n_classes else "Regressor"
    model = getattr(importlib.import_module(module), family + task)(**settings).fit(data.X, data.y)
    return model.predict_proba if data.n_classes else model.predict


def forest(module: str, family: str, data: Split, threads: int, seed: int) -> Predict:
    settings = {"n_estimators": N_TREES, "n_jobs": threads, "random_state": seed}
    if family != "Bagging":
        settings["max_features"] = features_per_split(data)
    elif module != "hornbeam":
        # The peers' fastest bagging is a forest that tries every feature.
        family, settings["max_features"] = "RandomForest", None
    return fit_estimator(module, family, data, **settings)


def tree(module: str, data: Split, threads: int, seed: int) -> Predict:
    settings = {"n_jobs": threads} if module == "hornbeam" else {}
    return fit_estimator(module, "DecisionTree", data, random_state=seed, **settings)


def adaboost(module: str, data: Split, threads: int, seed: int) -> Predict:
    settings = {"n_jobs": threads} if module == "hornbeam" else {}
    model = importlib.import_module(module).AdaBoostClassifier(
        n_estimators=N_TREES, random_state=seed, **settings
    )
    model.fit(data.X, data.y)
    # The libraries scale their probabilities differently, so the error is that of the labels.
    return lambda X: np.eye(data.n_classes)[model.predict(X)]


def ydf_model(data: Split, threads: int, seed: int) -> Any:
    learner = ydf.RandomForestLearner(
        label="y",
        task=ydf.Task.CLASSIFICATION if data.n_classes else ydf.Task.REGRESSION,
        num_trees=N_TREES,
        max_depth=-1,
        min_examples=1,
        num_candidate_attributes=features_per_split(data),
        winner_take_all=False,
        compute_oob_performances=False,
        num_threads=threads,
        random_seed=seed,
    )
    return learner.train(_ydf_table(data.X) | {"y": data.y}, verbose=0)


def _ydf_table(X: Any) -> dict[str, np.ndarray]:
    return {name: X[name].to_numpy() for name in X} if isinstance(X, pd.DataFrame) else {"X": X}


def ydf_forest(data: Split, threads: int, seed: int) -> Predict:
    model = ydf_model(data, threads, seed)

    def predict(X: np.ndarray) -> np.ndarray:
        outputs = model.predict(_ydf_table(X), num_threads=threads)
        if not data.n_classes:
            return outputs
        proba = np.column_stack([1 - outputs, outputs]) if outputs.ndim == 1 else outputs
        return proba[:, np.argsort([int(label) for label in model.label_classes()])]

    return predict


def ensembles(family: str) -> dict[str, Fit]:
    modules = {"hornbeam": "hornbeam", "scikit-learn": "sklearn.ensemble"}
    if importlib.util.find_spec("sklearnex"):
        modules["oneDAL"] = "sklearnex.ensemble"
    return {name: partial(forest, module, family) for name, module in modules.items()}


# For each model, hornbeam comes first, and second the library whose error it must match.
MODELS: dict[str, dict[str, Fit]] = {
    "forest": ensembles("RandomForest") | {"YDF": ydf_forest},
    "extra-trees": ensembles("ExtraTrees"),
    "bagging": ensembles("Bagging"),
    "tree": {"hornbeam": partial(tree, "hornbeam"), "scikit-learn": partial(tree, "sklearn.tree")},
    "adaboost": {
        "hornbeam": partial(adaboost, "hornbeam"),
        "scikit-learn": partial(adaboost, "sklearn.ensemble"),
    },
    "forest-on-frame": {"hornbeam": partial(forest, "hornbeam", "RandomForest"), "YDF": ydf_forest},
}
