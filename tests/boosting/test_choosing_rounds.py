"""The automatic booster on rare classes, custom losses, outliers and log links."""

import hornbeam as hb
import numpy as np
import pandas as pd
import pytest
from helpers import BOOSTERS, events, small
from scipy.special import expit
from sklearn import metrics
from sklearn.datasets import make_friedman1

Classifier, Regressor = hb.GradientBoostingClassifier, hb.GradientBoostingRegressor
X, Y = make_friedman1(3000, noise=1, random_state=0)


def tenfold_positives(y, scores):
    p, weights = expit(scores), np.where(y == 1, 10, 1)
    return weights * (p - y), weights * p * (1 - p)


def pseudo_huber(y, scores):
    scale = 1 + (scores - y) ** 2
    return (scores - y) / scale**0.5, scale**-1.5


def absolute(y, scores):
    return np.sign(scores - y), np.ones(len(y))


def faint_squares(y, scores):
    return 1e-9 * (scores - y), 1e-9


def test_a_custom_loss_picks_its_rounds_as_class_weights_do():
    (table, y), (new, y_new) = events(3000, -3.5), events(20_000, -3.5, seed=1)
    custom, weighted = (
        Classifier(random_state=0, **settings).fit(table, y).predict(new)[y_new].mean()
        for settings in ({"loss": tenfold_positives}, {"class_weight": {1: 10}})
    )
    assert custom == pytest.approx(weighted, abs=0.08)
    assert custom > 0.3


def test_a_custom_losss_change_follows_from_its_gradients():
    (table, y), (new, y_new) = events(1000, -2), events(1000, -2, seed=1)
    model = Classifier(30, loss=tenfold_positives).fit(table, y, X_val=new, y_val=y_new)
    losses = [
        np.mean(np.where(y_new, 10 * np.logaddexp(0, -scores), np.logaddexp(0, scores)))
        for scores in model.staged_decision_function(new)
    ]
    changes = model.history_["validation_loss_change"][: model.n_estimators_]
    assert model.n_estimators_ > 3
    np.testing.assert_allclose(np.diff(changes), np.diff(losses), atol=2e-4)


@pytest.mark.parametrize("loss", [pseudo_huber, absolute, faint_squares])
@pytest.mark.parametrize("scale", [1e-3, 1, 1e3, 1e6])
def test_a_custom_loss_fits_a_target_of_any_size(loss, scale):
    model = Regressor(
        loss=loss, max_depth=3, max_thresholds=None, learning_rate=0.2, random_state=0
    )
    assert model.fit(X[:700], scale * Y[:700]).score(X[700:], scale * Y[700:]) > 0.85


@pytest.mark.parametrize("estimator", BOOSTERS)
def test_a_booster_that_makes_no_split_says_so(estimator):
    with pytest.warns(UserWarning, match="No tree could make a split"):
        small(estimator, min_samples_leaf=2000).fit(X, Y > 14)


def test_the_loss_breaks_ties_in_the_metric():
    table, y = events(6000, -5)
    model = Classifier(300, scoring="f1", n_iter_no_change=5, max_depth=2, random_state=0)
    history = model.fit(table, y).history_
    assert (history["cv_f1"].iloc[:6] == 0).all()
    assert model.n_estimators_ > 6


def test_an_outlier_that_decides_the_fit_is_named():
    y = pd.Series(Y, [f"house {i}" for i in range(3000)])
    y["house 17"] *= 1000
    table = pd.DataFrame(X, y.index)
    with pytest.warns(UserWarning, match="in row 'house 17'.*loss='huber'"):
        Regressor(max_depth=2).fit(table, y)
    assert Regressor(loss="huber", max_depth=2, learning_rate=0.5).fit(table, y).n_estimators_ > 30


@pytest.mark.parametrize("loss", ["poisson", "gamma", "tweedie"])
def test_under_a_log_link_the_automatic_model_predicts_the_observed_total(loss):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(X).add_prefix("x").assign(years=rng.uniform(0.1, 2, 3000))
    y, weights = rng.gamma(0.3, table["years"] * np.exp(2 * X[:, 0])), rng.uniform(1, 3, 3000)
    model = Regressor(loss=loss, exposure="years", max_depth=3, random_state=0).fit(
        table, y, weights
    )
    assert model.predict(table) @ weights == pytest.approx(y @ weights)


def test_a_warm_start_with_no_rounds_to_add_refuses_what_it_would_ignore():
    model = small(Regressor, warm_start=True).fit(X[:500], Y[:500])
    before = model.predict(X)
    np.testing.assert_array_equal(model.fit(X[:500], Y[:500]).predict(X), before)
    for rows, y in (X[500:1000], Y[500:1000]), (X[:500], Y[:500][::-1]):
        with pytest.raises(ValueError, match="warm_start needs the same X, y and weights"):
            model.fit(rows, y)
    with pytest.raises(ValueError, match="warm_start applies new settings only"):
        model.set_params(max_depth=2).fit(X[:500], Y[:500])


def test_a_candidate_with_patience_scores_the_same_in_a_grid_and_alone():
    def scores(sizes):
        model = Regressor(n_iter_no_change=3, learning_rate=0.8)
        grid = {"n_estimators": sizes}
        return hb.tune(model, grid, X[:400], Y[:400], cv=3, scoring="mse").results["mean"]

    assert scores([4, 9, 60]).tolist() == [scores([size]).item() for size in (4, 9, 60)]


def test_more_rows_give_no_worse_a_claims_model(shared):
    claims = shared.raw("be_mtpl").drop(columns=["claim", "average", "nclaims"])
    claims = claims.sample(frac=1, random_state=0)
    test = claims[101_000:]

    def deviance(n_rows, seed):
        model = Regressor(loss="tweedie", exposure="expo", random_state=seed)
        predictions = model.fit(claims[:n_rows], "amount").predict(test)
        return metrics.mean_tweedie_deviance(test["amount"], predictions, power=1.5)

    fewer, more = (np.mean([deviance(n, seed) for seed in range(3)]) for n in (99_000, 101_000))
    assert more < 1.004 * fewer


def test_class_weights_do_not_stop_the_default_booster_early(shared):
    train, test = shared.split("kdd04_protein")
    automatic, fixed = (
        metrics.average_precision_score(
            test["target"],
            Classifier(rounds, class_weight="balanced", random_state=0)
            .fit(train, "target")
            .decision_function(test),
        )
        for rounds in ("auto", 300)
    )
    # With 260 positives among the test rows, another seed moves either figure by up to 0.01.
    assert automatic > fixed - 0.01
