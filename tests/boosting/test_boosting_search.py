"""Boosted trees against brute force, R's gbm and scikit-learn."""

import brute_force
import hornbeam as hb
import numpy as np
import pandas as pd
import pytest
from helpers import mixed_table
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn import ensemble
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor


def table(seed, n_rows, n_classes):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "few": rng.integers(0, 4, n_rows),
            "many": rng.normal(size=n_rows),
            "gappy": np.where(rng.random(n_rows) < 0.3, np.nan, rng.integers(0, 9, n_rows)),
        }
    )
    y = rng.permutation(np.arange(n_rows) % n_classes) if n_classes else rng.normal(size=n_rows)
    return X, y, rng


def derivatives(y, weights, n_classes):
    """Rows × scores, at the start."""
    if not n_classes:
        return (np.average(y, weights=weights) - y)[:, None], np.ones((len(y), 1))
    p = np.tile(np.bincount(y, weights) / weights.sum(), (len(y), 1))
    gradients, hessians = p - np.eye(n_classes)[y], p * (1 - p)
    return (gradients[:, 1:], hessians[:, 1:]) if n_classes == 2 else (gradients, 2 * hessians)


@pytest.mark.filterwarnings("ignore:No tree could make a split")
@given(
    seed=st.integers(0, 10**6),
    n_rows=st.integers(6, 60),
    n_classes=st.sampled_from([0, 2, 3]),
    max_bins=st.sampled_from([None, 255]),
    weighted=st.booleans(),
    l1=st.sampled_from([0, 0.3]),
    l2=st.sampled_from([0, 2.0]),
    min_count=st.sampled_from([1, 3]),
    min_weight=st.sampled_from([0, 1.13]),
)
def test_every_node_has_the_best_newton_split(
    seed, n_rows, n_classes, max_bins, weighted, l1, l2, min_count, min_weight
):
    X, y, rng = table(seed, n_rows, n_classes)
    weights = rng.uniform(0.5, 2, n_rows) if weighted else np.ones(n_rows)
    if not (l1 or l2 or min_weight or min_count > 1 or n_classes):
        X["factor"] = pd.Categorical(rng.choice(np.array([*"abcde", None]), n_rows))
    model = (
        hb.GradientBoostingClassifier(multiclass="shared")
        if n_classes
        else hb.GradientBoostingRegressor()
    )
    model.set_params(
        n_estimators=1,
        learning_rate=1,
        max_depth=3,
        max_bins=max_bins,
        l1_regularization=l1,
        l2_regularization=l2,
        min_samples_leaf=min_count,
        min_child_weight=min_weight,
    )
    nodes = model.fit(X, y, weights).to_frame()
    g, h = (part * weights[:, None] for part in derivatives(y, weights, n_classes))

    def step(rows):
        G, bound = g[rows].sum(axis=0), 5 if n_classes else np.inf
        return np.clip(
            -np.sign(G) * (abs(G) - l1).clip(0) / (h[rows].sum(axis=0) + l2), -bound, bound
        )

    def score(rows):
        v = step(rows)
        return -(
            2 * g[rows].sum(axis=0) * v + (h[rows].sum(axis=0) + l2) * v**2 + 2 * l1 * abs(v)
        ).sum()

    for node, rows in brute_force.rows_by_node(nodes, X).items():
        sides = [
            (rows[left], rows[~left])
            for name in X
            for left in brute_force.divisions(X[name].iloc[rows])
        ]
        allowed = [
            pair
            for pair in sides
            if all(len(s) >= min_count and h[s].sum() >= min_weight for s in pair)
        ]
        best = max([0, *(score(a) + score(b) - score(rows) for a, b in allowed)])
        found = nodes.loc[node]
        assert found["n_samples"] == len(rows)
        if found["depth"] < 3:
            assert found["gain"] == pytest.approx(best, rel=1e-5, abs=1e-5)
        if found["is_leaf"]:
            np.testing.assert_allclose(
                found.filter(like="step").astype(float), step(rows), atol=1e-12
            )


def test_exact_stumps_reproduce_gbm(shared):
    (train, test), gbm = shared.split("california_housing"), shared.reference("gbm_stumps")
    model = hb.GradientBoostingRegressor(
        50, max_depth=1, max_bins=None, min_samples_leaf=10, l2_regularization=0
    )
    model.fit(train, "target")
    np.testing.assert_allclose(model.history_["train_loss"], gbm["training_mse"], rtol=1e-9)
    np.testing.assert_allclose(model.predict(test[:300]), gbm["first_test_predictions"], rtol=1e-9)
    assert model.importance()["share"].to_dict() == pytest.approx(
        gbm["relative_influence"], rel=1e-6
    )


@pytest.mark.parametrize("storage", ["dense", "sparse", "loose"])
def test_every_storage_gives_the_exact_trees(storage):
    rng = np.random.default_rng(0)
    X = rng.integers(1, 400 if storage == "loose" else 30, (5000, 40)).astype(float)
    X[rng.random(X.shape) < (0.9 if storage == "sparse" else 0)] = 7
    X[rng.random(X.shape) < 0.02] = np.nan
    y = np.nan_to_num(X[:, :5]) @ rng.normal(size=5) + rng.normal(size=5000)
    settings = {"max_depth": 4, "min_samples_leaf": 20, "l2_regularization": 0}
    ours = hb.GradientBoostingRegressor(1, learning_rate=1, max_bins=400, **settings).fit(X, y)
    tree = hb.DecisionTreeRegressor(max_depth=4, min_samples_leaf=20).fit(X, y)
    np.testing.assert_allclose(ours.predict(X), tree.predict(X), atol=1e-9)


def test_columns_that_share_a_byte_give_the_exact_tree():
    rng = np.random.default_rng(0)
    one_hot, few = np.eye(50)[rng.integers(0, 50, 13_000)], rng.integers(0, 6, (13_000, 40))
    X = np.column_stack([one_hot, np.where(rng.random(few.shape) < 0.05, np.nan, few)])
    y = 4 * one_hot @ rng.normal(size=50) + few @ rng.normal(size=40) / 4 + rng.normal(size=13_000)
    settings = {"max_depth": 5, "min_samples_leaf": 30}
    ours = hb.GradientBoostingRegressor(1, learning_rate=1, l2_regularization=0, **settings)
    tree = DecisionTreeRegressor(**settings).fit(X, y)
    np.testing.assert_allclose(ours.fit(X, y).predict(X), tree.predict(X), atol=1e-9)


@pytest.mark.parametrize("subsample", [1.0, 0.7, 0.2])
@pytest.mark.parametrize("max_leaf_nodes", [256, 700])
def test_every_row_gets_the_step_of_the_leaf_that_prediction_finds(subsample, max_leaf_nodes):
    X, y = mixed_table(20_000)
    rng = np.random.default_rng(0)
    X["long"], X["loose"] = (pd.Categorical(rng.integers(0, n, len(X))) for n in (300, 900))
    y = y + rng.normal(size=300)[X["long"]] + rng.normal(size=900)[X["loose"]]
    model = hb.GradientBoostingRegressor(
        4, learning_rate=0.5, max_leaf_nodes=max_leaf_nodes, subsample=subsample, random_state=0
    ).fit(X, y, X_val=X, y_val=y)
    errors = [np.mean((predictions - y) ** 2) for predictions in model.staged_predict(X)]
    for column in "train_loss", "validation_loss":
        assert list(model.history_[column]) == pytest.approx(errors, rel=1e-12)
    roots = model.to_frame().query("depth == 0")
    assert list(roots["n_samples"]) == pytest.approx([subsample * len(X)] * 4, abs=1)


def test_a_tall_table_has_the_same_bins_in_either_order_of_memory():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(70_000, 2)), rng.integers(0, 9, 70_000)])
    X[::7, 1] = np.nan
    y = np.nan_to_num(X, nan=2).sum(axis=1) + rng.normal(size=70_000)
    by_rows, by_columns = (
        hb.GradientBoostingRegressor(5, random_state=0).fit(table, y).to_frame()
        for table in (np.ascontiguousarray(X), np.asfortranarray(X))
    )
    pd.testing.assert_frame_equal(by_rows, by_columns, check_exact=True)


@pytest.mark.parametrize("task", ["Regressor", "Classifier"])
def test_many_rounds_follow_scikit_learns(task):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 50, (3000, 5)).astype(float)
    y = np.sin(X[:, 0] / 8) + X[:, 1] * X[:, 2] / 900 + rng.normal(size=3000)
    y = y > 0.6 if task == "Classifier" else y
    shared = {"max_leaf_nodes": 12, "min_samples_leaf": 20, "l2_regularization": 2}
    ours = getattr(hb, f"GradientBoosting{task}")(30, **shared).fit(X, y)
    theirs = getattr(ensemble, f"HistGradientBoosting{task}")(max_iter=30, **shared).fit(X, y)
    method = "predict" if task == "Regressor" else "decision_function"
    np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-5)


@pytest.mark.parametrize(("n_classes", "depth", "rate"), [(2, 1, 1.0), (4, 2, 0.5)])
def test_adaboost_follows_scikit_learns_round_by_round(n_classes, depth, rate):
    rng = np.random.default_rng(1)
    X, weights = rng.normal(size=(400, 4)).astype(np.float32), rng.uniform(0.5, 2, 400)
    y = np.argmax(X[:, :n_classes] + rng.normal(size=(400, n_classes)), axis=1)
    ours = hb.AdaBoostClassifier(40, max_depth=depth, learning_rate=rate).fit(X, y, weights)
    stump = DecisionTreeClassifier(max_depth=depth)
    theirs = ensemble.AdaBoostClassifier(stump, n_estimators=40, learning_rate=rate).fit(
        X, y, weights
    )
    np.testing.assert_allclose(ours.estimator_errors_, theirs.estimator_errors_)
    np.testing.assert_allclose(ours.estimator_weights_, theirs.estimator_weights_)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-12)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_)
    staged = np.array(list(theirs.staged_predict(X)))
    np.testing.assert_array_equal(list(ours.staged_predict(X)), staged)
    np.testing.assert_allclose(
        ours.history_["train_error"], np.average(staged != y, axis=1, weights=weights)
    )
    votes = np.einsum(
        "rtk,t->rk", np.eye(n_classes)[ours.predict_trees(X)], ours.estimator_weights_
    )
    np.testing.assert_allclose(ours.predict_proba(X), softmax(votes, axis=1))


def test_adaboost_by_resampling_draws_rows_and_learns_as_well():
    X = np.random.default_rng(0).normal(size=(3000, 5))
    y = (X**2).sum(axis=1) > 4.35
    models = [
        hb.AdaBoostClassifier(200, resample=r, random_state=0).fit(X[:1500], y[:1500])
        for r in (False, True)
    ]
    weighted, drawn = (model.score(X[1500:], y[1500:]) for model in models)
    assert drawn > weighted - 0.02 > 0.85
    nodes = models[1].to_frame()
    assert (nodes["weight"] == nodes["n_samples"]).all()
