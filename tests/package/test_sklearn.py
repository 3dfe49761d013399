"""The estimators within scikit-learn."""

import hornbeam as hb
import matplotlib.pyplot as plt
import numpy as np
import pytest
import sklearn
from helpers import ESTIMATORS, mixed_table, small
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.inspection import PartialDependenceDisplay
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    cross_val_predict,
    cross_validate,
)
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks


def excused(model):
    if not (getattr(model, "bootstrap", False) or getattr(model, "n_estimators", 0) == "auto"):
        return {}
    checks = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return dict.fromkeys(checks, "a weighted row is one unit of a bag or a fold")


# The checks provoke warnings on purpose, and look for the ones that they want.
@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [*map(small, ESTIMATORS), hb.GradientBoostingClassifier(), hb.GradientBoostingRegressor()],
    expected_failed_checks=excused,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_search_over_a_pipeline_on_a_frame_with_factors():
    X, y = mixed_table()
    grid = {"randomforestregressor__max_depth": [1, None]}
    pipeline = make_pipeline(small(hb.RandomForestRegressor, features=["size", "count", "colour"]))
    search = GridSearchCV(pipeline, grid, cv=3, n_jobs=2).fit(X, y)
    assert search.best_params_ == {"randomforestregressor__max_depth": None}


def test_feature_importances_cover_every_column():
    X = np.random.default_rng(0).normal(size=(200, 5))
    selector = SelectFromModel(small(hb.BaggingRegressor, features=[1, 3])).fit(X, 2 * X[:, 3])
    assert list(selector.get_support(indices=True)) == [3]


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_every_setting_is_in_the_docstring(estimator):
    assert all(f"\n{name} : " in estimator.__doc__ for name in estimator().get_params())


def test_cross_val_predict_equals_the_built_in_folds():
    X, y = mixed_table()
    model = small(hb.GradientBoostingRegressor, features=["size", "count", "colour"])
    built_in = sklearn.clone(model).set_params(cv=KFold(3)).fit(X, y)
    assert built_in.n_estimators_ == 12
    np.testing.assert_allclose(
        cross_val_predict(model, X, y, cv=KFold(3)), built_in.cv_predictions_
    )


def test_calibration_and_stacking_take_frames_with_factors():
    X, score = mixed_table(600)
    X, y = X.drop(columns="town"), np.where(score > 1.7, "high", "low")
    members = [
        (e.__name__, small(e))
        for e in (hb.RandomForestClassifier, hb.AdaBoostClassifier, hb.GradientBoostingClassifier)
    ]
    for model in StackingClassifier(members), *(CalibratedClassifierCV(m) for _, m in members):
        assert model.fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.8


def test_scikit_learns_dependence_display_shows_our_curve():
    X, y = mixed_table()
    model = small(hb.RandomForestRegressor).fit(X, y)
    shown = PartialDependenceDisplay.from_estimator(
        model, X, ["size"], grid_resolution=5
    ).pd_results[0]
    plt.close("all")
    ours = model.partial_dependence(X, "size", grid=shown["grid_values"][0])
    np.testing.assert_allclose(shown["average"][0], ours["prediction"])


def test_weights_and_groups_are_routed():
    X, y = mixed_table()
    X, params = X.drop(columns="town"), {"sample_weight": abs(y), "groups": X["count"].to_numpy()}
    with sklearn.config_context(enable_metadata_routing=True):
        model = small(hb.BaggingRegressor).set_fit_request(sample_weight=True, groups=True)
        model.set_score_request(sample_weight=False)
        found = cross_validate(
            model, X, y, cv=GroupKFold(2), params=params, return_estimator=True, return_indices=True
        )
    rows = found["indices"]["train"][0]
    expected = small(hb.BaggingRegressor).fit(
        X.iloc[rows], y[rows], *(p[rows] for p in params.values())
    )
    np.testing.assert_array_equal(found["estimator"][0].predict(X), expected.predict(X))
