"""Models saved in each format version must open, and say all that they did."""

import json
import pickle
from pathlib import Path

import hornbeam as hb
import numpy as np
import pytest
from helpers import ESTIMATORS, outputs
from saved_models import LABELS, X, cases, results

FOLDER = Path(__file__).parents[1] / "fixtures/version-1"
CASES = cases()

pytestmark = pytest.mark.filterwarnings("ignore::hornbeam.NewLevelWarning")


def unpickled(name):
    return pickle.loads((FOLDER / f"cases/{name}.pickle").read_bytes())


def assert_same(found, path):
    expected = json.loads(path.read_text())
    assert found.keys() == expected.keys()
    for name, value in found.items():
        if np.asarray(value).dtype.kind == "U":
            assert value == expected[name]
        else:
            np.testing.assert_allclose(value, expected[name], rtol=1e-12, atol=1e-15, err_msg=name)


@pytest.mark.parametrize("name", CASES)
def test_files_and_pickles_open_whole_and_can_be_saved_again(name, tmp_path):
    original, arguments, _ = CASES[name]
    loaded = hb.load(FOLDER / f"cases/{name}.hornbeam")
    loaded.save(tmp_path / "again")
    for model in loaded, unpickled(name), hb.load(tmp_path / "again"):
        assert_same(results(model, arguments), FOLDER / f"cases/{name}.json")
        assert model.get_params() == original.get_params()
        assert type(model).__name__ in model.summary()
    compact = hb.load(FOLDER / f"cases/{name}.compact")
    np.testing.assert_array_equal(outputs(compact, arguments[0]), outputs(loaded, arguments[0]))


@pytest.mark.parametrize("name", ["forest-balanced", "forest-weights", "forest-repeats"])
def test_an_old_forest_grows_on_with_its_own_kind_of_bags(name):
    model, arguments = hb.load(FOLDER / f"cases/{name}.hornbeam"), CASES[name][1]
    bags = model.in_bag_counts()
    model.set_params(warm_start=True, n_estimators=8).fit(*arguments)
    np.testing.assert_array_equal(model.in_bag_counts()[:, :5], bags)
    assert len(model.oob_.curve) == 8


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_pickled_baseline_opens():
    assert_same(results(unpickled("baseline"), (X, LABELS)), FOLDER / "cases/baseline.json")


def test_other_pickled_things_open():
    others = unpickled("others")
    assert others["unfitted"].get_params() == hb.RandomForestClassifier(7, cutoff=0.2).get_params()
    forest = hb.load(FOLDER / "cases/cutoff-set-late.hornbeam")
    for model in forest, others["cutoff set late"]:
        assert model.predict(X).tolist() == others["predictions"]
    assert (others["member"].predict(X) == forest.predict_trees(X)[:, 1]).all()
    assert others["tuning"].best_estimator.get_n_leaves() > 1
    assert others["shap"].to_frame().equals(forest.shap_values(X[:2]).to_frame())


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_weighted_model_of_each_estimator_opens_whole(estimator):
    path = FOLDER / f"{estimator.__name__}.hornbeam"
    model = hb.load(path)
    found = {"outputs": outputs(model, X), "importances": model.feature_importances_}
    for name in "oob_score_", "cv_predictions_", "history_", "cp_table_":
        if hasattr(model, name):
            found[name] = getattr(model, name)
    if hasattr(model, "predict_quantiles"):
        found["quantiles"] = model.predict_quantiles(X, [0.3])
    if isinstance(model, hb.GradientBoostingRegressor | hb.RandomForestRegressor):
        found["interval"] = model.predict_interval(X, 0.5)
    assert type(model) is estimator
    assert_same(found, path.with_suffix(".json"))
