"""The pseudo-Huber loss against its definition."""

import brute_force
import hornbeam as hb
import numpy as np
import pandas as pd
import pytest
from scipy.special import pseudo_huber


def table(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({f"x{n}": rng.integers(0, n, n_rows) for n in (3, 12, 60)})
    truth = np.sin(X["x60"] / 10) + X["x3"] * X["x12"] / 10
    return X, (truth + rng.standard_t(1.5, n_rows) / 4).to_numpy(), truth


def delta_of(residuals):
    return np.quantile(abs(residuals[residuals != 0]), 0.9, method="averaged_inverted_cdf")


# A histogram is filled in other ways as nodes grow, and from 65,536 rows by several threads.
@pytest.mark.parametrize("n_rows", [15, 61, 501, 5001, 70_001])
@pytest.mark.parametrize("max_bins", [255, None])
def test_each_round_has_the_best_splits_and_leaf_values(n_rows, max_bins):
    X, y, _ = table(n_rows)
    limits = {"max_depth": 2, "max_bins": max_bins, "min_child_weight": 0, "l2_regularization": 0}
    model = hb.GradientBoostingRegressor(3, loss="pseudo_huber", learning_rate=1, **limits).fit(
        X, y
    )
    stages = [np.full(n_rows, np.median(y)), *model.staged_predict(X)]
    losses = [pseudo_huber(delta_of(y - stages[0]), y - scores).mean() for scores in stages[1:]]
    np.testing.assert_allclose(model.history_["train_loss"], losses)
    for (_, nodes), scores in zip(model.to_frame().groupby("tree"), stages, strict=False):
        # A tree on these derivatives is a weighted least squares fit of the residuals.
        residuals = y - scores
        hessians = 1 / np.hypot(1, residuals / delta_of(residuals))
        rows_of = brute_force.rows_by_node(nodes, X)
        for node in nodes.itertuples():
            rows = rows_of[node.node]
            own = residuals[rows], hessians[rows]
            if node.is_leaf:
                assert node.step == pytest.approx(np.average(own[0], weights=own[1]))
                continue
            best = brute_force.best_gain(X.iloc[rows], *own, np.ones(len(rows)), "squared_error")
            made = brute_force.gain(*own, "squared_error", np.isin(rows, rows_of[node.left]))
            assert made == pytest.approx(best, rel=1e-4)


@pytest.mark.filterwarnings("ignore:y is .* of the squared error")
@pytest.mark.parametrize("unit", [1e-6, 1, 1e9])
def test_it_resists_heavy_tails_in_any_units(unit):
    (X, y, _), (X_new, _, truth) = table(3000), table(1000, seed=1)
    robust, plain = (
        np.std(
            hb.GradientBoostingRegressor(loss=loss, random_state=0).fit(X, y * unit).predict(X_new)
            / unit
            - truth
        )
        for loss in ("pseudo_huber", "squared_error")
    )
    assert robust < min(0.15, plain / 1.5)
