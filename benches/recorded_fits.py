"""Fits that between them reach every search, estimator, loss and kind of column.

python benches/recorded_fits.py record FOLDER    # before a change
python benches/recorded_fits.py check FOLDER     # after it

`record` saves and pickles each model, with a digest of each of its answers. `check` fits them again
and opens the saved ones, and names every answer that differs in any bit.
"""

import argparse
import hashlib
import json
import pickle
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import hornbeam as hb
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_classifier

N_ASKED = 600


def mixed(n_rows: int) -> tuple[Any, Any]:
    """Numbers of many and of few values, gaps, factors of few and of many levels, and dates."""
    rng = np.random.default_rng(n_rows)
    X = pd.DataFrame(rng.random((n_rows, 3)), columns=["a", "b", "gappy"])
    X.loc[rng.random(n_rows) < 0.2, "gappy"] = np.nan
    X["count"], X["rare"] = rng.integers(0, 12, n_rows), 1.0 * (rng.random(n_rows) < 0.03)
    for name, n_levels in ("colour", 4), ("county", 40), ("town", 400):
        X[name] = pd.Categorical(rng.integers(0, n_levels, n_rows))
    X["grade"] = pd.Categorical(rng.integers(0, 5, n_rows), ordered=True)
    X["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n_rows), "D")
    effects = X["county"].cat.codes % 3 + X["town"].cat.codes % 2 + X["colour"].isin([1, 2])
    score = 3 * X["a"] * X["b"] + X["count"] / 6 + X["gappy"].isna() + effects / 2
    return X, score.to_numpy() + rng.random(n_rows)


def numbers(n_rows: int, dtype: Any = np.float64) -> tuple[Any, Any]:
    rng = np.random.default_rng(n_rows)
    X = rng.random((n_rows, 8)).astype(dtype)
    return X, 3 * X[:, 0] * X[:, 1] + X[:, 2] + rng.random(n_rows)


def word_counts() -> tuple[Any, Any]:
    rng = np.random.default_rng(0)
    X = sparse.csr_array(rng.integers(1, 4, (3000, 400)) * (rng.random((3000, 400)) < 0.02))
    return X, X[:, :40].sum(axis=1) + rng.random(3000)


TABLES = {
    "small": lambda: mixed(400),
    "mixed": lambda: mixed(15_000),
    "numbers": lambda: numbers(6000),
    "tall": lambda: numbers(140_000, np.float32),
    "sparse": word_counts,
}


@dataclass(frozen=True)
class Fit:
    model: Any
    table: str
    n_classes: int = 0
    weights: str = ""
    """Either "whole" or "real", if the rows have any."""
    options: dict[str, Any] = field(default_factory=dict)


def cubic_loss(y: Any, scores: Any) -> tuple[Any, Any]:
    return (scores - y) * (1 + abs(scores - y)), 1 + 2 * abs(scores - y)


def fits() -> Iterator[Fit]:
    tree, tree_r = hb.DecisionTreeClassifier, hb.DecisionTreeRegressor
    yield Fit(tree(), "mixed", 2)
    yield Fit(tree(criterion="entropy"), "mixed", 5)
    yield Fit(tree(cp="cv", costs={(0, 1): 4}), "small", 3)
    yield Fit(tree(max_leaf_nodes=40, min_samples_leaf=5), "mixed", 30, "real")
    yield Fit(tree(max_bins=16, min_weight_fraction_leaf=0.002), "numbers", 3, "whole")
    yield Fit(tree_r(), "mixed")
    yield Fit(tree_r(cp=0.001, cv=5), "small", weights="real")
    yield Fit(tree_r(min_samples_split=30), "sparse")
    yield Fit(tree_r(max_depth=9), "tall")

    forest, forest_r = hb.RandomForestClassifier, hb.RandomForestRegressor
    yield Fit(forest(12), "mixed", 2)
    yield Fit(forest(12, voting="hard", cutoff={1: 0.3}), "mixed", 4, "real")
    yield Fit(forest(8, criterion="entropy", keep_drawing=False), "mixed", 3)
    yield Fit(forest(8, max_samples="balanced", max_features_per_tree=6), "small", 3)
    yield Fit(forest(6, max_bins=None, class_weight="balanced"), "numbers", 70)
    yield Fit(forest(3), "tall", 3)
    yield Fit(forest(8), "sparse", 2)
    yield Fit(forest_r(12), "mixed")
    yield Fit(forest_r(12, min_samples_leaf=5), "mixed", weights="real")
    yield Fit(forest_r(12, bootstrap=False, max_samples=0.5), "small", weights="whole")
    yield Fit(forest_r(12), "small", options={"groups": np.arange(400) // 4})
    yield Fit(forest_r(3), "tall")
    yield Fit(hb.BaggingClassifier(8, cp=0.002, costs={(1, 0): 3}, voting="hard"), "small", 2)
    yield Fit(hb.BaggingRegressor(8, cp=0.001), "mixed")
    yield Fit(hb.ExtraTreesClassifier(8), "mixed", 2)
    yield Fit(hb.ExtraTreesClassifier(8, max_bins=8, bootstrap=True), "mixed", 6)
    yield Fit(hb.ExtraTreesRegressor(8), "mixed", weights="real")
    yield Fit(hb.AdaBoostClassifier(15), "mixed", 2)
    yield Fit(hb.AdaBoostClassifier(15, max_depth=3, resample=True), "small", 4, "whole")

    booster, booster_r = hb.GradientBoostingClassifier, hb.GradientBoostingRegressor
    yield Fit(booster(), "small", 2)
    yield Fit(booster(class_weight="balanced"), "small", 3)
    yield Fit(booster(15), "mixed", 2)
    yield Fit(booster(10, min_samples_leaf=20, subsample=0.6), "mixed", 4, "real")
    yield Fit(booster(10, multiclass="shared", max_features=0.5), "mixed", 5)
    yield Fit(booster(10, max_bins=None, interaction_cst="pairwise"), "mixed", 2, "whole")
    yield Fit(booster(5, max_depth=11, subsample=0.8, max_features_per_tree=5), "tall", 2)
    yield Fit(booster(10, max_leaf_nodes=20, max_thresholds=3), "sparse", 2)
    for scoring in "auc", "accuracy", "cost", "f1":
        yield Fit(booster(20, cv=3, scoring=scoring, costs={(1, 0): 2}), "small", 2)
    yield Fit(booster_r(), "small")
    yield Fit(booster_r(15, monotonic_cst={"a": 1, "count": -1}, l1_regularization=2), "mixed")
    yield Fit(booster_r(10, max_bins=1024, min_split_gain=0.5), "tall")
    yield Fit(booster_r(10, offset="b", cv=3, scoring="rmse"), "small", weights="real")
    yield Fit(booster_r(10, loss="absolute_error", cv=3, scoring="mae"), "mixed")
    yield Fit(booster_r(10, loss="huber", n_iter_no_change=3), "mixed", weights="real")
    yield Fit(booster_r(10, loss="quantile", quantile=0.8, subsample=0.7), "numbers")
    yield Fit(booster_r(loss="poisson", exposure="a"), "small")
    yield Fit(booster_r(10, loss="gamma"), "numbers", weights="whole")
    yield Fit(booster_r(10, loss="tweedie"), "mixed")
    yield Fit(booster_r(10, loss=cubic_loss, cv=3), "small")


def training_data(fit: Fit) -> tuple[Any, Any, Any]:
    X, y = TABLES[fit.table]()
    if fit.n_classes:
        y = y.argsort().argsort() * fit.n_classes // len(y)
    rng = np.random.default_rng(1)
    weights = {"whole": rng.integers(0, 4, len(y)), "real": 0.2 + rng.random(len(y)), "": None}
    return X, y, weights[fit.weights]


def answers(model: Any, X: Any, y: Any, weights: Any) -> Iterator[tuple[str, Any]]:
    asked = X[:N_ASKED]
    yield "nodes", model.to_frame()
    for name in "predict", "predict_proba", "decision_function", "predict_trees", "apply":
        if hasattr(model, name):
            yield name, getattr(model, name)(asked)
    yield "one row", model.predict(X[:1])
    yield "importance", model.importance()
    yield "shap", model.shap_values(X[:3]).values
    yield "dependence", model.partial_dependence(X[:50], 3, grid_resolution=5)
    yield "summary", model.summary()
    for name in "feature_importances_", "cp_table_", "history_", "cv_predictions_":
        yield name, getattr(model, name, None)
    if hasattr(model, "oob_"):
        yield "oob", model.oob_.predict()
        yield "oob curve", model.oob_.curve
        options = {"sample_weight": weights, "by_class": is_classifier(model)}
        yield "oob permutation", model.importance("oob_permutation", X, y, **options)
    if hasattr(model, "predict_quantiles"):
        yield "quantiles", model.predict_quantiles(asked, [0.1, 0.6])
    if hasattr(model, "oob_prediction_") or np.ndim(getattr(model, "cv_predictions_", 0)) == 1:
        yield "intervals", model.predict_interval(asked)


def digest(answer: Any) -> str:
    """Python writes a float with enough digits to tell it from every other."""
    columns = answer.to_dict("list") if isinstance(answer, pd.DataFrame) else None
    text = repr(np.asarray(answer).tolist() if columns is None else columns)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["record", "check"])
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    options.folder.mkdir(exist_ok=True)
    warnings.simplefilter("ignore")
    n_changed = 0
    for number, fit in enumerate(fits()):
        data, path = training_data(fit), options.folder / str(number)
        model = fit.model.set_params(random_state=number).fit(*data, **fit.options)
        digests = {name: digest(answer) for name, answer in answers(model, *data)}
        if options.action == "record":
            model.save(path.with_suffix(".hornbeam"))
            path.with_suffix(".pickle").write_bytes(pickle.dumps(model))
            path.with_suffix(".json").write_text(json.dumps(digests))
            continue
        recorded = json.loads(path.with_suffix(".json").read_text())
        changed = [name for name in recorded if digests.get(name) != recorded[name]]
        loaded = hb.load(path.with_suffix(".hornbeam"))
        reopened = {name: digest(answer) for name, answer in answers(loaded, *data)}
        changed += [f"{name} when loaded" for name in digests if reopened[name] != digests[name]]
        unpickled = pickle.loads(path.with_suffix(".pickle").read_bytes())
        if digest(unpickled.predict(data[0][:N_ASKED])) != recorded["predict"]:
            changed.append("predict when unpickled")
        if changed:
            print(f"{number}. {type(model).__name__} on {fit.table}: {', '.join(changed)}")
        n_changed += bool(changed)
    print(f"{number + 1} fits, {n_changed} changed")
    sys.exit(n_changed > 0)


if __name__ == "__main__":
    main()
