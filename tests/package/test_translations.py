"""The rows of docs/translating.md, against what `r/translations.R` recorded, and scikit-learn."""

import json
from pathlib import Path

import hornbeam as hb
import numpy as np
import pandas as pd
import pytest
from helpers import CLASSIFIERS, small
from sklearn.metrics import get_scorer, hinge_loss, make_scorer
from sklearn.model_selection import KFold, cross_val_score
from sklearn.svm import LinearSVC

R = json.loads((Path(__file__).parents[1] / "fixtures/r-translations.json").read_text())
X, Y, LABEL = pd.DataFrame(R["X"]), np.array(R["y"]), np.array(R["label"])
RPART = {"cp": 0.01, "min_samples_split": 20, "min_samples_leaf": 7, "max_depth": 30}
GBM = {
    "n_estimators": 20,
    "learning_rate": 0.2,
    "max_leaf_nodes": 4,
    "min_samples_leaf": 8,
    "max_bins": None,
    "l2_regularization": 0,
    "min_child_weight": 0,
}
SAME_PREDICTIONS = {
    "rpart": hb.DecisionTreeRegressor(**RPART),
    "rpart_minsplit": hb.DecisionTreeRegressor(cp=0.01, min_samples_split=40, min_samples_leaf=13),
    "rpart_minbucket": hb.DecisionTreeRegressor(cp=0.01, min_samples_split=36, min_samples_leaf=12),
    "rpart_maxdepth": hb.DecisionTreeRegressor(**RPART | {"max_depth": 2}),
    "forest": hb.DecisionTreeRegressor(min_samples_split=6),
    "forest_nodesize": hb.DecisionTreeRegressor(min_samples_split=21),
    "forest_maxnodes": hb.DecisionTreeRegressor(min_samples_split=6, max_depth=2),
    "ranger": hb.DecisionTreeRegressor(min_samples_split=6),
    "ranger_min_node_size": hb.DecisionTreeRegressor(min_samples_split=21),
    "ranger_max_depth": hb.DecisionTreeRegressor(min_samples_split=6, max_depth=3),
    "gbm_gaussian": hb.GradientBoostingRegressor(**GBM),
    "gbm_offset": hb.GradientBoostingRegressor(**GBM, offset="shift"),
}


@pytest.mark.parametrize("name", SAME_PREDICTIONS)
def test_a_translated_fit_predicts_as_in_r(name):
    table = X.assign(shift=R["shift"]) if "offset" in name else X
    found = SAME_PREDICTIONS[name].fit(table, Y).predict(table)
    np.testing.assert_allclose(found, R["predictions"][name], atol=1e-7)


RANGER = {"max_features": "sqrt", "min_samples_split": 6}
SAME_SIZE = {
    "ipred_numbers": hb.BaggingRegressor(**RPART),
    "ipred_classes": hb.BaggingClassifier(cp=0),
    "forest_numbers": hb.RandomForestRegressor(min_samples_split=6),
    "forest_classes": hb.RandomForestClassifier(),
    "forest_classes_nodesize": hb.RandomForestClassifier(min_samples_split=round(21 / 0.632)),
    "forest_subsample": hb.RandomForestRegressor(
        min_samples_split=6, bootstrap=False, max_samples=0.632
    ),
    "ranger_numbers": hb.RandomForestRegressor(**RANGER),
    "ranger_classes": hb.RandomForestClassifier(),
    "ranger_probability": hb.RandomForestClassifier(min_samples_split=11),
    "ranger_subsample": hb.RandomForestRegressor(**RANGER, bootstrap=False, max_samples=0.632),
    "ranger_extratrees": hb.ExtraTreesRegressor(**RANGER, bootstrap=True),
}


@pytest.mark.parametrize("name", SAME_SIZE)
def test_a_translated_ensemble_has_trees_of_rs_size(name):
    model = SAME_SIZE[name].set_params(n_estimators=500, random_state=0)
    nodes = model.fit(X, LABEL if hasattr(model, "cutoff") else Y).to_frame()
    assert nodes["is_leaf"].sum() / 500 == pytest.approx(R["mean_leaves"][name], rel=0.03)


@pytest.mark.parametrize("name", R["importance"])
def test_importance_is_on_rs_scale(name):
    forest = hb.RandomForestRegressor(3000, min_samples_split=6, random_state=0).fit(X, Y)
    request = ("impurity",) if name.endswith("impurity") else ("oob_permutation", X, Y)
    found, expected = forest.importance(*request)["importance"][list(X)], R["importance"][name]
    np.testing.assert_allclose(found, expected, atol=0.03 * max(expected))


PRIORS = dict(enumerate(np.array([0.5, 0.5]) / np.bincount(LABEL)))


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("forest_cutoff", {"cutoff": {0: 0.7, 1: 0.3}}),
        ("forest_strata", {"max_samples": {0: 20, 1: 50}}),
        ("forest_classwt", {"class_weight": PRIORS, "max_depth": 1}),
    ],
)
def test_a_translated_forest_flags_as_many_rows_as_rs(name, settings):
    model = hb.RandomForestClassifier(2000, voting="hard", random_state=0, **settings).fit(X, LABEL)
    assert model.oob_.predict().mean() == pytest.approx(R["share_flagged"][name], abs=0.04)


def test_a_tie_goes_to_a_factor_as_often_as_to_a_number_but_not_in_randomforest():
    twins = pd.DataFrame({"number": LABEL, "factor": pd.Categorical(LABEL)})
    forest = hb.RandomForestClassifier(2000, max_features=2, random_state=0).fit(twins, Y > 0)
    roots = forest.to_frame().query("depth == 0")["feature"]
    assert (roots == "factor").mean() == pytest.approx(0.5, abs=0.04)
    assert R["root_is_factor"] == pytest.approx(0.25, abs=0.04)


@pytest.mark.parametrize(
    ("name", "settings", "columns"),
    [
        # A factor of two levels has the splits of a number, which randomForest treats fairly.
        ("as_numbers", {}, ["SEX"]),
        # Large nodes have hardly any ties.
        (
            "large_nodes",
            {"min_samples_split": 64, "bootstrap": False, "max_samples": 0.632, "max_bins": None},
            ["SEX", "EDUCATION", "MARRIAGE"],
        ),
    ],
)
def test_but_for_ties_factors_gain_what_they_do_in_randomforest(shared, name, settings, columns):
    model = hb.RandomForestClassifier(keep_drawing=False, random_state=0, **settings)
    found = model.fit(shared.split("credit_default")[0], "target").importance("impurity")
    expected = pd.Series(R["credit_gini"][name])[columns]
    np.testing.assert_allclose(found["importance"][columns], expected, rtol=0.05)


@pytest.mark.parametrize("estimator", CLASSIFIERS)
def test_scikit_learns_other_names(estimator):
    theirs, ours = {"class_weight": "balanced_subsample"}, {"class_weight": "balanced"}
    if hasattr(estimator, "criterion"):
        theirs["criterion"], ours["criterion"] = "log_loss", "entropy"
    found, expected = (small(estimator, **s).fit(X, LABEL).predict_proba(X) for s in (theirs, ours))
    np.testing.assert_array_equal(found, expected)


def accuracy_where_positive(model, rows, y):
    is_chosen = (rows["X1"] > 0).to_numpy()
    return np.mean(model.predict(rows[is_chosen]) == np.asarray(y)[is_chosen])


HINGE = make_scorer(hinge_loss, greater_is_better=False, response_method="decision_function")
FOLDS = KFold(3, shuffle=True, random_state=0)


@pytest.mark.parametrize("scorer", [accuracy_where_positive, HINGE])
def test_a_scorer_may_use_x_and_the_decision_function(scorer):
    booster = small(hb.GradientBoostingClassifier, max_depth=2)
    by_rounds = [
        cross_val_score(
            booster.set_params(n_estimators=n), X, LABEL, cv=FOLDS, scoring=scorer
        ).mean()
        for n in (3, 12)
    ]
    tuned = hb.tune(booster, {"n_estimators": [3, 12]}, X, LABEL, cv=FOLDS, scoring=scorer)
    np.testing.assert_allclose(tuned.results["mean"], by_rounds)
    history = booster.set_params(cv=FOLDS, scoring=scorer).fit(X, LABEL).history_
    np.testing.assert_allclose(history.iloc[[2, 11], -2], by_rounds)

    seen = []

    def watched(model, rows, y):
        seen.append(rows)
        return scorer(model, rows, y)

    found = booster.importance("permutation", X, LABEL, scoring=watched, n_repeats=1)["importance"]
    (order,) = (rows["X1"] for rows in seen if not rows["X1"].equals(X["X1"]))
    assert sorted(order) == sorted(X["X1"])
    shuffled = X.assign(X1=order)
    expected = scorer(booster, X, LABEL) - scorer(booster, shuffled, LABEL)
    assert found["X1"] == pytest.approx(expected)


def test_an_out_of_bag_scorer_may_use_x():
    forest = hb.RandomForestClassifier(60, random_state=0)
    expected = (forest.fit(X, LABEL).oob_.predict() == LABEL)[X["X1"] > 0].mean()
    assert forest.oob_.score(accuracy_where_positive, X=X) == expected
    tuned = hb.tune(forest, {}, X, LABEL, cv="oob", scoring=accuracy_where_positive)
    assert tuned.best_score == expected
    with pytest.raises(TypeError, match="pass X= to score"):
        forest.oob_.score(accuracy_where_positive)


def test_a_model_without_probabilities_is_ranked_by_its_decision_function():
    found = hb.compare({"svm": LinearSVC()}, X, LABEL, cv=FOLDS, scoring="auc")["auc"].item()
    expected = cross_val_score(LinearSVC(), X, LABEL, cv=FOLDS, scoring=get_scorer("roc_auc"))
    assert found == pytest.approx(expected.mean())
