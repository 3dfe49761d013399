"""Rules, summaries and the notebook display."""

import html
import re

import hornbeam as hb
import numpy as np
import pandas as pd
import pytest
from helpers import mixed_table, small

ODD = '<script>"it\'s" $5\n数据'


def test_a_tree_as_text():
    table = pd.DataFrame({"age": [20, 30, 40, 50, 60], "city": ["x", "x", "x", "y", "x"]})
    tree = hb.DecisionTreeClassifier().fit(table, ["no", "no", "yes", "no", "yes"])
    assert tree.to_text().splitlines() == [
        "node) rule, rows -> prediction (shares of no, yes); * marks a leaf",
        "0) root, 5 -> no (0.600 0.400)",
        "  1) age <= 35.0, 2 -> no (1.000 0.000) *",
        "  2) age > 35.0, 3 -> yes (0.333 0.667)",
        '    3) city not in {"y"}, 2 -> yes (0.000 1.000) *',
        '    4) city in {"y"}, 1 -> no (1.000 0.000) *',
    ]
    assert tree.to_text(max_depth=1).endswith("(0.333 0.667) ...")


def test_printed_thresholds_route_as_the_model_does():
    values = np.nextafter(0.1, 1) * (1 + np.arange(30) * 2.0**-52)
    tree = hb.DecisionTreeRegressor().fit(values[:, None], np.arange(30))
    printed = {float(text) for text in re.findall(r"<= ([\d.]+)", tree.to_text())}
    assert printed == set(tree.to_frame()["threshold"].dropna())


@pytest.mark.parametrize(
    ("column", "rule"),
    [
        (
            pd.to_datetime(["2020-01-01 00:00:00", "2020-01-01 00:00:01"]),
            "2020-01-01 00:00:00.500000",
        ),
        (pd.to_timedelta([1, 3], "D"), "2 days 00:00:00"),
    ],
)
def test_dates_and_durations_are_printed_as_such(column, rule):
    assert (
        f"t <= {rule}"
        in hb.DecisionTreeClassifier().fit(pd.DataFrame({"t": column}), [0, 1]).to_text()
    )


def test_names_stay_unchanged_and_only_ever_text(tmp_path):
    table = pd.DataFrame({f"column {ODD}": [f"level {ODD}", "b", "b"] * 10})
    small(hb.BaggingClassifier).fit(table, [f"class {ODD}", "b", "b"] * 10).save(tmp_path / "model")
    model = hb.load(tmp_path / "model")
    text = model.estimators_[0].to_text()
    assert all(f"{kind} {ODD}" in text for kind in ("column", "class"))
    page = model._repr_mimebundle_()["text/html"]
    assert "<script>" not in page
    assert f"column {ODD}" in html.unescape(page)


def test_summaries_state_the_error():
    X, y = mixed_table()
    forest = small(hb.RandomForestClassifier, costs={(1, 0): 5}).fit(X, y > 1)
    assert forest.summary().facts["OOB error"] == f"{1 - forest.oob_score_:.2%}"
    assert "OOB confusion table" in forest.summary()
    regressor = small(hb.RandomForestRegressor).fit(X, y)
    assert regressor.summary().facts["OOB variance explained"] == f"{regressor.oob_score_:.2%}"
    tree = hb.DecisionTreeClassifier(max_depth=2).fit(X, y > 1)
    assert tree.summary().facts["Training error"] == f"{1 - tree.score(X, y > 1):.2%}"


def test_an_unfitted_model_displays_its_settings():
    assert "max_depth=3" in hb.BaggingClassifier(max_depth=3)._repr_html_()


def test_thresholds_are_short_and_route_as_they_are_printed():
    table = pd.DataFrame({"x": [8.7, 9.1] * 20})
    tree = hb.DecisionTreeRegressor().fit(table, [0, 1] * 20)
    assert "x <= 8.9," in tree.to_text()
    assert tree.predict(pd.DataFrame({"x": [8.9, np.nextafter(8.9, 9)]})).tolist() == [0, 1]
    member = hb.BaggingRegressor(1, random_state=0).fit(table, [0, 1] * 20).estimators_[0]
    assert "x >= 8.9," in member.to_text()
    assert member.predict(pd.DataFrame({"x": [np.nextafter(8.9, 8), 8.9]})).tolist() == [0, 1]


def test_rules_mention_missing_values_only_where_they_can_arrive():
    table = pd.DataFrame({"x": [1, 1, 1, np.nan, 2, 3], "z": [0, 0, 1, 0, 0, 0]})
    text = hb.DecisionTreeRegressor().fit(table, [0, 0, 1, 0, 10, 12]).to_text()
    assert [line for line in text.splitlines() if "missing" in line] == [
        "  1) x <= 1.5 or missing, 4 -> 0.25"
    ]
