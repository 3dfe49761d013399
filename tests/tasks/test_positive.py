"""The positive class, the order of classes, and decisions that change after the fit."""

import pickle

import hornbeam as hb
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers import CLASSIFIERS, events, small
from sklearn import metrics

MATRIX, IS_BAD = events(600, -1)
X = pd.DataFrame(MATRIX).add_prefix("x")
LABELS = np.where(IS_BAD, "bad", "good")
RANKED = pd.Series(pd.Categorical(LABELS, ["good", "bad"], ordered=True))
ASKS = "Say which: positive='bad' or positive='good'"
Booster = hb.GradientBoostingClassifier


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_a_report_names_its_positive_class():
    proba = small(Booster).fit(X, LABELS).predict_proba(X)
    predicted = np.where(proba[:, 0] > 0.5, "bad", "good")
    for positive, column in ("bad", 0), ("good", 1), (None, 1):
        report = hb.metrics.report(LABELS, predicted, proba, positive=positive)
        label = positive or "good"
        assert f"positive class: {label}" in str(report)
        assert report["sensitivity"] == metrics.recall_score(LABELS, predicted, pos_label=label)
        assert report["precision"] == metrics.precision_score(LABELS, predicted, pos_label=label)
        assert report["log_loss"] == pytest.approx(metrics.log_loss(LABELS, proba))
        alone = hb.metrics.report(LABELS, predicted, proba[:, column], positive=positive)
        pd.testing.assert_series_equal(alone, report)
        assert f"class: {label}" in str(hb.metrics.cost_by_cutoff(LABELS, proba, positive=positive))


def test_a_monotone_constraint_binds_the_positive_class():
    with pytest.raises(ValueError, match=ASKS):
        small(Booster, monotonic_cst={"x0": 1}).fit(X, LABELS)
    model = small(Booster, monotonic_cst={"x0": 1}, positive="bad").fit(X, LABELS)
    assert model.partial_dependence(X, "x0")["proba_bad"].is_monotonic_increasing
    assert model.importance().index[0] == "x0"
    assert np.corrcoef(model.decision_function(X), X["x0"])[0, 1] < 0
    assert list(model.classes_) == ["bad", "good"]


@pytest.mark.parametrize("estimator", CLASSIFIERS)
def test_shap_values_serve_either_class(estimator):
    model = small(estimator, positive="bad").fit(X, LABELS)
    values = model.shap_values(X)
    bad, good = values.to_frame(), values.to_frame("good")
    assert (values.positive, bad.columns.name, good.columns.name) == (
        "bad",
        "class bad",
        "class good",
    )
    assert bad["x0"].corr(X["x0"]) > 0.4
    np.testing.assert_allclose(bad, -good, atol=1e-12)
    if values.classes is None:
        total = values.values.sum(axis=1) + values.base_values
        np.testing.assert_allclose(total, -model.decision_function(X), atol=1e-12)
    assert model.summary().facts["Positive class"] == "bad"


@pytest.mark.parametrize("estimator", [*CLASSIFIERS, hb.LogisticBaseline])
def test_decisions_follow_their_settings_at_once(estimator):
    model = estimator() if estimator is hb.LogisticBaseline else small(estimator, max_depth=3)
    risk = model.fit(X, LABELS).predict_proba(X)[:, 0]
    plain = model.predict(X)
    for settings, is_flagged in [
        ({"cutoff": {"bad": 0.2}}, risk >= 0.2),
        ({"cutoff": 0.2, "positive": "bad"}, risk >= 0.2),
        ({"cutoff": None, "costs": {("bad", "good"): 9}}, 9 * risk >= 1 - risk),
        ({"costs": None}, plain == "bad"),
    ]:
        model.set_params(**settings)
        for copy in model, pickle.loads(pickle.dumps(model)):
            np.testing.assert_array_equal(copy.predict(X) == "bad", is_flagged)


def test_oob_results_and_files_follow_a_new_cutoff(tmp_path):
    forest = small(hb.RandomForestClassifier, n_estimators=40).fit(X, LABELS)
    forest.set_params(cutoff={"bad": 0.1}).save(tmp_path / "model")
    loaded = hb.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.oob_.predict() == "bad", forest.oob_.proba[:, 0] >= 0.1)
    with pytest.raises(ValueError, match="recorded under the fit's costs or cutoff"):
        _ = loaded.oob_.curve


def test_votes_that_were_fitted_under_costs_cannot_take_others():
    bag = small(hb.BaggingClassifier, voting="hard", costs={("bad", "good"): 3}).fit(X, LABELS)
    with pytest.raises(ValueError, match="fitted under other costs"):
        bag.set_params(costs={("bad", "good"): 9}).predict(X)


@pytest.mark.parametrize("estimator", CLASSIFIERS)
def test_other_settings_do_not_alter_a_summary(estimator):
    model = small(estimator).fit(X, LABELS)
    before = model.summary()
    changes = {"max_depth": 2, "n_estimators": 3, "loss": "softmax", "voting": "hard", "cp": 0.5}
    model.set_params(
        class_weight="balanced", **{n: changes[n] for n in changes.keys() & vars(model)}
    )
    assert model.summary() == before


def test_metrics_of_one_class_are_of_the_positive_one():
    forest = small(hb.RandomForestClassifier, n_estimators=40, positive="bad").fit(X, LABELS)
    oob = forest.oob_
    assert oob.score("recall") == metrics.recall_score(LABELS, oob.predict(), pos_label="bad")
    expected = metrics.average_precision_score(IS_BAD, oob.proba[:, 0])
    assert oob.score("average_precision") == pytest.approx(expected)
    models = {"forest": forest, "linear": hb.logistic_baseline()}
    recalls = hb.compare(models, X, LABELS, test=(X, LABELS), scoring="recall")["recall"]
    linear = hb.logistic_baseline().fit(X, LABELS).predict(X)
    assert recalls["linear"] == metrics.recall_score(LABELS, linear, pos_label="bad")
    assert hb.prediction_spread(models, X, LABELS, X[:2], repeats=2).label == "bad"


def test_plots_name_the_positive_class():
    model = small(Booster, positive="bad").fit(X, LABELS)
    assert "bad" in hb.plot.roc(model, X, LABELS).get_ylabel()
    assert "bad" in hb.plot.cost_curve(model, X, LABELS).get_xlabel()
    assert "bad" in hb.plot.shap(model, X).get_xlabel()
    assert "bad" in hb.plot.partial_dependence(model, X, "x0").get_ylabel()


def test_an_ordered_target_that_disagrees_with_the_sorted_order_asks_for_positive():
    model = small(Booster).fit(X, RANKED)
    assert ASKS in model.summary()
    assert model.importance("shap", X).index[0] == "x0"
    for depends_on_it in [
        lambda: model.shap_values(X),
        lambda: model.predict(X, cutoff=0.3),
        lambda: hb.metrics.report(RANKED, model.predict(X)),
        lambda: hb.plot.roc(model, X, RANKED),
        lambda: hb.plot.partial_dependence(model, X, "x0"),
        lambda: hb.compare({"booster": model}, X, RANKED, cv=2, scoring="f1"),
        lambda: small(hb.RandomForestClassifier).fit(X, RANKED).shap_values(X).to_frame(),
    ]:
        with pytest.raises(ValueError, match="Say which"):
            depends_on_it()
    assert "bad" in hb.plot.shap(model, X, positive="bad").get_xlabel()
    assert "bad" in hb.plot.partial_dependence(model, X, "x0", positive="bad").get_ylabel()
    assert model.set_params(positive="bad").shap_values(X).positive == "bad"


def test_tables_follow_a_categorical_targets_order(tmp_path):
    order = ["low", "mid", "high"]
    y = pd.cut(X["x0"] + X["x1"], [-9, -1, 1, 9], labels=order)
    small(hb.RandomForestClassifier, n_estimators=30).fit(X, y).save(tmp_path / "model")
    forest = hb.load(tmp_path / "model")
    assert list(forest.classes_) == sorted(order)
    for table in forest.oob_.confusion(), hb.metrics.confusion_table(y, forest.oob_.predict()):
        assert list(table.index) == list(table.columns) == order
        np.testing.assert_array_equal(
            table, metrics.confusion_matrix(y, forest.oob_.predict(), labels=order)
        )
    assert list(forest.oob_.curve)[1:] == order
    dependence = forest.partial_dependence(X, "x0")
    assert list(dependence)[1:] == [f"proba_{label}" for label in order]
    assert dependence["proba_low"].iloc[0] > dependence["proba_high"].iloc[0]
    assert "shares of low, mid, high" in forest.estimators_[0].to_text()


@pytest.mark.parametrize("spoil", ["{}.".format, " {}".format, str.upper, lambda label: label[0]])
def test_labels_in_other_terms_are_refused(spoil):
    spoilt = [spoil(label) for label in LABELS.tolist()]
    for model in small(hb.RandomForestClassifier), hb.logistic_baseline():
        with pytest.raises(ValueError, match="but the classes are 'bad', 'good'"):
            model.fit(X, LABELS).score(X, spoilt)
    for measure in hb.metrics.report, hb.metrics.confusion_table:
        with pytest.raises(ValueError, match="predicted labels are"):
            measure(spoilt, LABELS)
    with pytest.raises(ValueError, match="predicted labels are"):
        hb.metrics.total_cost(spoilt, LABELS, {("bad", "good"): 5})


def test_a_class_that_the_training_rows_lacked_still_scores():
    tree, y = hb.DecisionTreeClassifier().fit(X, LABELS), np.append(LABELS[:-1], "rare")
    assert tree.score(X, y) == hb.metrics.report(y, tree.predict(X))["accuracy"] == 599 / 600
    assert tree.score(X[:1], ["rare"]) == 0
