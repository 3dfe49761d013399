"""The models that are saved for each format version, and what is recorded of each.

Run this file as a script, under the release that writes a version, to fill that version's folder.
Never change a model that is already there.
"""

import json
import pickle
import sys
import warnings
from pathlib import Path

import hornbeam as hb
import numpy as np
import pandas as pd
from helpers import ESTIMATORS, outputs, small, target_for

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
DATED = X.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(ROW * 11 % 48, "D"))
MATRIX = X[["size", "years"]].to_numpy()
LABELS = np.where(SCORE > 5, "bad", "good")
WEIGHTS = ROW % 3 + 0.5


def cases():
    """By name: an unfitted model, and the arguments of its fit."""
    found = {}
    for estimator in ESTIMATORS:
        size = {"n_estimators": 5} if hasattr(estimator, "n_estimators") else {}
        model = small(estimator, **size)
        found[f"{estimator.__name__}-plain"] = model, (DATED, target_for(model, SCORE, 2)), {}

    def add(name, estimator, *arguments, options=None, **settings):
        size = {"n_estimators": 5} if hasattr(estimator, "n_estimators") else {}
        found[name] = small(estimator, **size | settings), arguments, options or {}

    twice = np.tile(ROW[:24], 2)
    costs = {("bad", "good"): 4}
    add("tree-costs", hb.DecisionTreeClassifier, X, LABELS, costs=costs, cp="cv", cv=3)
    add("bagging-costs", hb.BaggingClassifier, X, LABELS, costs=costs, cp=0.02)
    add("bagging-groups", hb.BaggingRegressor, X, SCORE, None, ROW // 2, max_samples=0.6)
    add("forest-balanced", hb.RandomForestClassifier, X, LABELS, class_weight="balanced")
    add("forest-by-class", hb.RandomForestClassifier, X, LABELS, max_samples="balanced")
    add("forest-weights", hb.RandomForestRegressor, X, SCORE, ROW % 4, min_samples_leaf=3)
    add("forest-repeats", hb.RandomForestRegressor, X.iloc[twice], SCORE[twice])
    add("forest-matrix", hb.RandomForestRegressor, MATRIX, SCORE, n_estimators=12)
    add("extra-subsample", hb.ExtraTreesRegressor, X, SCORE, WEIGHTS, max_samples=0.7)
    add("adaboost-cutoff", hb.AdaBoostClassifier, X, LABELS, cutoff={"bad": 0.3}, resample=True)
    add("booster-auto", hb.GradientBoostingRegressor, DATED, SCORE, n_estimators="auto",
        learning_rate=0.8, n_iter_no_change=3)  # fmt: skip
    add("booster-classes", hb.GradientBoostingClassifier, X, ROW % 3, WEIGHTS, cv=2)
    add("booster-monotone", hb.GradientBoostingClassifier, X, LABELS, monotonic_cst={"size": -1})
    add("booster-validated", hb.GradientBoostingRegressor, X, SCORE, loss="huber",
        options={"X_val": X[::2], "y_val": SCORE[::2] + ROW[::2] % 3})  # fmt: skip
    return found


def results(model, arguments):
    """All that a model must still say after an upgrade, as plain lists."""
    table, y, weights = (*arguments, None)[:3]
    strange = table
    if isinstance(table, pd.DataFrame):
        strange = table.assign(colour="pink", grade="top", years=np.nan)
    found = {
        "outputs": outputs(model, table),
        "predictions": model.predict(table),
        "outputs for new levels": outputs(model, strange),
    }
    if isinstance(model, hb.LogisticBaseline):
        return {name: value.tolist() for name, value in found.items()}

    found["importances"] = model.feature_importances_
    found["shap"] = model.shap_values(table[:3]).values
    for name in "oob_score_", "cv_predictions_", "history_", "cp_table_":
        if hasattr(model, name):
            found[name] = getattr(model, name)
    if getattr(model, "cp", None) == "cv":
        found["leaves unpruned"] = model.prune(0).get_n_leaves()
    if hasattr(model, "in_bag_counts"):
        found["bags"] = model.in_bag_counts()
    if hasattr(model, "oob_"):
        shuffled = model.importance("oob_permutation", table, y, sample_weight=weights)
        found["oob permutation"] = shuffled["importance"].sort_index()
        found["oob counts"], found["oob curve"] = model.oob_.counts, model.oob_.curve
        found["oob outputs"] = getattr(model.oob_, "predict_proba", model.oob_.predict)()
    if hasattr(model, "predict_quantiles"):
        found["quantiles"] = model.predict_quantiles(table, [0.1, 0.8])
    if hasattr(model, "predict_interval") and (
        hasattr(model, "oob_") or np.shape(found.get("history_", [[]]))[1] > 1
    ):
        found["interval"] = model.predict_interval(table, 0.8)
    return {name: np.asarray(value).tolist() for name, value in found.items()}


def save_all(folder):
    """Each case as a file, a compact file and a pickle. The baseline can only be pickled."""
    folder.mkdir(parents=True)
    baseline = hb.logistic_baseline(cutoff={"bad": 0.3}), (X, LABELS), {}
    for name, (model, arguments, options) in (cases() | {"baseline": baseline}).items():
        model.fit(*arguments, **options)
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model))
        (folder / f"{name}.json").write_text(json.dumps(results(model, arguments)) + "\n")
        if hasattr(model, "save"):
            model.save(folder / f"{name}.hornbeam")
            model.save(folder / f"{name}.compact", compact=True)

    changed = small(hb.RandomForestClassifier, n_estimators=5).fit(X, LABELS)
    changed.set_params(cutoff={"bad": 0.01}).save(folder / "cutoff-set-late.hornbeam")
    others = {
        "unfitted": hb.RandomForestClassifier(7, cutoff=0.2),
        "member": changed.estimators_[1],
        "cutoff set late": changed,
        "tuning": hb.tune(hb.DecisionTreeRegressor(), {"cp": [0, 0.1]}, X, SCORE, cv=2),
        "shap": changed.shap_values(X[:2]),
        "predictions": changed.predict(X).tolist(),
    }
    (folder / "others.pickle").write_bytes(pickle.dumps(others))


if __name__ == "__main__":
    warnings.simplefilter("ignore", hb.NewLevelWarning)
    save_all(Path(sys.argv[1]))
