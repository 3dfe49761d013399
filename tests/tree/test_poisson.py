"""The Poisson criterion in every search path, and in all that follows from a criterion."""

import pickle

import brute_force
import hornbeam as hb
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import xlogy
from sklearn.metrics import mean_poisson_deviance
from sklearn.tree import DecisionTreeRegressor


def counts_table(n_rows, seed=0):
    """Columns of 3, 40, 200 and very many values, and counts whose mean varies fiftyfold."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.integers(0, n, n_rows) / n for n in (3, 40, 200, 2**20)])
    means = np.exp(X @ [0.5, 1, 1.5, 1] - 2)
    return X, rng.poisson(means).astype(float), means


def best_gain(X, y, weights):
    """Over every threshold of every column, from running sums."""
    part = lambda total, weight: 2 * xlogy(total, total / weight)  # noqa: E731
    best, total, weight = -np.inf, weights @ y, weights.sum()
    for column in X.T:
        bins = np.unique(column, return_inverse=True)[1]
        sums, sizes, n_positive = (
            np.bincount(bins, own).cumsum()[:-1] for own in (weights * y, weights, y > 0)
        )
        allowed = (n_positive > 0) & (n_positive < np.count_nonzero(y))
        sums, sizes = sums[allowed], sizes[allowed]
        gains = part(sums, sizes) + part(total - sums, weight - sizes) - part(total, weight)
        best = gains.max(initial=best)
    return best


# The search changes at 24, 48 and 64 rows, then reads bytes, then shares a node among threads, and
# in the largest tables gives threads whole subtrees.
@pytest.mark.parametrize("n_rows", [12, 24, 25, 48, 49, 64, 65, 300, 3000, 20_000, 140_000])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_every_split_lowers_the_deviance_most(n_rows, weighted, form):
    X, y, _ = counts_table(n_rows, seed=n_rows)
    weights = np.random.default_rng(0).uniform(0.5, 2, n_rows) if weighted else np.ones(n_rows)
    tree = hb.DecisionTreeRegressor(criterion="poisson", max_depth=4, n_jobs=2)
    nodes = tree.fit(form(X), y, weights).to_frame()
    rows_of = brute_force.rows_by_node(nodes, pd.DataFrame(X).add_prefix("x"))
    assert len(nodes) > 1
    for node in nodes[nodes["depth"] < 4].itertuples():
        rows = rows_of[node.node]
        best = best_gain(X[rows], y[rows], weights[rows]) if np.ptp(y[rows]) else -np.inf
        assert node.is_leaf == np.isinf(best)
        if not node.is_leaf:
            made = brute_force.gain(
                y[rows], weights[rows], "poisson", np.isin(rows, rows_of[node.left])
            )
            assert (made, node.gain) == pytest.approx((best, best), rel=1e-7, abs=1e-7)


def test_a_large_tree_equals_scikit_learns():
    X, y, _ = counts_table(30_000)
    settings = {"criterion": "poisson", "max_leaf_nodes": 30, "min_samples_leaf": 20}
    ours, theirs = hb.DecisionTreeRegressor(**settings), DecisionTreeRegressor(**settings)
    np.testing.assert_allclose(ours.fit(X, y).predict(X), theirs.fit(X, y).predict(X))
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_)


@pytest.mark.parametrize("family", ["Bagging", "RandomForest", "ExtraTrees"])
def test_forests_find_the_true_means_and_never_predict_zero(family, tmp_path):
    (X, y, _), (X_new, _, means) = counts_table(40_000), counts_table(2000, seed=1)
    model = getattr(hb, f"{family}Regressor")(20, criterion="poisson", random_state=0)
    assert model.fit(X[:3000], y[:3000]).predict_trees(X_new).min() > 0
    errors = [
        np.median(
            abs(
                np.log(
                    model.set_params(criterion=name, min_samples_leaf=100).fit(X, y).predict(X_new)
                    / means
                )
            )
        )
        for name in ("squared_error", "poisson")
    ]
    assert errors[1] < min(0.12, 1.1 * errors[0])
    model.save(tmp_path / "model")
    for copy in hb.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        pd.testing.assert_frame_equal(copy.to_frame(), model.to_frame(), check_exact=True)
        pd.testing.assert_frame_equal(copy.importance(), model.importance(), check_exact=True)


def test_pruning_and_its_cross_validation_measure_the_deviance():
    X, y, _ = counts_table(600)
    folds = [(np.arange(300), np.arange(300, 600)), (np.arange(300, 600), np.arange(300))]
    tree = hb.DecisionTreeRegressor(criterion="poisson", max_depth=4, cv=folds).fit(X, y)
    root = mean_poisson_deviance(y, np.full(len(y), y.mean()))
    for row in tree.cp_table_.itertuples():
        pruned = tree.prune(row.cp * (1 + 1e-9))
        assert mean_poisson_deviance(y, pruned.predict(X)) / root == pytest.approx(row.rel_error)
    of_roots = [
        mean_poisson_deviance(y[test], np.full(300, y[train].mean())) for train, test in folds
    ]
    assert tree.cp_table_["cv_error"][0] == pytest.approx(np.mean(of_roots) / root)
    assert f"Root mean deviance: {root:.6g}" in " ".join(tree.summary().split())


@pytest.mark.parametrize("kind", ["oob_impurity", "oob_permutation"])
def test_out_of_bag_importance_tells_signal_from_noise(kind):
    X, y, _ = counts_table(4000)
    X = np.column_stack([X, np.random.default_rng(1).random(len(X))])
    model = hb.RandomForestRegressor(60, criterion="poisson", min_samples_leaf=10, random_state=0)
    table = model.fit(X, y).importance(kind, X, y)
    assert (table.index[0], table.index[-1]) == ("x2", "x4")
    assert abs(table["importance"]["x4"]) < 0.05 * table["importance"]["x2"]


def test_negative_labels_are_refused_and_all_zeros_are_predicted():
    X = np.arange(6.0)[:, None]
    with pytest.raises(ValueError, match="needs y to be 0 or more, but it is negative in 2 of"):
        hb.RandomForestRegressor(criterion="poisson").fit(X, X[:, 0] - 2)
    assert not hb.RandomForestRegressor(criterion="poisson").fit(X, np.zeros(6)).predict(X).any()
