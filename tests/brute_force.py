"""Splits by their definitions: every candidate listed, and every impurity computed afresh."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import xlogy

REGRESSION_CRITERIA = ("squared_error", "poisson")


def impurity(y, weights, criterion):
    """The impurity times the weight."""
    if criterion == "squared_error":
        return float(weights @ (y - np.average(y, weights=weights)) ** 2)
    if criterion == "poisson":
        mean = np.average(y, weights=weights)
        return float(2 * weights @ (xlogy(y, y) - xlogy(y, mean) - y + mean))
    shares = np.bincount(y, weights) / weights.sum()
    shares = shares[shares > 0]
    per_row = 1 - shares @ shares if criterion == "gini" else -shares @ np.log(shares)
    return float(weights.sum() * per_row)


def gain(y, weights, criterion, left):
    children = sum(impurity(y[side], weights[side], criterion) for side in (left, ~left))
    return impurity(y, weights, criterion) - children


def divisions(column):
    """Every way in which a column can send rows left."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy()
        levels = np.unique(codes)
        for size in range(1, len(levels)):
            yield from (np.isin(codes, subset) for subset in combinations(levels[1:], size))
    else:
        values = column.to_numpy(dtype=float)
        missing = np.isnan(values)
        for value in np.unique(values[~missing]):
            yield values <= value
            if missing.any():
                yield (values <= value) | missing


def best_gain(X, y, weights, counts, criterion, min_count=1, min_weight=0.0):
    """The highest gain of any allowed split, or None if there is none."""
    gains = [
        gain(y, weights, criterion, left)
        for name in X
        for left in divisions(X[name])
        if all(
            counts[s].sum() >= min_count and weights[s].sum() >= min_weight for s in (left, ~left)
        )
        and (criterion != "poisson" or (y[left].any() and y[~left].any()))
    ]
    return max(gains, default=None)


def rows_by_node(nodes, X):
    """The rows of `X` in each node of one tree, routed by what `to_frame` says."""
    rows = {0: np.arange(len(X))}
    for node in nodes[~nodes["is_leaf"]].itertuples():
        column = X[node.feature].iloc[rows[node.node]]
        right = (
            column > node.threshold if node.right_levels is None else column.isin(node.right_levels)
        )
        right = np.where(column.isna(), node.missing_goes == "right", right)
        rows[node.left], rows[node.right] = rows[node.node][~right], rows[node.node][right]
    return rows
