"""How weights shape bags, scores and effects."""

import hornbeam as hb
import numpy as np
import pandas as pd
import pytest
from helpers import ENSEMBLE_REGRESSORS, ESTIMATORS, events, mixed_table, small, target_for
from sklearn import metrics

X, SCORE = mixed_table(400)
WEIGHTS = np.where(X["count"] > 8, 6, 1) * np.random.default_rng(0).uniform(0.5, 1.5, 400)


def test_class_weights_raise_a_forests_recall():
    (table, y), (new, y_new) = events(2000, -2.6), events(20_000, -2.6, seed=1)
    plain, balanced = (
        hb.RandomForestClassifier(class_weight=weights, random_state=0).fit(table, y)
        for weights in (None, "balanced")
    )
    assert balanced.predict(new)[y_new].mean() > 1.7 * plain.predict(new)[y_new].mean()
    assert balanced.oob_.counts.min() >= 50
    assert balanced.oob_score_ == metrics.accuracy_score(y, balanced.oob_.predict())
    assert balanced.oob_.curve["overall"].iloc[-1] == pytest.approx(1 - balanced.oob_score_)


def test_sample_weights_move_a_regression_forest():
    rng = np.random.default_rng(0)
    table, y = rng.normal(size=(3000, 3)), rng.integers(0, 2, 3000)
    forest = hb.RandomForestRegressor(100, random_state=0).fit(
        table[:2000], y[:2000], 1 + 3 * y[:2000]
    )
    assert 0.65 < forest.predict(table[2000:]).mean() < 0.8


@pytest.mark.parametrize("sampling", [{}, {"bootstrap": False, "max_samples": 0.5}])
def test_rows_are_drawn_by_weight_up_to_a_cap_and_carry_the_rest(sampling):
    model = hb.BaggingRegressor(3000, max_depth=0, random_state=0, **sampling).fit(
        X, SCORE, WEIGHTS
    )
    share, cap = (0.5, 0.83) if sampling else (1, 1.8)
    expected = np.minimum(share * WEIGHTS / WEIGHTS.mean(), cap)
    np.testing.assert_allclose(model.in_bag_counts().mean(axis=1), expected, atol=0.1)
    assert model.oob_.counts.min() > 300
    assert model.predict(X[:1]) == pytest.approx(np.average(SCORE, weights=WEIGHTS), abs=0.01)
    assert model.to_frame()["weight"].mean() == pytest.approx(share * WEIGHTS.sum(), rel=0.01)


def test_one_huge_weight_leaves_the_other_rows_in_the_bags():
    model = small(hb.BaggingRegressor).fit(X, SCORE, [1e9, *[1] * 399])
    assert (model.in_bag_counts().sum(axis=0) == 200).all()


@pytest.mark.parametrize("estimator", ENSEMBLE_REGRESSORS)
def test_oob_scores_follow_sample_weight(estimator, tmp_path):
    small(estimator, n_estimators=60, bootstrap=True).fit(X, SCORE, WEIGHTS).save(
        tmp_path / "model"
    )
    model = hb.load(tmp_path / "model")
    predictions = model.oob_prediction_
    assert model.oob_score_ == metrics.r2_score(SCORE, predictions, sample_weight=WEIGHTS)
    assert model.oob_.curve["mse"].iloc[-1] == pytest.approx(model.oob_.score("mse"))
    assert model.oob_.score(sample_weight=np.ones(400)) == metrics.r2_score(SCORE, predictions)


def test_a_classifiers_oob_results_follow_sample_weight_but_not_class_weight():
    y = SCORE > 2.5
    model = small(hb.RandomForestClassifier, n_estimators=80, class_weight="balanced")
    oob = model.fit(X, y, WEIGHTS).oob_
    table = metrics.confusion_matrix(y, oob.predict(), sample_weight=WEIGHTS)
    np.testing.assert_allclose(oob.confusion(), table)
    errors = [1 - np.trace(table) / table.sum(), *(1 - table.diagonal() / table.sum(axis=1))]
    np.testing.assert_allclose(oob.curve.iloc[-1], errors)
    assert oob.score("error") == pytest.approx(errors[0])


@pytest.mark.parametrize("scoring", ["accuracy", "f1", "log_loss"])
def test_a_boosters_metric_ignores_class_weight(scoring):
    (table, y), (new, y_new) = events(600, -2), events(600, -2, seed=1)
    model = hb.GradientBoostingClassifier(8, class_weight="balanced", scoring=scoring)
    model.fit(table, y, X_val=new, y_val=y_new)
    expected = abs(metrics.get_scorer(scoring.replace("log", "neg_log"))(model, new, y_new))
    assert model.history_[f"validation_{scoring}"][model.n_estimators_] == pytest.approx(expected)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.filterwarnings("ignore::hornbeam.NewLevelWarning")
def test_partial_dependence_follows_the_fits_weights(estimator):
    weights = WEIGHTS * (np.arange(400) % 9 > 0)
    model, table = small(estimator), X.assign(w=weights)
    y = target_for(model, SCORE)

    def mean_of_curves(rows, weights):
        curves = model.partial_dependence(rows, "size", grid=[0, 1], per_row=True)
        return np.average(curves.iloc[:, -1].to_numpy().reshape(2, -1), axis=1, weights=weights)

    def dependence(rows, **options):
        return model.partial_dependence(rows, "size", grid=[0, 1], **options).iloc[:, -1]

    model.fit(X, y, weights)
    np.testing.assert_allclose(dependence(X), mean_of_curves(X, weights))
    np.testing.assert_allclose(dependence(X[::-1]), mean_of_curves(X, None))
    np.testing.assert_allclose(dependence(X, sample_weight=1), mean_of_curves(X, None))
    model.fit(table, y, "w")
    np.testing.assert_allclose(dependence(table[:99]), mean_of_curves(X[:99], weights[:99]))


@pytest.mark.parametrize("estimator", [hb.DecisionTreeClassifier, hb.DecisionTreeRegressor])
@pytest.mark.parametrize("weights", [np.ones(400), WEIGHTS])
def test_the_scale_of_the_weights_does_not_change_a_pruned_tree(estimator, weights):
    y = target_for(estimator(), SCORE)
    trees = [small(estimator, cp="cv").fit(X, y, weights * s) for s in (1, 2.0**-9, 2.0**20)]
    assert trees[0].get_n_leaves() > 1
    for tree in trees[1:]:
        assert tree.get_n_leaves() == trees[0].get_n_leaves()
        pd.testing.assert_frame_equal(tree.cp_table_, trees[0].cp_table_)


def test_weighted_training_rows_need_weighted_validation_rows():
    model = small(hb.GradientBoostingRegressor)
    with pytest.raises(ValueError, match="needs sample_weight_val"):
        model.fit(X, SCORE, WEIGHTS, X_val=X, y_val=SCORE)
    assert model.fit(X, SCORE, WEIGHTS, X_val=X, y_val=SCORE, sample_weight_val=1).n_estimators_ > 1
