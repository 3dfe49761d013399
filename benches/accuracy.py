"""Test error and fit time at default settings, with each library's own handling of factors."""

import argparse
import itertools
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import catboost
import hornbeam as hb
import lightgbm
import numpy as np
import pandas as pd
import sklearn.datasets
import sklearn.ensemble
import tables
import xgboost
from boosters import factors_of
from sklearn.model_selection import train_test_split
from tables import DEFAULT_DATA, Split

MAX_ROWS = 40_000
MANY_LEVELS = 20
OWN = ["breast_cancer", "diabetes", "digits", "wine"]
SHARED = [
    "heart",
    "seeds",
    "titanic",
    "ames",
    "higgs_small",
    "california_housing",
    "credit_default",
    "adult",
    "bank_marketing",
    "diamonds",
    "flights",
    "be_mtpl",
    "letter",
    "covertype",
    "kdd04_protein",
    "singh_prostate",
]

LIBRARIES: dict[str, Callable[[str, Split], Any]] = {
    "hornbeam": lambda task, _: getattr(hb, f"GradientBoosting{task}")(random_state=0),
    "CatBoost": lambda task, data: getattr(catboost, f"CatBoost{task}")(
        cat_features=factors_of(data.X), verbose=False, allow_writing_files=False
    ),
    "LightGBM": lambda task, _: getattr(lightgbm, f"LGBM{task}")(verbose=-1),
    "XGBoost": lambda task, _: getattr(xgboost, f"XGB{task}")(enable_categorical=True),
}


def load(folder: Path, name: str, seed: int) -> Split:
    if name in OWN:
        X, y = getattr(sklearn.datasets, f"load_{name}")(return_X_y=True)
        is_regression = name == "diabetes"
    else:
        X, y, is_regression = tables.read(folder, name)
    y = y.astype(float) if is_regression else np.unique(y, return_inverse=True)[1]
    n_rows = min(len(y), MAX_ROWS)
    X, X_test, y, y_test = train_test_split(
        X, y, train_size=n_rows * 4 // 5, random_state=seed, stratify=None if is_regression else y
    )
    return Split(X, y, X_test, y_test, None if is_regression else int(y.max()) + 1)


def measure(model: Any, data: Split) -> tuple[float, float]:
    """The seconds to fit, and the test log loss or RMSE."""
    start = time.perf_counter()
    model.fit(data.X, data.y)
    seconds = time.perf_counter() - start
    outputs = model.predict_proba(data.X_test) if data.n_classes else model.predict(data.X_test)
    error = data.error(outputs, by_log_loss=True)
    return seconds, error if data.n_classes else error**0.5


def _squared_error(model: Any, data: Split) -> float:
    """For classes the Brier score, since a forest's probability of 0 has no finite log loss."""
    model.fit(data.X, data.y)
    predict = model.predict_proba if data.n_classes else model.predict
    return data.error(predict(data.X_test), by_log_loss=False)


def forests(folder: Path, name: str, n_splits: int) -> dict[str, float]:
    """The default forest's Brier score or squared error, as a share of scikit-learn's."""
    errors = []
    for data in (load(folder, name, seed) for seed in range(n_splits)):
        family = "RandomForestClassifier" if data.n_classes else "RandomForestRegressor"
        coded = replace(data, X=tables.with_codes(data.X), X_test=tables.with_codes(data.X_test))
        for module, split in (hb, data), (sklearn.ensemble, coded):
            errors.append(_squared_error(getattr(module, family)(n_jobs=-1, random_state=0), split))
    return {"forest": np.mean(errors[::2]) / np.mean(errors[1::2])}


def levels(folder: Path, name: str, n_splits: int) -> dict[str, float]:
    """Default models' Brier score or squared error, over that without factors of many levels."""
    errors: dict[str, list[float]] = {"GradientBoosting": [], "RandomForest": []}
    for data in (load(folder, name, seed) for seed in range(n_splits)):
        many = [c for c in factors_of(data.X) if len(data.X[c].cat.categories) > MANY_LEVELS]
        fewer = replace(data, X=data.X.drop(columns=many), X_test=data.X_test.drop(columns=many))
        for family, split in itertools.product(errors, (data, fewer)):
            estimator = getattr(hb, family + ("Classifier" if data.n_classes else "Regressor"))
            errors[family].append(_squared_error(estimator(random_state=0), split))
    return {family: np.mean(own[::2]) / np.mean(own[1::2]) for family, own in errors.items()}


OTHER_QUESTIONS = {"forests": forests, "levels": levels}


def report(results: pd.DataFrame) -> str:
    means = results.groupby(["table", "library"], sort=False)[["seconds", "error"]].mean().unstack()
    errors, seconds = (means[n].div(means[n]["CatBoost"], axis=0) for n in ("error", "seconds"))
    table = errors.drop(columns="CatBoost").assign(
        **{"CatBoost's error": means["error"]["CatBoost"], "hornbeam's time": seconds["hornbeam"]}
    )
    return (
        f"As shares of CatBoost's:\n{table.to_string(float_format='{:.4g}'.format)}\n"
        f"median error: {errors.median().round(4).to_dict()}\n"
        f"worst error: {errors.max().round(4).to_dict()}\n"
        f"geometric mean time: {np.exp(np.log(seconds).mean()).round(3).to_dict()}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA, help="has catalog.json")
    parser.add_argument("--tables", nargs="+", default=OWN + SHARED)
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--peers-csv", type=Path, help="keeps the peers' results between runs")
    parser.add_argument("--instead", choices=OTHER_QUESTIONS, help="ask this, not about boosters")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if ask := OTHER_QUESTIONS.get(options.instead):
        shares = {name: ask(options.data, name, options.splits) for name in options.tables}
        print(f"{ask.__doc__}\n{pd.DataFrame(shares).T.round(3)}")
        return

    columns = ["table", "split", "library", "seconds", "error"]
    kept = options.peers_csv and options.peers_csv.exists()
    known = {tuple(row[:3]): row for row in pd.read_csv(options.peers_csv).values} if kept else {}
    records = []
    for seed, name in ((s, n) for s in range(options.splits) for n in options.tables):
        data = load(options.data, name, seed)
        for library, make in LIBRARIES.items():
            key, task = (name, seed, library), "Classifier" if data.n_classes else "Regressor"
            records.append(known[key] if key in known else (*key, *measure(make(task, data), data)))
            if library != "hornbeam" and options.peers_csv:
                known[key] = records[-1]
                pd.DataFrame(known.values(), columns=columns).to_csv(options.peers_csv, index=False)
    print(report(pd.DataFrame(records, columns=columns)))


if __name__ == "__main__":
    main()
