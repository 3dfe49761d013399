"""Time hornbeam beside its peers, taking turns so that a noisy machine slows all alike."""

import argparse
import platform
import time
from collections.abc import Callable
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import pandas as pd
import tables
from contenders import MODELS, Fit

TABLES = ["credit_default", "adult", "california_housing", "covertype"]
PACKAGES = {"hornbeam", "scikit-learn", "scikit-learn-intelex", "ydf"}
PREDICTIONS_PER_FIT = 3


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def measure(contenders: dict[str, Fit], name: str, options: argparse.Namespace) -> pd.DataFrame:
    """Median times and mean test error by library. Each round has its own split and seed."""
    records = []
    for seed in range(options.rounds):
        data = tables.load(options.data, name, seed)
        for library, fit in contenders.items():
            fit_seconds, predict = timed(fit, data, options.threads, seed)
            runs = [timed(predict, data.X_test) for _ in range(PREDICTIONS_PER_FIT)]
            predict_seconds = min(seconds for seconds, _ in runs)
            records.append((library, fit_seconds, 1e3 * predict_seconds, data.error(runs[0][1])))
    frame = pd.DataFrame(records, columns=["library", "fit s", "predict ms", "test error"])
    how = {"fit s": "median", "predict ms": "median", "test error": "mean"}
    return frame.groupby("library", sort=False).agg(how)


def verdict(results: pd.DataFrame) -> str:
    own, peers = results.iloc[0], results.iloc[1:]
    ratios = [
        f"{column.split()[0]} {peers[column].min() / own[column]:.2f}x ({peers[column].idxmin()})"
        for column in ("fit s", "predict ms")
    ]
    error = own["test error"] / peers["test error"].iloc[0] - 1
    return f"against the fastest peer: {', '.join(ratios)}; error {error:+.1%} ({peers.index[0]})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default_data = Path(__file__).resolve().parents[2] / "shared/data"
    parser.add_argument("--data", type=Path, default=default_data, help="has catalog.json")
    parser.add_argument("--tables", nargs="+", default=TABLES)
    parser.add_argument("--models", nargs="+", default=["forest"], choices=MODELS)
    parser.add_argument("--skip", nargs="+", default=[], metavar="PEER")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()

    installed = {f"{d.name} {d.version}" for d in distributions() if d.name in PACKAGES}
    print(f"Python {platform.python_version()}, {', '.join(sorted(installed))}")
    for model in options.models:
        contenders = {name: fit for name, fit in MODELS[model].items() if name not in options.skip}
        for name in options.tables:
            results = measure(contenders, name, options)
            print(f"\n{model} on {name}, {options.threads} threads")
            print(results.rename_axis(None).to_string(float_format="{:.4g}".format))
            if len(results) > 1:
                print(verdict(results), flush=True)


if __name__ == "__main__":
    main()
