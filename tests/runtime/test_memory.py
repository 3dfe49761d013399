"""Memory follows the answer, what cannot fit is refused, and nothing leaks."""

import sys
from pathlib import Path

import pytest
from helpers import run_python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

# Arrow's own allocator reserves whatever address space the cap leaves, without using it.
STATUS = """
        import os
        os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "system"
        from helpers import *
        def status(name):
            return int(Path("/proc/self/status").read_text().split(name + ":")[1].split()[0])
        def cap(megabytes):
            import resource
            limit = status("VmSize") * 1024 + megabytes * 2**20
            resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
"""


@pytest.mark.parametrize(
    "call",
    [
        "hb.RandomForestRegressor(100_000).fit(X, y)",
        "hb.GradientBoostingClassifier(5).fit(X, pd.Categorical(np.arange(len(X)) % 5000))",
        "hb.RandomForestClassifier().fit(X, pd.Categorical(np.arange(len(X)) % 5000))",
        "hb.GradientBoostingRegressor(10**6, max_depth=20, learning_rate=1e-4).fit(*few)",
        "hb.DecisionTreeRegressor().fit(np.broadcast_to(y[:, None], (len(y), 10**5)), y)",
        "model.predict_trees(np.broadcast_to(X[0], (10**8, 3)))",
        "model.shap_values(np.broadcast_to(X[0], (10**8, 3)))",
        "model.proximity(X)",
    ],
)
def test_under_a_memory_cap_the_interpreter_survives(call):
    printed = run_python(f"""{STATUS}
        X = np.random.default_rng(0).normal(size=(50_000, 3))
        y = X.sum(axis=1)
        few = X[:3000], y[:3000]
        model = small(hb.RandomForestRegressor).fit(X, y)
        cap(300)
        try:
            {call}
        except MemoryError as error:
            print("MB" in str(error), small(hb.RandomForestRegressor).fit(X, y).oob_score_ > 0.9)
    """)
    assert printed == "True True\n"


def test_a_thousand_fits_leak_neither_memory_nor_threads():
    printed = run_python(f"""{STATUS}
        X, score = mixed_table(1500)
        def work(n_fits):
            for index in range(n_fits):
                estimator = ESTIMATORS[index % len(ESTIMATORS)]
                model = small(estimator, max_depth=4, n_jobs=1 + index % 3)
                outputs(model.fit(X, target_for(model, score)), X)
            return status("VmRSS"), status("Threads")
        print(*np.subtract(*reversed([work(200), work(1000)])))
    """)
    kibibytes, threads = map(int, printed.split())
    assert kibibytes < 10_000
    # A pool that was just replaced may still be winding down.
    assert threads <= 3


@pytest.mark.parametrize(
    ("n_columns", "n_classes", "fit", "call", "printed"),
    [
        (2**20, 50, "RandomForestClassifier(2)", "importance('shap', X[:1]).shape[0]", 2**20),
        (2**20, 50, "RandomForestClassifier(2)", "shap_values(X[:1]).to_frame().size", 2**20),
        (2**18, 10, "GradientBoostingClassifier(20)", "_repr_html_()[0]", "<"),
        (2**18, 10, "GradientBoostingClassifier(20)", "importance().shape[0]", 2**18),
        (
            2**18,
            2,
            "RandomForestClassifier(4)",
            "importance('oob_permutation', X, y).shape[0]",
            2**18,
        ),
        (
            20_000,
            2,
            "RandomForestClassifier(16)",
            "importance(groups={c: [c] for c in range(20_000)}).shape[0]",
            20_000,
        ),
        (
            6000,
            2,
            "GradientBoostingClassifier(5, interaction_cst='pairwise')",
            "fit(X, y).n_estimators_",
            5,
        ),
        (100, 1000, "RandomForestClassifier(6)", "to_frame()['tree'].nunique()", 6),
    ],
)
def test_on_a_wide_or_many_class_table_memory_follows_the_answer(
    n_columns, n_classes, fit, call, printed
):
    """Each of these would take gigabytes if its sizes were multiplied together."""
    found = run_python(f"""{STATUS}
        from scipy import sparse
        rng, y = np.random.default_rng(0), pd.Categorical(np.arange(2000) % {n_classes})
        words = ({n_columns} ** rng.random(40_000)).astype(int)
        entries = np.ones(40_000), (np.arange(40_000) // 20, words)
        X = sparse.csr_array(entries, (2000, {n_columns}))
        model = hb.{fit}.set_params(n_jobs=2).fit(X, y)
        cap(400)
        print(model.{call})
    """)
    assert found == f"{printed}\n"


@pytest.mark.parametrize("megabytes", [150, 400, 700])
def test_folds_of_a_million_empty_columns_are_refused(megabytes):
    printed = run_python(f"""{STATUS}
        from scipy import sparse
        X, y = sparse.eye_array(300, 2**20, format="csr"), np.arange(300.0)
        cap({megabytes})
        try:
            hb.GradientBoostingRegressor(3, cv=5, min_child_weight=0, n_jobs=2).fit(X, y)
        except MemoryError:
            print("refused")
    """)
    assert printed == "refused\n"


def test_too_many_columns_are_refused_before_memory_is_spent_on_them():
    printed = run_python(f"""{STATUS}
        from scipy import sparse
        X = sparse.csr_array((4, 2**26))
        cap(50)
        try:
            hb.DecisionTreeRegressor().fit(X, np.arange(4.0))
        except ValueError as error:
            print(error)
    """)
    assert "columns" in printed


@pytest.mark.parametrize("table", ["tall", "wide", "classes"])
def test_the_small_end_of_the_sweep_has_no_failure_and_no_refusal(table):
    printed = run_python(
        f"""
        import memory
        for name in "forest", "booster":
            for call, cost in memory.sweep("{table}", name, size=0.03, cap=10**9):
                print(name, call, cost.failure or cost.refusal or "ran")
        """,
        PYTHONPATH=str(Path(__file__).parents[2] / "benches"),
        PYTHONWARNINGS="ignore",
    )
    assert len(lines := printed.splitlines()) > 50
    assert [line for line in lines if not line.endswith(" ran")] == []
