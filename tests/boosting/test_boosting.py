"""Losses, constraints, offsets, sampling and stages."""

import hornbeam as hb
import numpy as np
import pandas as pd
import pytest
from helpers import mixed_table, outputs, target_for
from scipy.optimize import minimize_scalar
from scipy.special import expit, softmax
from sklearn import metrics

Regressor, Classifier = hb.GradientBoostingRegressor, hb.GradientBoostingClassifier
X, SCORE = mixed_table(600)
POSITIVE = np.exp(SCORE / 2)
LOSSES = {
    "squared_error": ({}, metrics.mean_squared_error),
    "absolute_error": ({}, metrics.mean_absolute_error),
    "quantile": ({"quantile": 0.8}, lambda *a, **k: metrics.mean_pinball_loss(*a, alpha=0.8, **k)),
    "poisson": ({}, metrics.mean_poisson_deviance),
    "gamma": ({}, metrics.mean_gamma_deviance),
    "tweedie": (
        {"tweedie_power": 1.3},
        lambda *a, **k: metrics.mean_tweedie_deviance(*a, power=1.3, **k),
    ),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_the_history_is_scikit_learns_loss_after_each_round(loss):
    (settings, measure), weights = LOSSES[loss], np.random.default_rng(0).uniform(0.5, 2, len(X))
    model = Regressor(30, loss=loss, **settings).fit(X, POSITIVE, weights)
    expected = [measure(POSITIVE, p, sample_weight=weights) for p in model.staged_predict(X)]
    np.testing.assert_allclose(model.history_["train_loss"], expected, rtol=1e-9)
    assert expected[-1] < expected[0] / 2

    constant = Regressor(1, loss=loss, max_depth=0, learning_rate=1e-12, **settings).fit(
        X, POSITIVE, weights
    )
    best = minimize_scalar(
        lambda c: measure(POSITIVE, np.full(len(X), c), sample_weight=weights), bounds=(0.1, 20)
    )
    assert constant.history_["train_loss"].iloc[0] <= best.fun * (1 + 1e-9)


@pytest.mark.parametrize("loss", ["absolute_error", "quantile", "huber"])
def test_robust_leaves_minimise_their_loss(loss):
    y, share = (
        SCORE + np.random.default_rng(0).standard_cauchy(len(X)),
        0.5 if loss == "absolute_error" else 0.8,
    )
    settings = {} if loss == "absolute_error" else {"quantile": share}
    model = Regressor(1, loss=loss, learning_rate=1, max_depth=2, **settings).fit(X, y)
    residuals = pd.Series(y - model.predict(X)).groupby(model.apply(X)[:, 0])
    bend = np.quantile(abs(y - np.median(y)), share, method="averaged_inverted_cdf")
    for _, own in residuals:
        if loss == "huber":
            assert own.clip(-bend, bend).mean() == pytest.approx(0, abs=1e-6)
        else:
            assert (own < -1e-9).mean() <= share <= (own <= 1e-9).mean()


@pytest.mark.parametrize(("loss", "y"), [("poisson", -1), ("tweedie", -1), ("gamma", 0)])
def test_a_target_outside_the_domain_is_refused(loss, y):
    with pytest.raises(ValueError, match=rf"loss='{loss}' needs y .* in 1 row"):
        Regressor(loss=loss).fit(X, np.append(POSITIVE[1:], y))


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_a_function_can_stand_for_a_loss(n_classes):
    def loss(y, scores):
        if not n_classes:
            return scores - y, 1.0
        p, truth = (expit(scores), y) if n_classes == 2 else (softmax(scores, axis=1), np.eye(3)[y])
        return p - truth, p * (1 - p) * (n_classes - 1)

    model = (Classifier if n_classes else Regressor)(8, max_depth=2, cv=3, random_state=0)
    y = target_for(model, SCORE, n_classes)
    expected = outputs(model.fit(X, y, abs(SCORE)), X)
    np.testing.assert_allclose(
        outputs(model.set_params(loss=loss).fit(X, y, abs(SCORE)), X), expected, atol=1e-9
    )


@pytest.mark.parametrize(
    ("loss", "error", "message"),
    [
        (lambda y, s: 1 / 0, ZeroDivisionError, "division"),
        (lambda y, s: s - y, TypeError, "two arrays"),
        (lambda y, s: (s[1:], s[1:]), ValueError, "shape"),
        (lambda y, s: (s - y, -np.ones(len(y))), ValueError, "negative Hessian"),
    ],
)
def test_a_faulty_function_is_reported(loss, error, message):
    with pytest.raises(error, match=message):
        Classifier(2, loss=loss).fit(X, SCORE > 1)


def test_a_model_with_a_function_is_saved_without_it(tmp_path):
    model = Regressor(3, loss=lambda y, s: (s - y, 1.0)).fit(X, SCORE)
    model.save(tmp_path / "model")
    loaded = hb.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    with pytest.raises(ValueError, match="unsaved"):
        loaded.fit(X, SCORE)


def test_exposure_equals_a_weighted_rate_and_a_log_offset(shared):
    table = shared.table("be_mtpl").sample(20_000, random_state=0).drop(columns="postcode")
    features, expo, claims = table.drop(columns=["target", "expo"]), table["expo"], table["target"]
    settings = {
        "loss": "poisson",
        "max_depth": 2,
        "max_bins": None,
        "l2_regularization": 1,
        "min_child_weight": 1,
    }
    exposed = Regressor(20, exposure="expo", **settings).fit(table, "target")
    rate = Regressor(20, **settings).fit(features, claims / expo, expo)
    logged = table.assign(expo=np.log(expo))
    offset = Regressor(20, offset="expo", **settings).fit(logged, "target")
    np.testing.assert_allclose(exposed.predict(table), rate.predict(features) * expo, rtol=1e-8)
    np.testing.assert_allclose(exposed.predict(table), offset.predict(logged))
    assert exposed.predict(table).sum() == pytest.approx(claims.sum(), rel=0.01)
    assert "expo" not in exposed.importance().index
    with pytest.raises(ValueError, match="lacks the exposure column 'expo'"):
        exposed.predict(features)


def test_an_offset_adds_to_the_log_odds():
    table = X.assign(known=3 * X["size"])
    model = Classifier(5, offset="known").fit(table, SCORE > 1.5)
    shifted = model.decision_function(table.assign(known=table["known"] + 2))
    np.testing.assert_allclose(shifted, model.decision_function(table) + 2)
    start = Classifier(1, offset="known", learning_rate=1e-12).fit(table, SCORE > 1.5)
    assert start.predict_proba(table)[:, 1].mean() == pytest.approx((SCORE > 1.5).mean())


@pytest.mark.parametrize("loss", [*LOSSES, "huber", "pseudo_huber", "log_loss"])
@pytest.mark.parametrize("max_bins", [16, None])
def test_monotone_constraints_hold_everywhere(loss, max_bins):
    y = POSITIVE * (1.2 + np.sin(5 * X["size"]))
    estimator, y = (Classifier, y > y.median()) if loss == "log_loss" else (Regressor, y)
    model = estimator(
        30, loss=loss, max_bins=max_bins, subsample=0.7, learning_rate=0.5, random_state=0
    )
    model.set_params(monotonic_cst={"size": 1, "gappy": -1}).fit(X, y)
    for name, sign in model.monotonic_cst.items():
        grid = np.append(np.linspace(-4, 4, 300), np.inf)
        curves = model.partial_dependence(X[:100], name, grid=grid, per_row=True).iloc[:, -1]
        rises = sign * np.diff(curves.to_numpy().reshape(len(grid), -1), axis=0)
        assert rises.min() >= 0
        assert name == "gappy" or rises.max() > 0


def test_paths_stay_within_the_interaction_groups():
    groups = [{"size", "count"}, {"count", "colour"}, {"gappy", "town"}]
    nodes = Regressor(30, interaction_cst=groups[:2]).fit(X, SCORE * X["size"]).to_frame()
    paths = {}
    for node in nodes[~nodes["is_leaf"]].itertuples():
        paths[node.tree, node.node] = paths.get((node.tree, node.parent), set()) | {node.feature}
    assert all(any(path <= group for group in groups) for path in paths.values())
    assert groups[0] in paths.values()


def test_rows_and_columns_are_sampled():
    model = Regressor(60, subsample=0.4, max_features_per_tree=2, random_state=0).fit(X, SCORE)
    nodes = model.to_frame()
    assert (nodes.loc[nodes["node"] == 0, "n_samples"] == 240).all()
    assert nodes.groupby("tree")["feature"].nunique().max() == 2
    assert model.history_["train_loss"].iloc[-1] == pytest.approx(
        np.mean((model.predict(X) - SCORE) ** 2)
    )
    stumps = Regressor(400, max_depth=1, max_features=1, learning_rate=1e-6, random_state=0).fit(
        X, SCORE
    )
    assert 55 < stumps.importance().loc["size", "trees_used"] < 105


def test_a_split_must_gain_more_than_the_minimum():
    gains = Regressor(20, min_split_gain=3).fit(X, SCORE).to_frame().query("not is_leaf")["gain"]
    assert 3 < gains.min() < 4


@pytest.mark.parametrize("multiclass", ["per_class", "shared"])
def test_scores_are_the_sum_of_the_members(multiclass):
    model = Classifier(7, multiclass=multiclass).fit(X, y := target_for(Classifier(), SCORE))
    steps = model.predict_trees(X)
    np.testing.assert_array_equal(
        steps, np.column_stack([tree.predict(X) for tree in model.estimators_])
    )
    scores = np.log(np.bincount(y) / len(y)) + steps.reshape(len(X), 7, 3).cumsum(axis=1)
    np.testing.assert_allclose(list(model.staged_decision_function(X)), scores.swapaxes(0, 1))
    np.testing.assert_allclose(
        model.predict_proba(X, n_estimators=4), softmax(scores[:, 3], axis=1)
    )
    assert model.apply(X).shape[1] == (7 if multiclass == "shared" else 21)
    assert model.history_["train_loss"].iloc[-1] == pytest.approx(
        metrics.log_loss(y, model.predict_proba(X))
    )


def test_a_batch_equals_its_single_rows_with_many_thresholds():
    table, y = mixed_table(4000)
    model = Regressor(150, max_bins=None, max_depth=5).fit(table, y)
    assert model.to_frame().query("feature == 'size'")["threshold"].nunique() > 255
    pieces = [model.predict(table[start : start + 20]) for start in range(0, 600, 20)]
    np.testing.assert_array_equal(model.predict(table)[:600], np.concatenate(pieces))


def test_a_warm_start_equals_one_fit():
    model = Regressor(4, subsample=0.7, max_features=2, warm_start=True, random_state=0)
    model.fit(X, SCORE).set_params(n_estimators=9).fit(X, SCORE)
    whole = Regressor(9, subsample=0.7, max_features=2, random_state=0).fit(X, SCORE)
    np.testing.assert_array_equal(model.predict(X), whole.predict(X))
    pd.testing.assert_frame_equal(model.history_, whole.history_)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Regressor(quantile=0.3), "quantile has no effect"),
        (Regressor(tweedie_power=1.2), "tweedie_power has no effect"),
        (Regressor(exposure="years"), "exposure needs a log link"),
        (Regressor(loss="poisson", exposure="count"), "must be positive"),
        (Regressor(5, scoring="mae"), "scoring has no effect"),
        (Regressor(warm_start=True), "warm_start needs an integer"),
        (Regressor(monotonic_cst={"colour": 1}), "no order"),
        (Regressor(monotonic_cst={"colur": 1}), "colur"),
        (Classifier(monotonic_cst={"size": 1}), "multiclass"),
        (Classifier(offset="size"), "multiclass"),
        (Regressor(3000, learning_rate=50), "diverged"),
    ],
)
def test_settings_that_cannot_work_are_refused(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X.assign(years=1.0), target_for(model, POSITIVE))
