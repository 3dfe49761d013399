"""Exported models, run by ONNX Runtime."""

import sys

import hornbeam as hb
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from helpers import CLASSIFIERS, ESTIMATORS, mixed_table, outputs, small, target_for
from hornbeam._io.onnx import graph
from hypothesis import given, settings
from hypothesis import strategies as st

pytestmark = pytest.mark.filterwarnings("ignore::hornbeam.NewLevelWarning")


def table(seed):
    X, score = mixed_table(500, seed)
    grade = pd.cut(X["size"], [-1, 0, 1, 2], labels=["low", "mid", "top"])
    X = X.assign(label=grade, code=pd.Categorical(X["count"] % 5), years=np.linspace(0.5, 2, 500))
    return X.replace({"gappy": {X["gappy"].max(): np.inf}}), score


X, SCORE = table(0)
NEW = table(1)[0].replace({"colour": {"grey": "pink"}})


INPUT_TYPES = {"double": float, "float": np.float32, "int64": np.int64}


def run(model, rows, **options):
    exported = model.to_onnx(**options)
    onnx.checker.check_model(exported, full_check=True)
    threads = onnxruntime.SessionOptions()
    threads.intra_op_num_threads = 3
    session, feed = onnxruntime.InferenceSession(exported.SerializeToString(), threads), {}
    for wanted in session.get_inputs():
        cells = rows if isinstance(rows, np.ndarray) else rows[[wanted.name]].to_numpy(object)
        if (kind := wanted.type[len("tensor(") : -1]) == "string":
            feed[wanted.name] = np.where(pd.isna(cells), "", cells.astype(str)).astype(object)
        else:
            feed[wanted.name] = cells.astype(INPUT_TYPES[kind])
    return session.run(None, feed)


def assert_same(model, rows, scale=1, **options):
    results, expected = run(model, rows, **options), outputs(model, rows)
    np.testing.assert_allclose(results[-1], expected, rtol=1e-11, atol=1e-13 * scale)
    if len(results) == 2:
        np.testing.assert_array_equal(results[0], model.predict(rows))


EXTREMES = [0, -0.0, 5e-324, 1e-7, 1, np.nextafter(1, 2), 2e7 + 1, 1.7e308, np.inf, -np.inf, np.nan]


def random_table(rng, n_rows, n_levels):
    """With more `n_levels` than in training, each factor has new ones."""

    def with_gaps(values):
        return pd.Series(values).mask(rng.random(n_rows) < 0.1)

    codes = rng.integers(0, n_levels, (3, n_rows))
    return pd.DataFrame(
        {
            "number": with_gaps(rng.normal(size=n_rows)),
            "extreme": rng.choice(EXTREMES, n_rows),
            "count": rng.integers(0, 4, n_rows),
            "word": with_gaps([f"level {code}" for code in codes[0]]),
            "code": with_gaps(codes[1] + 2**24).astype("category"),
            "grade": pd.Categorical(codes[2] % (n_levels // 2 + 2), ordered=True),
        }
    )


def random_settings(rng, estimator, labels):
    choices = {
        "n_estimators": [1, 2, 7, 100],
        "max_depth": [None, 0, 1, 3, 6],
        "min_samples_leaf": [1, 3, 7],
        "voting": ["soft", "hard"],
        "cp": [None, 0.01],
        "multiclass": ["per_class", "shared"],
        "class_weight": [None, None, "balanced"],
    }
    if estimator is hb.GradientBoostingRegressor:
        choices["loss"] = ["squared_error", "absolute_error", "quantile", "poisson"]
    settings = {n: v[rng.integers(len(v))] for n, v in choices.items() if hasattr(estimator, n)}
    if estimator not in CLASSIFIERS or settings["class_weight"]:
        return settings
    rules = [
        {},
        {"costs": {(labels[0], labels[-1]): int(rng.integers(2, 6)), (labels[1], labels[0]): 0.3}},
        {"cutoff": {labels[1]: rng.choice([0.1, 0.25, 1 / 3, 0.5, 0.7])}},
        {"cutoff": dict(zip(labels, rng.integers(1, 5, len(labels)) / 10, strict=True))},
    ]
    return settings | rules[rng.integers(len(rules))]


@pytest.mark.filterwarnings("ignore:No tree could make a split")
@pytest.mark.parametrize("estimator", ESTIMATORS)
@settings(max_examples=settings.default.max_examples // 10)
@given(st.integers(0, 2**32))
def test_random_models_give_their_own_values_and_labels(estimator, seed):
    rng = np.random.default_rng(seed)
    n_levels, n_classes = rng.choice([2, 5, 40, 90]), rng.choice([2, 3, 6])
    rows, scale = random_table(rng, 200, n_levels), 1
    labels = [list("abcdef"), [3, 7, 8, 20, 21, 2**40]][rng.integers(2)][:n_classes]
    model = small(estimator, **random_settings(rng, estimator, labels))
    signal = rows["number"].fillna(2) + rows["count"] + rows["word"].factorize()[0] % 3
    y = (signal + rng.normal(size=200)).abs()
    if estimator in CLASSIFIERS:
        y = np.array(labels)[target_for(model, y, n_classes)]
    else:
        y = y * (scale := rng.choice([1e-9, 1, 1e12]))
    model.fit(rows, y)
    for n_rows in 1, 400:
        assert_same(model, random_table(rng, n_rows, n_levels + 3), scale)


def test_small_values_survive_beside_a_huge_one():
    rows = np.array([[0.0], [1.0], [2.0]])
    assert list(run(hb.DecisionTreeRegressor().fit(rows, [0, 1, 1e9]), rows)[0]) == [0, 1, 1e9]


def test_a_share_that_equals_the_cutoff_reaches_it():
    tree = hb.DecisionTreeClassifier(cutoff=0.7).fit(np.zeros((10, 1)), [1] * 7 + [0] * 3)
    assert list(run(tree, np.zeros((1, 1)))[0]) == [1]


def test_trees_are_written_with_the_current_operator():
    exported = small(hb.RandomForestRegressor).fit(X, SCORE).to_onnx()
    assert [n.op_type for n in exported.graph.node if "Tree" in n.op_type] == ["TreeEnsemble"]


GRIDS = {
    "one decimal": lambda steps: (steps % 90 / 10).round(1),
    "a product with 0.1": lambda steps: steps % 90 * 0.1,
    "a difference of decimals": lambda steps: steps % 37 / 10 - steps % 11 / 10,
    "sevenths": lambda steps: steps % 50 / 7,
    "cents": lambda steps: (steps % 3000 / 100).round(2),
    "the sine of the hour": lambda steps: np.sin(2 * np.pi * (steps % 24) / 24),
    "the cosine of a running hour": lambda steps: np.cos(2 * np.pi * steps / 24),
    "days in seconds": lambda steps: 1.6e9 + 86400 * (steps % 900),
    "even dates": lambda steps: 20180100 + 4 * (steps % 7),
}


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("grid", GRIDS)
def test_32_bit_inputs_change_nothing_on_the_datas_own_grid(estimator, grid):
    rng = np.random.default_rng(0)
    rows, new = GRIDS[grid](rng.integers(0, 9000, (2, 1500, 3))).astype(float)
    model = small(estimator)
    model.fit(rows, target_for(model, rng.normal(size=1500) + rows[:, 0] / rows.std()))
    assert_same(model, new, dtype="float32")
    assert_same(model, new)


def test_values_that_differ_only_by_rounding_are_never_parted():
    hours = np.arange(240) % 24
    sines = np.sin(2 * np.pi * hours / 24)[:, np.newaxis]
    tree = hb.DecisionTreeRegressor().fit(sines, hours)
    assert tree.get_n_leaves() == 13
    assert tree.summary().facts["Rounding errors removed"] == "x0 at 8 places"


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("values", [20180130 + np.arange(2), 1.7e9 + 7 * np.arange(5000)])
def test_32_bit_inputs_are_refused_where_they_would_merge_parted_values(estimator, values):
    rows = pd.DataFrame({"day": np.resize(values, 5000)})
    model = small(estimator).fit(rows, rows["day"] > values[len(values) // 2 - 1])
    with pytest.raises(ValueError, match="'day' that are too close for 32-bit floats"):
        model.to_onnx(dtype="float32")


def test_merged_values_that_no_split_parts_are_no_obstacle():
    rows = pd.DataFrame({"day": [20180130, 20180131, 20190101] * 5})
    assert_same(hb.DecisionTreeRegressor().fit(rows, [0, 0, 1] * 5), rows, dtype="float32")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("first", [2**24, 2**53, 2**63])
def test_long_integers_stay_apart_as_levels(first, dtype):
    rows = pd.DataFrame({"id": [first, first + 1, first + 2, first + 3]})
    model = hb.DecisionTreeRegressor(categorical_features=["id"]).fit(rows[:3], [1, 2, 3])
    assert_same(model, rows, dtype=dtype)


def test_what_the_fit_made_of_text_holds_in_the_export():
    rows = pd.DataFrame({"sex": ["Male", "Male ", "Female", "?"] * 5})
    assert_same(hb.DecisionTreeRegressor().fit(rows, [1, 1, 2, 3] * 5), rows)


def test_a_model_past_the_formats_limit_is_refused(monkeypatch):
    monkeypatch.setattr(graph, "MAX_BYTES", 10_000)
    with pytest.raises(ValueError, match="limit is 2 GB"):
        small(hb.RandomForestRegressor).fit(X, SCORE).to_onnx()


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_frames_with_factors_and_gaps(estimator):
    model = small(estimator)
    assert_same(model.fit(X, target_for(model, SCORE)), NEW)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize(
    "settings", [{}, {"categorical_features": [1], "features": [0, 1]}, {"max_depth": 0}]
)
def test_an_array_is_one_input(estimator, settings):
    model, numeric = small(estimator, **settings), ["size", "count", "gappy"]
    model.fit(X[numeric].to_numpy(), target_for(model, SCORE, 2))
    assert_same(model, NEW[numeric].to_numpy())
    assert_same(model, NEW[numeric].to_numpy(np.float32), dtype=np.float32)


@pytest.mark.parametrize("estimator", CLASSIFIERS)
@pytest.mark.parametrize(
    "rule",
    [
        {"costs": {("a", "c"): 3.3}},
        {"cutoff": {"b": 0.21}},
        {"cutoff": {"a": 0.13, "b": 0.57, "c": 0.3}},
    ],
)
def test_labels_follow_costs_and_cutoffs(estimator, rule):
    model = small(estimator, **rule, **({"voting": "hard"} if hasattr(estimator, "voting") else {}))
    assert_same(model.fit(X, np.array(list("abc"))[target_for(model, SCORE)]), NEW)


def test_exposure_offset_and_shared_trees():
    counts = hb.GradientBoostingRegressor(9, loss="poisson", exposure="years", offset="size")
    assert_same(counts.fit(X, SCORE.clip(0)), NEW)
    shared = hb.GradientBoostingClassifier(9, multiclass="shared")
    assert_same(shared.fit(X, target_for(shared, SCORE)), NEW)


@pytest.mark.parametrize(
    ("module", "extra", "call"),
    [
        ("onnx", "onnx", hb.DecisionTreeRegressor.to_onnx),
        ("matplotlib.pyplot", "plot", hb.plot.importance),
    ],
)
def test_a_missing_extra_names_the_install_command(monkeypatch, module, extra, call):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf"pip install 'hornbeam\[{extra}\]'"):
        call(hb.DecisionTreeRegressor().fit(X, SCORE))
