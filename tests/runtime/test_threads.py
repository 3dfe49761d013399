"""Calls from several threads at once. `scripts/test-free-threaded` runs these without a GIL."""

import pickle
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import ESTIMATORS, mixed_table, outputs, run_python, small, target_for

X, SCORE = mixed_table(3000)


def test_the_import_leaves_the_gil_as_the_interpreter_has_it():
    assert sys._is_gil_enabled() == (not sysconfig.get_config_var("Py_GIL_DISABLED"))


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_fits_from_many_threads_equal_those_from_one(estimator):
    def fit(seed):
        model = small(estimator).set_params(random_state=seed)
        return pickle.dumps(model.fit(X, target_for(model, SCORE)))

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(fit, range(16))) == list(map(fit, range(16)))


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_many_threads_query_one_model(estimator):
    model = small(estimator)
    model.fit(X, target_for(model, SCORE))
    # This copy has nothing cached yet, so the threads also race to fill its caches.
    shared = pickle.loads(pickle.dumps(model))

    def query(own, size):
        return outputs(own, X[:size]), own.shap_values(X[: size % 7]).values, own.summary()

    sizes = [1, 5, 100, 3000] * 8
    with ThreadPoolExecutor(16) as threads:
        results = list(threads.map(query, [shared] * len(sizes), sizes))
    np.testing.assert_equal(results, [query(model, size) for size in sizes])


def test_a_prediction_does_not_wait_for_another_threads_fit():
    printed = run_python("""
        import threading, time
        from helpers import *
        X, y = mixed_table(9000)
        model = small(hb.RandomForestRegressor).fit(X, y)
        expected = model.predict(X)
        endless = hb.GradientBoostingRegressor(10**6, max_depth=1, learning_rate=1e-6)
        forest = hb.RandomForestRegressor(50_000, max_depth=4, oob_score=False)
        fits = [threading.Thread(target=m.fit, args=(X, y), daemon=True) for m in (endless, forest)]
        for fit in fits:
            fit.start()
        time.sleep(0.5)
        print((model.predict(X) == expected).all(), all(f.is_alive() for f in fits), flush=True)
        os._exit(0)
    """)
    assert printed == "True True\n"
