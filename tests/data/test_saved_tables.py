"""Whole tables as people and spreadsheets save them, read by plain `read_csv`."""

import io

import hornbeam as hb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import SHARED
from helpers import ESTIMATORS, mixed_table, outputs, small, target_for
from scipy import sparse

X, SCORE = mixed_table()


def csv(frame, **options):
    return frame.to_csv(**{"index": False} | options)


def every_third(frame, column, change):
    values = frame[column].copy()
    values[2::3] = values[2::3].map(change, na_action="ignore")
    return csv(frame.assign(**{column: values}))


def empty_row(frame, cell=""):
    return ",".join([cell] * frame.shape[1]) + "\n"


def with_days(spelling):
    return lambda f: csv(f.assign(day=f["day"].dt.strftime(spelling)))


SAME = {
    "Windows": lambda f: "\ufeff" + csv(f, lineterminator="\r\n"),
    "quoted": lambda f: csv(f, quoting=1),
    "row numbers": lambda f: f.to_csv(),
    "blank lines": lambda f: csv(f).replace("\n", "\n\n"),
    "trailing separators": lambda f: csv(f).replace("\n", ",,\n"),
    "an empty first column": lambda f: "".join(f",{line}" for line in csv(f).splitlines(True)),
    "empty rows": lambda f: csv(f).replace("\n", "\n" + empty_row(f), 5) + empty_row(f),
    "rows of spaces": lambda f: csv(f) + empty_row(f, " "),
    "padded levels": lambda f: every_third(f, "level", " {} ".format),
    "levels in capitals": lambda f: every_third(f, "level", str.upper),
    "padded labels": lambda f: every_third(f, "target", "{} ".format),
    "headers in capitals": lambda f: csv(f.rename(columns=str.upper)),
    "padded headers": lambda f: csv(f.rename(columns="{} ".format)),
    "month names": with_days("%d %b %Y"),
    "midnight": with_days("%Y-%m-%d 00:00:00"),
    **{f"gaps as {mark!r}": lambda f, m=mark: csv(f, na_rep=m) for mark in ("?", " ", "-", "n/a")},
}
REFUSED = {
    "semicolons": (lambda f: csv(f, sep=";"), "sep=';'"),
    "tabs": (lambda f: csv(f, sep="\t"), r"sep='\\t'"),
    "decimal commas": (lambda f: csv(f, decimal=","), "'number'.*numbers"),
    "thousands": (lambda f: csv(f, float_format="{:,.2f}".format), "'number'.*numbers"),
    "title": (lambda f: "My table" + empty_row(f) + csv(f), "skiprows="),
    "a second header": (lambda f: csv(f) + csv(f), "'number'.*numbers"),
    "day first": (with_days("%d/%m/%Y"), "'day'.*dates"),
    "short years": (with_days("%d-%b-%y"), "'day'.*dates"),
}


@pytest.fixture(params=["heart", "titanic"])
def clean(request, shared):
    if request.param == "heart":
        frame = pd.read_csv(SHARED / "data/heart.csv")
        names = {"Cholesterol": "number", "RestingECG": "level", "HeartDisease": "target"}
    else:
        frame = shared.raw("titanic").drop(columns=["name", "home.dest"], errors="ignore")
        frame = frame.rename(columns=str.lower)
        names = {"fare": "number", "sex": "level", "survived": "target"}
    frame = pd.read_csv(io.StringIO(csv(frame.rename(columns=names))))
    return frame.assign(
        number=frame["number"].mask(frame.index % 9 == 0).round() * 10.25,
        day=pd.date_range("2020", periods=len(frame)),
        target=np.where(frame["target"] == frame["target"].max(), "yes", "no"),
    )


@pytest.mark.parametrize("saving", SAME)
def test_a_saved_table_gives_the_clean_result(clean, saving):
    read = pd.read_csv(io.BytesIO(SAME[saving](clean).encode()))
    expected, found = (small(hb.RandomForestClassifier).fit(f, "target") for f in (clean, read))
    np.testing.assert_array_equal(found.predict_proba(clean), expected.predict_proba(clean))
    assert found.score(read, "target") == expected.score(clean, "target")
    assert found.oob_score_ == expected.oob_score_
    if saving != "padded labels":
        assert expected.score(read, "target") == expected.score(clean, "target")


@pytest.mark.filterwarnings("ignore::hornbeam.NewLevelWarning")
@pytest.mark.parametrize("saving", REFUSED)
def test_a_table_with_two_readings_names_the_cause(clean, saving):
    save, message = REFUSED[saving]
    read, model = pd.read_csv(io.StringIO(save(clean))), small(hb.RandomForestClassifier)
    with pytest.raises(ValueError, match=message):
        model.fit(read, "target")
    with pytest.raises(ValueError, match=message):
        model.fit(clean, "target").predict(read)


@pytest.mark.parametrize("y", ["ozone", [1, 2]])
def test_a_header_with_stray_commas_still_shows_its_separator(y):
    read = pd.read_csv(io.StringIO("day;ozone;heat;;,,\n1;41;67;;,,\n2;36;72;;,,\n"))
    with pytest.raises(ValueError, match="sep=';'"):
        hb.DecisionTreeRegressor().fit(read, y)


def test_a_name_that_two_headers_could_be_is_refused():
    with pytest.raises(ValueError, match="'Target ', 'TARGET' could be meant"):
        hb.DecisionTreeRegressor().fit(X.assign(**{"Target ": 1, "TARGET": 2}), "target")
    model = hb.DecisionTreeRegressor().fit(X.assign(Size=1), SCORE)
    with pytest.raises(ValueError, match=r"lacks columns.*'Size'"):
        model.predict(X)


def with_empty_rows(frame):
    return frame.set_axis(range(0, 2 * len(frame), 2)).reindex(range(2 * len(frame)))


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_empty_rows_are_skipped(estimator):
    frame = X.assign(y=target_for(estimator(), SCORE), w=1 + X["count"] % 2)
    padded, expected = with_empty_rows(frame), small(estimator).fit(frame, "y", "w")
    for model in (
        small(estimator).fit(padded, "y", "w"),
        small(estimator).fit(padded[list(X)], padded["y"], padded["w"]),
    ):
        np.testing.assert_array_equal(model.predict(X), expected.predict(X), strict=True)
        assert model.summary().facts["Empty rows"] == "300, skipped"
        assert model.score(padded, "y") == expected.score(frame, "y")


def test_empty_rows_are_in_no_fold_and_have_no_oob_result():
    frame, model = X.assign(y=SCORE), small(hb.RandomForestRegressor, n_estimators=40)
    padded, rows = with_empty_rows(frame), np.arange(600)
    assert list(np.isnan(model.fit(padded, "y").oob_prediction_)) == list(rows % 2 == 1)
    for cv, of_padded in (3, 3), ([(rows[:200], rows[200:300])], [(rows[:400], rows[400:])]):
        pd.testing.assert_frame_equal(
            hb.compare({"forest": model}, padded, "y", cv=of_padded),
            hb.compare({"forest": model}, frame, "y", cv=cv),
        )


@pytest.mark.parametrize("mark", [None, "?", " "])
@pytest.mark.parametrize("estimator", [hb.DecisionTreeClassifier, hb.DecisionTreeRegressor])
def test_a_row_that_lacks_only_its_target_is_refused(estimator, mark):
    with pytest.raises(ValueError, match=r"y is missing.*1 row, first at position 299"):
        estimator().fit(X, ["0", "1"] * 149 + ["1", mark])


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("kind", ["names", "integers", "polars"])
def test_a_series_that_is_a_column_acts_as_its_name(estimator, kind):
    frame = X.assign(y=target_for(estimator(), SCORE))
    expected = outputs(small(estimator).fit(frame, "y"), X)
    frame = frame.set_axis(range(6), axis=1) if kind == "integers" else frame
    frame = pl.from_pandas(frame) if kind == "polars" else frame
    model = small(estimator).fit(frame, frame[frame.columns[-1]])
    assert model.n_features_in_ == 5
    np.testing.assert_array_equal(outputs(model, frame), expected)


LEAKY = X.assign(y=np.exp(SCORE), answer=np.where(SCORE > 1, "yes", "no"))


@pytest.mark.parametrize(
    ("table", "y"),
    [
        (LEAKY, LEAKY["y"].to_numpy()),
        (LEAKY, np.log(LEAKY["y"])),
        (LEAKY, LEAKY["answer"] == "yes"),
        (np.c_[X["size"], SCORE], SCORE),
        (sparse.csr_array(np.c_[X["size"], SCORE]), SCORE),
    ],
)
def test_a_target_that_is_a_feature_by_another_route_is_pointed_out(table, y):
    with pytest.warns(UserWarning, match="is also a feature"):
        hb.DecisionTreeRegressor().fit(table, y)


def test_a_column_stays_a_feature_beside_its_own_next_value():
    model = hb.DecisionTreeRegressor().fit(LEAKY, LEAKY["y"].shift(-1).fillna(0))
    assert "y" in model.feature_names_in_


def test_a_model_fitted_on_an_array_warns_of_a_frame():
    model = hb.DecisionTreeRegressor().fit(X[["size", "count"]].to_numpy(), SCORE)
    with pytest.warns(UserWarning, match="X has feature names, but .* was fitted without"):
        model.predict(X[["count", "size"]])
