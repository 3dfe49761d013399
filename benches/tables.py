"""The benchmark's tables, split 80/20, and its stopwatch."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

DEFAULT_DATA = Path(__file__).resolve().parents[2] / "shared/data"
MNIST_ROWS = 31_500
SYNTHETIC_ROWS = {"synthetic_100k": 10**5, "synthetic_1m": 10**6, "synthetic_10m": 10**7}
WITH_GAPS = "credit_30%_missing"


@dataclass(frozen=True)
class Split:
    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray
    n_classes: int | None

    def error(self, outputs: np.ndarray, by_log_loss: bool) -> float:
        """The mean squared error of numbers, or the log loss or Brier score of probabilities."""
        if self.n_classes is None:
            return float(np.mean((outputs.ravel() - self.y_test) ** 2))
        if outputs.ndim == 1:
            outputs = np.column_stack([1 - outputs, outputs])
        if by_log_loss:
            return float(-np.log(outputs[np.arange(len(outputs)), self.y_test].clip(1e-15)).mean())
        return float(np.mean(((outputs - np.eye(self.n_classes)[self.y_test]) ** 2).sum(axis=1)))


Predict = Callable[[Any], np.ndarray]
Fit = Callable[[Split, int, int], Predict | dict[str, Predict]]
"""Takes the data, the number of threads and the seed. It may offer several ways to predict."""


def load(folder: Path, name: str, seed: int, as_frame: bool = False) -> Split:
    """The table as the float32 matrix that every peer accepts, or as a frame with factors."""
    X, y, is_regression = read(folder, name)
    X = X if as_frame else with_codes(X)
    y = y.astype(np.float64) if is_regression else np.unique(y, return_inverse=True)[1]
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, random_state=seed)
    return Split(X, y, X_test, y_test, None if is_regression else int(y.max()) + 1)


def with_codes(X: Any) -> np.ndarray:
    """A float32 matrix, with the levels of any factors numbered."""
    if isinstance(X, pd.DataFrame):
        X = X.assign(**{factor: X[factor].cat.codes for factor in X.select_dtypes("category")})
    return np.ascontiguousarray(X, dtype=np.float32)


@lru_cache(maxsize=1)
def read(folder: Path, name: str) -> tuple[Any, np.ndarray, bool]:
    if name in SYNTHETIC_ROWS:
        return *_synthetic(SYNTHETIC_ROWS[name]), False
    if name == WITH_GAPS:
        X, y, _ = read(folder, "credit_default")
        gaps = np.random.default_rng(0).random(X.shape) < 0.3
        return X.astype(float).mask(gaps), y, False
    entry = json.loads((folder / "catalog.json").read_text())[name]
    path = folder / entry["file"]
    if path.suffix == ".npz":
        arrays = np.load(path)
        return arrays["X"][:MNIST_ROWS], arrays["y"][:MNIST_ROWS], False
    frame = pd.read_csv(path) if path.suffix == ".csv" else pd.read_parquet(path)
    frame = frame.drop(columns=entry["drop"]).dropna(subset=entry["target"])
    y = frame.pop(entry["target"]).to_numpy()
    # CatBoost takes only text levels, and no missing ones.
    levels = {
        name: frame[name].astype(object).fillna("?").astype(str) for name in entry["categorical"]
    }
    frame = frame.assign(**{name: column.astype("category") for name, column in levels.items()})
    return frame, y, entry["task"] == "regression"


def _synthetic(n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """28 normal columns, of which 12 matter, alone and in pairs."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, 28), dtype=np.float32)
    score = X[:, :6] @ np.linspace(1, 0.3, 6) + X[:, 6] * X[:, 7] + np.sin(2 * X[:, 8])
    score += np.abs(X[:, 9]) - 0.8 + (X[:, 10] > 0.5) * X[:, 11]
    return X, score + rng.logistic(size=n_rows) > 0


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result
