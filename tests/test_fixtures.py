"""Models saved in each format version must load and predict as they did.

Run this file as a script to save the models of a new version. Never change an existing one.
"""

import json
from pathlib import Path

import hornbeam as hb
import numpy as np
import pandas as pd
import pytest
from helpers import ESTIMATORS, outputs, small, target_for

FOLDER = Path(__file__).parent / "fixtures"
ROW = np.arange(48)
X = pd.DataFrame(
    {
        "size": np.where(ROW % 7 == 0, np.nan, ROW * 37 % 23 / 4),
        "colour": np.array(["red", "green", None, "blue"])[ROW % 4],
        "grade": pd.Categorical.from_codes(ROW // 3 % 3, ["low", "mid", "high"], ordered=True),
        "years": 1 + ROW % 5 / 2,
    }
)
SCORE = X["size"].fillna(2).to_numpy() + ROW % 4 + ROW // 3 % 3


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*/*.hornbeam")), ids=lambda path: path.stem)
def test_a_saved_model_opens_whole(path):
    model, expected = hb.load(path), json.loads(path.with_suffix(".json").read_text())
    for name, value in results(model).items():
        np.testing.assert_allclose(value, expected[name], rtol=1e-12, err_msg=name)
    assert results(model).keys() == expected.keys()
    assert type(model).__name__ in model.summary()


def test_every_estimator_has_a_fixture():
    assert {type(hb.load(path)) for path in FOLDER.glob("*/*.hornbeam")} == set(ESTIMATORS)


def results(model):
    found = {"outputs": outputs(model, X), "importances": model.feature_importances_}
    for name in "oob_score_", "cv_predictions_", "history_", "cp_table_":
        if hasattr(model, name):
            found[name] = getattr(model, name)
    if hasattr(model, "predict_quantiles"):
        found["quantiles"] = model.predict_quantiles(X, [0.3])
    if isinstance(model, hb.GradientBoostingRegressor | hb.RandomForestRegressor):
        found["interval"] = model.predict_interval(X, 0.5)
    return {name: np.asarray(value).tolist() for name, value in found.items()}


def save_all(folder):
    extras = {
        hb.DecisionTreeRegressor: {"cp": "cv", "cv": 3},
        hb.BaggingClassifier: {"costs": {(0, 2): 3}, "cp": 0.01, "voting": "hard"},
        hb.RandomForestClassifier: {"cutoff": {1: 0.3}, "max_samples": "balanced"},
        hb.GradientBoostingClassifier: {"multiclass": "shared"},
        hb.GradientBoostingRegressor: {"loss": "poisson", "exposure": "years", "cv": 2},
    }
    folder.mkdir(parents=True)
    for estimator in ESTIMATORS:
        size = {"n_estimators": 3} if hasattr(estimator, "n_estimators") else {}
        model = small(estimator, max_depth=3, **size, **extras.get(estimator, {}))
        path = folder / f"{estimator.__name__}.hornbeam"
        model.fit(X, target_for(model, SCORE), ROW % 3 + 0.5).save(path)
        path.with_suffix(".json").write_text(json.dumps(results(model)) + "\n")


if __name__ == "__main__":
    save_all(FOLDER / "version-1")
