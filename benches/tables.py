"""The benchmark's tables, split 80/20, as the float32 matrices that every peer accepts."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

MNIST_ROWS = 31_500


@dataclass(frozen=True)
class Split:
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray
    n_classes: int | None

    def error(self, outputs: np.ndarray) -> float:
        """The Brier score of probabilities, or the mean squared error of numbers."""
        if self.n_classes is None:
            return float(np.mean((outputs - self.y_test) ** 2))
        return float(np.mean(((outputs - np.eye(self.n_classes)[self.y_test]) ** 2).sum(axis=1)))


def load(folder: Path, name: str, seed: int) -> Split:
    X, y, is_regression = _read(folder, name)
    y = y.astype(np.float64) if is_regression else np.unique(y, return_inverse=True)[1]
    X, X_test, y, y_test = train_test_split(
        np.ascontiguousarray(X, dtype=np.float32), y, test_size=0.2, random_state=seed
    )
    return Split(X, y, X_test, y_test, None if is_regression else int(y.max()) + 1)


def _read(folder: Path, name: str) -> tuple[np.ndarray, np.ndarray, bool]:
    entry = json.loads((folder / "catalog.json").read_text())[name]
    path = folder / entry["file"]
    if path.suffix == ".npz":
        arrays = np.load(path)
        return arrays["X"][:MNIST_ROWS], arrays["y"][:MNIST_ROWS], False
    frame = pd.read_csv(path) if path.suffix == ".csv" else pd.read_parquet(path)
    frame = frame.drop(columns=entry["drop"]).dropna(subset=entry["target"])
    y = frame.pop(entry["target"]).to_numpy()
    for factor in entry["categorical"]:
        frame[factor] = pd.factorize(frame[factor], sort=True)[0]
    return frame.to_numpy(dtype=np.float32), y, entry["task"] == "regression"
