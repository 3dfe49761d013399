"""Copies of rows, rows that coincide by chance, and tables of counts."""

import itertools

import hornbeam as hb
import numpy as np
import pandas as pd
import pytest
from helpers import ENSEMBLE_CLASSIFIERS, events, small
from scipy import sparse
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier

RNG = np.random.default_rng(0)
COPIES = RNG.permutation(np.repeat(np.arange(500), RNG.integers(1, 5, 500)))
X, COIN_FLIPS = RNG.normal(size=(500, 3))[COPIES], RNG.integers(0, 2, 500)[COPIES]


def n_repeated(X, y):
    facts = hb.BaggingRegressor(1, max_depth=1).fit(X, y).summary().facts
    return int(facts.get("Repeated rows", "0").partition(",")[0])


@pytest.mark.parametrize("estimator", ENSEMBLE_CLASSIFIERS)
@pytest.mark.parametrize(
    "sampling", [{}, {"max_samples": "balanced"}, {"bootstrap": False, "max_samples": 600}]
)
def test_copies_share_their_bags_and_keep_their_weight(estimator, sampling):
    model = small(estimator, n_estimators=60, **{"bootstrap": True} | sampling).fit(X, COIN_FLIPS)
    bags = pd.DataFrame(model.in_bag_counts())
    assert (bags.groupby(COPIES).nunique() == 1).all(axis=None)
    assert bags.sum().mean() == pytest.approx(600 if "bootstrap" in sampling else len(X), rel=0.06)
    assert model.oob_score_ == pytest.approx(0.5, abs=0.07)
    assert f"{len(X) - 500}, each held out" in model.summary()


def test_every_fold_that_hornbeam_draws_keeps_copies_together():
    for model in hb.GradientBoostingClassifier(), hb.GradientBoostingClassifier(60, cv=4):
        assert model.set_params(random_state=0).fit(X, COIN_FLIPS).history_["cv_loss"].min() > 0.66
    tree = small(hb.DecisionTreeClassifier, cp="cv").fit(X, COIN_FLIPS)
    assert tree.cp_table_["cv_error"].min() > 0.85
    assert "Repeated rows" in tree.summary()

    table = pd.DataFrame(X).add_prefix("x").assign(id=np.arange(len(X)), y=COIN_FLIPS)
    member = hb.DecisionTreeClassifier(features=["x0", "x1", "x2"])
    assert hb.tune(member, {"cp": [0]}, table, "y", scoring="accuracy").best_score < 0.58
    nearest = {"nearest": KNeighborsClassifier(1)}
    assert hb.compare(nearest, X, COIN_FLIPS)["accuracy"].item() < 0.58


def test_given_groups_and_splitters_win():
    forest = small(hb.RandomForestClassifier).fit(X, COIN_FLIPS, groups=np.arange(len(X)))
    assert forest.oob_score_ > 0.75
    assert "Repeated" not in forest.summary()
    booster = hb.GradientBoostingClassifier(60, cv=KFold(4)).fit(X, COIN_FLIPS)
    assert booster.history_["cv_loss"].min() < 0.55


def test_an_oversampled_class_is_judged_as_on_fresh_rows():
    (table, y), (new, y_new) = events(3000, -3), events(20_000, -3, seed=1)
    rows = np.concatenate([np.flatnonzero(~y), np.flatnonzero(y).repeat(10)])
    forest = hb.RandomForestClassifier(200, random_state=0).fit(table[rows], y[rows])
    assert forest.oob_.score("recall") == pytest.approx(forest.predict(new)[y_new].mean(), abs=0.07)


def test_copies_are_found_in_any_kind_of_table():
    thin = X * (X > 0)
    forms = [
        thin,
        sparse.csr_array(thin),
        pd.DataFrame(thin).astype("float32"),
        np.asfortranarray(thin),
    ]
    assert len({n_repeated(form, COIN_FLIPS) for form in forms}) == 1
    assert n_repeated(X[:, :1], COIN_FLIPS) == len(X) - 500
    # Every row of a designed experiment is distinct, until the table is stacked on itself.
    design = np.array(list(itertools.product(range(4), repeat=4)) * 2)
    assert n_repeated(design, np.tile(RNG.normal(size=256), 2)) == 256


def test_a_common_row_among_copies_is_not_one_huge_set():
    table, y = np.vstack([X, np.zeros((800, 3))]), np.append(COIN_FLIPS, np.arange(800) % 2)
    assert n_repeated(table, y) == len(X) - 500
    assert (
        n_repeated(np.vstack([RNG.normal(size=(900, 3)), np.zeros((300, 3))]), np.zeros(1200)) == 0
    )


@pytest.mark.parametrize("n_rows", [300, 3000, 30_000])
@pytest.mark.parametrize(("n_columns", "n_levels"), [(2, 10), (3, 4), (10, 2), (16, 2), (5, 10)])
def test_rows_that_coincide_by_chance_stay_apart(n_rows, n_columns, n_levels):
    rng = np.random.default_rng(0)
    table = rng.integers(0, n_levels, (n_rows, n_columns))
    score = table @ rng.normal(size=n_columns)
    score = (score - score.mean()) / score.std()
    noisy = score + rng.normal(size=n_rows)
    for form in table, np.hstack([table, 2 * table]):
        for y in score, score > 0, noisy > 0, noisy.round(), noisy > 2.5:
            assert n_repeated(form, y) == 0


def test_real_tables(shared):
    wine = shared.raw("more/wine_quality")
    assert n_repeated(wine, "quality") == wine.duplicated().sum() == 1177
    titanic = shared.table("titanic")
    bands = titanic[["pclass", "sex"]].assign(age=titanic["age"] // 15)
    assert n_repeated(bands, titanic["target"].astype(int)) == 0


@pytest.fixture(scope="module")
def counted():
    """A row for each cell and class with its count, and the same cases one by one."""
    rng = np.random.default_rng(0)
    cells = pd.DataFrame(itertools.product("ab", "cdef", "ghi", "xyz"), columns=[*"ABC", "y"])
    is_likely = (cells["y"] == "x") == (cells["A"] == "a")
    cells["n"] = rng.poisson(np.where(is_likely, 30, 12)) * (np.arange(72) != 5)
    return cells, cells.loc[cells.index.repeat(cells["n"])].drop(columns="n")


def test_a_table_of_counts_is_judged_as_its_cases_are(counted):
    def claims(table, weights):
        forest = hb.RandomForestClassifier(100, random_state=0).fit(table, "y", weights)
        booster = hb.GradientBoostingClassifier(max_depth=2, random_state=0).fit(
            table, "y", weights
        )
        tree = small(hb.DecisionTreeClassifier, cp="cv").fit(table, "y", weights)
        compared = hb.compare({"tree": tree}, table, "y", cv=3, sample_weight=weights)
        tuned = hb.tune(
            small(hb.BaggingClassifier), {"cp": [0.01]}, table, "y", cv="oob", sample_weight=weights
        )
        losses = booster.history_["cv_loss"].min(), compared["log_loss"].item(), tuned.best_score
        return forest.oob_score_, tree.cp_table_["cv_error"].min(), *losses

    assert claims(counted[0], "n") == pytest.approx(claims(counted[1], None), rel=0.03)


def test_a_table_of_counts_has_results_for_its_own_rows(counted, tmp_path):
    table = counted[0]
    small(hb.RandomForestClassifier, n_estimators=40).fit(table, "y", "n").save(tmp_path / "model")
    forest = hb.load(tmp_path / "model")
    assert f"its {table['n'].sum()} cases" in forest.summary()
    assert forest.oob_.proba.shape == (72, 3)
    assert np.flatnonzero(np.isnan(forest.oob_.proba[:, 0])).tolist() == [5]
    left_out = (forest.in_bag_counts() == 0).sum(axis=1) * (table["n"] > 0)
    np.testing.assert_array_equal(forest.oob_.counts, left_out)
    assert forest.oob_.score(sample_weight=table["n"]) == pytest.approx(forest.oob_score_)
    assert forest.proximity(table, oob=True).shape == (72, 72)
    assert forest.importance("oob_permutation", table, "y", sample_weight="n").index[0] == "A"
    booster = small(hb.GradientBoostingClassifier, cv=3).fit(table, "y", "n")
    assert booster.cv_predictions_.shape == (72, 3)


def test_shares_of_one_case_stay_together():
    table, _ = events(500, 0)
    p = 1 / (1 + np.exp(-table[:, 0]))
    both, y, weights = np.vstack([table, table]), np.repeat([1, 0], 500), np.append(p, 1 - p)
    booster = hb.GradientBoostingClassifier(max_depth=2, random_state=0).fit(both, y, weights)
    best = log_loss(y, np.append(p, p), sample_weight=weights)
    assert booster.history_["cv_loss"].min() == pytest.approx(best, rel=0.02)
