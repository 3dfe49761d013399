"""Tuning, comparing, the baseline and the metrics."""

import hornbeam as hb
import numpy as np
import pandas as pd
import pytest
from helpers import mixed_table, small
from sklearn import metrics
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, ParameterGrid, cross_val_score

X, SCORE = mixed_table(240)
X = X.drop(columns="town")
LABELS = np.where(SCORE + np.random.default_rng(1).normal(size=240) > 1.8, "yes", "no")
FOLDS = KFold(3, shuffle=True, random_state=0)
COSTS = {("yes", "no"): 3}


@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (hb.DecisionTreeClassifier, {"cp": [0.001, 0.02, 0.1, None], "max_depth": [2, 6]}),
        (hb.BaggingClassifier, {"cp": [0.05, 0.0], "n_estimators": [9, 3]}),
        (hb.AdaBoostClassifier, {"n_estimators": [2, 9], "learning_rate": [0.3, 3]}),
        (hb.GradientBoostingClassifier, {"n_estimators": [20, 4], "subsample": [0.6, 1.0]}),
    ],
)
def test_shared_fits_equal_scikit_learns_search(estimator, grid):
    model = small(estimator, costs=COSTS)
    scoring = {"brier": "neg_brier_score", "cost": hb.metrics.cost_scorer(COSTS)}
    ours = hb.tune(
        model, grid, X.assign(y=LABELS), "y", cv=FOLDS, scoring=["cost", "brier"], refit="brier"
    )
    theirs = GridSearchCV(
        model,
        grid,
        cv=FOLDS,
        scoring=scoring
        | {
            "brier": metrics.make_scorer(
                metrics.brier_score_loss,
                greater_is_better=False,
                response_method="predict_proba",
                pos_label="yes",
            )
        },
        refit="brier",
    ).fit(X, LABELS)
    for name, rows in ours.results.groupby("metric"):
        np.testing.assert_allclose(rows["mean"], -theirs.cv_results_[f"mean_test_{name}"])
        np.testing.assert_allclose(
            rows["std_error"], theirs.cv_results_[f"std_test_{name}"] / 2**0.5, atol=1e-12
        )
    assert (ours.results["n"] == 3).all()
    assert ours.best_params == theirs.best_params_
    np.testing.assert_array_equal(ours.best_estimator.predict_proba(X), theirs.predict_proba(X))


def test_one_growth_serves_every_cp_and_size(monkeypatch):
    fits, fit = [], hb.BaggingRegressor.fit
    monkeypatch.setattr(hb.BaggingRegressor, "fit", lambda *a, **k: fits.append(1) or fit(*a, **k))
    hb.tune(
        hb.BaggingRegressor(),
        {"cp": np.logspace(-4, -1, 5), "n_estimators": [2, 5]},
        X,
        SCORE,
        cv=3,
    )
    assert len(fits) == 3 + 1


def test_tuning_by_oob_equals_separate_fits():
    model, grid = (
        small(hb.BaggingRegressor),
        {"cp": [0.1, 0.001], "n_estimators": [20, 8], "max_depth": [3, None]},
    )
    found = hb.tune(model, grid, X, SCORE, cv="oob", scoring="mse", groups=X["count"])
    fits = [
        clone(model).set_params(**row).fit(X, SCORE, groups=X["count"])
        for row in ParameterGrid(grid)
    ]
    np.testing.assert_allclose(found.results["mean"], [fit.oob_.score("mse") for fit in fits])


def test_compare_takes_any_estimator_on_the_same_folds_or_test_rows():
    table = X[["size", "count"]]
    models = {"linear": LogisticRegression(), "forest": small(hb.RandomForestClassifier)}
    by_folds = hb.compare(
        models, table.assign(y=LABELS), "y", cv=FOLDS, scoring=["auc", "accuracy"]
    )
    whole = table.assign(y=LABELS, w=abs(SCORE))
    on_test = hb.compare(
        models, whole[:160], "y", test=whole[160:], sample_weight="w", scoring="log_loss"
    )
    for name, model in models.items():
        scores = pd.Series(cross_val_score(model, table, LABELS, cv=FOLDS, scoring="roc_auc"))
        assert by_folds.loc[name, ["auc", "auc_std_error"]].tolist() == pytest.approx(
            [scores.mean(), scores.sem()]
        )
        proba = model.fit(table[:160], LABELS[:160], abs(SCORE[:160])).predict_proba(table[160:])
        assert on_test.loc[name, "log_loss"] == pytest.approx(
            metrics.log_loss(LABELS[160:], proba, sample_weight=abs(SCORE[160:]))
        )


def test_the_baseline_equals_rs_glm(shared):
    (train, test), glm = (
        shared.split("credit_default"),
        shared.reference("ensembles")["credit_logistic"],
    )
    model = hb.logistic_baseline(cutoff=train["target"].mean()).fit(train, "target")
    report = hb.metrics.report(
        test["target"], model.predict(test), model.predict_proba(test), {(1, 0): 5}
    )
    assert report["auc"] == pytest.approx(glm["test_auc"], abs=1e-4)
    assert report["total_cost"] == pytest.approx(glm["test_cost_at_base_rate"], abs=6)


def test_the_baseline_takes_gaps_factors_and_costs():
    model = hb.logistic_baseline(costs=COSTS).fit(X, LABELS)
    np.testing.assert_array_equal(model.predict(X) == "yes", model.predict_proba(X)[:, 1] > 0.25)
    assert hb.logistic_baseline().fit(X, LABELS).score(X, LABELS) > 0.7


def test_the_spread_of_a_bagged_mean_is_its_standard_error():
    models = {n: hb.BaggingRegressor(n, max_depth=0) for n in (1, 16)}
    spread = hb.prediction_spread(models, X, SCORE, X[:3], repeats=200)
    assert spread.std.iloc[0].tolist() == pytest.approx(
        SCORE.std() / np.sqrt([240, 240 * 16]), rel=0.15
    )
    assert len(spread.predictions) == 2 * 200 * 3


def test_metrics_by_hand():
    truth, predicted = list("aabbb"), list("abaab")
    assert hb.metrics.confusion_table(truth, predicted).to_numpy().tolist() == [[1, 1], [2, 1]]
    assert hb.metrics.total_cost(truth, predicted, {("b", "a"): 5}) == 11
    assert hb.metrics.total_cost(["a"], ["a"], {("b", "a"): 5}) == 0
    report = hb.metrics.report(truth, predicted)
    assert report[["sensitivity", "specificity", "precision"]].tolist() == [1 / 3, 0.5, 0.5]
    with pytest.raises(ValueError, match="costs names 'B'"):
        hb.metrics.total_cost(truth, predicted, {("B", "a"): 5})


def test_the_best_cutoff_is_the_cheapest():
    proba = (SCORE - SCORE.min()).round(1) / 10

    def cost(cutoff):
        return hb.metrics.total_cost(LABELS, np.where(proba >= cutoff, "yes", "no"), COSTS)

    assert cost(hb.metrics.best_cutoff(LABELS, proba, COSTS)) == min(map(cost, [*proba, 1]))
