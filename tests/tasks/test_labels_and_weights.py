"""Labels of every type, and what weights mean."""

import hornbeam as hb
import numpy as np
import pandas as pd
import pytest
from helpers import CLASSIFIERS, ESTIMATORS, mixed_table, outputs, small, target_for

X, SCORE = mixed_table()
HIGH = (SCORE > 1.5).astype(int)


@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True]),
        np.array(["False", "True"]),
        np.array(["1", "10"], dtype=object),
        np.array([3, 7], dtype=np.int8),
        np.array([-1.0, 2.0], dtype=np.float32),
        np.array([2**62, 2**62 + 1]),
        np.array([b"no", b"yes"]),
        np.array(["2020-01-01", "2021-01-01"], dtype="M8[D]"),
        pd.array([3, 7], dtype="Int64"),
        pd.array([False, True], dtype="boolean"),
        pd.array(["no", "yes"], dtype="string[pyarrow]"),
        pd.Categorical(["no", "yes"], categories=["yes", "unused", "no"]),
        pd.Categorical([0.5, 1.5]),
        pd.cut([1, 9], [0, 5, 10]),
    ],
    ids=repr,
)
def test_labels_come_back_as_given_after_loading_too(labels, tmp_path):
    y = labels[HIGH]
    model = hb.DecisionTreeClassifier(class_weight={labels[1]: 2}).fit(X, y)
    model.save(tmp_path / "model")
    for either in model, hb.load(tmp_path / "model"):
        assert either.classes_.tolist() == np.asarray(labels).tolist()
        np.testing.assert_array_equal(either.predict(X), np.asarray(y), strict=True)
        assert either.score(X, y) == 1


def test_a_class_absent_from_a_bag_keeps_its_column():
    y = np.where(HIGH, "a", "c")
    y[0] = "b"
    model = small(hb.BaggingClassifier).fit(X, y)
    for tree, count in zip(model.estimators_, model.in_bag_counts()[0], strict=True):
        assert list(tree.classes_) == ["a", "b", "c"]
        assert tree.predict_proba(X)[:, 1].any() == (count > 0)


@pytest.mark.parametrize(
    ("estimator", "y", "message"),
    [
        (hb.DecisionTreeRegressor, [np.nan, np.inf, *SCORE[2:]], "in 2 rows"),
        (hb.DecisionTreeClassifier, [np.nan, np.inf, -np.inf, *HIGH[3:]], "in 3 rows"),
        (hb.DecisionTreeClassifier, [np.nan, *["a"] * 299], "in 1 row"),
        (hb.DecisionTreeRegressor, ["1,5"] * 300, "'1,5'.*classifier"),
        (hb.DecisionTreeRegressor, pd.date_range("2020", periods=300), "real numbers"),
        (hb.DecisionTreeRegressor, SCORE * 1e200, "rescale y"),
        (hb.DecisionTreeClassifier, SCORE, "continuous.*regressor"),
        (hb.DecisionTreeClassifier, np.arange(300), "looks like an id"),
        (hb.DecisionTreeClassifier, [1, "a"] * 150, "cannot be put in order"),
        (hb.DecisionTreeClassifier, ["AA", "Aa", "aa"] * 100, "spaces or case"),
    ],
)
def test_unusable_targets_are_refused(estimator, y, message):
    with pytest.raises((ValueError, TypeError), match=message):
        estimator().fit(X, y)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([-1, -2, *[1] * 298], "negative in 2 rows"),
        ([0] * 300, "zero"),
        ([np.nan] * 300, "300 rows"),
    ],
)
def test_unusable_weights_are_refused(weights, message):
    with pytest.raises(ValueError, match=message):
        hb.DecisionTreeRegressor().fit(X, SCORE, weights)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_zero_weights_equal_deleting_the_rows(estimator):
    table, score = mixed_table(900)
    table.loc[0, "size"] = score[0] = 1e9
    kept = np.arange(900) % 4 > 0
    weighted, deleted = small(estimator, max_bins=16), small(estimator, max_bins=16)
    y = target_for(weighted, score)
    weighted.fit(table, y, kept)
    deleted.fit(table[kept], y[kept])
    pd.testing.assert_frame_equal(weighted.to_frame(), deleted.to_frame())
    if hasattr(deleted, "oob_"):
        np.testing.assert_array_equal(weighted.oob_.predict()[kept], deleted.oob_.predict())
        np.testing.assert_array_equal(weighted.in_bag_counts()[kept], deleted.in_bag_counts())
        assert not weighted.in_bag_counts()[~kept].any()
        assert weighted.oob_score_ == deleted.oob_score_


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_integer_weights_equal_repeated_rows(estimator):
    settings = {"max_bins": None} | (
        {"bootstrap": False} if hasattr(estimator, "bootstrap") else {}
    )
    weighted, repeated = small(estimator, **settings), small(estimator, **settings)
    y, weights = target_for(weighted, SCORE), np.random.default_rng(0).integers(1, 4, 300)
    rows = np.repeat(np.arange(300), weights)
    weighted.fit(X, y, weights)
    repeated.fit(X.iloc[rows], y[rows])
    new = mixed_table(seed=1)[0].assign(town=X["town"])
    np.testing.assert_allclose(outputs(weighted, new), outputs(repeated, new), atol=1e-9)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_row_limits_count_rows_whatever_their_weight(estimator):
    model = small(estimator, min_samples_leaf=10, max_depth=None)
    if hasattr(model, "min_child_weight"):
        model.set_params(min_child_weight=0, l2_regularization=0)
    nodes = model.fit(X, target_for(model, SCORE), [1e6, *[1] * 299]).to_frame()
    assert nodes["n_samples"].min() == 10


@pytest.mark.parametrize("estimator", CLASSIFIERS)
def test_class_weights_multiply_row_weights(estimator):
    by_class = small(estimator, class_weight={1: 3}, max_depth=4).fit(X, HIGH)
    by_row = small(estimator, max_depth=4).fit(X, HIGH, np.where(HIGH, 3, 1))
    np.testing.assert_array_equal(by_class.predict_proba(X), by_row.predict_proba(X))
