"""The estimators within scikit-learn."""

import hornbeam as hb
import numpy as np
import pytest
from helpers import ESTIMATORS, mixed_table, small
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks


def excused(model):
    if not getattr(model, "bootstrap", False):
        return {}
    return {"check_sample_weight_equivalence_on_dense_data": "a weighted row is drawn as one row"}


# The checks provoke warnings on purpose, and look for the ones that they want.
@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([small(e) for e in ESTIMATORS], expected_failed_checks=excused)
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
    selector = SelectFromModel(small(hb.BaggingRegressor, features=[1, 3])).fit(X, X[:, 3])
    assert list(selector.get_support(indices=True)) == [3]


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_every_setting_is_in_the_docstring(estimator):
    assert all(f"\n{name} : " in estimator.__doc__ for name in estimator().get_params())
