"""Thread counts, instruction sets, forks, signals and progress."""

import os
import pickle
import sys
from pathlib import Path

import hornbeam as hb
import numpy as np
import pytest
from helpers import ESTIMATORS, mixed_table, run_python, small, target_for
from hornbeam import _native

X, SCORE = mixed_table(9000)
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork or POSIX signals")

DIGESTS = """
    import hashlib, pickle
    from helpers import *
    X, score = mixed_table(3000)
    for estimator in ESTIMATORS:
        model = small(estimator)
        model.fit(X, target_for(model, score, 5), abs(score))
        print(hashlib.sha256(pickle.dumps((model, outputs(model, X)))).hexdigest())
"""


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_any_number_of_threads_gives_the_same_bits(estimator):
    results = set()
    for n_jobs in 1, 2, 7:
        model = small(estimator, n_jobs=n_jobs)
        model.fit(X, target_for(model, SCORE), np.abs(SCORE))
        seen = model.predict(X).tobytes(), model.feature_importances_.tobytes()
        results.add((pickle.dumps(model.set_params(n_jobs=None)), *seen))
    assert len(results) == 1


def test_every_instruction_set_gives_the_same_bits():
    assert (
        len({run_python(DIGESTS, HORNBEAM_SIMD=name) for name in _native.instruction_sets()}) == 1
    )


def test_an_unknown_instruction_set_is_refused():
    with pytest.raises(AssertionError, match=r"ValueError: HORNBEAM_SIMD.*portable"):
        run_python(DIGESTS, HORNBEAM_SIMD="mmx")


@posix_only
def test_a_forked_child_can_fit_and_predict():
    printed = run_python("""
        from helpers import *
        X, y = mixed_table(3000)
        fit = lambda: small(hb.RandomForestRegressor, n_jobs=2).fit(X, y).predict(X)
        expected = fit()
        if os.fork() == 0:
            os._exit(0 if (fit() == expected).all() else 1)
        print(os.wait()[1])
    """)
    assert printed == "0\n"


@pytest.mark.skipif(not Path("/proc/self/task").is_dir(), reason="counts threads in /proc")
@pytest.mark.parametrize(
    "limit",
    [
        "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])",
        "os.environ['OMP_NUM_THREADS'] = '1'",
    ],
)
def test_the_default_threads_respect_the_processs_share(limit):
    printed = run_python(f"""
        import os
        {limit}
        from helpers import *
        small(hb.RandomForestRegressor).fit(*mixed_table())
        print(sum("hornbeam" in p.read_text() for p in Path("/proc/self/task").glob("*/comm")))
    """)
    assert printed == "1\n"


@pytest.mark.skipif(not Path("/proc/self/task").is_dir(), reason="counts threads in /proc")
def test_a_thread_limit_that_is_set_after_the_import_is_ignored():
    printed = run_python("""
        import os
        os.environ["OMP_NUM_THREADS"] = "2"
        from helpers import *
        os.environ["OMP_NUM_THREADS"] = "1"
        small(hb.RandomForestRegressor).fit(*mixed_table())
        print(sum("hornbeam" in p.read_text() for p in Path("/proc/self/task").glob("*/comm")))
    """)
    assert int(printed) == min(2, os.process_cpu_count())


@posix_only
@pytest.mark.parametrize("estimator", ["RandomForestRegressor", "GradientBoostingRegressor"])
@pytest.mark.parametrize("call", ["fit(matrix, y)", "predict(endless)", "shap_values(endless)"])
def test_ctrl_c_stops_a_long_call_and_changes_nothing(estimator, call):
    printed = run_python(f"""
        import signal, threading
        from helpers import *
        rng = np.random.default_rng(0)
        matrix, y = rng.normal(size=(500, 2)), rng.normal(size=500)
        model = hb.{estimator}(2000, random_state=0).fit(matrix, y)
        before = model.set_params(n_estimators=50_000).predict(matrix)
        # Each call would take many seconds. The timer also needs the GIL free.
        endless = np.broadcast_to(matrix[0], (20_000_000, 2))
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            model.{call}
        except KeyboardInterrupt:
            print((model.predict(matrix) == before).all())
    """)
    assert printed == "True\n"


@pytest.mark.parametrize(
    ("progress", "is_terminal", "wait", "shows"),
    [
        (True, False, 60, True),
        (None, True, 0, True),
        (None, True, 60, False),
        (None, False, 0, False),
        (False, True, 0, False),
    ],
)
def test_progress_is_shown_when_asked_for_or_watched(
    capsys, monkeypatch, progress, is_terminal, wait, shows
):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    monkeypatch.setattr("hornbeam._core.progress.SECONDS_BEFORE_BAR", wait)
    small(hb.RandomForestRegressor, progress=progress).fit(X, SCORE)
    assert ("12/12" in capsys.readouterr().err) == shows
