"""Time and memory of every public method, under a memory cap, at a usual size and ten times that.

python benches/memory.py [--tables tall wide classes] [--models ...] [--sizes 1 10] [--cap GB]

Each call runs in a forked process of its own, so that its peak is its own and an abort is seen. It
needs Linux. A call is flagged if it fails in any way but a MemoryError that gives a size, or if its
time or memory grows much faster than both the table and the answer.
"""

import argparse
import io
import multiprocessing
import pickle
import re
import resource
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import hornbeam as hb
import matplotlib
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

type Call = Callable[[Any, Any, Any], Any]

# Growth past this multiple of the table's or the answer's is flagged, unless the cost stays small.
ALLOWANCE, LEAST_SECONDS, LEAST_MEGABYTES = 3, 1.0, 100
FEW_ROWS = 50


def tall(size: float) -> tuple[Any, Any]:
    rng, n_rows = np.random.default_rng(0), int(50_000 * size)
    X = pd.DataFrame(rng.normal(size=(n_rows, 8))).add_prefix("x")
    X["town"] = rng.integers(0, 50, n_rows).astype(str).astype(object) + " town"
    return X, (X["x0"] + X["x1"] * X["x2"] + rng.normal(size=n_rows)).to_numpy()


def wide(size: float) -> tuple[Any, Any]:
    """Word counts. The vocabulary grows, and each row keeps about 40 words."""
    rng, n_rows, n_columns = np.random.default_rng(0), 1000, int(100_000 * size)
    words = (n_columns ** rng.random(40 * n_rows)).astype(int)
    X = sparse.csr_array(
        (np.ones(len(words)), (np.arange(len(words)) // 40, words)), (n_rows, n_columns)
    )
    return X, X[:, :20] @ rng.normal(size=20) + rng.normal(size=n_rows)


def classes(size: float) -> tuple[Any, Any]:
    """The classes grow, and the rows stay."""
    rng, n_classes = np.random.default_rng(0), int(100 * size)
    y = np.arange(10_000 if size >= 1 else 1000) % n_classes
    return rng.normal(size=(n_classes, 10))[y] + rng.normal(size=(len(y), 10)) / 2, y


TABLES = {"tall": tall, "wide": wide, "classes": classes}
MODELS = {
    "tree": hb.DecisionTreeClassifier(cp=0.0),
    "forest": hb.RandomForestClassifier(20),
    "extra trees": hb.ExtraTreesClassifier(10),
    "adaboost": hb.AdaBoostClassifier(20, max_depth=3),
    "booster": hb.GradientBoostingClassifier(10, max_depth=4),
    "shared booster": hb.GradientBoostingClassifier(10, max_depth=4, multiclass="shared"),
    "regression forest": hb.RandomForestRegressor(20),
    "regression booster": hb.GradientBoostingRegressor(20, cv=3, interaction_cst="pairwise"),
    "baseline": hb.logistic_baseline(),
}


def saved_and_loaded(model: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder) / "model")
        return hb.load(path)


def drawn(axes: Any) -> None:
    axes.figure.savefig(io.BytesIO(), format="png")


def groups_of(model: Any) -> dict[int, list[int]]:
    return {group: [2 * group, 2 * group + 1] for group in range(model.n_features_in_ // 2)}


# By the attribute that a model needs for it, and a title.
CALLS: dict[tuple[str, str], Call] = {
    ("fit", ""): lambda m, X, y: clone(m).fit(X, y),
    **{
        (name, ""): lambda m, X, y, name=name: getattr(m, name)(X)
        for name in (
            "predict",
            "predict_proba",
            "predict_log_proba",
            "decision_function",
            "predict_trees",
            "predict_interval",
            "apply",
        )
    },
    **{
        (name, ""): lambda m, X, y, name=name: sum(1 for _ in getattr(m, name)(X))
        for name in ("staged_predict", "staged_predict_proba", "staged_decision_function")
    },
    **{
        (name, ""): lambda m, X, y, name=name: getattr(m, name)
        for name in ("feature_importances_", "cp_table_", "history_", "oob_score_")
    },
    **{
        (name, ""): lambda m, X, y, name=name: getattr(m, name)()
        for name in ("summary", "_repr_html_", "to_frame", "to_text", "in_bag_counts", "get_depth")
    },
    ("score", ""): lambda m, X, y: m.score(X, y),
    ("predict_quantiles", ""): lambda m, X, y: m.predict_quantiles(X, [0.1, 0.9]),
    ("proximity", ""): lambda m, X, y: m.proximity(X),
    ("prune", ""): lambda m, X, y: m.prune(0.001),
    ("estimators_", ""): lambda m, X, y: m.estimators_[-1].predict(X),
    ("oob_", "predict"): lambda m, X, y: m.oob_.predict(),
    ("oob_", "curve"): lambda m, X, y: m.oob_.curve,
    ("oob_", "permutation"): lambda m, X, y: m.importance("oob_permutation", X, y),
    ("oob_", "impurity"): lambda m, X, y: m.importance("oob_impurity", X, y),
    ("importance", ""): lambda m, X, y: m.importance(),
    ("importance", "groups"): lambda m, X, y: m.importance(groups=groups_of(m)),
    ("importance", "shap"): lambda m, X, y: m.importance("shap", X[:FEW_ROWS]),
    ("importance", "permutation"): lambda m, X, y: m.importance(
        "permutation", X[:FEW_ROWS], y[:FEW_ROWS], n_repeats=1
    ),
    ("importance", "plot"): lambda m, X, y: drawn(hb.plot.importance(m)),
    ("shap_values", ""): lambda m, X, y: m.shap_values(X[:1]).values,
    ("shap_values", "plot"): lambda m, X, y: drawn(hb.plot.shap(m, X[:FEW_ROWS])),
    ("partial_dependence", ""): lambda m, X, y: m.partial_dependence(X, 1),
    ("to_text", "plot"): lambda m, X, y: drawn(hb.plot.tree(m)),
    ("to_onnx", ""): lambda m, X, y: m.to_onnx().SerializeToString(),
    ("save", "load"): lambda m, X, y: saved_and_loaded(m),
    ("fit", "pickle"): lambda m, X, y: pickle.loads(pickle.dumps(m)),
    ("fit", "compare"): lambda m, X, y: hb.compare({"": m}, X, y, cv=2),
    ("save", "tune"): lambda m, X, y: hb.tune(m, {"max_depth": [2]}, X, y, cv=2).results,
}


@dataclass(frozen=True)
class Cost:
    seconds: float = 0.0
    megabytes: float = 0.0
    answer_bytes: int = 0
    refusal: str = ""
    failure: str = ""

    def __str__(self) -> str:
        return self.failure or f"{self.seconds:.2f} s, {self.refusal or f'{self.megabytes:.0f} MB'}"


def status(name: str) -> int:
    return 1024 * int(Path("/proc/self/status").read_text().split(f"{name}:")[1].split()[0])


def size_of(answer: Any) -> int:
    if isinstance(answer, pd.DataFrame):
        return int(answer.memory_usage().sum())
    return getattr(answer, "nbytes", len(answer) if isinstance(answer, str | bytes) else 0)


def measure(call: Call, arguments: tuple[Any, Any, Any], cap: int, pipe: Any) -> None:
    resource.setrlimit(resource.RLIMIT_AS, (status("VmSize") + cap,) * 2)
    Path("/proc/self/clear_refs").write_text("5")
    before, start = status("VmRSS"), time.perf_counter()
    try:
        answer = call(*arguments)
        seconds, peak = time.perf_counter() - start, status("VmHWM") - before
        pipe.send(Cost(seconds, peak / 1e6, size_of(answer)))
    except (MemoryError, ValueError) as error:
        if re.search(r"\d ?[MGT]i?B", str(error)):
            pipe.send(Cost(time.perf_counter() - start, refusal="refused"))
        else:
            pipe.send(Cost(failure=repr(error)))


def cost_of(call: Call, arguments: tuple[Any, Any, Any], cap: int, patience: float) -> Cost:
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=measure, args=(call, arguments, cap, sender))
    process.start()
    process.join(patience)
    cost = receiver.recv() if receiver.poll() else Cost(failure=f"exit code {process.exitcode}")
    process.kill()
    return cost


def sweep(table: str, name: str, size: float, cap: int) -> Iterator[tuple[str, Cost]]:
    X, y = TABLES[table](size)
    model = clone(MODELS[name])
    if table != "classes" and not name.startswith("regression"):
        y = np.digitize(y, np.quantile(y, [1 / 3, 2 / 3]))
    model.fit(X, y)
    for (needed, title), call in CALLS.items():
        if hasattr(type(model), needed) and (needed[:4] != "oob_" or model.bootstrap):
            yield f"{needed} {title}".strip(), cost_of(call, (model, X, y), cap, patience=120)


def is_flagged(first: Cost, last: Cost, growth: float) -> bool:
    if first.failure or last.failure:
        return True
    allowed = ALLOWANCE * max(growth, last.answer_bytes / max(first.answer_bytes, 1))
    is_slow = last.seconds > max(LEAST_SECONDS, 0 if last.refusal else allowed * first.seconds)
    return is_slow or last.megabytes > max(LEAST_MEGABYTES, allowed * first.megabytes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", default=list(TABLES), choices=TABLES)
    parser.add_argument("--models", nargs="+", default=list(MODELS), choices=MODELS)
    parser.add_argument("--sizes", nargs=2, type=float, default=[1, 10])
    parser.add_argument("--cap", type=float, default=2, help="the GB that a call may add")
    options = parser.parse_args()
    matplotlib.use("Agg")
    warnings.simplefilter("ignore")
    for table in options.tables:
        # The baseline is scikit-learn's solver, which would take hours on 1,000 classes.
        for name in [m for m in options.models if (table, m) != ("classes", "baseline")]:
            first, last = (
                dict(sweep(table, name, s, int(options.cap * 1e9))) for s in options.sizes
            )
            for call in first:
                flag = "!" * is_flagged(
                    first[call], last[call], options.sizes[1] / options.sizes[0]
                )
                print(table, name, call, first[call], last[call], flag, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
