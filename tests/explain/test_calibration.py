"""What models say of themselves, against fresh rows from simulations."""

import hornbeam as hb
import numpy as np
import pandas as pd
import pytest
from calibration import measure_cell
from helpers import ENSEMBLE_REGRESSORS, events, misses
from simulations import NOISE_COLUMNS, SIMULATIONS
from sklearn.model_selection import TimeSeriesSplit

Booster = hb.GradientBoostingRegressor
TIED = ("discrete", "counts", "mostly zero")


def simulated(name, n_rows, seed=0):
    return SIMULATIONS[name](n_rows, np.random.default_rng(seed))


@pytest.mark.parametrize("name", [name for name in SIMULATIONS if name != "drifting series"])
def test_a_cell_of_the_calibration_benchmark(name):
    cell = measure_cell(name, 3000, n_seeds=6)
    for kind in ("forest", "quantile", "booster") if "forest low" in cell else ():
        tails = cell[[f"{kind} low", f"{kind} high"]]
        assert tails.between(0 if name in TIED else 3, 7).all(), cell
        assert tails.sum() <= 12, cell
        assert name in TIED or tails.sum() >= 8, cell
    assert cell[["forest loss", "booster loss"]].between(0.9, 1.1).all(), cell
    # A mean of six seeds has 0.4 of one seed's standard error.
    assert (cell[cell.index.intersection(NOISE_COLUMNS)].abs() < 1.25).all(), cell


@pytest.mark.parametrize("estimator", ENSEMBLE_REGRESSORS)
@pytest.mark.parametrize("n_columns", [1, 2, 4, 12])
def test_quantiles_hold_their_share_however_few_the_columns(estimator, n_columns):
    found = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(3000, n_columns))
        y = 2 * X[:, 0] + rng.normal(size=3000)
        model = estimator(200, random_state=seed).fit(X[:1000], y[:1000])
        quantiles = model.predict_quantiles(X[1000:], [0.05, 0.25, 0.49, 0.5, 0.95])
        assert (np.diff(quantiles) >= 0).all()
        found.append((y[1000:, None] < quantiles).mean(axis=0))
    np.testing.assert_allclose(np.mean(found, axis=0)[[0, 4]], [0.05, 0.95], atol=0.02)
    np.testing.assert_allclose(np.mean(found, axis=0)[[1, 3]], [0.25, 0.5], atol=0.06)


@pytest.mark.parametrize("estimator", [*ENSEMBLE_REGRESSORS, Booster])
def test_no_bound_is_negative_if_no_target_was_even_after_saving(estimator, tmp_path):
    training, new = simulated("mostly zero", 600)
    estimator(random_state=0).fit(training.X, training.y).save(tmp_path / "model")
    for model in estimator(random_state=0).fit(training.X, training.y), hb.load(tmp_path / "model"):
        if estimator is not Booster:
            assert model.predict_quantiles(new.X, [0, 0.05]).min() == 0
        if estimator is not hb.ExtraTreesRegressor:
            assert model.predict_interval(new.X).min() == 0


def test_a_saved_forest_without_left_out_rows_keeps_its_calibration(tmp_path):
    training, new = simulated("plain", 200)
    model = hb.ExtraTreesRegressor(30, random_state=0).fit(training.X, training.y)
    model.save(tmp_path / "model")
    found, expected = (
        m.predict_quantiles(new.X, 0.9) for m in (hb.load(tmp_path / "model"), model)
    )
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("cv", [None, 5, TimeSeriesSplit(4)])
def test_a_booster_calibrates_a_drifting_series_on_its_latest_dates(cv):
    missed = []
    for seed in range(8):
        training, new = simulated("drifting series", 1500, seed)
        if isinstance(cv, TimeSeriesSplit):
            training = training.take(training.X["date"].argsort().to_numpy())
        model = Booster(cv=cv, max_depth=3, random_state=0).fit(training.X, training.y)
        missed.append(sum(misses(model.predict_interval(new.X), new.y)))
        assert ("Latest dates" in model.summary()) == (not isinstance(cv, TimeSeriesSplit))
        assert ("picked the round" in model.summary()) == (cv is None)
    assert np.mean(missed) == pytest.approx(0.1, abs=0.05)


def test_a_date_that_means_nothing_leaves_the_folds_alone():
    training, _ = simulated("plain", 1000)
    dated = training.X.assign(date=pd.date_range("2020", periods=1000))
    assert "Latest dates" not in Booster(random_state=0).fit(dated, training.y).summary()


def test_a_drifting_classifier_picks_its_round_on_the_latest_dates():
    """Each quarter has a level of its own, which nothing before it foretells."""
    X = simulated("drifting series", 2000)[0].X
    quarter = pd.factorize(X["date"].dt.to_period("Q"))[0]
    y = X["a"] + np.random.default_rng(0).normal(scale=2, size=40)[quarter] > 0
    model = hb.GradientBoostingClassifier(random_state=0).fit(X, y)
    assert "picked the round" in model.summary()


def test_a_forest_says_why_its_intervals_do_not_hold_past_its_last_date():
    training, new = simulated("drifting series", 300)
    forest = hb.RandomForestRegressor(30).fit(training.X, training.y)
    assert forest.predict_interval(training.X).shape == (300, 2)
    with pytest.warns(UserWarning, match="75 rows past the last date of 'date'.*intervals do not"):
        forest.predict_interval(new.X)
    with pytest.warns(UserWarning, match="quantiles do not hold"):
        forest.predict_quantiles(new.X, 0.5)


def test_cv_predictions_cover_every_row_or_ask_for_cv():
    X, y = events(6000, 0)
    with pytest.raises(AttributeError, match="Pass cv"):
        _ = hb.GradientBoostingClassifier(max_depth=2).fit(X, y).cv_predictions_
    for model, rows in (
        (hb.GradientBoostingClassifier(cv=3), 6000),
        (hb.GradientBoostingClassifier(), 99),
    ):
        outputs = model.set_params(max_depth=2).fit(X[:rows], y[:rows]).cv_predictions_
        assert np.isfinite(outputs).all()


def test_noise_has_no_importance_and_an_honest_standard_error_whatever_its_cardinality():
    tables = []
    for seed in range(150):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({"number": rng.normal(size=120), "flag": rng.integers(0, 2, 120)})
        X["levels"] = pd.Categorical(rng.integers(0, 20, 120))
        forest = hb.RandomForestRegressor(200, random_state=seed).fit(X, rng.normal(size=120))
        tables.append(forest.importance())
    by_feature = pd.concat(tables).groupby("feature")
    importance = by_feature["importance"]
    assert (importance.mean().abs() < 3 * importance.sem()).all()
    assert (by_feature["std_error"].mean() / importance.std()).between(0.7, 1.3).all()
