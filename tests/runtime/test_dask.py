"""A real cluster of two workers on loopback, as processes and as threads."""

import os
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import dask.dataframe as dd
import hornbeam as hb
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from helpers import (
    ENSEMBLE_CLASSIFIERS,
    ENSEMBLE_REGRESSORS,
    mixed_table,
    outputs,
    small,
    target_for,
)
from hornbeam.dask import _parts
from sklearn.metrics import log_loss

pytestmark = pytest.mark.filterwarnings("ignore")

X, SCORE = mixed_table(24_000)
SCORE = SCORE + np.random.default_rng(1).normal(size=len(X))
X["street"] = [f"street {i}" for i in np.random.default_rng(2).integers(0, 300, len(X))]
TRAIN, TEST = slice(0, 16_000), slice(16_000, None)


def cluster(processes=True):
    options = {
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "protocol": "tcp",
        "dashboard_address": None,
    }
    return LocalCluster(n_workers=2, processes=processes, **options)


@pytest.fixture(scope="module")
def client():
    with cluster() as running, Client(running) as connected:
        yield connected


def open_queues(client):
    def names(dask_scheduler):
        return list(dask_scheduler.extensions["queues"].queues)

    return client.run_on_scheduler(names)


def spread(client, frame):
    """Sorted, so that no worker's rows are typical, and with a half on each worker."""
    frame = frame.sort_values("y")
    chunks = [frame.iloc[rows] for rows in np.array_split(np.arange(len(frame)), 4)]
    workers = np.repeat(list(client.nthreads()), 2)
    futures = [
        client.scatter(chunk, workers=[worker], hash=False)
        for chunk, worker in zip(chunks, workers, strict=True)
    ]
    return dd.from_delayed(futures, meta=frame[:0])


def error(model, y):
    found = outputs(model, X[TEST])
    return log_loss(y[TEST], found) if found.ndim == 2 else np.mean((found - y[TEST]) ** 2)


@pytest.mark.parametrize(
    "estimator", [*ENSEMBLE_CLASSIFIERS, *ENSEMBLE_REGRESSORS, hb.AdaBoostClassifier]
)
def test_spread_trees_equal_the_local_fit_bit_for_bit(client, estimator):
    model = small(estimator, min_samples_leaf=3)
    table = X[:1000].assign(y=target_for(model, SCORE[:1000]), w=np.arange(1000) % 4)
    found = hb.dask.fit(model, table, "y", client, sample_weight="w")
    assert pickle.dumps(found) == pickle.dumps(model.fit(table, "y", "w"))


@pytest.mark.parametrize(
    ("model", "n_classes"),
    [
        (hb.GradientBoostingRegressor(30, max_depth=3, subsample=0.8, min_samples_leaf=20), 0),
        (hb.GradientBoostingRegressor(learning_rate=0.3, max_depth=2, n_iter_no_change=5), 0),
        (hb.GradientBoostingClassifier(15, max_leaf_nodes=5, class_weight="balanced"), 2),
        (hb.GradientBoostingClassifier(8, max_depth=3), 3),
        (
            hb.GradientBoostingRegressor(20, max_depth=3, loss="absolute_error", learning_rate=0.3),
            0,
        ),
    ],
)
def test_boosting_on_partitions_matches_the_local_loss(client, model, n_classes):
    y = target_for(model.set_params(random_state=0), SCORE, n_classes)
    found = hb.dask.fit(model, spread(client, X.assign(y=y)[TRAIN]), "y", client)
    assert found.to_frame()["n_samples"][0] == pytest.approx(
        16_000 * found.settings_["subsample"], rel=0.01
    )
    assert error(found, y) == pytest.approx(error(model.fit(X[TRAIN], y[TRAIN]), y), rel=0.01)


def test_a_forest_too_large_for_a_worker_grows_on_shuffled_shares(client, monkeypatch):
    monkeypatch.setattr(_parts.Parts, "n_shares_needed", lambda _: 4)
    model = hb.RandomForestRegressor(40, min_samples_leaf=5, random_state=0)
    found = hb.dask.fit(model, spread(client, X.assign(y=SCORE)[TRAIN]), "y", client)
    assert found.to_frame().query("node == 0")["n_samples"].between(3700, 4300).all()
    assert error(found, SCORE) < 1.06 * error(model.fit(X[TRAIN], SCORE[TRAIN]), SCORE)


def test_predictions_map_over_frames_and_arrays(client):
    labels = np.where(SCORE > 1.5, "high", "low")
    model, lazy = small(hb.RandomForestClassifier).fit(X, labels), dd.from_pandas(X, 3)
    np.testing.assert_array_equal(hb.dask.predict(model, lazy).compute(), model.predict(X))
    np.testing.assert_array_equal(
        hb.dask.predict_proba(model, lazy).compute(), model.predict_proba(X)
    )
    matrix = X[["size", "count", "gappy"]].to_numpy()
    lazy = da.from_array(matrix, (7000, 2))
    model = hb.dask.fit(
        small(hb.GradientBoostingClassifier, n_estimators=3), lazy, da.from_array(labels, 7000)
    )
    np.testing.assert_array_equal(hb.dask.predict(model, lazy).compute(), model.predict(matrix))
    np.testing.assert_array_equal(
        hb.dask.predict_proba(model, lazy).compute(), model.predict_proba(matrix)
    )


def test_tune_and_compare_spread_their_fits(client):
    model, data = small(hb.BaggingRegressor), (X[:400], SCORE[:400])
    tuned = [
        hb.tune(model, {"cp": [0, 0.1]}, *data, cv=3, client=c).results for c in (client, None)
    ]
    pd.testing.assert_frame_equal(*tuned)
    pd.testing.assert_frame_equal(
        *(hb.compare({"bag": model}, *data, cv=3, client=c) for c in (client, None))
    )


def test_a_workers_error_reaches_the_client(client):
    table = spread(client, X.assign(y=SCORE)[TRAIN])
    with pytest.raises(ValueError, match="max_depth"):
        hb.dask.fit(hb.GradientBoostingRegressor(3, max_depth=-2), table, "y", client)
    assert open_queues(client) == []


def test_one_failing_worker_ends_the_fit(client):
    def loss(y, scores):
        if y.min() > np.median(SCORE) - 0.1 and scores.std() > 0:
            raise ZeroDivisionError("only here")
        return scores - y, 1.0

    table = spread(client, X.assign(y=SCORE)[TRAIN])
    with pytest.raises(ZeroDivisionError, match="only here"):
        hb.dask.fit(hb.GradientBoostingRegressor(9, loss=loss), table, "y", client)
    assert open_queues(client) == []


def test_a_killed_worker_ends_the_fit_with_a_clear_error():
    with cluster() as running, Client(running, set_as_default=False) as client:
        table = spread(client, X.assign(y=SCORE)[TRAIN])
        victim = min(client.run(os.getpid).values())
        threading.Timer(5, os.kill, (victim, 9)).start()
        with pytest.raises(RuntimeError, match="lost"):
            hb.dask.fit(hb.GradientBoostingRegressor(100_000), table, "y", client)
        assert client.submit(sum, [1, 2]).result() == 3
        assert open_queues(client) == []


def test_a_cluster_that_loses_every_worker_ends_the_fit():
    with cluster() as running, Client(running, set_as_default=False) as client:
        hb.dask.fit(hb.BaggingRegressor(4, max_depth=1), X, SCORE, client)
        threading.Timer(1, running.scale, [0]).start()
        with pytest.raises(RuntimeError, match="lost"):
            hb.dask.fit(hb.BaggingRegressor(100_000, max_depth=4), X, SCORE, client)


@pytest.mark.parametrize("processes", [True, False])
def test_fits_from_several_threads_finish_and_close_their_queues(processes):
    with cluster(processes) as running, Client(running, set_as_default=False) as client:
        table = spread(client, X.assign(y=SCORE)[:2000])

        def fit(_):
            model = hb.GradientBoostingRegressor(4, max_depth=3, random_state=0)
            return hb.dask.fit(model, table, "y", client).predict(X[TEST])

        with ThreadPoolExecutor(4) as threads:
            np.testing.assert_allclose(list(threads.map(fit, range(4))), [fit(0)] * 4, rtol=1e-9)
        assert open_queues(client) == []
        forest = small(hb.RandomForestRegressor)
        found = hb.dask.fit(forest, X[:500], SCORE[:500], client).predict(X)
        np.testing.assert_array_equal(found, forest.fit(X[:500], SCORE[:500]).predict(X))


def made_up_hessian(y, scores):
    return np.tanh((scores - y) / 50), 1.0


@pytest.mark.parametrize(
    "model",
    [
        hb.GradientBoostingRegressor(loss="quantile", quantile=0.9),
        hb.GradientBoostingRegressor(loss="huber"),
        hb.GradientBoostingRegressor(loss=made_up_hessian, n_iter_no_change=9),
        hb.GradientBoostingRegressor(subsample=0.5, scoring="rmse", n_iter_no_change=9),
        hb.GradientBoostingRegressor(scoring="r2", n_iter_no_change=9),
        hb.GradientBoostingClassifier(scoring="auc", n_iter_no_change=9),
        hb.GradientBoostingClassifier(scoring="f1", n_iter_no_change=9, class_weight="balanced"),
    ],
)
def test_a_booster_does_not_depend_on_how_rows_are_spread(client, model):
    model.set_params(n_estimators=3, max_depth=2, learning_rate=0.5, random_state=0)
    table = X.assign(y=target_for(model, SCORE, 2))[:4000]
    layouts = spread(client, table), dd.from_pandas(table, npartitions=1)
    first, second = (hb.dask.fit(model, layout, "y", client) for layout in layouts)
    np.testing.assert_allclose(outputs(first, X), outputs(second, X), rtol=1e-7, atol=1e-9)
    pd.testing.assert_frame_equal(first.history_, second.history_, rtol=1e-7)


@pytest.mark.parametrize("loss", ["quantile", "huber", "pseudo_huber"])
def test_a_line_search_on_sorted_partitions_is_the_local_one(client, loss):
    model = hb.GradientBoostingRegressor(3, loss=loss, quantile=0.9, max_depth=2, learning_rate=1)
    table = X[["count", "colour"]].assign(y=SCORE)[:4000]
    found = hb.dask.fit(model, spread(client, table), "y", client).predict(table)
    np.testing.assert_allclose(found, model.fit(table, "y").predict(table), rtol=1e-6)


def test_parquet_files_with_x_and_y_apart(client, tmp_path):
    table = X.assign(y=SCORE)[:3200]
    dd.from_pandas(table, npartitions=16).to_parquet(tmp_path)
    lazy, model = dd.read_parquet(tmp_path), small(hb.RandomForestRegressor)
    found = hb.dask.fit(model, lazy.drop(columns="y"), lazy["y"], client)
    np.testing.assert_array_equal(found.predict(X), model.fit(table, "y").predict(X))


def test_booleans_that_dask_made_text_give_the_local_model(client):
    flags = pd.Series([True, False, None] * 200, dtype=object)
    table = X[:600].assign(flag=flags, y=SCORE[:600] + 3 * (np.arange(600) % 3))
    lazy, model = dd.from_pandas(table, npartitions=3), small(hb.RandomForestRegressor)
    found, expected = hb.dask.fit(model, lazy, "y", client), model.fit(table, "y").predict(table)
    np.testing.assert_array_equal(found.predict(table), expected)
    np.testing.assert_array_equal(hb.dask.predict(model, lazy).compute(), expected)


def test_ids_and_dates_in_text_do_not_swell_the_sample(client, monkeypatch):
    monkeypatch.setattr(_parts, "_SAMPLE_ROWS", 500)
    moments = pd.date_range("2020", periods=len(X), freq="min").astype(str)
    table = X[["size"]].assign(id=[f"id {i}" for i in X.index], when=moments, y=SCORE)
    model = hb.GradientBoostingRegressor(3, features=["size", "when"])
    parts = _parts.Parts(client, model, dd.from_pandas(table, npartitions=4), "y", None)
    assert 400 < parts.sample().n_rows < 600


def test_copies_on_different_workers_stay_on_one_side_of_the_split(client):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(600, 3)), columns=[*"abc"]).assign(
        y=rng.integers(0, 2, 600)
    )
    lazy = dd.from_pandas(pd.concat([table] * 4, ignore_index=True), npartitions=4)
    booster = hb.GradientBoostingClassifier(
        20, n_iter_no_change=5, learning_rate=0.5, random_state=0
    )
    fitted = hb.dask.fit(booster, lazy, "y")
    assert fitted.history_["validation_loss"].min() > 0.65
    assert "1800, each held out" in fitted.summary()
    forest = hb.dask.fit(hb.RandomForestClassifier(40, random_state=0), lazy, "y")
    assert forest.oob_score_ < 0.58


def test_a_weighted_forest_on_workers_has_the_local_importance_and_quantiles(client):
    rows, y, weights = X[:3000], SCORE[:3000], np.exp(SCORE[:3000] / 2)
    model = hb.RandomForestRegressor(40, random_state=0)
    spread, local = hb.dask.fit(model, rows, y, sample_weight=weights), model.fit(rows, y, weights)
    assert spread.oob_score_ == local.oob_score_
    pd.testing.assert_frame_equal(spread.importance(), local.importance(), check_exact=True)
    np.testing.assert_array_equal(*(m.predict_quantiles(rows, 0.9) for m in (spread, local)))


def test_a_log_link_on_partitions_predicts_the_observed_total(client):
    table = X[["size", "count"]][:4000].assign(y=np.exp(SCORE[:4000]))
    model = hb.GradientBoostingRegressor(
        loss="gamma", max_depth=2, max_thresholds=None, learning_rate=0.9, n_iter_no_change=2
    )
    fitted = hb.dask.fit(model, dd.from_pandas(table, npartitions=4), "y")
    assert fitted.predict(table).sum() == pytest.approx(table["y"].sum())


def test_a_table_of_counts_on_partitions_is_judged_by_its_cases(client):
    cells = pd.DataFrame({"x": np.arange(40) // 2, "y": np.arange(40) % 2})
    cells["n"] = np.where(cells["x"] % 2 == cells["y"], 90, 10)
    model = hb.GradientBoostingClassifier(30, n_iter_no_change=5, max_depth=20, learning_rate=0.5)
    fitted = hb.dask.fit(model, dd.from_pandas(cells, npartitions=4), "y", sample_weight="n")
    assert fitted.history_["validation_loss"].min() < 0.42
