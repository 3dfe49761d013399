"""Extreme values, and fits with almost nothing to learn."""

import pickle

import hornbeam as hb
import numpy as np
import pytest
from helpers import (
    BOOSTERS,
    CLASSIFIERS,
    ESTIMATORS,
    REGRESSORS,
    mixed_table,
    outputs,
    small,
    unsampled,
)

LARGEST = np.finfo(float).max


def assert_separated(model, X, y):
    """A booster's probabilities only approach 0 and 1."""
    found = model.predict(X) if type(model) in BOOSTERS else model.predict_proba(X)[:, 1]
    np.testing.assert_array_equal(found, y)


@pytest.mark.parametrize("estimator", CLASSIFIERS)
@pytest.mark.parametrize(
    ("low", "high"),
    [
        (20180130, 20180131),
        (1.7e9, 1.7e9 + 1),
        (0, 1e-7),
        (1, np.nextafter(1, 2)),
        (np.nextafter(LARGEST, 0), LARGEST),
        (-LARGEST, LARGEST),
        (3, np.inf),
        (-np.inf, np.inf),
    ],
)
def test_neighbours_are_separated_by_a_finite_threshold(estimator, low, high):
    model = unsampled(estimator).fit([[low], [high]], [0, 1])
    assert_separated(model, [[low], [high]], [0, 1])
    assert all(np.isfinite(t) and low <= t < high for t in model.to_frame()["threshold"].dropna())


@pytest.mark.parametrize("estimator", CLASSIFIERS)
@pytest.mark.parametrize("column", [[0, 1, np.inf, np.nan, np.nan], [0, 0, 0, np.nan, np.nan]])
def test_missingness_alone_can_be_split_on(estimator, column):
    X, y = np.c_[np.full(5, np.nan), column], [0, 0, 0, 1, 1]
    model = unsampled(estimator).fit(X, y)
    assert_separated(model, X, y)
    assert model.predict([[0, -np.inf]]) == [0]
    assert model.feature_importances_[0] == 0


@pytest.mark.parametrize("estimator", REGRESSORS)
@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e12)])
def test_predictions_scale_and_shift_with_the_target(estimator, scale, shift):
    X, y = mixed_table()
    y, new = np.round(y * 64) / 64, mixed_table(seed=1)[0].assign(town=X["town"])
    moved = small(estimator).fit(X, y * scale + shift).predict(new)
    expected = small(estimator).fit(X, y).predict(new)
    np.testing.assert_allclose((moved - shift) / scale, expected, atol=1e-3 if shift else 1e-9)


@pytest.mark.parametrize("outlier", [0, 150])
def test_an_outlier_does_not_hide_the_rest(outlier):
    X, y = mixed_table()
    y[outlier] = 1e9
    np.testing.assert_array_equal(hb.DecisionTreeRegressor().fit(X, y).predict(X), y)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize(
    ("X", "y"), [([[1.0]], [1]), ([[1], [2], [3]], [1, 1, 1]), ([[np.nan]] * 4, [1, 1, 1, 1])]
)
@pytest.mark.filterwarnings("ignore:X has missing values")
def test_nothing_to_learn_gives_a_working_constant_model(estimator, X, y):
    model = pickle.loads(pickle.dumps(small(estimator).fit(X, y)))
    assert (outputs(model, [[0], [np.nan]]) == 1).all()
    assert not model.importance()[["importance", "share", "trees_used"]].any(axis=None)
    assert list(model.feature_importances_) == [0]
    assert "0 of 1" in model.summary()
    assert model.to_frame()["is_leaf"].all()


def test_a_chain_of_twenty_thousand_nodes_needs_no_recursion():
    X, y = np.arange(20_000)[:, None], np.arange(20_000) % 2
    tree = pickle.loads(pickle.dumps(hb.DecisionTreeClassifier().fit(X, y)))
    assert (tree.get_depth(), tree.score(X, y)) == (19_999, 1)
    text = tree.to_text()
    assert text.count("\n") == 39_999
    assert len(text) < 200 * 40_000
    assert tree.prune(0.01).get_n_leaves() == 1
    assert tree.cp_table_["n_splits"].iloc[-1] == 19_999
    assert tree.shap_values(X[:2]).values[:, 0, 1] == pytest.approx([-0.5, 0.5])


@pytest.mark.parametrize(
    "loss", ["squared_error", "absolute_error", "quantile", "huber", "pseudo_huber"]
)
@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e12)])
def test_default_boosting_scales_and_shifts_with_the_target(loss, scale, shift):
    X, y = mixed_table()
    y, model = np.round(y * 1024) / 1024, hb.GradientBoostingRegressor(loss=loss, random_state=0)
    moved = (model.fit(X, y * scale + shift).predict(X) - shift) / scale
    np.testing.assert_allclose(moved, model.fit(X, y).predict(X), atol=1e-3 if shift else 1e-9)


@pytest.mark.parametrize("rarity", ["outlier", "huge outliers", "positive"])
def test_packed_sums_lose_nothing_against_wide_ones(rarity):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 100, (60_000, 4)).astype(float)
    y = (X[:, 0] + X[:, 1] * (X[:, 2] > 50)) / 50 + rng.normal(size=len(X))
    model = hb.GradientBoostingRegressor(60, learning_rate=0.5, max_depth=4, l2_regularization=0)
    if rarity == "positive":
        model, y = (
            hb.GradientBoostingClassifier(60, max_depth=4, min_child_weight=0),
            y > np.quantile(y, 0.9999),
        )
    else:
        X[:40, 3], y[: 1 if rarity == "outlier" else 40] = 200, 1e6 if rarity == "outlier" else 1e12
    model.set_params(random_state=0)
    losses = [
        np.mean(
            (
                outputs(model.set_params(max_bins=bins).fit(X[:40_000], y[:40_000]), X[40_000:]).T[
                    -1 if y.dtype == bool else ...
                ]
                - y[40_000:]
            )
            ** 2
        )
        for bins in (255, None)
    ]
    assert losses[0] == pytest.approx(losses[1], rel=0.005)


@pytest.mark.parametrize(
    "model",
    [
        hb.GradientBoostingClassifier(
            3000, learning_rate=1, l2_regularization=0, min_child_weight=0
        ),
        hb.AdaBoostClassifier(500, learning_rate=3),
        hb.AdaBoostClassifier(max_depth=None, costs={(1, 0): 20}),
    ],
)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_separable_data_gives_a_finite_and_usable_model(model, n_classes):
    X = np.random.default_rng(0).normal(size=(200, 2))
    y = np.digitize(X[:, 0] + X[:, 1] / 4, [-0.4, 0.4][: n_classes - 1])
    assert np.isfinite(model.fit(X, y).decision_function(X)).all()
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert model.score(X, y) > (0.6 if model.learning_rate == 3 else 0.999)
