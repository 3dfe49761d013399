"""Polars, Arrow and sparse tables, and CSV files as people save them."""

import io
import sys

import hornbeam as hb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from conftest import SHARED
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


def every_other(column, change):
    return lambda frame: frame.assign(
        **{column: [change(v) if i % 2 else v for i, v in enumerate(frame[column])]}
    )


SAVINGS = {
    "semicolons": (lambda f: f.to_csv(sep=";", index=False), "separator"),
    "decimal commas": (
        lambda f: f.to_csv(decimal=",", index=False),
        "'number' holds mostly numbers",
    ),
    "thousands": (
        lambda f: f.to_csv(float_format="{:,.2f}".format, index=False),
        "'number' holds mostly numbers",
    ),
    "padding": (
        lambda f: every_other("level", " {} ".format)(f).to_csv(index=False),
        "spaces or case",
    ),
    "case": (lambda f: every_other("level", str.upper)(f).to_csv(index=False), "spaces or case"),
    "blank lines": (lambda f: f.to_csv(index=False).replace("\n", "\n\n"), None),
    "trailing separator": (lambda f: f.to_csv(index=False).replace("\n", ",\n"), None),
    "empty rows": (
        lambda f: f.to_csv(index=False) + "," * (f.shape[1] - 1) + "\n",
        "missing .* in 1 row",
    ),
    "title": (
        lambda f: "My table" + "," * (f.shape[1] - 1) + "\n" + f.to_csv(index=False),
        "title",
    ),
    "bare title": (lambda f: "My table\n" + f.to_csv(index=False), "title"),
    "NA": (lambda f: f.to_csv(index=False, na_rep="NA"), None),
    "question marks": (lambda f: f.to_csv(index=False, na_rep="?"), r"such as '\?'"),
    **{
        spelling: (
            lambda f, s=spelling: f.assign(
                day=pd.date_range("2020", periods=len(f)).strftime(s)
            ).to_csv(index=False),
            "'day' holds mostly dates",
        )
        for spelling in ("%Y-%m-%d", "%d/%m/%Y", "%d.%m.%y", "%b %d, %Y", "%d %B %Y")
    },
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize(
    ("name", "number", "level"),
    [("heart", "Cholesterol", "Sex"), ("credit_default", "LIMIT_BAL", "SEX")],
)
def test_a_saved_table_gives_the_clean_result_or_names_the_cause(
    shared, saving, name, number, level
):
    frame = pd.read_csv(SHARED / "data" / f"{name}.csv", nrows=900).rename(
        columns={number: "number", level: "level"}
    )
    frame = frame.assign(
        number=frame["number"].mask(frame.index % 9 == 0) * 10.25,
        level="sex " + frame["level"].astype(str),
    )
    save, message = SAVINGS[saving]
    clean, read = (
        pd.read_csv(io.StringIO(text)) for text in (frame.to_csv(index=False), save(frame))
    )
    model, target = small(hb.RandomForestClassifier), frame.columns[-1]
    expected = model.fit(clean, target).predict_proba(clean)
    if message is None:
        np.testing.assert_array_equal(model.fit(read, target).predict_proba(read), expected)
        return
    with pytest.raises(ValueError, match=message):
        model.fit(read, target)
    if saving in ("semicolons", "decimal commas", "padding", "case", "title", "question marks"):
        with pytest.raises(ValueError, match=r"separator|title|'number'|'level'"):
            model.predict(read)
