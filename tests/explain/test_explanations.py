"""SHAP values, dependence, quantiles, intervals and proximities against their definitions."""

import math
from itertools import combinations

import brute_force
import hornbeam as hb
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers import ESTIMATORS, mixed_table, outputs, small, target_for

X, SCORE = mixed_table(300)


def shapley(tree, rows):
    """From the value of every subset of features, with the others averaged out by weight."""
    nodes = tree.to_frame()
    ways = {}
    for node in nodes[~nodes["is_leaf"]].itertuples():
        stump = nodes.loc[[node.node]].assign(node=0, left=1, right=2)
        ways[node.node] = np.isin(np.arange(len(rows)), brute_force.rows_by_node(stump, rows)[2])

    def value(known, node=0):
        _, left, feature, weight, prediction = next(
            nodes.loc[[node], ["left", "feature", "weight", "prediction"]].itertuples()
        )
        if left < 0:
            return np.full(len(rows), prediction)
        right = ways[node] if feature in known else nodes["weight"][left + 1] / weight
        return (1 - right) * value(known, left) + right * value(known, left + 1)

    p = rows.shape[1]
    values = {frozenset(s): value(s) for size in range(p + 1) for s in combinations(rows, size)}
    parts = [
        sum(
            (values[s | {name}] - values[s]) / (p * math.comb(p - 1, len(s)))
            for s in values
            if name not in s
        )
        for name in rows
    ]
    return np.column_stack(parts)


@pytest.mark.parametrize("estimator", [hb.ExtraTreesRegressor, hb.GradientBoostingRegressor])
def test_shap_values_equal_brute_force(estimator):
    model = small(estimator, n_estimators=2, max_depth=8, max_leaf_nodes=25).fit(
        X, SCORE, abs(SCORE)
    )
    expected = sum(shapley(tree, X[:20]) for tree in model.estimators_)
    scale = 2 if estimator is hb.ExtraTreesRegressor else 1
    np.testing.assert_allclose(model.shap_values(X[:20]).values, expected / scale, atol=1e-12)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_shap_values_add_up_to_the_raw_prediction(estimator, n_classes):
    model = small(estimator)
    found = model.fit(X, target_for(model, SCORE, n_classes)).shap_values(X)
    raw = model.decision_function(X) if hasattr(model, "decision_function") else outputs(model, X)
    np.testing.assert_allclose(found.values.sum(axis=1) + found.base_values, raw, atol=1e-10)
    assert model.importance("shap", X).index[0] in ("size", "count")


def test_shap_base_values_carry_the_exposure():
    table = X.assign(years=np.linspace(0.1, 2, len(X)))
    model = hb.GradientBoostingRegressor(5, loss="poisson", exposure="years").fit(
        table, SCORE.clip(0)
    )
    found = model.shap_values(table)
    np.testing.assert_allclose(
        np.exp(found.values.sum(axis=1) + found.base_values), model.predict(table)
    )


@pytest.mark.filterwarnings("ignore")
def test_the_shap_package_plots_them():
    import shap

    explanation = small(hb.GradientBoostingRegressor).fit(X, SCORE).shap_values(X).to_explanation()
    for ax in (
        shap.plots.beeswarm(explanation, show=False),
        shap.plots.waterfall(explanation[0], show=False),
    ):
        assert ax.figure.axes[0].get_yticklabels()
    plt.close("all")


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_dependence_is_the_mean_prediction_with_columns_overwritten(estimator):
    model = small(estimator)
    model.fit(X, target_for(model, SCORE))
    table = model.partial_dependence(X, ["colour", "size"], grid_resolution=4)
    assert len(table) == 16
    for _, (colour, size, *means) in table.iterrows():
        np.testing.assert_allclose(
            means, outputs(model, X.assign(colour=colour, size=size)).mean(axis=0)
        )
    curves = model.partial_dependence(X, "gappy", grid=[0.5, np.nan], per_row=True)
    np.testing.assert_array_equal(
        curves.iloc[len(X) :, 2:].squeeze(), outputs(model, X.assign(gappy=np.nan))
    )


def test_every_rows_dependence_on_an_unsorted_grid_is_its_prediction():
    table = X.assign(years=np.random.default_rng(0).uniform(0.5, 2, len(X)))
    model = small(hb.GradientBoostingRegressor, loss="poisson", exposure="years")
    model.fit(table, np.exp(SCORE / 3).round())
    grid = {"gappy": [0.7, np.nan, -1, 0.1, 0.7], "town": X["town"].unique()[::-3]}
    curves = model.partial_dependence(table, list(grid), grid=grid, per_row=True)
    rows = table.iloc[curves["row"]].assign(**{name: curves[name].to_numpy() for name in grid})
    np.testing.assert_array_equal(curves["prediction"], model.predict(rows))


def test_a_mean_dependence_taken_in_parts_counts_every_row_once():
    table, score = mixed_table(3000)
    model = small(hb.RandomForestRegressor).fit(table, score)
    means = model.partial_dependence(table, ["size", "gappy"], grid_resolution=40)
    for size, gappy, mean in means.to_numpy()[::397]:
        assert mean == pytest.approx(model.predict(table.assign(size=size, gappy=gappy)).mean())


@pytest.mark.parametrize("settings", [{}, {"min_samples_leaf": 8}, {"cp": 0.0005}])
def test_uncalibrated_quantiles_are_those_of_the_leaves_draws(settings):
    model = small(hb.BaggingRegressor, oob_score=False, **settings).fit(X, SCORE)
    leaves, shares = model.apply(X), [0, 0.13, 0.51, 0.97, 1]
    found = model.predict_quantiles(X[:30], shares)
    for row in range(30):
        near = (leaves == leaves[row]) * model.in_bag_counts()
        near = (near / near.sum(axis=0)).sum(axis=1)
        below = pd.Series(near, SCORE)[near > 0].sort_index().cumsum() / near.sum()
        expected = [below.index[below >= share - 1e-12][0] for share in shares]
        np.testing.assert_array_equal(found[row], expected)


@pytest.mark.parametrize(
    "model",
    [
        hb.RandomForestRegressor(100),
        hb.RandomForestRegressor(100, min_samples_leaf=60),
        hb.GradientBoostingRegressor(),
    ],
)
def test_intervals_cover_and_follow_the_noise(model, tmp_path):
    rng = np.random.default_rng(0)
    table = rng.uniform(size=(9000, 3))
    y = 3 * table[:, 0] + rng.normal(size=9000) * (0.1 + table[:, 1])
    model.set_params(random_state=0).fit(table[:3000], y[:3000]).save(tmp_path / "model")
    low, high = hb.load(tmp_path / "model").predict_interval(table[3000:]).T
    assert np.mean((low <= y[3000:]) & (y[3000:] <= high)) == pytest.approx(0.9, abs=0.02)
    is_noisy = table[3000:, 1] > 0.5
    assert (high - low)[is_noisy].mean() > 1.3 * (high - low)[~is_noisy].mean()


def test_without_held_out_residuals_intervals_are_refused(tmp_path):
    small(hb.RandomForestRegressor).fit(X, SCORE).save(tmp_path / "model", compact=True)
    models = [
        small(e).fit(X, SCORE) for e in (hb.ExtraTreesRegressor, hb.GradientBoostingRegressor)
    ]
    for model in [*models, hb.load(tmp_path / "model")]:
        with pytest.raises(ValueError, match=r"residuals\. Fit with"):
            model.predict_interval(X)
    with pytest.raises(ValueError, match="compact=True"):
        hb.load(tmp_path / "model").predict_quantiles(X, 0.5)


def test_proximities_count_shared_leaves():
    model = small(hb.RandomForestRegressor, n_estimators=70, min_samples_leaf=5).fit(X, SCORE)
    leaves, out = model.apply(X), model.in_bag_counts() == 0
    meet, both = leaves[:, None] == leaves, out[:, None] & out
    np.testing.assert_allclose(model.proximity(X), meet.mean(axis=2))
    np.testing.assert_allclose(
        model.proximity(X, oob=True),
        (meet & both).sum(axis=2) / pd.DataFrame(both.sum(axis=2)).replace(0, np.nan),
    )
    with pytest.raises(ValueError, match="needs the training data"):
        model.proximity(X[::-1], oob=True)


def test_a_proximity_matrix_beyond_the_memory_is_refused():
    model = small(hb.RandomForestRegressor).fit(SCORE[:, None], SCORE)
    with pytest.raises(MemoryError, match="MB"):
        model.proximity(np.zeros((3_000_000, 1)))


def test_partial_dependence_has_every_level_in_the_factors_order():
    rng = np.random.default_rng(0)
    order = [f"level {i}" for i in rng.permutation(35)]
    table = pd.DataFrame({"f": pd.Categorical(rng.choice(order, 700), order)})
    model = small(hb.RandomForestRegressor).fit(table, rng.normal(size=700))
    assert model.partial_dependence(table[:5], "f")["f"].tolist() == order
    assert model.partial_dependence(table.astype(str), "f")["f"].tolist() == sorted(order)
    ids = pd.DataFrame({"id": pd.Categorical(np.arange(600))})
    with pytest.warns(UserWarning, match="600 levels, so the 100 rarest are left out"):
        assert len(model.fit(ids, np.arange(600)).partial_dependence(ids, "id")) == 500


@pytest.mark.parametrize("n_rows", [1, 20])
def test_shap_values_of_a_very_deep_tree_add_up(n_rows):
    """Each row has a column of its own, so the tree is a chain that is integrated in parts."""
    X, y = np.eye(300), np.arange(300) % 10
    tree = hb.DecisionTreeClassifier(cp=None).fit(X, y)
    assert tree.get_depth() == 270
    found = tree.shap_values(X[:n_rows])
    totals = found.values.sum(axis=1) + found.base_values
    np.testing.assert_allclose(totals, tree.predict_proba(X[:n_rows]), atol=1e-9)
