"""Sampling, voting, warm starts and the members of bagged ensembles."""

import hornbeam as hb
import numpy as np
import pandas as pd
import pytest
from helpers import (
    ENSEMBLE_CLASSIFIERS,
    ENSEMBLE_REGRESSORS,
    mixed_table,
    outputs,
    small,
    target_for,
)

X, SCORE = mixed_table()
RARE = np.where(np.quantile(SCORE, 0.9) < SCORE, "rare", "common")


@pytest.mark.parametrize(
    ("estimator", "expected"),
    [
        (hb.DecisionTreeClassifier, {"max_bins": None, "criterion": "gini"}),
        (hb.BaggingRegressor, {"n_estimators": 100, "max_bins": 256, "criterion": "squared_error"}),
        (hb.RandomForestClassifier, {"n_estimators": 500, "max_bins": 256, "max_features": "sqrt"}),
        (hb.RandomForestRegressor, {"max_features": 1 / 3, "bootstrap": True}),
        (hb.ExtraTreesClassifier, {"n_estimators": 500, "bootstrap": False, "criterion": "gini"}),
    ],
)
def test_defaults(estimator, expected):
    assert estimator().get_params().items() >= expected.items()


@pytest.mark.parametrize(
    ("settings", "size", "has_repeats"),
    [
        ({}, 300, True),
        ({"max_samples": 450}, 450, True),
        ({"max_samples": 0.5}, 150, True),
        ({"max_samples": 0.5, "bootstrap": False}, 150, False),
        ({"bootstrap": False}, 300, False),
    ],
)
def test_bags_have_the_size_asked_for(settings, size, has_repeats):
    model = small(hb.RandomForestRegressor, **settings).fit(X, SCORE)
    counts = model.in_bag_counts()
    assert counts.shape == (300, 12)
    assert (counts.sum(axis=0) == size).all()
    assert (counts.max() > 1) == has_repeats
    assert (model.to_frame().query("node == 0")["n_samples"] == size).all()


@pytest.mark.parametrize("bootstrap", [True, False])
@pytest.mark.parametrize(
    ("max_samples", "expected"), [("balanced", [30, 30]), ({"common": 50, "rare": 0.5}, [50, 15])]
)
def test_bags_by_class(bootstrap, max_samples, expected):
    model = small(hb.BaggingClassifier, bootstrap=bootstrap, max_samples=max_samples).fit(X, RARE)
    by_class = pd.DataFrame(model.in_bag_counts()).groupby(RARE).sum()
    assert (expected == by_class.T).all(axis=None)


def test_whole_groups_are_drawn():
    table = X.assign(y=SCORE, household=[f"h{row % 40}" for row in range(300)])
    model = small(hb.BaggingRegressor, max_samples=10).fit(table, "y", groups="household")
    by_group = pd.DataFrame(model.in_bag_counts()).groupby(table["household"])
    assert (by_group.nunique() == 1).all(axis=None)
    assert (by_group.first().sum() == 10).all()
    assert list(model.feature_names_in_) == list(X)


def test_features_per_tree_confine_each_member():
    model = small(hb.RandomForestRegressor, n_estimators=40, max_features_per_tree=2).fit(X, SCORE)
    nodes = model.to_frame()
    assert nodes.groupby("tree")["feature"].nunique().max() == 2
    assert nodes["feature"].nunique() == 5


@pytest.mark.parametrize(
    ("max_features", "expected"), [(1, 0.1), (0.5, 0.5), ("sqrt", 0.3), (None, 1)]
)
def test_the_best_feature_reaches_the_root_as_often_as_it_is_drawn(max_features, expected):
    matrix = np.random.default_rng(0).normal(size=(200, 10))
    model = small(
        hb.RandomForestRegressor, n_estimators=1000, max_depth=1, max_features=max_features
    )
    used = model.fit(matrix, 2 * matrix[:, 6]).importance()["trees_used"]
    assert used["x6"] / 1000 == pytest.approx(expected, abs=0.045)


@pytest.mark.parametrize("estimator", ENSEMBLE_CLASSIFIERS + ENSEMBLE_REGRESSORS)
def test_an_ensemble_averages_its_members(estimator):
    model = small(estimator, min_samples_leaf=3)
    model.fit(X, target_for(model, SCORE))
    members = np.array([outputs(tree, X) for tree in model.estimators_])
    np.testing.assert_allclose(outputs(model, X), members.mean(axis=0), atol=1e-12)
    np.testing.assert_array_equal(
        model.predict_trees(X).T, [t.predict(X) for t in model.estimators_]
    )
    np.testing.assert_array_equal(model.apply(X)[:, -1], model.estimators_[-1].apply(X))
    staged = list(model.staged_predict(X))
    assert len(staged) == 12
    np.testing.assert_array_equal(staged[4], model.predict(X, n_estimators=5))


def test_hard_voting_gives_vote_shares():
    model = small(hb.RandomForestClassifier, voting="hard", min_samples_leaf=9).fit(X, RARE)
    np.testing.assert_array_equal(
        model.predict_proba(X)[:, 1], (model.predict_trees(X) == "rare").mean(1)
    )


@pytest.mark.parametrize("estimator", [hb.RandomForestClassifier, hb.BaggingRegressor])
def test_a_warm_start_equals_one_fit(estimator):
    whole, grown = small(estimator), small(estimator, n_estimators=5, warm_start=True)
    y = target_for(whole, SCORE)
    grown.fit(X, y).set_params(n_estimators=12).fit(X, y)
    np.testing.assert_array_equal(outputs(grown, X), outputs(whole.fit(X, y), X))
    pd.testing.assert_frame_equal(grown.oob_.curve, whole.oob_.curve, check_exact=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": SCORE[::-1]}, "same X, y and weights"),
        ({"X": X.assign(size=X["size"] + 1)}, "same X, y and weights"),
        ({"X": X.rename(columns=str.upper)}, "same X and y"),
        ({"max_depth": 3}, "n_estimators only"),
        ({"random_state": 5}, "n_estimators only"),
        ({"n_estimators": 3}, "below the 12 trees"),
    ],
)
def test_a_warm_start_refuses_any_other_change(change, message):
    model = small(hb.BaggingRegressor, warm_start=True).fit(X, SCORE)
    settings = {name: value for name, value in change.items() if name not in ("X", "y")}
    with pytest.raises(ValueError, match=message):
        model.set_params(**settings).fit(change.get("X", X), change.get("y", SCORE))
    assert len(model.estimators_) == 12


@pytest.mark.parametrize("estimator", ENSEMBLE_REGRESSORS)
def test_importance_does_not_depend_on_position(estimator):
    twins = pd.DataFrame({"first": X["size"], "second": X["size"]})
    shares = small(estimator, n_estimators=600).fit(twins, SCORE).importance()["share"]
    assert shares["first"] == pytest.approx(50, abs=4)


def test_importance_is_the_mean_fall_in_impurity():
    model = small(hb.RandomForestClassifier).fit(X, RARE)
    by_tree = model.to_frame().pivot_table("gain", "tree", "feature", aggfunc="sum")
    table = model.importance("impurity")
    assert table["importance"].is_monotonic_decreasing
    assert table["share"].sum() == pytest.approx(100)
    np.testing.assert_allclose(table["importance"], by_tree.fillna(0).mean()[table.index])
    np.testing.assert_allclose(table["std_error"], by_tree.fillna(0).sem()[table.index])
    np.testing.assert_array_equal(table["trees_used"], by_tree.count()[table.index])


def test_a_random_id_barely_changes_a_forests_error():
    table, y = mixed_table(4000)
    ids = pd.Categorical(np.random.default_rng(1).integers(0, 1500, 4000))
    model = small(hb.RandomForestRegressor, n_estimators=100, max_features=3)
    plain = model.fit(table, y).oob_.score("rmse")
    assert model.fit(table.assign(id=ids), y).oob_.score("rmse") < 1.03 * plain


def test_a_factor_of_a_few_rows_to_a_level_helps_a_forest():
    rng = np.random.default_rng(0)
    table, score = mixed_table(1500)
    family = rng.integers(0, 900, len(table))
    y = score / score.std() + rng.normal(size=900)[family] / 2 + rng.normal(size=len(table)) / 2
    model = hb.RandomForestRegressor(200, random_state=0)
    as_factor, as_number = (
        model.fit(table.assign(family=column), y).oob_.score("mse")
        for column in (pd.Categorical(family), family)
    )
    assert as_factor < 1.02 * as_number


@pytest.mark.parametrize(
    "model",
    [
        hb.RandomForestRegressor(2, min_samples_leaf=5, random_state=0),
        hb.ExtraTreesClassifier(2, bootstrap=True, min_samples_leaf=5, random_state=0),
    ],
)
def test_subtrees_grown_on_copies_of_a_tall_table_are_those_grown_in_place(model):
    table, score = mixed_table(140_000)
    # Its levels have many rows in the table, but few in a copy.
    table["shop"] = pd.Categorical(np.random.default_rng(1).integers(0, 5000, len(table)))
    y, weights = target_for(model, score), np.random.default_rng(0).uniform(1, 2, len(table))
    copied = model.fit(table, y, weights).oob_.score()
    nodes = model.to_frame().sort_values(["tree", "depth", "n_samples", "feature", "threshold"])
    # A limit on the leaves keeps a tree in place, even if it is never reached.
    assert model.set_params(max_leaf_nodes=10**6).fit(table, y, weights).oob_.score() == copied
    in_place = model.to_frame().sort_values(["tree", "depth", "n_samples", "feature", "threshold"])
    for name in "feature", "threshold", "n_samples":
        pd.testing.assert_series_equal(nodes[name], in_place[name], check_index=False)


@pytest.mark.parametrize("voting", ["soft", "hard"])
def test_many_rows_get_the_answers_that_a_few_do_from_lopsided_trees(voting):
    table, score = mixed_table(30_000)
    # A rare class leaves a few large leaves, and many small ones far below them.
    y = np.digitize(score, np.quantile(score, [0.93, 0.97]))
    model = hb.RandomForestClassifier(6, voting=voting, min_samples_leaf=2, random_state=0)
    assert model.fit(table, y).estimators_[0].get_n_leaves() > 400
    few_at_a_time = [
        model.predict_proba(table[start : start + 300]) for start in range(0, 3000, 300)
    ]
    np.testing.assert_array_equal(model.predict_proba(table[:3000]), np.vstack(few_at_a_time))
