"""Extreme values, and fits with almost nothing to learn."""

import pickle

import hornbeam as hb
import numpy as np
import pytest
from helpers import CLASSIFIERS, ESTIMATORS, REGRESSORS, mixed_table, outputs, small

LARGEST = np.finfo(float).max


def unsampled(estimator, **settings):
    return small(
        estimator, **settings, **({"bootstrap": False} if hasattr(estimator, "bootstrap") else {})
    )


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
    np.testing.assert_array_equal(model.predict_proba([[low], [high]]), np.eye(2))
    assert all(np.isfinite(t) and low <= t < high for t in model.to_frame()["threshold"].dropna())


@pytest.mark.parametrize("estimator", CLASSIFIERS)
@pytest.mark.parametrize("column", [[0, 1, np.inf, np.nan, np.nan], [0, 0, 0, np.nan, np.nan]])
def test_missingness_alone_can_be_split_on(estimator, column):
    X, y = np.c_[np.full(5, np.nan), column], [0, 0, 0, 1, 1]
    model = unsampled(estimator).fit(X, y)
    np.testing.assert_array_equal(model.predict_proba(X)[:, 1], y)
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
