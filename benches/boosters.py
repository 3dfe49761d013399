"""Each library's way to fit the same booster: XGBoost's defaults, at rate 0.1."""

import importlib.util
from functools import partial
from typing import Any

import catboost
import hessboost
import hessboost.sklearn
import hornbeam as hb
import lightgbm
import numpy as np
import pandas as pd
import sklearn.ensemble
import xgboost
from tables import Fit, Predict, Split
from threadpoolctl import threadpool_limits

ROUNDS, DEPTH, RATE, FOLDS = 100, 6, 0.1, 5


def _estimator(module: Any, family: str, data: Split) -> Any:
    return getattr(module, family + ("Classifier" if data.n_classes else "Regressor"))


def _predictor(model: Any, data: Split) -> Predict:
    return model.predict_proba if data.n_classes else model.predict


def fit_hornbeam(data: Split, threads: int, seed: int, **extra: Any) -> Predict:
    model = _estimator(hb, "GradientBoosting", data)(
        ROUNDS,
        max_depth=DEPTH,
        learning_rate=RATE,
        n_jobs=threads,
        min_child_weight=1,
        random_state=seed,
        **extra,
    )
    return _predictor(model.fit(data.X, data.y), data)


def fit_xgboost(data: Split, threads: int, seed: int) -> dict[str, Predict]:
    model = _estimator(xgboost, "XGB", data)(
        n_estimators=ROUNDS,
        max_depth=DEPTH,
        learning_rate=RATE,
        n_jobs=threads,
        enable_categorical=True,
    ).fit(data.X, data.y)
    ways = {"XGBoost": _predictor(model, data)}
    if importlib.util.find_spec("daal4py") and not isinstance(data.X, pd.DataFrame):
        ways["daal4py"] = _converted(model, data)
    return ways


def _converted(model: Any, data: Split) -> Predict:
    """Converts at the first call, whose time the fastest of several then leaves out."""
    converted: list[Any] = []

    def predict(X: np.ndarray) -> np.ndarray:
        if not converted:
            converted.append(importlib.import_module("daal4py.mb").convert_model(model))
        return _predictor(converted[0], data)(X)

    return predict


def fit_hessboost(data: Split, threads: int, seed: int) -> Predict:
    model = _estimator(hessboost.sklearn, "Hessboost", data)(
        n_estimators=ROUNDS, max_depth=DEPTH, learning_rate=RATE, n_jobs=threads
    )
    return _predictor(model.fit(data.X, data.y), data)


def _lightgbm_settings(threads: int) -> dict[str, Any]:
    return {
        "max_depth": DEPTH,
        "num_leaves": 2**DEPTH,
        "learning_rate": RATE,
        "min_child_samples": 1,
        "min_child_weight": 1,
        "reg_lambda": 1,
        "n_jobs": threads,
        "verbose": -1,
    }


def fit_lightgbm(data: Split, threads: int, seed: int, **extra: Any) -> Predict:
    model = _estimator(lightgbm, "LGBM", data)(
        n_estimators=ROUNDS, **_lightgbm_settings(threads), **extra
    )
    return _predictor(model.fit(data.X, data.y), data)


def fit_sklearn(data: Split, threads: int, seed: int) -> Predict:
    model = _estimator(sklearn.ensemble, "HistGradientBoosting", data)(
        max_iter=ROUNDS,
        max_depth=DEPTH,
        max_leaf_nodes=None,
        learning_rate=RATE,
        min_samples_leaf=1,
        l2_regularization=1,
        early_stopping=False,
    )
    with threadpool_limits(threads):
        return _predictor(model.fit(data.X, data.y), data)


def factors_of(X: Any) -> list[str]:
    return list(X.select_dtypes("category")) if isinstance(X, pd.DataFrame) else []


def fit_catboost(data: Split, threads: int, seed: int) -> Predict:
    model = _estimator(catboost, "CatBoost", data)(
        iterations=ROUNDS,
        depth=DEPTH,
        learning_rate=RATE,
        thread_count=threads,
        cat_features=factors_of(data.X),
        verbose=False,
        allow_writing_files=False,
    )
    return partial(_predictor(model.fit(data.X, data.y), data), thread_count=threads)


def _objective(data: Split, names: tuple[str, str, str]) -> dict[str, Any]:
    n_classes = data.n_classes or 0
    return {"objective": names[min(n_classes, 3) - 1 if n_classes else 0]} | (
        {"num_class": n_classes} if n_classes > 2 else {}
    )


def cv_like_xgboost(module: Any, data: Split, threads: int, seed: int) -> Predict:
    """Cross-validates the rounds and refits, as hornbeam does in one call."""
    settings = _objective(data, ("reg:squarederror", "binary:logistic", "multi:softprob"))
    settings |= {"max_depth": DEPTH, "eta": RATE, "nthread": threads}
    table = module.DMatrix(data.X, label=data.y)
    history = pd.DataFrame(dict(module.cv(settings, table, ROUNDS, nfold=FOLDS, seed=seed)))
    losses = history.filter(regex="test.*mean").iloc[:, 0]
    model = module.train(settings, table, int(losses.argmin()) + 1)
    return lambda X: np.asarray(model.predict(module.DMatrix(X)))


def cv_lightgbm(data: Split, threads: int, seed: int) -> Predict:
    settings = _objective(data, ("regression", "binary", "multiclass")) | _lightgbm_settings(
        threads
    )
    table = lightgbm.Dataset(data.X, label=data.y, free_raw_data=False)
    history = lightgbm.cv(
        settings, table, ROUNDS, nfold=FOLDS, stratified=bool(data.n_classes), seed=seed
    )
    return lightgbm.train(settings, table, int(np.argmin(next(iter(history.values())))) + 1).predict


_BOOSTERS: dict[str, Fit] = {
    "hornbeam": fit_hornbeam,
    "XGBoost": fit_xgboost,
    "hessboost": fit_hessboost,
    "LightGBM": fit_lightgbm,
    "LightGBM quantised": partial(fit_lightgbm, use_quantized_grad=True),
    "scikit-learn": fit_sklearn,
    "CatBoost": fit_catboost,
}

# For each model, hornbeam comes first, and second the library whose error it must match.
MODELS: dict[str, dict[str, Fit]] = {
    "boosting": _BOOSTERS,
    "boosting-on-frame": _BOOSTERS,
    "boosting-with-cv": {
        "hornbeam": partial(fit_hornbeam, cv=FOLDS),
        "XGBoost": partial(cv_like_xgboost, xgboost),
        "hessboost": partial(cv_like_xgboost, hessboost),
        "LightGBM": cv_lightgbm,
    },
}
