"""Exported models, run by ONNX Runtime."""

import sys

import hornbeam as hb
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from helpers import CLASSIFIERS, ESTIMATORS, mixed_table, outputs, small, target_for

pytestmark = pytest.mark.filterwarnings("ignore::hornbeam.NewLevelWarning")


def table(seed):
    X, score = mixed_table(500, seed)
    grade = pd.cut(X["size"], [-1, 0, 1, 2], labels=["low", "mid", "top"])
    X = X.assign(label=grade, code=pd.Categorical(X["count"] % 5), years=np.linspace(0.5, 2, 500))
    return X.replace({"gappy": {X["gappy"].max(): np.inf}}), score


X, SCORE = table(0)
NEW = table(1)[0].replace({"colour": {"grey": "pink"}})


def run(model, rows, **options):
    exported = model.to_onnx(**options)
    onnx.checker.check_model(exported, full_check=True)
    session = onnxruntime.InferenceSession(exported.SerializeToString())
    if isinstance(rows, np.ndarray):
        return session.run(None, {"X": rows})
    feed = {}
    for wanted in session.get_inputs():
        column = rows[[wanted.name]].astype(object)
        feed[wanted.name] = (
            column.fillna("").to_numpy() if "string" in wanted.type else column.to_numpy(float)
        )
    return session.run(None, feed)


def assert_same(model, rows, **options):
    results, expected = run(model, rows, **options), outputs(model, rows)
    np.testing.assert_allclose(results[-1], expected, rtol=1e-6, atol=1e-6)
    if len(results) == 2:
        np.testing.assert_array_equal(results[0], model.predict(rows))


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_frames_with_factors_and_gaps(estimator):
    model = small(estimator)
    assert_same(model.fit(X, target_for(model, SCORE)), NEW)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize(
    "settings", [{}, {"categorical_features": [1], "features": [0, 1]}, {"max_depth": 0}]
)
def test_an_array_is_one_input(estimator, settings):
    model, numeric = small(estimator, **settings), ["size", "count", "gappy"]
    model.fit(X[numeric].to_numpy(), target_for(model, SCORE, 2))
    assert_same(model, NEW[numeric].to_numpy())
    assert_same(model, NEW[numeric].to_numpy(np.float32), dtype=np.float32)


@pytest.mark.parametrize("estimator", CLASSIFIERS)
@pytest.mark.parametrize(
    "rule",
    [
        {"costs": {("a", "c"): 3.3}},
        {"cutoff": {"b": 0.21}},
        {"cutoff": {"a": 0.13, "b": 0.57, "c": 0.3}},
    ],
)
def test_labels_follow_costs_and_cutoffs(estimator, rule):
    model = small(estimator, **rule, **({"voting": "hard"} if hasattr(estimator, "voting") else {}))
    assert_same(model.fit(X, np.array(list("abc"))[target_for(model, SCORE)]), NEW)


def test_exposure_offset_and_shared_trees():
    counts = hb.GradientBoostingRegressor(9, loss="poisson", exposure="years", offset="size")
    assert_same(counts.fit(X, SCORE.clip(0)), NEW)
    shared = hb.GradientBoostingClassifier(9, multiclass="shared")
    assert_same(shared.fit(X, target_for(shared, SCORE)), NEW)


@pytest.mark.parametrize(
    ("module", "extra", "call"),
    [
        ("onnx", "onnx", hb.DecisionTreeRegressor.to_onnx),
        ("matplotlib.pyplot", "plot", hb.plot.importance),
    ],
)
def test_a_missing_extra_names_the_install_command(monkeypatch, module, extra, call):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf"pip install 'hornbeam\[{extra}\]'"):
        call(hb.DecisionTreeRegressor().fit(X, SCORE))
