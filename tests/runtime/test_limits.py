"""Stated limits, and inputs that must never reach a panic."""

import hornbeam as hb
import numpy as np
import pandas as pd
import pytest
from helpers import ESTIMATORS, outputs, small
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.base import clone, is_classifier


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (
            hb.RandomForestClassifier(10**6 + 1),
            np.arange(20_002) % 2,
            "n_estimators must be from 1 to 1000000",
        ),
        (
            hb.GradientBoostingClassifier(),
            pd.Categorical(np.arange(20_002) // 2),
            "the limit is 10000",
        ),
        (hb.AdaBoostClassifier(), np.arange(20_002), "looks like an id"),
        (hb.GradientBoostingClassifier(), np.linspace(0, 1, 20_002), "continuous.*Use a regressor"),
        (hb.GradientBoostingRegressor(), np.linspace(0, 1e200, 20_002), "rescale y"),
    ],
)
def test_past_a_limit_a_fit_is_refused(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(np.zeros((20_002, 1)), y)


CELLS = st.sampled_from([0, 1, 2, -0.0, np.nan, np.inf, -np.inf, 5e-324, 1.7e308]) | st.floats()
SETTINGS = {
    "max_depth": st.sampled_from([None, 0, 1, 3]),
    "max_leaf_nodes": st.sampled_from([None, 1, 4]),
    "min_samples_leaf": st.sampled_from([1, 2, 50]),
    "max_bins": st.sampled_from([None, 2, 3, 256, 1000]),
    "categorical_features": st.sampled_from([None, [0]]),
    "learning_rate": st.sampled_from([1e-9, 0.3, 3.0]),
    "subsample": st.sampled_from([0.01, 0.6, 1.0]),
    "l1_regularization": st.sampled_from([0, 1e-3, 1e9]),
    "l2_regularization": st.sampled_from([0, 1, 1e50]),
    "min_child_weight": st.sampled_from([0, 1e300]),
    "max_thresholds": st.sampled_from([None, 1]),
    "max_samples": st.sampled_from([None, 1, 0.5]),
    "cp": st.sampled_from([None, 0, 0.1]),
    "resample": st.booleans(),
    "multiclass": st.sampled_from(["per_class", "shared"]),
}


@st.composite
def problems(
    draw, cells=CELLS, weights=(0, 1e-20, 1, 2.5, 1e20), targets=(0, 1, 2, -1e90, 1e-90, 3.5)
):
    model, n_rows = small(draw(st.sampled_from(ESTIMATORS))), draw(st.integers(1, 40))
    own = {name: values for name, values in SETTINGS.items() if name in model.get_params()}
    model.set_params(**draw(st.fixed_dictionaries({}, optional=own)))
    if isinstance(model, hb.GradientBoostingRegressor):
        model.loss = draw(
            st.sampled_from(
                [
                    "squared_error",
                    "huber",
                    "pseudo_huber",
                    "quantile",
                    "poisson",
                    "gamma",
                    "tweedie",
                ]
            )
        )
    X = draw(arrays(float, (n_rows, draw(st.integers(1, 3))), elements=cells, fill=st.nothing()))
    labels = st.integers(0, 2) if is_classifier(model) else st.sampled_from(targets)
    y = np.array(draw(st.lists(labels, min_size=n_rows, max_size=n_rows)))
    return model, X, y, draw(st.none() | arrays(float, n_rows, elements=st.sampled_from(weights)))


def fitted_or_none(model, *data):
    """A panic is no ValueError, so it would fail the test."""
    try:
        return clone(model).fit(*data)
    except ValueError:
        return None


@pytest.mark.filterwarnings("ignore::hornbeam.NewLevelWarning")
@pytest.mark.filterwarnings("ignore:No tree could make a split")
@given(problems())
def test_any_input_gives_a_sound_model_or_a_value_error(tmp_path_factory, problem):
    model, X, y, weights = problem
    if fitted := fitted_or_none(model, X, y, weights):
        expected, path = outputs(fitted, X), tmp_path_factory.getbasetemp() / "model"
        assert not np.isnan(expected).any()
        assert not np.isnan(fitted.shap_values(X).values).any()
        assert type(model).__name__ in fitted.summary()
        fitted.save(path)
        np.testing.assert_array_equal(outputs(hb.load(path), X), expected)
        np.testing.assert_array_equal(
            np.concatenate([outputs(fitted, row[None]) for row in X]), expected
        )


@pytest.mark.filterwarnings("ignore::hornbeam.NewLevelWarning")
@pytest.mark.filterwarnings("ignore:No tree could make a split")
@given(
    problems(st.sampled_from([np.nan, *range(-5, 9)]), (0, 0.5, 1, 3), (1, 2, 3.5, 40)),
    st.integers(-40, 40),
)
def test_representation_scale_and_threads_change_nothing(problem, exponent):
    model, X, y, weights = problem
    if not (fitted := fitted_or_none(model, X, y, weights)):
        return
    frame = pd.DataFrame(X).add_prefix("column ").convert_dtypes()
    forms = [frame, np.asfortranarray(X, dtype=np.float32), X.tolist(), X * 2.0**exponent]
    for form, n_jobs in zip(forms, (1, 2, 3, 7), strict=True):
        found = clone(model).set_params(n_jobs=n_jobs).fit(form, y, weights)
        np.testing.assert_array_equal(outputs(found, form), outputs(fitted, X))
    if not is_classifier(model) and getattr(model, "loss", "quantile") in (
        "quantile",
        "squared_error",
    ):
        plain = model.set_params(**({"l1_regularization": 0} if hasattr(model, "loss") else {}))
        scaled, expected = (
            clone(plain).fit(X, y * s, weights).predict(X) / s for s in (2.0**exponent, 1)
        )
        np.testing.assert_allclose(scaled, expected, rtol=1e-9, atol=1e-9)
