"""Out-of-bag results against a recomputation from the members and their bags."""

import hornbeam as hb
import numpy as np
import pandas as pd
import pytest
from helpers import ENSEMBLE_CLASSIFIERS, ENSEMBLE_REGRESSORS, mixed_table, small, target_for
from sklearn import metrics

COSTS = np.array([[0, 1, 1], [1, 0, 1], [4, 2, 0]])
RULES = {
    "likeliest": ({}, lambda p: p.argmax(axis=1)),
    "costs": (
        {"costs": {(2, 0): 4, (2, 1): 2}},
        lambda p: (p[:, :, None] * COSTS).sum(1).argmin(1),
    ),
    "cutoff": (
        {"cutoff": {0: 0.25}},
        lambda p: np.where(p[:, 0] >= 0.25, 0, 1 + p[:, 1:].argmax(1)),
    ),
}


def running_mean(opinions, left_out):
    """Rows × trees × outputs: the mean over the trees so far that left each row out."""
    with np.errstate(invalid="ignore"):
        return (opinions * left_out[:, :, None]).cumsum(axis=1) / left_out.cumsum(axis=1)[
            :, :, None
        ]


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("voting", ["soft", "hard"])
@pytest.mark.parametrize("estimator", ENSEMBLE_CLASSIFIERS)
def test_classifier_results_equal_a_recomputation(estimator, voting, rule):
    settings, decide = RULES[rule]
    model = small(
        estimator, n_estimators=6, bootstrap=True, min_samples_leaf=4, voting=voting, **settings
    )
    X, score = mixed_table()
    y = target_for(model, score)
    oob, left_out = model.fit(X, y).oob_, model.in_bag_counts() == 0
    seen = left_out.any(axis=1)
    votes = np.eye(3)[model.predict_trees(X)]
    means = {
        "soft": running_mean(
            np.stack([t.predict_proba(X) for t in model.estimators_], 1), left_out
        ),
        "hard": running_mean(votes, left_out),
    }

    def decided(proba, voting):
        votes_carry_costs = (
            estimator is hb.BaggingClassifier and rule == "costs" and voting == "hard"
        )
        return proba.argmax(axis=1) if votes_carry_costs else decide(proba)

    assert not seen.all()
    np.testing.assert_array_equal(oob.counts, left_out.sum(axis=1))
    np.testing.assert_array_equal(oob.votes, (votes * left_out[:, :, None]).sum(axis=1))
    np.testing.assert_array_equal(oob.proba, means["soft"][:, -1])
    np.testing.assert_array_equal(model.oob_decision_function_, means[voting][:, -1])
    for either, mean in means.items():
        expected = np.where(seen, decided(mean[:, -1], either), np.nan)
        np.testing.assert_array_equal(oob.predict(voting=either), expected)
    for n_trees, errors in oob.curve.iterrows():
        rows = left_out[:, :n_trees].any(axis=1)
        wrong = pd.Series(decided(means[voting][rows, n_trees - 1], voting) != y[rows])
        assert list(errors) == pytest.approx([wrong.mean(), *wrong.groupby(y[rows]).mean()])

    truth, predicted, proba = y[seen], oob.predict()[seen], means[voting][seen, -1]
    np.testing.assert_array_equal(oob.confusion(), metrics.confusion_matrix(truth, predicted))
    assert model.oob_score_ == pytest.approx(metrics.accuracy_score(truth, predicted))
    assert oob.score("log_loss") == pytest.approx(metrics.log_loss(truth, proba))
    assert oob.score("neg_log_loss") == -oob.score("log_loss")
    assert oob.score("auc") == metrics.roc_auc_score(truth, proba, multi_class="ovr")
    assert oob.score(metrics.cohen_kappa_score) == metrics.cohen_kappa_score(truth, predicted)
    assert oob.score(metrics.get_scorer("f1_macro")) == oob.score("f1_macro")
    if rule == "costs":
        assert oob.score("cost") == pytest.approx(COSTS[truth, predicted.astype(int)].mean())


@pytest.mark.parametrize("estimator", ENSEMBLE_REGRESSORS)
def test_regressor_results_equal_a_recomputation(estimator):
    X, y = mixed_table()
    model = small(estimator, n_estimators=4, bootstrap=False, max_samples=0.7).fit(X, y)
    means = running_mean(model.predict_trees(X)[:, :, None], model.in_bag_counts() == 0)[:, :, 0]
    final, seen = means[:, -1], ~np.isnan(means[:, -1])
    np.testing.assert_array_equal(model.oob_prediction_, final)
    np.testing.assert_allclose(
        model.oob_.curve["mse"], np.nanmean((means - y[:, None]) ** 2, axis=0)
    )
    assert model.oob_score_ == pytest.approx(metrics.r2_score(y[seen], final[seen]))
    weights = np.arange(len(y))
    expected = np.average(np.abs(final - y)[seen], weights=weights[seen])
    assert model.oob_.score("mae", sample_weight=weights) == pytest.approx(expected)


@pytest.mark.parametrize("estimator", ENSEMBLE_CLASSIFIERS)
@pytest.mark.parametrize(
    "sampling",
    [{}, {"bootstrap": False, "max_samples": 0.6}, {"max_samples": "balanced"}, {"groups": True}],
)
def test_random_labels_score_at_chance_despite_ids(estimator, sampling):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"row": np.arange(3000), "id": pd.Categorical(rng.integers(0, 1000, 3000))})
    y, sampling = rng.integers(0, 2, 3000), {"bootstrap": True} | sampling
    groups = X["row"] // 3 if sampling.pop("groups", False) else None
    model = small(estimator, n_estimators=40, **sampling).fit(X, y, groups=groups)
    assert model.oob_.score("auc") == pytest.approx(0.5, abs=0.04)


def test_groups_keep_near_copies_of_a_row_from_vouching_for_each_other():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(400), 4)
    X = rng.normal(size=(400, 3))[groups] + rng.normal(scale=1e-6, size=(1600, 3))
    y = rng.integers(0, 2, 400)[groups]
    model = small(hb.RandomForestClassifier, n_estimators=50)
    assert model.fit(X, y).oob_score_ > 0.95
    assert model.fit(X, y, groups=groups).oob_score_ < 0.58


def test_text_labels_of_rows_never_left_out_are_nan():
    X, score = mixed_table()
    oob = small(hb.BaggingClassifier, n_estimators=2).fit(X, np.where(score > 1, "a", "b")).oob_
    np.testing.assert_array_equal(pd.isna(oob.predict()), oob.counts == 0)
    assert oob.confusion().to_numpy().sum() == (oob.counts > 0).sum()


def test_results_are_absent_with_a_reason_where_no_row_is_left_out():
    X, y = mixed_table()
    for model in small(hb.ExtraTreesRegressor), small(hb.BaggingRegressor, oob_score=False):
        with pytest.raises(AttributeError, match="no out-of-bag results"):
            _ = model.fit(X, y).oob_score_
    with pytest.raises(ValueError, match="oob_score needs rows left out"):
        small(hb.ExtraTreesRegressor, oob_score=True).fit(X, y)
