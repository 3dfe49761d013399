"""Time hornbeam beside its peers, taking turns so that a noisy machine slows all alike."""

import argparse
import platform
import time
import warnings
from importlib.metadata import distributions
from pathlib import Path

import boosters
import forests
import pandas as pd
import tables
from report import cell
from tables import DEFAULT_DATA, Fit, timed

MODELS = forests.MODELS | boosters.MODELS
TABLES = ["credit_default", "adult", "california_housing", "covertype"]
PEERS = "catboost hessboost lightgbm scikit-learn scikit-learn-intelex xgboost xgboost-cpu ydf"
PREDICTIONS_PER_FIT = 3
SINGLE_ROWS = 30
# Some libraries' threads spin for a while after a call, which would slow the next library.
SECONDS_TO_SETTLE = 0.05


def measure(
    model: str, contenders: dict[str, Fit], name: str, options: argparse.Namespace
) -> pd.DataFrame:
    """Median times and mean test error by library. Each round has its own split and seed."""
    records, contenders, started = [], dict(contenders), time.monotonic()
    for seed in range(options.rounds):
        data = tables.load(options.data, name, seed, as_frame=model.endswith("frame"))
        if model == "adaboost" and not data.n_classes:
            break
        for library, fit in list(contenders.items()):
            time.sleep(SECONDS_TO_SETTLE)
            try:
                fit_seconds, ways = timed(fit, data, options.threads, seed)
            except ValueError as refusal:
                print(f"{library} refuses {name}: {str(refusal)[:100]}")
                del contenders[library]
                continue
            for way, predict in (ways if isinstance(ways, dict) else {library: ways}).items():
                runs = [timed(predict, data.X_test) for _ in range(PREDICTIONS_PER_FIT)]
                row = data.X_test[:1]
                records.append(
                    {
                        "library": way,
                        "fit s": fit_seconds if way == library else None,
                        "predict ms": 1e3 * min(seconds for seconds, _ in runs),
                        "one row µs": 1e6 * min(timed(predict, row)[0] for _ in range(SINGLE_ROWS)),
                        "test error": data.error(runs[0][1], model.startswith("boosting")),
                    }
                )
        if time.monotonic() - started > options.seconds:
            break
    if not records:
        return pd.DataFrame()
    by_library = pd.DataFrame(records).groupby("library", sort=False)
    return by_library.median().assign(
        **{"test error": by_library["test error"].mean()}, rounds=by_library.size()
    )


def verdict(results: pd.DataFrame) -> str:
    own = cell(results.reset_index())
    return (
        f"against the fastest peer: fit {own['fit']:.2f}x ({own['fit peer']}), "
        f"predict {own['predict']:.2f}x ({own['predict peer']}), one row {own['one row']:.2f}x; "
        f"error {own['error']:+.1%} ({own['error peer']})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA, help="has catalog.json")
    parser.add_argument("--tables", nargs="+", default=TABLES)
    parser.add_argument("--models", nargs="+", default=["forest", "boosting"], choices=MODELS)
    parser.add_argument("--skip", nargs="+", default=[], metavar="PEER")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=60, help="no new round starts after these")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--csv", type=Path, help="a file to append the results to")
    options = parser.parse_args()
    warnings.simplefilter("ignore")

    installed = {f"{d.name} {d.version}" for d in distributions() if d.name in PEERS.split()}
    print(f"Python {platform.python_version()}, {', '.join(sorted(installed))}")
    for model in options.models:
        contenders = {name: fit for name, fit in MODELS[model].items() if name not in options.skip}
        for name in options.tables:
            if (results := measure(model, contenders, name, options)).empty:
                continue
            print(f"\n{model} on {name}, {options.threads} threads")
            print(results.rename_axis(None).to_string(float_format="{:.4g}".format), flush=True)
            if len(results) > 1:
                print(verdict(results), flush=True)
            if options.csv:
                rows = results.reset_index().assign(model=model, table=name)
                rows.to_csv(options.csv, mode="a", index=False, header=not options.csv.exists())


if __name__ == "__main__":
    main()
