"""Tables and estimators that many tests use."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import hornbeam as hb
import numpy as np
import pandas as pd
from sklearn.base import is_classifier

ENSEMBLE_CLASSIFIERS = [hb.BaggingClassifier, hb.RandomForestClassifier, hb.ExtraTreesClassifier]
ENSEMBLE_REGRESSORS = [hb.BaggingRegressor, hb.RandomForestRegressor, hb.ExtraTreesRegressor]
BOOSTERS = [hb.AdaBoostClassifier, hb.GradientBoostingClassifier, hb.GradientBoostingRegressor]
CLASSIFIERS = [hb.DecisionTreeClassifier, *ENSEMBLE_CLASSIFIERS, *BOOSTERS[:2]]
REGRESSORS = [hb.DecisionTreeRegressor, *ENSEMBLE_REGRESSORS, BOOSTERS[2]]
ESTIMATORS = CLASSIFIERS + REGRESSORS


def small(estimator, **settings):
    """A quick, seeded instance."""
    size = {"n_estimators": 12} if "n_estimators" in estimator().get_params() else {}
    return estimator(**({"random_state": 0} | size | settings))


def unsampled(estimator, **settings):
    """The same, with every row in every tree."""
    whole = {"bootstrap": False} if hasattr(estimator, "bootstrap") else {}
    return small(estimator, **whole | settings)


def mixed_table(n_rows=300, seed=0):
    """Numbers, missing values and factors, and a score that depends on all of them."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "size": rng.normal(size=n_rows),
            "count": rng.integers(0, 12, n_rows),
            "gappy": np.where(rng.random(n_rows) < 0.2, np.nan, rng.random(n_rows)),
            "colour": rng.choice(np.array(["red", "green", "blue", "grey", None]), n_rows),
            "town": [f"town {i}" for i in rng.integers(0, 80, n_rows)],
        }
    )
    score = X["size"] + X["count"] / 6 + X["gappy"].isna() + X["colour"].isin(["red", "grey"])
    return X, score.to_numpy() + rng.normal(scale=0.3, size=n_rows)


def events(n_rows, log_odds, seed=0):
    """Six normal columns, of which the first two raise the odds of an event."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 6))
    return X, rng.logistic(size=n_rows) < log_odds + X[:, 0] + 0.7 * X[:, 1]


def misses(bounds, y, weights=None):
    """The shares of y below the lower bounds and above the upper ones."""
    return [np.average(miss, weights=weights) for miss in (y < bounds[:, 0], y > bounds[:, 1])]


def target_for(model, score, n_classes=3):
    if not is_classifier(model):
        return score
    return np.digitize(score, np.quantile(score, np.linspace(0, 1, n_classes + 1)[1:-1]))


def outputs(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


def run_python(code, **environment):
    """What `code` prints in a new interpreter that can import these helpers."""
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent)} | environment
    command = [sys.executable, "-c", textwrap.dedent(code)]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    return result.stdout
