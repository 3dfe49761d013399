"""Importance on left-out and held-out rows."""

import brute_force
import hornbeam as hb
import numpy as np
import pandas as pd
import pytest
from helpers import ESTIMATORS, events, mixed_table, small, target_for
from sklearn.inspection import permutation_importance

X, SCORE = mixed_table(400)
Y = target_for(hb.BaggingClassifier(), SCORE)


def test_oob_permutation_matches_randomforest(shared):
    train, _ = shared.split("heart")
    runs = pd.DataFrame(shared.reference("ensembles")["heart_permutation_importance_unscaled_2000"])
    table = (
        hb.RandomForestClassifier(2000, random_state=0)
        .fit(train, "target")
        .importance("oob_permutation", train, "target")
    )
    gaps = (table["importance"] - runs.mean()).abs()
    assert (gaps < 4 * table["std_error"] + 0.02 * runs.mean()).all(), table.assign(R=runs.mean())


@pytest.mark.parametrize("estimator", [hb.RandomForestClassifier, hb.RandomForestRegressor])
def test_oob_permutation_equals_shuffling_each_trees_rows(estimator):
    y, rng = target_for(estimator(), SCORE), np.random.default_rng(0)
    model = small(estimator, n_estimators=150).fit(X, y)
    groups, by_class = {"both": ["size", "count"], "colour": ["colour"]}, y.dtype.kind == "i"
    table = model.importance("oob_permutation", X, y, groups=groups, by_class=by_class)
    assert set(table.index) == {"both", "colour", "gappy", "town"}
    for name, columns in groups.items():
        rises = []
        for tree, counts in zip(model.estimators_, model.in_bag_counts().T, strict=True):
            rows, truth = X[counts == 0], y[counts == 0]
            shuffled = rows.assign(
                **rows[columns].iloc[rng.permutation(len(rows))].set_axis(rows.index)
            )
            before, after = (tree.predict(part) - truth for part in (rows, shuffled))
            rise = (after != 0) * 1.0 - (before != 0) if by_class else after**2 - before**2
            rises.append([rise.mean(), rise[truth == 2].mean() if by_class else 0])
        for column, suffix in enumerate(["", "_2"][: 1 + by_class]):
            expected, found = pd.DataFrame(rises)[column], table.loc[name]
            assert found[f"importance{suffix}"] == pytest.approx(
                expected.mean(), abs=4 * expected.sem()
            )
            assert found[f"std_error{suffix}"] == pytest.approx(expected.sem(), rel=0.3)


@pytest.mark.parametrize("n_classes", [0, 2, 6])
def test_oob_impurity_equals_its_definition(n_classes):
    model = small(hb.RandomForestClassifier if n_classes else hb.RandomForestRegressor, max_depth=4)
    target = target_for(model, SCORE, n_classes)
    model.fit(X, target)
    expected = dict.fromkeys(X, 0.0)
    for tree, counts in zip(model.estimators_, model.in_bag_counts().T, strict=True):
        nodes, y = tree.to_frame(), (np.eye(n_classes)[target] if n_classes else SCORE)[counts == 0]
        values = nodes.filter(like="proba_" if n_classes else "prediction").to_numpy()
        rows = brute_force.rows_by_node(nodes, X[counts == 0])
        for split in nodes[~nodes["is_leaf"]].itertuples():
            left, right = (y[rows[child]] for child in (split.left, split.right))
            if len(left) and len(right):
                in_bag = values[split.left] - values[split.right]
                size = len(left) * len(right) / (len(left) + len(right))
                gain = size * np.sum(in_bag * (left.mean(axis=0) - right.mean(axis=0)))
                expected[split.feature] += gain * len(X) / len(y) / 12
    gathered = model.importance()
    assert gathered["importance"].to_dict() == pytest.approx(expected)
    assert gathered.attrs["kind"] == gathered.columns.name == "oob_impurity"
    pd.testing.assert_frame_equal(model.importance("oob_impurity", X, target), gathered)


def test_a_random_id_ranks_high_only_in_the_bag():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"flag": rng.integers(0, 2, 2000), "id": rng.permutation(2000)})
    y = rng.random(2000) < 0.3 + 0.3 * table["flag"]
    model = hb.RandomForestClassifier(100, random_state=0).fit(table, y)
    assert model.importance("impurity").index[0] == "id"
    assert model.importance().index[0] == "flag"


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_held_out_permutation_agrees_with_scikit_learn(estimator):
    model, table = small(estimator), X.drop(columns=["town", "colour"])
    y = target_for(model, SCORE)
    model.fit(table[:200], y[:200])
    scoring = "neg_log_loss" if y.dtype.kind == "i" else "neg_mean_squared_error"
    theirs = permutation_importance(
        model, table[200:], y[200:], scoring=scoring, n_repeats=30, random_state=0
    )
    ours = model.importance("permutation", table[200:], y[200:], n_repeats=30).loc[table.columns]
    assert (
        abs(ours["importance"] - theirs.importances_mean) <= 6 * ours["std_error"] + 1e-12
    ).all()


@pytest.mark.parametrize("kind", ["oob_permutation", "oob_impurity"])
@pytest.mark.filterwarnings("ignore::hornbeam.NewLevelWarning")
def test_oob_kinds_check_the_training_data(kind):
    weights = np.arange(len(X)) % 3
    model = small(hb.RandomForestClassifier, class_weight="balanced").fit(X, Y, weights)
    assert model.importance(kind, X[X.columns[::-1]], Y, sample_weight=weights).index[0] == "size"
    for table, y, w in [
        (X[::-1], Y[::-1], weights),
        (X, Y, None),
        (X.assign(size=X["size"] + 1), Y, weights),
    ]:
        with pytest.raises(ValueError, match="needs the training data"):
            model.importance(kind, table, y, sample_weight=w)
    with pytest.raises(ValueError, match="needs X and y"):
        model.importance(kind, X)
    with pytest.raises(ValueError, match="left rows out"):
        small(hb.ExtraTreesClassifier).fit(X, Y).importance(kind, X, Y)


def test_a_binary_signal_outranks_continuous_noise_by_default(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(2000, 2)), columns=["a", "b"])
    table["signal"] = rng.integers(0, 2, 2000)
    y = rng.random(2000) < 0.3 + 0.4 * table["signal"]
    hb.RandomForestClassifier(100, random_state=0).fit(table, y).save(tmp_path / "model", True)
    assert hb.load(tmp_path / "model").importance()["share"]["signal"] > 85
    assert "impurity" in str(small(hb.ExtraTreesClassifier).fit(table, y).importance())


def test_permutation_importance_sees_a_rare_class_and_follows_costs():
    (table, y), (new, y_new) = events(3000, -4), events(3000, -4, seed=1)
    model = hb.GradientBoostingClassifier(40, max_depth=2).fit(table, y)
    assert list(model.importance("permutation", new, y_new).index[:2]) == ["x0", "x1"]
    model.set_params(costs={(True, False): 30})
    by_default, by_cost = (
        model.importance("permutation", new, y_new, scoring=s) for s in (None, "cost")
    )
    pd.testing.assert_frame_equal(by_default, by_cost)
