"""Costs and cutoffs."""

import hornbeam as hb
import numpy as np
import pytest
from helpers import CLASSIFIERS, mixed_table, small, unsampled

X, SCORE = mixed_table()
LABELS = np.where(SCORE > 2.5, "churned", "stayed")


@pytest.mark.parametrize("estimator", CLASSIFIERS)
@pytest.mark.parametrize(("costs", "expected"), [({("b", "a"): 5}, "b"), ({("a", "b"): 5}, "a")])
@pytest.mark.filterwarnings("ignore:No tree could make a split")
def test_a_root_takes_the_class_of_least_cost_by_hand(estimator, costs, expected):
    # Predicting "a" risks 0.2 × the cost of (b, a); predicting "b" risks 0.8 × that of (a, b).
    model = unsampled(estimator, costs=costs).fit(np.zeros((10, 1)), list("aaaaaaaabb"))
    assert model.predict([[0]]) == [expected]
    np.testing.assert_allclose(model.predict_proba([[0]]), [[0.8, 0.2]])


def test_a_forest_grows_as_usual_under_costs():
    plain = small(hb.RandomForestClassifier, min_samples_leaf=7).fit(X, LABELS).predict_proba(X)
    costly = small(hb.RandomForestClassifier, min_samples_leaf=7, costs={("churned", "stayed"): 5})
    np.testing.assert_array_equal(costly.fit(X, LABELS).predict_proba(X), plain)
    np.testing.assert_array_equal(costly.predict(X) == "churned", plain[:, 0] >= 1 / 6)


def test_bagged_votes_carry_the_costs_exactly_once():
    costs = {("churned", "stayed"): 5}
    model = small(hb.BaggingClassifier, n_estimators=11, max_depth=3, voting="hard", costs=costs)
    votes = model.fit(X, LABELS).predict_trees(X) == "churned"
    np.testing.assert_array_equal(votes[:, 0], model.estimators_[0].predict_proba(X)[:, 0] >= 1 / 6)
    np.testing.assert_array_equal(model.predict(X) == "churned", votes.mean(axis=1) > 0.5)


def test_cutoffs_as_setting_and_as_argument():
    model = small(hb.RandomForestClassifier, n_estimators=10, cutoff={"churned": 0.2}).fit(
        X, LABELS
    )
    proba = model.predict_proba(X)
    assert (proba[:, 0] == 0.2).any()
    np.testing.assert_array_equal(model.predict(X) == "churned", proba[:, 0] >= 0.2)
    shares = model.predict(X, cutoff={"churned": 0.75, "stayed": 0.25})
    np.testing.assert_array_equal(shares == "churned", proba[:, 0] > 0.75)


@pytest.mark.parametrize("dtype", [bool, int, float])
def test_a_bare_cutoff_is_for_the_true_class(dtype):
    model = small(hb.RandomForestClassifier, cutoff=0.3).fit(X, (SCORE > 2.5).astype(dtype))
    np.testing.assert_array_equal(model.predict(X), model.predict_proba(X)[:, 1] >= 0.3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"positive": "left"}, "positive names 'left'"),
        ({"cutoff": {"left": 0.3}}, "cutoff names 'left'"),
        ({"cutoff": {"churned": 1.5}}, "cutoff must be a finite number"),
        ({"costs": {("churned", 0): 2}}, "costs names 0"),
        ({"costs": [[0, 1], [5, 0]]}, "costs must be a dict"),
        ({"costs": {("churned", "stayed"): np.nan}}, "costs must be a finite"),
        ({"costs": {}, "cutoff": {"churned": 0.5}}, "only one"),
        ({"class_weight": {"Churned": 2}}, "class_weight names 'Churned'"),
    ],
)
def test_unusable_rules_are_refused(settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        small(hb.RandomForestClassifier, **settings).fit(X, LABELS)


@pytest.mark.parametrize("balancing", [{"class_weight": "balanced"}, {"max_samples": "balanced"}])
def test_costs_with_balancing_are_said_to_count_twice(balancing):
    with pytest.warns(UserWarning, match="twice"):
        small(hb.RandomForestClassifier, costs={("churned", "stayed"): 5}, **balancing).fit(
            X, LABELS
        )
