"""Each unusable setting is refused by name."""

import hornbeam as hb
import numpy as np
import pytest
from helpers import mixed_table, small

X, SCORE = mixed_table(60)
NONSENSE = ["nonsense", -3.5, np.nan, [[]], {"a": 1}, object()]


@pytest.mark.parametrize("name", hb.RandomForestClassifier().get_params())
def test_nonsense_is_refused_by_name(name):
    for value in NONSENSE:
        with pytest.raises((ValueError, TypeError), match=name):
            small(hb.RandomForestClassifier, **{name: value}).fit(X, SCORE > 1)


@pytest.mark.parametrize(
    "settings",
    [
        {"n_estimators": 0},
        {"n_estimators": 10**30},
        {"max_depth": -1},
        {"max_depth": True},
        {"max_bins": 1},
        {"min_samples_split": 1},
        {"min_samples_leaf": 0},
        {"min_weight_fraction_leaf": 0.6},
        {"max_features": 6},
        {"max_features": 3, "max_features_per_tree": 2},
        {"max_samples": 61, "bootstrap": False},
        {"max_samples": 1.5},
        {"max_samples": "balanced"},
        {"criterion": "gini"},
        {"features": []},
        {"features": ["sise"]},
        {"categorical_features": [5]},
        {"n_jobs": 0},
        {"random_state": -1},
    ],
    ids=str,
)
def test_values_out_of_range_are_refused_by_name(settings):
    with pytest.raises((ValueError, TypeError), match=next(iter(settings))):
        small(hb.RandomForestRegressor, **settings).fit(X, SCORE)


def test_groups_need_sampling_that_can_respect_them():
    groups = np.arange(60) // 3
    with pytest.raises(ValueError, match="groups has no effect"):
        small(hb.ExtraTreesRegressor).fit(X, SCORE, groups=groups)
    with pytest.raises(ValueError, match="each group must hold one class"):
        small(hb.BaggingClassifier, max_samples="balanced").fit(X, SCORE > 1, groups=groups)


def test_shares_of_rows_and_numpy_values_are_accepted():
    by_share = hb.DecisionTreeRegressor(min_samples_leaf=0.1, max_depth=10**12).fit(X, SCORE)
    by_count = hb.DecisionTreeRegressor(min_samples_leaf=np.int8(6)).fit(X, SCORE)
    assert by_share.to_text() == by_count.to_text()
