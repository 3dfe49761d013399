"""Levels and missing values that the training rows lacked."""

import hornbeam as hb
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from helpers import CLASSIFIERS, ESTIMATORS, outputs, small
from scipy import sparse

ROW = np.arange(3000)


@pytest.mark.parametrize(
    ("estimator", "n_levels"),
    [(estimator, 3) for estimator in CLASSIFIERS]
    # A set of levels is tested in other ways beyond these sizes.
    + [(hb.GradientBoostingClassifier, n) for n in (62, 63, 126, 127, 128, 300)],
)
def test_a_new_level_does_not_take_the_way_of_the_missing(estimator, n_levels):
    is_missing = ROW % 11 == 0
    table = pd.DataFrame({"f": np.where(is_missing, None, [f"l{i % n_levels}" for i in ROW])})
    model = small(estimator, n_estimators=60) if hasattr(estimator, "n_estimators") else estimator()
    model.fit(table, is_missing)
    # One row takes another way through the trees than a block does.
    for n_rows in 1, 600:
        with pytest.warns(hb.NewLevelWarning, match="'new'. At each split they follow the heavier"):
            assert not model.predict(pd.DataFrame({"f": ["new"] * n_rows})).any()
    assert model.predict(table[:1]).all()


def test_a_new_level_of_an_ordered_category_counts_as_the_median():
    grades = pd.Categorical.from_codes(ROW % 4 - 1, ["low", "mid", "top"], ordered=True)
    tree = hb.DecisionTreeRegressor().fit(pd.DataFrame({"grade": grades}), ROW % 4)
    with pytest.warns(hb.NewLevelWarning, match="median level, 'mid'"):
        assert tree.predict(pd.DataFrame({"grade": ["new", None]})).tolist() == [2, 0]


@pytest.mark.parametrize(
    ("levels", "new", "missing"),
    [(["a", "b"], "c", ""), (["", "<missing>"], "c", "<<missing>>"), ([1.0, 2.0], 3.0, np.nan)],
)
def test_onnx_tells_a_new_level_from_a_missing_one(levels, new, missing):
    cells = pd.Categorical([*levels, *levels, None] * 20)
    tree = hb.DecisionTreeRegressor().fit(pd.DataFrame({"f": cells}), [0, 0, 0, 0, 1] * 20)
    session = onnxruntime.InferenceSession(tree.to_onnx().SerializeToString())
    feed = np.array(
        [[levels[0]], [new], [missing]], dtype=object if isinstance(new, str) else float
    )
    np.testing.assert_allclose(session.run(None, {"f": feed})[0], [0, 0, 1], atol=1e-6)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("form", [np.array, np.asfortranarray, pd.DataFrame, sparse.csr_array])
def test_a_column_that_is_first_missing_at_prediction_warns(estimator, form):
    table = np.random.default_rng(0).normal(size=(30_000, 3))
    table[5, 0] = np.nan
    model = small(estimator).fit(form(table[:200]), table[:200, 1] > 0)
    assert np.isfinite(outputs(model, form(table))).all()
    table[-1, 2] = np.nan
    for rows in table, table[-1:]:
        with pytest.warns(hb.NewLevelWarning, match="missing values in ('x2'|2), which had none"):
            model.predict(form(rows))
