"""The grower against brute force, on generated tables."""

import brute_force
import hornbeam as hb
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from helpers import mixed_table, outputs, target_for
from hypothesis import given
from hypothesis import strategies as st
from sklearn import tree as sklearn_tree


@st.composite
def problems(draw, max_rows=90, max_levels=10):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n_rows = draw(st.integers(2, max_rows))
    X = pd.DataFrame(index=range(n_rows))
    for index in range(draw(st.integers(1, 3))):
        is_factor, missing = draw(st.booleans()), draw(st.sampled_from([0, 0, 0.3]))
        n_values = draw(
            st.integers(1, max_levels - bool(missing))
            if is_factor
            else st.sampled_from([2, 7, 1000])
        )
        values = np.where(rng.random(n_rows) < missing, np.nan, rng.integers(0, n_values, n_rows))
        X[f"x{index}"] = pd.Categorical(values) if is_factor else values / 8 - 1
    criterion = draw(st.sampled_from(["gini", "entropy", *brute_force.REGRESSION_CRITERIA]))
    y = rng.integers(0, draw(st.sampled_from([2, 3, 6, 25])), n_rows)
    if criterion == "squared_error" and draw(st.booleans()):
        y = rng.normal(size=n_rows)
    if criterion == "poisson" and draw(st.booleans()):
        y = rng.exponential(size=n_rows)
    weights = rng.uniform(0.1, 3, n_rows) if draw(st.booleans()) else np.ones(n_rows)
    return X, y, weights, criterion


def estimator_for(family, criterion, **settings):
    task = "Regressor" if criterion in brute_force.REGRESSION_CRITERIA else "Classifier"
    return getattr(hb, family + task)(criterion=criterion, random_state=0, **settings)


def assert_every_split_is_best(tree, X, y, weights, counts):
    nodes = tree.to_frame()
    rows_of = brute_force.rows_by_node(nodes, X)
    min_weight = tree.min_weight_fraction_leaf * weights.sum()
    for node in nodes[nodes["depth"] < tree.max_depth].itertuples():
        rows = rows_of[node.node]
        best = None
        if counts[rows].sum() >= tree.min_samples_split and len(set(y[rows])) > 1:
            best = brute_force.best_gain(
                X.iloc[rows],
                y[rows],
                weights[rows],
                counts[rows],
                tree.criterion,
                tree.min_samples_leaf,
                min_weight,
            )
        assert node.is_leaf == (best is None)
        if best is not None:
            left = np.isin(rows, rows_of[node.left])
            made = brute_force.gain(y[rows], weights[rows], tree.criterion, left)
            assert (made, node.gain) == pytest.approx((best, best), abs=1e-6)


limits = st.fixed_dictionaries(
    {"max_depth": st.just(4)},
    optional={
        "min_samples_leaf": st.integers(2, 6),
        "min_samples_split": st.integers(3, 15),
        "min_weight_fraction_leaf": st.just(0.1234),
    },
)


@given(problems(), limits, st.booleans())
def test_exact_search_and_one_bin_per_value_equal_brute_force(problem, limits, binned):
    X, y, weights, criterion = problem
    max_bins = max(2, X.nunique().max()) if binned else None
    tree = estimator_for("DecisionTree", criterion, max_bins=max_bins, **limits).fit(X, y, weights)
    assert_every_split_is_best(tree, X, y, weights, np.ones(len(y)))


@given(problems(max_rows=400, max_levels=5), limits)
def test_a_member_is_the_best_tree_on_its_bag(problem, limits):
    X, y, _, criterion = problem
    bag = estimator_for(
        "Bagging", criterion, n_estimators=1, max_bins=None, **limits | {"max_depth": 2}
    )
    labels = y if criterion in brute_force.REGRESSION_CRITERIA else pd.Categorical(y)
    counts = bag.fit(X, labels).in_bag_counts()[:, 0]
    drawn = counts > 0
    assert_every_split_is_best(
        bag.estimators_[0], X[drawn], y[drawn], 1.0 * counts[drawn], counts[drawn]
    )


@given(
    problems(max_rows=300, max_levels=100),
    st.sampled_from(["Bagging", "RandomForest", "ExtraTrees"]),
    st.sampled_from([None, 2, 16]),
    st.sampled_from([None, 6]),
)
def test_node_statistics_are_those_of_the_rows_sent_there(problem, family, max_bins, max_leaves):
    X, y, weights, criterion = problem
    model = estimator_for(
        family,
        criterion,
        n_estimators=1,
        max_bins=max_bins,
        max_leaf_nodes=max_leaves,
        bootstrap=True,
        # So many draws leave no room to favour heavy rows, and each keeps its weight.
        max_samples=2 * len(y),
    ).fit(X, y, weights)
    nodes, counts, leaves = model.to_frame(), model.in_bag_counts()[:, 0], model.apply(X)[:, 0]
    for node, rows in brute_force.rows_by_node(nodes, X).items():
        stats, drawn = nodes.iloc[node], (weights * counts)[rows]
        assert stats["n_samples"] == counts[rows].sum() > 0
        assert stats["weight"] == pytest.approx(drawn.sum())
        expected = brute_force.impurity(y[rows], drawn, criterion) / drawn.sum()
        assert stats["impurity"] == pytest.approx(expected, abs=1e-9)
        if criterion in brute_force.REGRESSION_CRITERIA:
            assert stats["prediction"] == pytest.approx(np.average(y[rows], weights=drawn))
        else:
            shares = [drawn[y[rows] == label].sum() / drawn.sum() for label in model.classes_]
            assert list(stats.filter(like="proba_")) == pytest.approx(shares)
        assert not stats["is_leaf"] or (leaves[rows] == node).all()


@pytest.mark.parametrize("max_bins", [None, 8])
def test_thresholds_lie_midway_between_neighbours_in_the_node(max_bins):
    X, y = mixed_table(2000)
    X = X[["size", "count", "gappy"]]
    nodes = hb.DecisionTreeRegressor(max_bins=max_bins, max_depth=7).fit(X, y).to_frame()
    rows_of = brute_force.rows_by_node(nodes, X)
    for node in nodes[np.isfinite(nodes["threshold"])].itertuples():
        left, right = (X[node.feature].iloc[rows_of[side]] for side in (node.left, node.right))
        assert node.threshold == left.max() / 2 + right.min() / 2


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        ("Regressor", {"max_leaf_nodes": 40}),
        ("Regressor", {"min_samples_leaf": 20}),
        ("Classifier", {"max_leaf_nodes": 15}),
        (
            "Classifier",
            {"max_depth": 4, "criterion": "entropy", "class_weight": {0: 3, 1: 1, 2: 2}},
        ),
    ],
)
def test_large_trees_equal_scikit_learns(task, settings):
    rng = np.random.default_rng(1)
    X = rng.permuted(np.tile(np.arange(70_000, dtype=np.float32), (3, 1)), axis=1).T
    ours = getattr(hb, f"DecisionTree{task}")(**settings)
    y = target_for(ours, np.sin(X / 9000).sum(axis=1) + rng.normal(size=len(X)))
    weights = rng.uniform(0.5, 2, len(X))
    theirs = getattr(sklearn_tree, f"DecisionTree{task}")(**settings).fit(X, y, weights)
    ours.fit(X, y, weights)
    assert (ours.get_n_leaves(), ours.get_depth()) == (theirs.get_n_leaves(), theirs.get_depth())
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-9)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_)


def test_a_single_tree_breaks_ties_by_the_first_column():
    X, y = mixed_table(40_000)
    X = pd.DataFrame({"first": X["size"], "mirror": -X["size"], "copy": X["size"]})
    used = hb.DecisionTreeRegressor(max_depth=9).fit(X, y).importance()["trees_used"]
    assert used.to_dict() == {"first": 1, "mirror": 0, "copy": 0}


def test_a_split_without_gain_is_made_if_nothing_is_better():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    assert list(hb.DecisionTreeClassifier().fit(X, y).predict(X)) == y


@pytest.mark.parametrize("n_levels", [33, 257, 70_000])
@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("family", ["DecisionTree", "RandomForest"])
def test_many_levels_with_three_classes_are_separated_in_two_splits(n_levels, criterion, family):
    levels = np.random.default_rng(0).permutation(np.arange(3 * n_levels) // 3)
    X = pd.DataFrame({"id": pd.Categorical(levels)})
    settings = {"n_estimators": 2, "bootstrap": False} if family == "RandomForest" else {}
    model = estimator_for(family, criterion, max_depth=2, **settings).fit(X, levels % 3)
    assert model.score(X, levels % 3) == 1


def test_extra_trees_draw_thresholds_uniformly_or_from_a_grid():
    X = np.r_[0, np.linspace(9, 10, 99)][:, None]

    def thresholds(**settings):
        model = hb.ExtraTreesRegressor(600, max_depth=1, random_state=0, **settings)
        return model.fit(X, X[:, 0]).to_frame()["threshold"].dropna()

    np.testing.assert_allclose(thresholds().quantile([0.1, 0.5, 0.9]), [1, 5, 9], atol=0.6)
    assert set(thresholds(max_bins=4)) == {2.5, 5, 7.5}


@pytest.mark.parametrize("n_classes", [0, 2, 5, 70])
@pytest.mark.parametrize("weighted", [False, True])
def test_large_nodes_of_few_values_have_the_best_split(n_classes, weighted):
    rng = np.random.default_rng(n_classes)
    X = rng.integers(0, [2, 3, 5, 9, 17, 40, 60, 90, 130, 200], (3000, 10)).astype(float)
    X[:, 3:6][rng.random((3000, 3)) < 0.1] = np.nan
    score = np.nan_to_num(X / np.nanmax(X, axis=0), nan=0.8).sum(axis=1) + rng.normal(size=3000)
    weights = rng.uniform(0.5, 2, 3000) if weighted else None
    name = "DecisionTreeClassifier" if n_classes else "DecisionTreeRegressor"
    ours = getattr(hb, name)(max_depth=3, min_samples_leaf=40)
    y = target_for(ours, score, n_classes)
    theirs = getattr(sklearn_tree, name)(max_depth=3, min_samples_leaf=40, random_state=0)
    found, expected = (outputs(model.fit(X, y, weights), X) for model in (ours, theirs))
    np.testing.assert_allclose(found, expected, atol=1e-9)


def test_coarse_buckets_find_a_step_and_send_rows_where_prediction_does():
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(80_000, 3))
    X[:, 1:][rng.random((80_000, 2)) < 0.1] = np.nan
    y = 3 * (X[:, 0] > 1.3) + np.isnan(X[:, 1]) + (X[:, 2] < 0.4) + rng.normal(0, 0.1, 80_000)
    model = hb.BaggingRegressor(1, max_depth=7, random_state=0).fit(X, y)
    nodes, counts, leaves = model.to_frame(), model.in_bag_counts()[:, 0], model.apply(X)[:, 0]
    assert np.mean(X[:, 0] <= nodes["threshold"][0]) == pytest.approx(
        np.mean(X[:, 0] <= 1.3), abs=1 / 255
    )
    drawn = np.bincount(leaves, counts, len(nodes))
    np.testing.assert_array_equal(drawn[nodes["is_leaf"]], nodes["n_samples"][nodes["is_leaf"]])
    np.testing.assert_array_equal(model.oob_prediction_[counts == 0], model.predict(X[counts == 0]))
    assert np.mean((model.predict(X) - y) ** 2) < 0.012


def test_a_sparse_column_of_many_values_gives_the_forest_of_its_dense_form():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12_000, 3)) * (rng.random((12_000, 3)) < [0.05, 0.05, 0.5])
    y = X.sum(axis=1) + rng.normal(size=12_000)
    dense, listed = (
        hb.BaggingRegressor(3, max_depth=6, random_state=0).fit(table, y).predict(X)
        for table in (X, scipy.sparse.csr_array(X))
    )
    np.testing.assert_array_equal(dense, listed)
