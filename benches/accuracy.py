"""Test error and fit time at default settings, with each library's own handling of factors."""

import argparse
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import catboost
import hornbeam as hb
import lightgbm
import numpy as np
import pandas as pd
import sklearn.datasets
import tables
import xgboost
from boosters import factors_of
from sklearn.model_selection import train_test_split
from tables import DEFAULT_DATA, Split

MAX_ROWS = 40_000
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
    options = parser.parse_args()
    warnings.simplefilter("ignore")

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
