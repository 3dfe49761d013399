"""What a column of text is taken for, at the fit and at prediction."""

import datetime as dt
import io
import pickle

import hornbeam as hb
import numpy as np
import pandas as pd
import pytest
from helpers import ESTIMATORS, outputs, small, target_for

RNG = np.random.default_rng(0)
N = 300
MEASURED = RNG.normal(20, 5, N).round(2)
COUNTED = RNG.integers(1000, 99_000, N)
DAYS = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(0, 900, N), "D"))
MOMENTS = DAYS + pd.to_timedelta(RNG.integers(0, 1440, N), "min")
Y = RNG.normal(size=N)
ROWS = np.arange(N)


def table(values):
    return pd.DataFrame({"odd": values, "other": ROWS % 7})


def through_csv(values):
    return pd.read_csv(io.StringIO(table(values).to_csv(index=False)))


def with_some(values, cell, every=10):
    """`cell` is a text, or a function of the value that it replaces."""
    change = cell if callable(cell) else lambda _: cell
    return [change(value) if row % every == 0 else value for row, value in enumerate(values)]


def forest(**settings):
    return small(hb.RandomForestRegressor, **settings)


def assert_alike(clean, messy):
    expected = forest().fit(clean, Y).predict(clean)
    for fitted_on, predicted_on in (clean, messy), (messy, clean), (messy, messy):
        np.testing.assert_array_equal(forest().fit(fitted_on, Y).predict(predicted_on), expected)


@pytest.mark.parametrize(
    "mark", [" ", "?", " ? ", "-", "--", "\u2013", ".", "N/a", "n.a.", " NA", "#DIV/0!", "missing"]
)
@pytest.mark.parametrize("values", [MEASURED, COUNTED, ROWS % 2, ROWS % 3 > 0, DAYS.dt.date])
@pytest.mark.parametrize("every", [2, 1000])
def test_a_mark_among_numbers_or_dates_is_a_gap(values, mark, every):
    clean = table(with_some(values, None, every))
    assert_alike(clean, through_csv(with_some(values, mark, every)))
    assert_alike(clean, table(with_some(values, mark, every)))


@pytest.mark.parametrize(
    ("clean", "spelling"),
    [
        (DAYS, "%Y-%m-%d"),
        (DAYS, " %Y/%m/%d "),
        (DAYS, "%d %B %Y"),
        (DAYS, "%a, %b %d, %Y"),
        (DAYS, "%d%b%Y"),
        (DAYS.dt.to_period("M").dt.start_time, "%Y-%m"),
        (DAYS.dt.to_period("M").dt.start_time, "%b-%Y"),
        (MOMENTS, "%Y-%m-%d %H:%M"),
        (MOMENTS, "%Y-%m-%dT%H:%M:%S.%fZ"),
        (MOMENTS, "%Y-%m-%d %I:%M %p"),
        (MOMENTS.dt.tz_localize("UTC").dt.tz_convert("Europe/Paris"), "%Y-%m-%d %H:%M:%S%z"),
    ],
)
def test_dates_with_one_reading(clean, spelling):
    assert_alike(table(clean), through_csv(clean.dt.strftime(spelling)))


@pytest.mark.parametrize("spelling", ["%H:%M", "%H:%M:%S", "%I:%M %p"])
def test_a_time_of_day_is_a_duration(spelling):
    assert_alike(table(MOMENTS.dt.time), through_csv(MOMENTS.dt.strftime(spelling)))


def test_durations_as_pandas_writes_them():
    spans = MOMENTS - MOMENTS.mean().round("s")
    assert_alike(table(spans), through_csv(spans))


@pytest.mark.parametrize(
    "values",
    [
        with_some(COUNTED, "PC {}".format, 4),
        with_some(COUNTED, "a/5 {}".format, 4),
        with_some([f"{n % 95 + 1:02}" for n in ROWS], "2A", 50),
        ["11", "12", "2A"],
        ["0", "1", "2", "3+"],
        ["2", "3", "4", "5more"],
        ["2", "4", "more"],
        ["jan", "feb", "may"],
        ["0-17", "18-64", "65+"],
        ["<18", "18-64", ">64"],
        ["<=50K", ">50K"],
        [" 36 months", " 60 months"],
        ["< 1 year", "1 year", "2 years", "10+ years"],
        ["1st", "2nd", "3rd"],
        ["7AM", "10AM", "2PM"],
        ["1Story", "1.5Fin", "2.5Unf", "SLvl"],
        [f"{n % 30}{'ABCDEF'[n % 6]}" for n in ROWS],
        [f"town {n}" for n in COUNTED],
        [f"{n} Baker Street" for n in COUNTED],
        ["+", "-", "?"],
        ["yes", "-", "?"],
        ["none", "unknown", "NA", ""],
    ],
)
def test_codes_bands_and_words_are_levels(values):
    levels = table(np.resize(np.array(values, dtype=object), N))
    model = forest().fit(levels, Y)
    expected = forest(categorical_features=["odd"]).fit(levels, Y)
    pd.testing.assert_frame_equal(model.to_frame(), expected.to_frame())


def european(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


@pytest.mark.parametrize(
    ("values", "clean"),
    [
        (list(map(european, MEASURED)), MEASURED),
        (list(map(european, COUNTED / 4)), COUNTED / 4),
        ([f"{n:,}" for n in COUNTED], COUNTED),
        ([f"{n:,}".replace(",", "\xa0") for n in COUNTED], COUNTED),
        (with_some(COUNTED, "{}-".format), with_some(COUNTED, np.negative)),
        ([f"{n} %" for n in MEASURED], MEASURED),
        (with_some([f"${n:,}" for n in COUNTED], "({})".format), with_some(COUNTED, np.negative)),
        *((with_some(MEASURED, "{} kg".format, every), MEASURED) for every in (1, 4, 1000)),
        *((with_some(COUNTED, "{}g".format, every), COUNTED) for every in (1, 4)),
        *((with_some(MEASURED, "<{}".format, every), MEASURED) for every in (1, 4, 1000)),
        (with_some(COUNTED, "about {}".format, 4), COUNTED),
        ([f"USD {n}" for n in MEASURED], MEASURED),
        (["12 kg", "7 kg", "1 kg"] * 100, [12, 7, 1] * 100),
        (with_some(COUNTED, "refused", 3), with_some(COUNTED, None, 3)),
        (with_some(ROWS % 2, "odd", 1000), with_some(ROWS % 2, None, 1000)),
        (COUNTED.astype(str), COUNTED),
        (with_some([f"{n:06}" for n in COUNTED], "?"), with_some(COUNTED, None)),
        *((DAYS.dt.strftime(f), DAYS) for f in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y")),
        (MOMENTS.dt.strftime("%m/%d/%Y %I:%M %p"), MOMENTS),
        (with_some(DAYS.dt.date, "soon"), with_some(DAYS, None)),
        ([f"{n % 60}:{n % 59:02}" for n in ROWS], pd.to_timedelta(ROWS % 60 * 60 + ROWS % 59, "s")),
    ],
)
def test_two_readings_are_refused_with_the_line_that_settles_them(values, clean):
    X = table(values)
    with pytest.raises(ValueError, match=r"'odd' holds mostly.*categorical_features") as caught:
        forest().fit(X, Y)
    forest(categorical_features=["odd"]).fit(X, Y)
    exec(str(caught.value).splitlines()[-1].strip(), {"X": X, "pd": pd})
    assert_alike(table(clean), X)


def test_one_error_names_every_doubtful_column():
    clean = pd.DataFrame({"price": MEASURED, "day": DAYS, "gene": ["AA", "Aa", "aa"] * 100})
    X = clean.assign(price=list(map(european, MEASURED)), day=DAYS.dt.strftime("%d/%m/%Y"))
    with pytest.raises(ValueError, match=r"(?s)3 columns.*'price'.*'day'.*'gene'"):
        forest().fit(X, Y)
    with pytest.raises(ValueError, match=r"(?s)2 columns.*'price' held numbers.*'day' held dates"):
        forest(categorical_features=["gene"]).fit(clean, Y).predict(X)


@pytest.mark.parametrize("cell", ["1,5", "12 kg", dt.datetime(2020, 1, 1)])
def test_a_column_that_changed_since_the_fit_is_refused(cell):
    with pytest.raises(ValueError, match="'odd' held numbers"):
        forest().fit(table(MEASURED), Y).predict(table(with_some(MEASURED, cell)))


@pytest.mark.parametrize("change", ["{} ".format, "\xa0{}".format, str.upper, str.lower])
@pytest.mark.parametrize(
    "levels", [["Male", "Female"], ["M", "F"], ["No", "Yes"], ["McDonald", "Up", "Café"]]
)
def test_spellings_of_one_level_are_merged(levels, change):
    clean = np.resize(levels, N).tolist()
    messy = table(with_some(clean, change, 7))
    assert_alike(table(clean), messy)
    pd.testing.assert_frame_equal(
        forest().fit(messy, Y).to_frame(), forest().fit(table(clean), Y).to_frame()
    )


@pytest.mark.parametrize(
    "levels",
    [
        ["AA", "Aa", "aa"],
        ["AABB", "AaBb", "unknown"],
        ["AAA", "Aaa", "Junk"],
        ["Mb", "MB", "GB"],
        ["aB3xQ", "Ab3Xq", "zzK2p"],
    ],
)
def test_case_that_may_carry_the_meaning_is_refused_unless_declared(levels):
    X, y = table(levels * 100)[["odd"]], [1, 2, 3] * 100
    with pytest.raises(ValueError, match=r"'odd'.*spaces or case.*categorical_features"):
        forest().fit(X, y)
    with pytest.raises(ValueError, match="which the model knows as"):
        forest().fit(X.replace(levels[1], levels[0]).replace("aa", "AA"), y).predict(X)
    assert list(hb.DecisionTreeRegressor().fit(X.astype("category"), y).predict(X)) == y


@pytest.mark.parametrize("mark", ["?", " ", "-", "#DIV/0!", " NA"])
def test_a_factors_only_mark_is_its_gap(mark):
    levels = ["red", "green", "blue"] * 100
    assert_alike(table(with_some(levels, None)), through_csv(with_some(levels, mark)))


@pytest.mark.parametrize("declared", [None, ["odd"]])
@pytest.mark.parametrize("codes", [["11", "12", "2A"], ["01", "02", "2A"], [11, "12", "2A"]])
def test_a_code_is_the_same_level_as_text_and_as_a_number(codes, declared):
    X = table(codes * 100)[["odd"]]
    model = hb.DecisionTreeRegressor(categorical_features=declared).fit(X, [1, 2, 3] * 100)
    later = pd.DataFrame({"odd": [int(code) for code in codes[:2]]})
    for form in later, later.astype(float):
        assert list(model.predict(form)) == [1, 2]
    model = hb.DecisionTreeRegressor(categorical_features=["odd"]).fit(later, [1, 2])
    assert list(model.predict(X[:2])) == [1, 2]


def test_a_number_that_two_levels_spell_is_refused():
    model = hb.DecisionTreeRegressor(categorical_features=["odd"])
    model.fit(pd.DataFrame({"odd": ["01", "1"]}), [1, 2])
    with pytest.raises(ValueError, match="level 1, which the model knows as '01', '1'"):
        model.predict(pd.DataFrame({"odd": [1]}))


@pytest.mark.parametrize("dtype", ["str", object, float])
def test_the_values_of_a_column_that_was_empty_are_new_levels(dtype):
    model = forest().fit(table(pd.Series([None] * N, dtype=dtype)), Y)
    with pytest.warns(hb.NewLevelWarning, match="'odd'.*'red'"):
        found = model.predict(table(["red"] * N))
    np.testing.assert_array_equal(found, model.predict(table(MEASURED)))


@pytest.mark.parametrize(
    ("messy", "clean"),
    [
        (with_some(COUNTED, "?", 1000), with_some(COUNTED, None, 1000)),
        (with_some(["11", "12"] * 150, "2A", 1000), with_some(["a", "b"] * 150, "c", 1000)),
        (with_some([None] * N, "red", 1000), with_some([None] * N, 1, 1000)),
    ],
)
def test_folds_read_a_column_as_the_whole_table_does(messy, clean):
    first, second = (
        hb.tune(forest(), {"max_depth": [1, 3]}, through_csv(values), Y, cv=3).results
        for values in (messy, clean)
    )
    pd.testing.assert_frame_equal(first, second)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_what_the_fit_decided_is_listed_and_saved(estimator, tmp_path):
    X = pd.DataFrame(
        {
            "Unnamed: 0": ROWS,
            "weight": with_some(MEASURED.astype(str), "?"),
            "day": DAYS.dt.strftime("%Y-%m-%d"),
            "sex": with_some(["Male", "Female"] * 150, "Male "),
        }
    )
    model = small(estimator)
    model.fit(X, target_for(model, MEASURED + ROWS % 2)).save(tmp_path / "model", compact=True)
    for copy in model, hb.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(outputs(copy, X), outputs(model, X))
        facts = copy.summary().facts
        assert facts["Text read as numbers"] == "weight"
        assert facts["Text read as dates"] == "day"
        assert facts["Read as missing"] == "'?' in weight"
        assert facts["Merged spellings"] == "'Male ' into 'Male' in sex"
        assert facts["Unnamed columns left out"] == "Unnamed: 0"


def test_full_width_digits_are_numbers():
    wide = str.maketrans({character: ord(character) + 0xFEE0 for character in "-.0123456789"})
    assert_alike(table(MEASURED), table(with_some(MEASURED, lambda n: str(n).translate(wide))))


def test_a_dash_is_a_missing_label_among_numbers_and_a_class_beside_a_plus():
    with pytest.raises(ValueError, match="y is missing"):
        hb.DecisionTreeClassifier().fit(table(MEASURED), with_some(ROWS % 2, "-", 1000))
    model = hb.DecisionTreeClassifier().fit(table(MEASURED), np.where(ROWS % 2, "+", "-"))
    assert model.classes_.tolist() == ["+", "-"]
