"""Every plot, drawn to the end with names that could be taken for formulas."""

import io
from itertools import combinations

import hornbeam as hb
import matplotlib.pyplot as plt
import numpy as np
import pytest
from helpers import ESTIMATORS, mixed_table, small

ODD = r"_cost $\frac{ $ <b>"
X, SCORE = mixed_table(400)
X = X.rename(columns={"size": ODD}).replace({"red": r"$\red$"}).drop(columns="town")
Y = np.where(SCORE > 1.8, r"$\high$", r"$\alpha_$")
COSTS = {(r"$\high$", r"$\alpha_$"): 3}


def fitted(estimator=hb.RandomForestClassifier, **settings):
    return small(estimator, **settings).fit(X, Y)


PLOTS = {
    "tree": lambda **k: hb.plot.tree(fitted(hb.DecisionTreeClassifier, max_depth=4), **k),
    "cp": lambda **k: hb.plot.cp(fitted(hb.DecisionTreeClassifier, cp="cv"), **k),
    "oob_curve": lambda **k: hb.plot.oob_curve(fitted(), **k),
    "history": lambda **k: hb.plot.history(
        fitted(hb.GradientBoostingClassifier, cv=3, n_estimators=60), **k
    ),
    "adaboost": lambda **k: hb.plot.history(fitted(hb.AdaBoostClassifier), **k),
    "importance": lambda **k: hb.plot.importance(fitted(), "oob_permutation", X, Y, **k),
    "roc": lambda **k: hb.plot.roc(Y, fitted(max_depth=2).predict_proba(X), **k),
    "named roc": lambda **k: hb.plot.roc(fitted(), X, Y, label=ODD, **k),
    "cost_curve": lambda **k: hb.plot.cost_curve(fitted(costs=COSTS, max_depth=3), X, Y, **k),
    "confusion": lambda **k: hb.plot.confusion(fitted(), **k),
    "tuning": lambda **k: hb.plot.tuning(
        hb.tune(
            hb.DecisionTreeClassifier(),
            {"cp": [0.001, 0.01, 0.1], "max_depth": [2, None]},
            X,
            Y,
            scoring="error",
        ),
        **k,
    ),
    "spread": lambda **k: hb.plot.spread(
        hb.prediction_spread(
            {ODD: hb.BaggingRegressor(1), 9: hb.BaggingRegressor(9)}, X, SCORE, X[:5], repeats=20
        ),
        **k,
    ),
    "curves": lambda **k: hb.plot.partial_dependence(fitted(), X, ODD, per_row=True, **k),
    "levels": lambda **k: hb.plot.partial_dependence(fitted().partial_dependence(X, "colour"), **k),
    "map": lambda **k: hb.plot.partial_dependence(fitted(), X, [ODD, "colour"], **k),
    "swarms": lambda **k: hb.plot.shap(fitted(), X, **k),
    "one row": lambda **k: hb.plot.shap(fitted().shap_values(X), row=3, **k),
}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.mark.parametrize("name", PLOTS)
def test_a_plot_renders_with_labelled_axes_where_it_is_told(name):
    ax = PLOTS[name]()
    ax.figure.savefig(io.BytesIO(), format="png")
    assert name == "tree" or (ax.get_xlabel() and ax.get_ylabel())
    given = plt.subplots()[1]
    assert PLOTS[name](ax=given) is given


def test_plots_show_the_models_numbers():
    forest = fitted()
    np.testing.assert_array_equal(
        hb.plot.oob_curve(forest).lines[0].get_ydata(), forest.oob_.curve["overall"]
    )
    bars = hb.plot.importance(forest).patches
    assert [bar.get_width() for bar in bars[::-1]] == forest.importance()["importance"].tolist()
    assert hb.plot.roc([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9]).texts[0].get_text() == "AUC 0.750"


def test_no_texts_overlap_in_a_tree_of_thirty_leaves():
    ax = hb.plot.tree(hb.DecisionTreeRegressor(max_leaf_nodes=30).fit(*mixed_table(900)))
    ax.figure.canvas.draw()
    boxes = [text.get_window_extent() for text in ax.texts]
    assert len(boxes) == 30 + 58
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_constant_model_can_be_drawn(estimator):
    model = small(estimator).fit([[1.0], [2.0], [3.0]], [1, 1, 1])
    tree = model.estimators_[0] if hasattr(model, "estimators_") else model
    for ax in (
        hb.plot.tree(tree),
        hb.plot.cp(tree),
        hb.plot.importance(model),
        hb.plot.shap(model, [[1.0]]),
    ):
        ax.figure.canvas.draw()
    assert "0 of 1" in model._repr_html_()


@pytest.mark.parametrize("seed", range(5))
def test_pruning_at_a_label_of_the_cp_axis_gives_the_tree_of_that_size(seed):
    table, score = mixed_table(300, seed)
    tree = hb.DecisionTreeRegressor(max_leaf_nodes=8, cv=3, random_state=0).fit(table, score)
    cps = [float(label.get_text()) for label in hb.plot.cp(tree).get_xticklabels()]
    plt.close("all")
    assert [tree.prune(cp).get_n_leaves() for cp in cps] == list(tree.cp_table_["n_splits"] + 1)
