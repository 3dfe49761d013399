"""Tables in the many forms in which users hold them."""

from decimal import Decimal

import hornbeam as hb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import ESTIMATORS, mixed_table, outputs, small, target_for

X, SCORE = mixed_table()
RNG = np.random.default_rng(0)


def forest(**settings):
    return small(hb.RandomForestRegressor, **settings)


def assert_same_model(first, second, **settings):
    """Fitting on either table, and predicting on either, gives the same."""
    expected = forest(**settings).fit(first, SCORE).predict(first)
    assert expected.std() > 0
    for fitted_on, predicted_on in (first, second), (second, first), (second, second):
        model = forest(**settings).fit(fitted_on, SCORE)
        np.testing.assert_array_equal(model.predict(predicted_on), expected)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_columns_are_matched_by_name_and_levels_by_value(estimator):
    model = small(estimator)
    expected = outputs(model.fit(X, target_for(model, SCORE)), X)
    colours = pd.Categorical(X["colour"], ["red", "grey", "pink", "green", "blue"])
    np.testing.assert_array_equal(
        outputs(model, X.assign(colour=colours, extra=0).iloc[:, ::-1]), expected
    )
    for row in range(12):
        alone = pd.DataFrame([{k: None if pd.isna(v) else v for k, v in X.iloc[row].items()}])
        np.testing.assert_array_equal(outputs(model, alone), expected[[row]])
    assert len(model.predict(X.iloc[:0])) == 0
    with pytest.raises(ValueError, match=r"lacks columns.*'gappy'"):
        model.predict(X.drop(columns="gappy"))


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.convert_dtypes(),
        lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
        lambda X: X.astype(object).where(X.notna(), None),
        lambda X: X.astype(object).where(X.notna(), pd.NA),
        lambda X: X.astype({"colour": "category", "town": "category", "count": "int8"}),
        lambda X: X.astype({"colour": pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))}),
        lambda X: X.assign(count=X["count"].map(Decimal)),
        lambda X: X.assign(count=pd.arrays.SparseArray(X["count"])),
        pa.Table.from_pandas,
    ],
)
def test_the_types_of_columns_do_not_matter(convert):
    assert_same_model(X, convert(X))


@pytest.mark.parametrize("dtype", ["boolean", "bool[pyarrow]", object])
def test_booleans_with_gaps(dtype):
    flags = pd.DataFrame({"flag": [True, False, None] * 100}, dtype=dtype)
    assert_same_model(pd.DataFrame({"flag": [1, 0, np.nan] * 100}), flags)


DAYS = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(X["count"], "D")).where(
    X["gappy"].notna()
)
MOMENTS = DAYS + pd.to_timedelta(RNG.integers(0, 10**6, 300), "ms")
SPANS = MOMENTS - MOMENTS.min()


@pytest.mark.parametrize(
    ("plain", "other"),
    [
        (MOMENTS.astype("M8[ns]"), MOMENTS.astype("M8[ms]")),
        (MOMENTS, MOMENTS.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
        (MOMENTS, MOMENTS.astype("timestamp[us][pyarrow]")),
        (MOMENTS, MOMENTS.astype(object)),
        (DAYS, DAYS.dt.date),
        (DAYS, DAYS.astype("date32[pyarrow]")),
        (DAYS, DAYS.dt.to_period("D")),
        (SPANS.astype("m8[ns]"), SPANS.astype("m8[ms]")),
        (SPANS, SPANS.astype("duration[us][pyarrow]")),
        (MOMENTS - DAYS, MOMENTS.dt.time),
    ],
)
def test_dates_and_durations_in_any_form(plain, other):
    assert_same_model(plain.to_frame("when"), other.to_frame("when"))


def test_integer_levels_match_their_floats():
    levels = pd.DataFrame({"grade": [1, 2, 3] * 100})
    assert_same_model(levels, levels.astype(float), categorical_features=["grade"])
    model = hb.DecisionTreeRegressor(categorical_features=[0]).fit(levels, [5, 9, 5] * 100)
    with pytest.warns(hb.NewLevelWarning, match="missing values in 'grade'"):
        assert list(model.predict(pd.DataFrame({"grade": [1.0, 2.0, np.nan]}))) == [5, 9, 5]


def test_renaming_levels_changes_nothing():
    renamed = X.assign(town=X["town"].str[::-1], colour=X["colour"].str[::-1])
    np.testing.assert_array_equal(
        forest().fit(renamed, SCORE > 1).predict(renamed), forest().fit(X, SCORE > 1).predict(X)
    )


def test_an_ordered_category_is_split_in_its_order():
    sizes = pd.CategoricalDtype(["small", "medium", "large", "huge"], ordered=True)
    table = pd.DataFrame({"size": ["small", "medium", "large"] * 5}, dtype=sizes)
    tree = hb.DecisionTreeRegressor(max_depth=1).fit(table, [0, 9, 1] * 5)
    assert 'size <= "small"' in tree.to_text()
    assert list(tree.predict(pd.DataFrame({"size": ["small", "huge"]}))) == [0, 5]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("levels", ["ab", "ba"])
def test_what_a_node_never_saw_follows_the_heavier_child(sign, levels):
    y = [0] * 7 + [1] * 3
    numbers = hb.DecisionTreeClassifier().fit(sign * np.arange(10)[:, None], y)
    with pytest.warns(hb.NewLevelWarning, match="missing values in 'x0'"):
        assert numbers.predict([[np.nan]]) == [0]
    factor = hb.DecisionTreeClassifier().fit(pd.DataFrame({"f": [levels[i] for i in y]}), y)
    for cell, message in ("new", "'f'.*'new'"), (None, "missing values in 'f'"):
        with pytest.warns(hb.NewLevelWarning, match=message) as caught:
            assert list(factor.predict(pd.DataFrame({"f": [cell]}))) == [0]
        assert caught[0].filename == __file__


def layouts(matrix, folder):
    yield np.asfortranarray(matrix)
    yield matrix[::-1, ::-1].copy()[::-1, ::-1]
    yield np.repeat(matrix, 2, axis=1)[:, ::2]
    yield from (matrix.astype(t) for t in (">f8", "f4", "f2", "i8", "i4", "i2", "u1", "u8", object))
    yield np.frombuffer(b"\0" + matrix.tobytes(), offset=1).reshape(matrix.shape)
    yield np.ma.masked_invalid(matrix)
    yield matrix.tolist()
    np.save(folder / "matrix.npy", matrix)
    yield np.load(folder / "matrix.npy", mmap_mode="r")


@pytest.mark.parametrize("factors", [None, [1]])
def test_the_layout_of_an_array_does_not_matter(tmp_path, factors):
    matrix = RNG.integers(0, 9, (300, 4)).astype(float)
    for layout in layouts(matrix, tmp_path):
        assert_same_model(matrix, layout, categorical_features=factors)
        np.testing.assert_array_equal(layout, matrix)


def test_masked_cells_are_missing():
    matrix = RNG.integers(0, 9, (300, 2))
    assert_same_model(np.where(matrix == 4, np.nan, matrix), np.ma.masked_equal(matrix, 4))


def test_lists_may_mix_numbers_and_text():
    rows = [[1.5, "a"], [2.5, "b"], [3.5, "a"], [3.5, "b"]]
    assert list(hb.DecisionTreeRegressor().fit(rows, [1, 2, 3, 4]).predict(rows)) == [1, 2, 3, 4]


def test_roles_and_features_by_name():
    weights = RNG.uniform(1, 2, 300)
    table = X.assign(y=SCORE, w=weights, notes=[[]] * 300)
    model = forest(features=["colour", "size"]).fit(table, "y", sample_weight="w")
    used = X[["size", "colour"]]
    np.testing.assert_array_equal(
        model.predict(used), forest().fit(used, SCORE, weights).predict(X)
    )
    assert model.score(table, "y") == model.score(X, SCORE)


@pytest.mark.parametrize(
    ("table", "y", "message"),
    [
        (X, pd.Series(SCORE)[::-1], "same index in a different order"),
        (X.set_axis(list("abcda"), axis=1), SCORE, "duplicate column names: 'a'"),
        (X, "price", "'price' is not among X's columns"),
        (X.to_numpy(), "size", "not a DataFrame"),
        (X, SCORE[1:], "300 rows"),
        (X, np.c_[SCORE, SCORE], r"shape is \(300, 2\)"),
        (X["size"], SCORE, "Reshape your data"),
        (X.iloc[:0], SCORE[:0], "0 sample"),
        (X.assign(notes=[[]] * 300), SCORE, "'notes' holds lists"),
        (X.assign(z=1j), SCORE, "Complex.*'z'"),
        ([[1, 2], [3]], [1, 2], "differ in length"),
    ],
)
def test_unusable_tables_are_refused(table, y, message):
    with pytest.raises((ValueError, TypeError), match=message):
        forest().fit(table, y)
