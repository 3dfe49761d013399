"""Randomised ensembles against R's randomForest, ipred and ranger, within sampling noise."""

import hornbeam as hb
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score


def means(shared, name):
    return pd.DataFrame(shared.reference("ensembles")[name]).mean()


def cost(y, flagged):
    return 5 * ((y == 1) & ~flagged).sum() + ((y == 0) & flagged).sum()


def assert_test_scores_match(model, train, test, expected):
    proba = model.predict_proba(test)[:, 1]
    assert roc_auc_score(test["target"], proba) == pytest.approx(expected["test_auc"], abs=0.006)
    at_base_rate = cost(test["target"], proba > train["target"].mean())
    assert at_base_rate == pytest.approx(expected["test_cost_at_base_rate"], rel=0.025)


@pytest.mark.parametrize("max_bins", [256, None])
def test_credit_forest_matches_randomforest(shared, max_bins):
    (train, test), expected = (
        shared.split("credit_default"),
        means(shared, "credit_randomForest_500"),
    )
    model = hb.RandomForestClassifier(
        voting="hard", max_bins=max_bins, keep_drawing=False, random_state=0
    )
    errors = model.fit(train, "target").oob_.curve.loc[500]
    counts = train["target"].value_counts()
    for column, key, n_rows in [
        ("overall", "oob_error", len(train)),
        (0, "oob_error_class_0", counts[0]),
        (1, "oob_error_class_1", counts[1]),
    ]:
        standard_error = np.sqrt(expected[key] * (1 - expected[key]) / n_rows)
        assert errors[column] == pytest.approx(expected[key], abs=2.5 * standard_error)
    assert_test_scores_match(model, train, test, expected)
    flagged = model.predict(test, cutoff={0: 5 / 6, 1: 1 / 6}) == 1
    assert cost(test["target"], flagged) == pytest.approx(
        expected["test_cost_at_one_sixth"], rel=0.025
    )


def test_gini_importance_matches_randomforest(shared):
    """For numbers. randomForest breaks ties against factors; see test_translations.py."""
    train, _ = shared.split("credit_default")
    gini = pd.Series(shared.reference("ensembles")["credit_mean_decrease_gini"])
    model = hb.RandomForestClassifier(keep_drawing=False, random_state=0).fit(train, "target")
    importance = model.importance("impurity").loc[gini.index]
    assert importance["importance"].idxmax() == "PAY_0"
    assert importance["importance"].sum() == pytest.approx(gini.sum(), rel=0.005)
    # Both figures are means over 500 trees, so their difference has √2 standard errors.
    slack = 3 * np.sqrt(2) * importance["std_error"] + 0.03 * gini
    is_close = (importance["importance"] - gini).abs() < slack
    assert is_close[train[gini.index].select_dtypes("number").columns].all(), importance.assign(
        R=gini
    )


def test_the_default_credit_forest_scores_as_randomforest_does(shared):
    train, test = shared.split("credit_default")
    expected = means(shared, "credit_randomForest_500")
    model = hb.RandomForestClassifier(voting="hard", random_state=0).fit(train, "target")
    standard_error = np.sqrt(expected["oob_error"] * (1 - expected["oob_error"]) / len(train))
    assert 1 - model.oob_score_ == pytest.approx(expected["oob_error"], abs=2.5 * standard_error)
    assert_test_scores_match(model, train, test, expected)


def test_credit_bagging_matches_ipred(shared):
    (train, test), expected = (
        shared.split("credit_default"),
        means(shared, "credit_ipred_bagging_100"),
    )
    model = hb.BaggingClassifier(voting="hard", random_state=0).fit(train, "target")
    assert 1 - model.oob_score_ == pytest.approx(expected["oob_error"], abs=0.003)
    assert_test_scores_match(model, train, test, expected)


def test_seeds_bagging_matches_randomforest(shared):
    table, expected = shared.table("seeds"), means(shared, "seeds_bagging_100")
    models = [
        hb.BaggingClassifier(voting="hard", random_state=s).fit(table, "target") for s in range(10)
    ]
    error = np.mean([1 - model.oob_score_ for model in models])
    assert error == pytest.approx(expected["all_rows_oob_error"], abs=0.008)
    share = np.mean([model.oob_.counts / 100 for model in models])
    assert share == pytest.approx(expected["oob_share"], abs=0.003)


def test_housing_forest_matches_ranger(shared):
    (train, test), expected = (
        shared.split("california_housing"),
        means(shared, "housing_ranger_500_mtry_2"),
    )
    # ranger splits a node only if it has more than min.node.size = 5 rows.
    model = hb.RandomForestRegressor(min_samples_split=6, random_state=0).fit(train, "target")
    assert model.oob_.score("mse") == pytest.approx(expected["oob_mse"], rel=0.012)
    test_mse = np.mean((model.predict(test) - test["target"]) ** 2)
    assert test_mse == pytest.approx(expected["test_mse"], rel=0.012)
