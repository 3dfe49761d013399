"""Polars, Arrow and sparse tables, and CSV files as people save them."""

import sys

import hornbeam as hb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import ESTIMATORS, mixed_table, outputs, run_python, small, target_for
from scipy import sparse


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("library", ["polars", "arrow"])
def test_polars_and_arrow_give_the_model_of_pandas(estimator, library):
    X, score = mixed_table()
    X = X.assign(
        grade=pd.cut(X["size"], [-1, 0, 1, 2], labels=["low", "mid", "high"]),
        kind=X["colour"].astype("category"),
        when=pd.Timestamp("2020-01-01", tz="Europe/Paris") + pd.to_timedelta(X["count"], "h"),
        flag=(X["gappy"] > 0.5).astype("boolean").mask(X["gappy"].isna()),
        y=target_for(estimator(), score),
    )
    other = pa.Table.from_pandas(X)
    if library == "polars":
        other = pl.from_arrow(other).with_columns(
            pl.col("grade").cast(pl.String).cast(pl.Enum(["low", "mid", "high"]))
        )
    expected, found = small(estimator).fit(X, "y"), small(estimator).fit(other, "y")
    pd.testing.assert_frame_equal(found.to_frame(), expected.to_frame())
    np.testing.assert_array_equal(outputs(expected, other), outputs(expected, X))


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.coo_array])
def test_a_sparse_matrix_gives_the_model_of_its_dense_form(estimator, form):
    rng = np.random.default_rng(0)
    dense = rng.normal(size=(900, 40)) * (rng.random((900, 40)) < np.linspace(0, 0.1, 40))
    dense[rng.random(dense.shape) < 0.005] = np.nan
    dense[:, 1] = rng.integers(0, 4, 900)
    y, weights = target_for(estimator(), np.nansum(dense, axis=1)), np.arange(900) % 7
    settings = {"max_bins": 16, "categorical_features": [1]}
    expected, found = (
        small(estimator, **settings).fit(X, y, weights) for X in (dense, form(dense))
    )
    pd.testing.assert_frame_equal(found.to_frame(), expected.to_frame())
    np.testing.assert_array_equal(outputs(found, form(dense)), outputs(expected, dense))


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory in Linux's units")
def test_a_huge_sparse_matrix_is_never_made_dense():
    printed = run_python("""
        from helpers import *
        from scipy import sparse
        X = sparse.random_array((100_000, 50_000), density=0.001, rng=0, format="csr")
        y = X[:, :5].sum(axis=1)
        for model in hb.GradientBoostingRegressor(2), hb.DecisionTreeRegressor(max_depth=1):
            assert set(model.fit(X, y).feature_importances_.nonzero()[0]) <= set(range(5))
            assert model.score(X, y) > 0
        print(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    """)
    assert int(printed) < 2_000_000


def test_an_arrow_column_that_was_an_index_is_a_column():
    X, score = mixed_table()
    indexed = pa.Table.from_pandas(X.set_index("size"))
    assert "size" in hb.DecisionTreeRegressor().fit(indexed, score).feature_names_in_
    shuffled = pa.Table.from_pandas(X.sample(frac=1, random_state=0))
    assert list(hb.DecisionTreeRegressor().fit(shuffled, score).feature_names_in_) == list(X)


@pytest.mark.parametrize(
    "convert",
    [
        pa.RecordBatch.from_pandas,
        lambda X: pa.Table.from_pandas(X).to_reader(),
        lambda X: pl.from_pandas(X).cast({"count": pl.Int128}),
        lambda X: pl.from_pandas(X).cast({"count": pl.UInt128}),
    ],
)
def test_rarer_containers_and_types(convert):
    X, score = mixed_table()
    expected = small(hb.RandomForestRegressor).fit(X, score).predict(X)
    found = small(hb.RandomForestRegressor).fit(convert(X), score).predict(convert(X))
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("dtype", [np.dtypes.StringDType(), np.longdouble, np.float16])
def test_rarer_numpy_types_as_cells_and_labels(tmp_path, dtype):
    values = np.array(["a", "b", "c"] * 3 if isinstance(dtype, np.dtype) else [1, 2, 3] * 3, dtype)
    hb.DecisionTreeClassifier().fit(values[::-1, None], values).save(tmp_path / "model")
    assert hb.load(tmp_path / "model").predict(values[::-1, None]).tolist() == values.tolist()
    assert hb.load(tmp_path / "model").score(values[::-1, None], values) == 1


LONG = [2**53, 2**53 + 1, 2**62 + 1, 2**62 + 2]


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"id": LONG}),
        pd.DataFrame({"id": LONG}, dtype="UInt64"),
        pd.DataFrame({"id": LONG}, dtype=object),
        pd.DataFrame({"id": [*map(str, LONG[:3]), "?"]}),
        pd.DataFrame({"id": LONG} | {f"c{i}": 0 for i in range(200)}),
        pl.DataFrame({"id": [2**100, 2**100 + 1, 0, None]}, schema={"id": pl.Int128}),
        np.array([LONG]).T,
        sparse.csr_array(np.array([LONG]).T),
    ],
)
def test_integers_that_floats_would_merge_are_refused_by_name(table):
    with pytest.raises(ValueError, match=r"Column ('id'|0) has integers.*cannot tell apart"):
        hb.DecisionTreeRegressor().fit(table, [1, 2, 3, 4])


def test_long_integers_that_stay_apart_are_numbers():
    table = pd.DataFrame({"id": [2**60, 2**61, 2**62]})
    assert list(hb.DecisionTreeRegressor().fit(table, [1, 2, 3]).predict(table)) == [1, 2, 3]


@pytest.mark.parametrize("library", [pl.DataFrame, pa.table])
def test_long_integers_stay_apart_as_levels_beside_a_gap(library):
    table, y = library({"id": [*LONG, None]}), [1, 2, 3, 4, 5]
    model = hb.DecisionTreeRegressor(categorical_features=["id"]).fit(table, y)
    assert list(model.predict(table)) == y


def test_sparse_and_dense_rows_give_the_same_importances_and_baseline():
    rng = np.random.default_rng(0)
    dense = rng.normal(size=(300, 6)) * (rng.random((300, 6)) < 0.3)
    y, results = dense[:, 0] + dense[:, 1] + rng.normal(size=300) > 0, []
    for table in dense, sparse.csr_array(dense):
        forest = hb.RandomForestClassifier(30, random_state=0).fit(table, y)
        results.append(
            [
                forest.importance("permutation", table, y, groups={"a": [0, 2], "b": [1, 2]}),
                forest.importance("oob_permutation", table, y),
                hb.logistic_baseline().fit(table, y).predict_proba(table),
            ]
        )
    pd.testing.assert_frame_equal(results[0][0], results[1][0])
    pd.testing.assert_frame_equal(results[0][1], results[1][1])
    np.testing.assert_allclose(results[0][2], results[1][2], atol=1e-3)
