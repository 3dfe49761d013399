"""What default models say of themselves, against fresh rows from the same simulation.

It needs no peers: .venv/bin/python benches/calibration.py [--help]
"""

import argparse
import warnings
from typing import Any

import hornbeam as hb
import numpy as np
import pandas as pd
from simulations import NOISE_COLUMNS, SIMULATIONS, Rows
from sklearn import metrics

SEEDS_BY_ROWS = {300: 100, 3000: 24, 30_000: 4}
# However many rows it has, a series is a single draw of its drift.
FEWEST_SERIES = 24


def tails(name: str, bounds: np.ndarray, rows: Rows) -> dict[str, float]:
    """The percentages of the weight below the lower bound and above the upper."""
    misses = {"low": rows.y < bounds[:, 0], "high": rows.y > bounds[:, 1]}
    return {f"{name} {s}": 100 * np.average(m, weights=rows.weights) for s, m in misses.items()}


def forest_claims(training: Rows, new: Rows, seed: int) -> dict[str, float]:
    """Classes are judged by the Brier score, since a forest's probabilities can be exactly 0."""
    has_classes = training.y.dtype == bool
    model = hb.RandomForestClassifier if has_classes else hb.RandomForestRegressor
    forest = model(random_state=seed).fit(training.X, training.y, training.weights)
    outputs = forest.predict_proba(new.X)[:, 1] if has_classes else forest.predict(new.X)
    claims = {
        "forest claimed": forest.oob_.score("brier" if has_classes else "mse"),
        "forest fresh": np.average((outputs - new.y) ** 2, weights=new.weights),
    }
    importance = forest.importance()
    for name in importance.index.intersection(NOISE_COLUMNS):
        claims[name], claims[f"{name} error"] = importance.loc[name, ["importance", "std_error"]]
    if not has_classes:
        claims |= tails("forest", forest.predict_interval(new.X), new)
        claims |= tails("quantile", forest.predict_quantiles(new.X, [0.05, 0.95]), new)
    return claims


def booster_claims(training: Rows, new: Rows, seed: int) -> dict[str, float]:
    has_classes = training.y.dtype == bool
    model = hb.GradientBoostingClassifier if has_classes else hb.GradientBoostingRegressor
    booster = model(random_state=seed).fit(training.X, training.y, training.weights)
    measure = metrics.log_loss if has_classes else metrics.mean_squared_error
    outputs = booster.predict_proba(new.X) if has_classes else booster.predict(new.X)
    kept = booster.history_.loc[booster.n_estimators_]
    claims = {
        "booster claimed": kept.get("cv_loss", kept.get("validation_loss")),
        "booster fresh": measure(new.y, outputs, sample_weight=new.weights),
    }
    return (
        claims if has_classes else claims | tails("booster", booster.predict_interval(new.X), new)
    )


def measure_cell(name: str, n_rows: int, n_seeds: int) -> pd.Series[Any]:
    """Means over the seeds. Losses become the claimed one as a share of that on fresh rows, and a
    noise column's importance is in its own standard errors."""
    runs = []
    for seed in range(n_seeds):
        training, new = SIMULATIONS[name](n_rows, np.random.default_rng([seed, n_rows]))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", hb.NewLevelWarning)
            warnings.filterwarnings("ignore", "X has .* past the last date")
            runs.append(forest_claims(training, new, seed) | booster_claims(training, new, seed))
    means = pd.DataFrame(runs).mean()
    for model in "forest", "booster":
        means[f"{model} loss"] = means.pop(f"{model} claimed") / means.pop(f"{model} fresh")
    for column in means.index.intersection(NOISE_COLUMNS):
        means[column] /= means.pop(f"{column} error")
    return means


def table_row(name: str, n_rows: int, cell: pd.Series[Any]) -> str:
    def misses(what: str) -> str:
        low, high = cell.get(f"{what} low"), cell.get(f"{what} high")
        return "" if low is None else f"{100 - low - high:.1f} ({low:.1f}, {high:.1f})"

    noise = cell[cell.index.intersection(NOISE_COLUMNS)]
    cells = [
        *map(misses, ("forest", "quantile", "booster")),
        *(f"{cell[f'{model} loss']:.2f}" for model in ("forest", "booster")),
        f"{noise[noise.abs().idxmax()]:+.2f}",
    ]
    return f"| {name} | {n_rows:,} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=SIMULATIONS, default=list(SIMULATIONS))
    parser.add_argument("--rows", nargs="+", type=int, choices=SEEDS_BY_ROWS, default=SEEDS_BY_ROWS)
    parser.add_argument("--seeds", type=int, help="by default more for fewer rows")
    options = parser.parse_args()
    print(
        "| Table | Rows | Forest interval | Forest quantiles | Booster interval "
        "| OOB loss | Booster's loss | Noise |\n|---|--:|--:|--:|--:|--:|--:|--:|"
    )
    for name in options.tables:
        for n_rows in options.rows:
            n_seeds = max(SEEDS_BY_ROWS[n_rows], FEWEST_SERIES if name == "drifting series" else 1)
            cell = measure_cell(name, n_rows, options.seeds or n_seeds)
            print(table_row(name, n_rows, cell), flush=True)


if __name__ == "__main__":
    main()
