"""The Markdown table and the chart in docs/, from the CSV files of `compare.py --csv`."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

# Its symmetric trees are another kind of model, so its predictions are shown but not raced.
OTHER_KIND = "CatBoost"


def cell(rows: pd.DataFrame) -> pd.Series:
    """One model on one table. hornbeam comes first, and second the library to match in error."""
    own, peers = rows.iloc[0], rows.iloc[1:].set_index("library")
    alike = peers.drop(index=OTHER_KIND, errors="ignore")
    return pd.Series(
        {
            "seconds": own["fit s"],
            "fit": peers["fit s"].min() / own["fit s"],
            "fit peer": peers["fit s"].idxmin(),
            "predict": alike["predict ms"].min() / own["predict ms"],
            "predict peer": alike["predict ms"].idxmin(),
            "CatBoost's predict": peers["predict ms"].get(OTHER_KIND, np.nan) / own["predict ms"],
            "one row": peers["one row µs"].min() / own["one row µs"],
            "error": own["test error"] / peers["test error"].iloc[0] - 1,
            "error peer": peers.index[0],
            "rounds": own["rounds"],
        }
    )


def ratios(path: Path) -> pd.DataFrame:
    return pd.read_csv(path).groupby(["model", "table"], sort=False).apply(cell)


def markdown(table: pd.DataFrame) -> str:
    lines = []
    for model, rows in table.groupby("model", sort=False):
        mean = np.exp(np.log(rows[["fit", "predict"]].astype(float)).mean())
        lines += [
            f"\n### {model}\n",
            f"Geometric mean: fit {mean['fit']:.2f}x, predict {mean['predict']:.2f}x.\n",
            "| Table | Fit, s | Fit | Predict | CatBoost's predict | One row | Error | Splits |",
            "|---|--:|---|---|--:|--:|---|--:|",
        ]
        for (_, name), row in rows.iterrows():
            catboost = row["CatBoost's predict"]
            cells = [
                name,
                f"{row['seconds']:.3g}",
                f"{_marked(row['fit'], 2)} {row['fit peer']}",
                f"{_marked(row['predict'], 2)} {row['predict peer']}",
                "" if np.isnan(catboost) else f"{catboost:.1f}x",
                _marked(row["one row"], 1),
                f"{row['error']:+.1%} {row['error peer']}",
                str(row["rounds"]),
            ]
            lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def _marked(ratio: float, goal: float) -> str:
    return f"{ratio:.1f}x" if ratio >= goal else f"**{ratio:.2f}x**"


def chart(table: pd.DataFrame, path: Path) -> None:
    figure, axes = plt.subplots(1, 2, figsize=(9, 4.2), layout="constrained")
    for ax, model in zip(axes, ("forest", "boosting"), strict=True):
        rows = table.loc[model].iloc[::-1]
        ax.plot(rows["fit"], rows.index, "o", color="#0072B2", label="fit")
        ax.plot(rows["predict"], rows.index, "D", color="#E69F00", markersize=5, label="predict")
        ax.axvline(2, color="grey", linestyle="--", linewidth=1)
        ax.set(title=model, xscale="log", xlabel="Times faster than the fastest peer")
        ax.set_xticks([1, 2, 4, 8, 16], ["1", "2", "4", "8", "16"])
        ax.minorticks_off()
    axes[1].legend(frameon=False)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", type=Path)
    parser.add_argument("--chart", type=Path)
    options = parser.parse_args()
    print(markdown(table := ratios(options.csv)))
    if options.chart:
        chart(table, options.chart)


if __name__ == "__main__":
    main()
