"""Choosing a booster's number of rounds."""

import hornbeam as hb
import numpy as np
import pandas as pd
import pytest
from helpers import mixed_table, outputs, target_for
from sklearn import metrics
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

pytestmark = pytest.mark.filterwarnings("ignore::hornbeam.NewLevelWarning")

Regressor, Classifier = hb.GradientBoostingRegressor, hb.GradientBoostingClassifier
X, SCORE = mixed_table(500)
NOISY = SCORE + np.random.default_rng(1).normal(size=len(X))
WEIGHTS = np.random.default_rng(2).uniform(0.5, 2, len(X))
COSTS = {(1, 0): 4}


@pytest.mark.parametrize(
    ("model", "n_classes", "measure"),
    [
        (Regressor(), 0, metrics.mean_squared_error),
        (Regressor(scoring="rmse"), 0, metrics.root_mean_squared_error),
        (Regressor(scoring="mae", loss="huber"), 0, metrics.mean_absolute_error),
        (Regressor(scoring="r2"), 0, metrics.r2_score),
        (Classifier(class_weight="balanced"), 3, None),
        (Classifier(scoring="auc"), 2, metrics.roc_auc_score),
        (Classifier(scoring="log_loss"), 3, metrics.log_loss),
        (Classifier(scoring="accuracy", cutoff=0.3), 2, metrics.accuracy_score),
        (
            Classifier(scoring="cost", costs=COSTS),
            2,
            lambda *a, **k: hb.metrics.mean_cost(*a, COSTS, **k),
        ),
        (Classifier(scoring="f1"), 2, metrics.f1_score),
    ],
)
@pytest.mark.parametrize(
    "splitter", [KFold(3, shuffle=True, random_state=0), GroupKFold(3), TimeSeriesSplit(3)]
)
def test_cv_equals_separate_fits(model, n_classes, measure, splitter):
    y, groups = (
        target_for(model, NOISY, n_classes),
        X["count"] if isinstance(splitter, GroupKFold) else None,
    )
    plain = clone(model).set_params(
        n_estimators=15, learning_rate=0.4, max_bins=16, subsample=0.8, random_state=0
    )
    model = clone(plain).set_params(cv=splitter).fit(X, y, WEIGHTS, groups)
    plain.set_params(scoring=None)
    curves, held_out = [], np.full(model.cv_predictions_.shape, np.nan)
    for train, test in splitter.split(X, y, groups):
        fold = clone(plain).fit(X.iloc[train], y[train], WEIGHTS[train])
        stages = fold.staged_predict(X.iloc[test])
        if model.scoring in ("auc", "log_loss"):
            stages = (
                p[:, 1] if n_classes == 2 else p for p in fold.staged_predict_proba(X.iloc[test])
            )
        curves.append(
            [measure and measure(y[test], stage, sample_weight=WEIGHTS[test]) for stage in stages]
        )
        first_k = fold.predict_proba if n_classes else fold.predict
        held_out[test] = first_k(X.iloc[test], n_estimators=model.n_estimators_)

    np.testing.assert_allclose(model.cv_predictions_, held_out, atol=1e-12)
    scores = model.history_[f"cv_{model.scoring or 'loss'}"]
    if measure:
        np.testing.assert_allclose(scores, np.mean(curves, axis=0), rtol=1e-9)
    is_gain = model.scoring in ("r2", "auc", "accuracy", "f1")
    assert model.n_estimators_ == (scores.idxmax() if is_gain else scores.idxmin())
    refit = plain.set_params(n_estimators=model.n_estimators_).fit(X, y, WEIGHTS)
    np.testing.assert_array_equal(outputs(model, X), outputs(refit, X))


def test_patience_applies_to_the_mean_of_the_folds():
    model = Regressor(500, cv=4, n_iter_no_change=7, random_state=0).fit(X, NOISY)
    assert len(model.history_) == model.n_estimators_ + 7 == model.history_["cv_loss"].idxmin() + 7


def test_validation_rows_take_the_path_of_prediction():
    table = X.assign(y=NOISY, w=WEIGHTS)
    train, held = table[:300], table[300:].iloc[:, ::-1]
    model = Regressor(60).fit(train, "y", "w", X_val=held)
    losses = model.history_["validation_loss"]
    assert len(losses) == 60 > model.n_estimators_ == losses.idxmin()
    assert losses.min() == pytest.approx(
        np.average((model.predict(held) - held["y"]) ** 2, weights=held["w"])
    )


def test_a_best_first_round_is_all_that_is_kept(tmp_path):
    model = Regressor(20, random_state=0).fit(X, SCORE, X_val=X, y_val=-SCORE)
    model.save(tmp_path / "model")
    one = Regressor(1, random_state=0).fit(X, SCORE)
    for kept in model, hb.load(tmp_path / "model"):
        assert kept.n_estimators_ == len(kept.estimators_) == 1
        np.testing.assert_array_equal(kept.predict(X), one.predict(X))
        pd.testing.assert_frame_equal(kept.importance(), one.importance())


@pytest.mark.parametrize("settings", [{}, {"n_estimators": 50, "cv": 5, "subsample": 0.5}])
def test_random_labels_score_at_chance_despite_ids(settings):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"row": np.arange(3000), "id": [f"id{i}" for i in rng.integers(0, 1200, 3000)]}
    )
    y = rng.integers(0, 2, 3000)
    proba = Classifier(**settings, random_state=0).fit(table, y).cv_predictions_[:, 1]
    assert metrics.roc_auc_score(y, proba) == pytest.approx(0.5, abs=0.04)


def test_groups_keep_near_copies_of_a_row_in_one_fold():
    rng = np.random.default_rng(0)
    copies = np.repeat(np.arange(150), 4)
    table = rng.normal(size=(150, 3))[copies] + rng.normal(scale=1e-6, size=(600, 3))
    y = rng.normal(size=150)[copies]
    leaky, honest = (
        Regressor(100, cv=5).fit(table, y, groups=g).history_["cv_loss"].min()
        for g in (None, copies)
    )
    assert leaky < 0.3 < 0.8 < honest


def test_given_settings_are_obeyed_and_chosen_ones_can_be_read():
    model = Regressor(learning_rate=0.3, max_depth=2, subsample=1.0, random_state=0).fit(X, NOISY)
    assert {
        "learning_rate": 0.3,
        "max_depth": 2,
        "subsample": 1.0,
    }.items() <= model.settings_.items()
    assert model.to_frame()["depth"].max() == 2
    chosen = model.settings_ | {"n_iter_no_change": None}
    np.testing.assert_array_equal(
        Regressor(**chosen, random_state=0).fit(X, NOISY).predict(X), model.predict(X)
    )


def test_the_default_depth_suits_a_sum_and_a_product():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(1500, 6))
    shallow, deep = (
        Regressor(random_state=0).fit(table, y + rng.normal(0, 0.2, 1500)).settings_["max_depth"]
        for y in (table.sum(axis=1), np.prod(table[:, :4] > -0.5, axis=1) * 5.0)
    )
    assert shallow == 2
    assert deep >= 4


def test_a_random_id_is_not_learned_where_the_noise_is_high():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"id": pd.Categorical(rng.integers(0, 400, 16_000)), "x": rng.normal(size=16_000)}
    )
    y = table["x"] + rng.normal(size=16_000) * np.where(table["x"] > 1, 8, 0.5)
    with_id, without = (
        Regressor(60, max_depth=3).fit(rows[:8000], y[:8000]).predict(rows[8000:])
        for rows in (table, table[["x"]])
    )
    assert np.mean((with_id - y[8000:]) ** 2) < 1.02 * np.mean((without - y[8000:]) ** 2)


def test_a_class_absent_from_a_fold_has_probability_zero_there():
    y = np.where(np.arange(len(X)) == 0, "lone", np.where(SCORE > 1, "high", "low"))
    assert Classifier(5, cv=3).fit(X, y).cv_predictions_[0, 1] == 0


def test_an_undefined_metric_is_reported():
    with pytest.raises(ValueError, match="undefined"):
        Classifier(5, cv=3, scoring="auc").fit(X, np.arange(len(X)) == 0)


@pytest.mark.parametrize("estimator", [Regressor, Classifier])
def test_a_random_id_barely_changes_the_default_boosters_error(estimator):
    table, score = mixed_table(8000)
    rng = np.random.default_rng(0)
    y = target_for(estimator(), score + rng.normal(size=8000), 2)
    errors = []
    for rows in table, table.assign(id=[f"id {i}" for i in rng.integers(0, 1500, 8000)]):
        # The seed alone moves the error by more than the bound below.
        models = [estimator(random_state=seed).fit(rows[:4000], y[:4000]) for seed in range(5)]
        found = np.array([outputs(model, rows[4000:]) for model in models])
        errors.append(np.mean((found.reshape(5, 4000, -1)[..., -1] - y[4000:]) ** 2))
    assert errors[1] < 1.015 * errors[0]


def test_a_factor_of_many_levels_helps():
    rng = np.random.default_rng(0)
    levels, x = rng.integers(0, 600, 9000), rng.normal(size=9000)
    table, y = (
        pd.DataFrame({"level": pd.Categorical(levels), "x": x}),
        rng.normal(size=600)[levels] + x + rng.normal(size=9000),
    )
    for model in Regressor(random_state=0), hb.RandomForestRegressor(100, random_state=0):
        # Without the factor the error cannot fall below 2.
        assert (
            np.mean((model.fit(table[:6000], y[:6000]).predict(table[6000:]) - y[6000:]) ** 2) < 1.5
        )
