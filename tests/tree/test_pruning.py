"""Cost-complexity pruning against brute force and rpart."""

import re

import hornbeam as hb
import numpy as np
import pandas as pd
import pytest
from helpers import mixed_table, outputs, target_for
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit

X, SCORE = mixed_table(300)
X = X.drop(columns="town")
COSTS = {(0, 2): 4, (1, 0): 2.5}
TREES = [
    hb.DecisionTreeRegressor(),
    hb.DecisionTreeClassifier(),
    hb.DecisionTreeClassifier(costs=COSTS),
]


def risks(model):
    nodes = model.to_frame()
    if "proba_0" not in nodes:
        return nodes, nodes["impurity"] * nodes["weight"]
    costs = 1 - np.eye(model.n_classes_)
    for pair, cost in (model.costs or {}).items():
        costs[pair] = cost
    return nodes, (nodes.filter(like="proba").to_numpy() @ costs).min(axis=1) * nodes["weight"]


def best_subtree(model, cp):
    """The splits and the relative risk of the smallest subtree of least penalised risk."""
    nodes, risk = risks(model)
    best = {}
    for node in nodes[::-1].itertuples():
        best[node.node] = (0, risk[node.node] / risk[0])
        if not node.is_leaf:
            n_splits, error = np.add(best[node.left], best[node.right]) + np.array([1, 0])
            if error + cp * n_splits < best[node.node][1] - 1e-12:
                best[node.node] = (n_splits, error)
    return best[0]


@given(st.sampled_from(TREES), st.integers(0, 1000), st.floats(0, 0.1), st.booleans())
def test_pruning_gives_the_best_subtree_as_a_fit_would(model, seed, cp, weighted):
    rng = np.random.default_rng(seed)
    table, y = X[:80], target_for(model, SCORE[:80] + rng.normal(size=80))
    weights = rng.uniform(0.5, 2, 80) if weighted else None
    whole = clone(model).fit(table, y, weights)
    pruned, (n_splits, error) = whole.prune(cp), best_subtree(whole, cp)
    assert pruned.get_n_leaves() == n_splits + 1
    assert pruned.cp_table_.iloc[-1].tolist() == pytest.approx([cp, n_splits, error], abs=1e-9)
    np.testing.assert_allclose(
        outputs(clone(model).set_params(cp=cp).fit(table, y, weights), X), outputs(pruned, X)
    )
    for row in whole.cp_table_.sample(1, random_state=seed).itertuples():
        assert whole.prune(row.cp).get_n_leaves() == row.n_splits + 1


@pytest.mark.parametrize("model", TREES)
def test_cv_errors_equal_those_of_pruned_fold_trees(model):
    y, folds = target_for(model, SCORE), PredefinedSplit(np.arange(len(X)) % 3)
    tree = clone(model).set_params(cp=0.004, cv=folds).fit(X, y)
    table, root = tree.cp_table_, risks(tree)[1][0]
    typical = np.append(1e9, np.sqrt(table["cp"][1:].to_numpy() * table["cp"][:-1].to_numpy()))
    losses = np.zeros((len(table), len(X)))
    for train, test in folds.split():
        fold = clone(model).fit(X.iloc[train], y[train])
        for row, cp in enumerate(typical * root * len(train) / len(X) / risks(fold)[1][0]):
            predicted = fold.prune(cp).predict(X.iloc[test])
            costs = [
                (getattr(model, "costs", None) or {}).get(pair, pair[0] != pair[1])
                for pair in zip(y[test], predicted, strict=True)
            ]
            losses[row, test] = costs if y.dtype.kind == "i" else (y[test] - predicted) ** 2
    np.testing.assert_allclose(table["cv_error"], losses.sum(axis=1) / root)
    np.testing.assert_allclose(table["cv_std"], losses.std(axis=1) * len(X) ** 0.5 / root)


def test_cp_by_cv_takes_the_smallest_tree_within_one_standard_error(tmp_path):
    hb.DecisionTreeRegressor(cp="cv", random_state=0).fit(X, SCORE).save(tmp_path / "tree")
    tree = hb.load(tmp_path / "tree")
    table = tree.cp_table_
    best = table.loc[table["cv_error"].idxmin()]
    good = table[table["cv_error"] <= best["cv_error"] + best["cv_std"]]
    assert tree.get_n_leaves() - 1 == good["n_splits"].min() < best["n_splits"]
    assert tree.prune(best["cp"]).get_n_leaves() - 1 == best["n_splits"]


def test_bagged_members_are_pruned_before_their_oob_votes():
    y = target_for(TREES[1], SCORE)
    model = hb.BaggingClassifier(20, cp=0.05, costs=COSTS, voting="hard", random_state=0).fit(X, y)
    whole = clone(model).set_params(cp=None).fit(X, y)
    votes = np.column_stack([tree.prune(0.05).predict(X) for tree in whole.estimators_])
    np.testing.assert_array_equal(model.predict_trees(X), votes)
    left_out = model.in_bag_counts() == 0
    np.testing.assert_array_equal(
        model.oob_.votes, (np.eye(3)[votes] * left_out[..., None]).sum(axis=1)
    )


def fit_like_rpart(shared, name):
    spec = shared.reference("rpart")[name]
    train, test = shared.split(spec["data"])
    model = hb.DecisionTreeRegressor()
    if spec["method"] == "class":
        cost = spec["cost_of_true_1_predicted_0"]
        criterion = "gini" if spec["split"] == "gini" else "entropy"
        model = hb.DecisionTreeClassifier(criterion=criterion, costs=cost and {(1, 0): cost})
    folds = PredefinedSplit(np.arange(len(train)) % 10)
    model.set_params(cp=spec["cp"], min_samples_split=20, min_samples_leaf=7, cv=folds)
    return model.fit(train, "target"), spec, train, test[:300]


def assert_same_tree(model, spec, test):
    """Walks both trees. rpart orders children by their mean, so they are paired by size."""
    ours, theirs = model.to_frame(), pd.DataFrame(spec["nodes"]).set_index("id")
    assert len(ours) == len(theirs)
    pairs = [(0, 1)]
    for own_id, their_id in pairs:
        own, their = ours.loc[own_id], theirs.loc[their_id]
        assert (own["n_samples"], own["feature"] if not own["is_leaf"] else "<leaf>") == (
            their["n"],
            their["splits_on"],
        )
        if not own["is_leaf"]:
            children = sorted([own["left"], own["right"]], key=ours["n_samples"].get)
            pairs += zip(
                children, sorted([2 * their_id, 2 * their_id + 1], key=theirs["n"].get), strict=True
            )
            if cut := re.search(r"(< |>=)(.+)", theirs["rule"][2 * their_id]):
                assert own["threshold"] == pytest.approx(float(cut[2]), rel=1e-3)
    np.testing.assert_allclose(model.predict(test), spec["first_test_predictions"])


@pytest.mark.parametrize(
    "name",
    ["credit_costs", "credit_costs_deep", "heart", "heart_entropy", "seeds", "housing", "diamonds"],
)
def test_trees_equal_rparts(shared, name):
    model, spec, _, test = fit_like_rpart(shared, name)
    assert_same_tree(model, spec, test)
    ours, theirs = model.cp_table_.to_numpy(), pd.DataFrame(spec["cp_table"]).to_numpy()
    n_equal = 3 if name.startswith("heart") else theirs.shape[1]
    np.testing.assert_allclose(ours[:, :n_equal], theirs[:, :n_equal], rtol=1e-8)


@pytest.mark.parametrize("name", ["heart", "heart_entropy"])
def test_hearts_cv_errors_differ_from_rparts_only_by_rows_on_a_threshold(shared, name):
    # rpart sends a value equal to a threshold right. Negating the numbers makes hornbeam do so.
    model, spec, train, _ = fit_like_rpart(shared, name)
    numbers = train.drop(columns="target").select_dtypes("number")
    mirrored = clone(model).fit(train.assign(**-numbers), "target")
    np.testing.assert_allclose(mirrored.cp_table_, pd.DataFrame(spec["cp_table"]), rtol=1e-8)


def test_rparts_shortcut_prunes_the_credit_tree_too_far(shared):
    model, spec, _, test = fit_like_rpart(shared, "credit")
    ours, theirs = (
        model.cp_table_.set_index("n_splits"),
        pd.DataFrame(spec["cp_table"]).set_index("nsplit"),
    )
    np.testing.assert_allclose(ours["rel_error"][theirs.index], theirs["rel error"])
    # Its tree is one of our subtrees, but by its own measure not the best at this cp.
    assert_same_tree(model.prune(ours["cp"][theirs.index[-1]]), spec, test)
    penalised = ours["rel_error"] + spec["cp"] * ours.index
    assert penalised.idxmin() == model.get_n_leaves() - 1 > theirs.index[-1]
