"""Measurements besides the race: memory, files, threads, digits and explanations."""

import argparse
import multiprocessing
import pickle
import statistics
import tempfile
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import forests
import hornbeam as hb
import lightgbm
import numpy as np
import pandas as pd
import sklearn.ensemble
import tables
import xgboost
from compare import MODELS
from sklearn.model_selection import train_test_split
from tables import DEFAULT_DATA, timed

THREADS = 2
Rows = Iterator[dict[str, Any]]


def in_turns(calls: dict[str, Callable[[], Any]], rounds: int = 3) -> dict[str, float]:
    """Each call's median seconds."""
    times = [{name: timed(call)[0] for name, call in calls.items()} for _ in range(rounds)]
    return {name: statistics.median(row[name] for row in times) for name in calls}


def memory(folder: Path) -> Rows:
    """The peak in MB above the loaded input, each in a new process. It needs Linux."""
    for model, name in [
        ("boosting", "synthetic_1m"),
        ("boosting", "covertype"),
        ("forest", "credit_default"),
        ("forest", "covertype"),
    ]:
        row: dict[str, Any] = {"fit": f"{model} on {name}"}
        with tempfile.NamedTemporaryFile() as file:
            Path(file.name).write_bytes(pickle.dumps(tables.load(folder, name, 0)))
            for library in MODELS[model]:
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                    row[library] = process.submit(_peak, model, library, file.name).result()
        yield row


def _peak(model: str, library: str, path: str) -> float:
    def kibibytes(name: str) -> int:
        return int(Path("/proc/self/status").read_text().split(name)[1].split()[0])

    warnings.simplefilter("ignore")
    with Path(path).open("rb") as file:
        data = pickle.load(file)
    # A tiny fit first, so that imports and thread pools count for nobody.
    MODELS[model][library](
        tables.Split(data.X[:3000], data.y[:3000], None, data.y, data.n_classes), THREADS, 0
    )
    Path("/proc/self/clear_refs").write_text("5")
    before = kibibytes("VmRSS:")
    MODELS[model][library](data, THREADS, 0)
    return (kibibytes("VmHWM:") - before) / 1024


def files(folder: Path) -> Rows:
    """The MB of a saved forest of 100 trees."""
    for name in "credit_default", "california_housing", "letter":
        data = tables.load(folder, name, 0)
        with tempfile.TemporaryDirectory() as scratch:
            own, theirs = Path(scratch, "own"), Path(scratch, "theirs")
            MODELS["forest"]["hornbeam"](data, THREADS, 0).__self__.save(own, compact=True)
            forests.ydf_model(data, THREADS, 0).save(str(theirs))
            size = sum(path.stat().st_size for path in theirs.iterdir())
            yield {"table": name, "hornbeam": own.stat().st_size / 1e6, "YDF": size / 1e6}


def threads(folder: Path) -> Rows:
    """How many times faster two threads are than one."""
    for name in "credit_default", "adult", "covertype", "kdd04_protein":
        data, row = tables.load(folder, name, 0), {"table": name}
        for model in "forest", "boosting":
            fit = MODELS[model]["hornbeam"]
            # A change of size starts new threads, so each size has several fits in a row.
            sizes = [1] * 4 + [2] * 4
            times = np.reshape([timed(fit, data, n, 0)[0] for n in sizes * 3], (3, 2, 4))
            row[model] = np.divide(*np.median(times[..., 1:], axis=(0, 2)))
        yield row


def digits(folder: Path) -> Rows:
    """Lab 2's digits, with coarse bins and few rounds as a quick way to 96.5% accuracy."""
    arrays = np.load(folder / "mnist.npz")
    X, X_test, y, y_test = train_test_split(
        arrays["X"][:42_000].astype(np.float32) / 255,
        arrays["y"][:42_000],
        test_size=0.4,
        random_state=0,
    )
    common = {"n_jobs": THREADS, "random_state": 0}
    models = {
        "hornbeam boosting": hb.GradientBoostingClassifier(
            40,
            learning_rate=0.6,
            max_depth=6,
            max_bins=3,
            max_features=0.2,
            min_child_weight=0.1,
            **common,
        ),
        "hornbeam extra trees": hb.ExtraTreesClassifier(100, **common),
        "LightGBM": lightgbm.LGBMClassifier(
            n_estimators=50,
            learning_rate=0.3,
            max_bin=3,
            colsample_bytree=0.15,
            reg_lambda=1,
            verbose=-1,
            **common,
        ),
        "scikit-learn extra trees": sklearn.ensemble.ExtraTreesClassifier(100, **common),
    }
    seconds = in_turns(
        {name: lambda model=model: model.fit(X, y) for name, model in models.items()}, 2
    )
    for name, model in models.items():
        yield {"model": name, "seconds": seconds[name], "accuracy": model.score(X_test, y_test)}


def explanations(folder: Path) -> Rows:
    """Seconds on credit: SHAP for 6,000 rows and 100 rounds, and importance for 500 trees."""
    data = tables.load(folder, "credit_default", 0)
    own = hb.GradientBoostingClassifier(100).fit(data.X, data.y)
    theirs = xgboost.XGBClassifier(n_estimators=100, learning_rate=0.1, n_jobs=THREADS).fit(
        data.X, data.y
    )
    forest = hb.RandomForestClassifier()
    calls = {
        "hornbeam SHAP": lambda: own.shap_values(data.X_test),
        "XGBoost SHAP": lambda: theirs.get_booster().predict(
            xgboost.DMatrix(data.X_test), pred_contribs=True
        ),
        "forest fit": lambda: forest.fit(data.X, data.y),
        "OOB permutation": lambda: forest.importance("oob_permutation", data.X, data.y),
    }
    yield in_turns(calls)


def intervals(folder: Path) -> Rows:
    """The share of test rows within a 90% interval, over ten splits of up to 10,000 rows."""
    for name in "ames", "california_housing", "diamonds", "flights", "be_mtpl":
        X, y, _ = tables.read(folder, name)
        covered: dict[str, list[float]] = {"forest": [], "boosting": []}
        for seed in range(10):
            n_rows = min(len(y), 10_000)
            train, test, y_train, y_test = train_test_split(
                X, y, train_size=n_rows * 4 // 5, test_size=n_rows // 5, random_state=seed
            )
            for kind, model in (
                ("forest", hb.RandomForestRegressor()),
                ("boosting", hb.GradientBoostingRegressor()),
            ):
                low, high = (
                    model.set_params(random_state=seed).fit(train, y_train).predict_interval(test).T
                )
                covered[kind].append(np.mean((low <= y_test) & (y_test <= high)))
        yield {"table": name} | {kind: np.mean(shares) for kind, shares in covered.items()}


def main() -> None:
    parts = {
        part.__name__: part for part in (memory, files, threads, digits, explanations, intervals)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA, help="has catalog.json")
    parser.add_argument("--parts", nargs="+", default=list(parts), choices=parts)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in options.parts:
        table = pd.DataFrame(parts[name](options.data))
        print(f"\n{parts[name].__doc__}")
        print(table.to_string(index=False, float_format="{:.4g}".format), flush=True)


if __name__ == "__main__":
    main()
