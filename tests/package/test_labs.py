"""The notebooks, run as a user would, against the labs' published figures.

Those come from other random splits, so the tolerances are two or three standard errors: about
0.007 for an AUC and 90 for a cost on 6,000 rows.
"""

import io
import zipfile
from pathlib import Path
from urllib.response import addinfourl

import nbformat
import numpy as np
import pandas as pd
import pytest
from conftest import SHARED
from nbclient import NotebookClient
from sklearn.utils import Bunch

EXAMPLES = Path(__file__).parents[2] / "examples"

CHECKS = {
    "1_credit_costs": """
        published = {
            "bagging": (0.768, 3463), "forest": (0.773, 3460), "stumps": (0.778, 3466),
            "Newton": (0.782, 3405), "logistic": (0.713, 3838), "cost tree": (None, 3578),
            "cost bag": (None, 3414), "wary forest": (None, 3469),
        }
        for name, (auc, cost) in published.items():
            assert auc is None or results["auc"][name] == approx(auc, abs=0.018), results
            assert results["total_cost"][name] == approx(cost, abs=230), results
        assert majority_cost == approx(4400, abs=300)
        errors = [1 - model.oob_score_ for model in (bag, forest, wary)]
        assert errors == approx([0.186, 0.1815, 0.375], abs=0.008)
        assert forest.importance("impurity").index[0] == stumps.importance().index[0] == "PAY_0"
        assert forest.importance("impurity")["importance"].iloc[0] == approx(786, rel=0.08)
        # The curves are flat near their best, so the published rounds need only be nearly as good.
        losses, aucs = stumps.history_["cv_loss"], newton.history_["cv_auc"]
        assert losses[461] - losses.min() < 0.001
        assert aucs.max() - aucs.loc[:122].iloc[-1] < 0.001
    """,
    "2_digits": """
        assert accuracy >= 0.964
        assert stumps.n_estimators_ == STUMP_ROUNDS
    """,
    "3_heart_tuning": """
        assert by_folds["log_loss"].tolist() == approx([0.452, 0.452, 0.447], abs=0.05)
        assert on_test["log_loss"].tolist() == approx([0.495, 0.473, 0.442], abs=0.09)
        assert by_oob.best_score == approx(tuned_forest.best_score, abs=0.02)
    """,
    "4_variance": """
        one, hundred, by_tree, by_split = spread.std.mean()
        assert 19 < one < 26
        assert hundred == approx(one / 10, rel=0.1)
        assert by_tree > hundred
        assert roots["100 trees"][["x3", "x4"]].sum() >= 95
        assert correlations.idxmax() == "100 trees"
    """,
    "5_seeds_votes": """
        assert left_out == approx(0.368, abs=0.007)
        assert agreement.to_numpy().trace() > 200
        assert errors["error"].max() < 0.12
    """,
}


def read(name):
    return nbformat.read(EXAMPLES / f"{name}.ipynb", as_version=4)


@pytest.mark.parametrize("name", CHECKS)
def test_a_lab_gives_its_figures(shared, name, monkeypatch):
    monkeypatch.setenv("HORNBEAM_DATA", str(SHARED / "data"))
    notebook = read(name)
    notebook.cells[1].source += "\nSTUMP_ROUNDS = 10\nfrom pytest import approx"
    notebook.cells.append(nbformat.v4.new_code_cell(CHECKS[name]))
    NotebookClient(notebook, timeout=600).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert not any("Warning" in output.get("text", "") for output in outputs)


@pytest.mark.parametrize("name", CHECKS)
def test_a_lab_is_stored_with_small_outputs(name):
    cells = [cell for cell in read(name).cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    outputs = [output for cell in cells for output in cell.outputs]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert not any(o.output_type == "error" or o.get("name") == "stderr" for o in outputs)
    assert (EXAMPLES / f"{name}.ipynb").stat().st_size < 300_000


def mock_openml(name=None, *, version=None, data_id=None, as_frame, return_X_y=False):
    """OpenML's forms of the two tables: its own column names, and labels as text."""
    if (name, version, as_frame, return_X_y) == ("mnist_784", 1, False, True):
        digits = np.load(SHARED / "data/mnist.npz")
        return digits["X"].astype(int), digits["y"].astype(str).astype(object)
    assert (data_id, as_frame, return_X_y) == (42477, True, False)
    frame = pd.read_csv(SHARED / "data/credit_default.csv").drop(columns="ID")
    frame.columns = [*(f"x{number}" for number in range(1, 24)), "y"]
    return Bunch(frame=frame.assign(y=frame["y"].astype(str).astype("category")))


def mock_urlopen(request):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as files:
        files.write(SHARED / "data/heart.csv", "heart.csv")
    contents = {
        "https://www.kaggle.com/api/v1/datasets/download/fedesoriano/heart-failure-prediction": (
            archive.getvalue()
        ),
        "https://archive.ics.uci.edu/ml/machine-learning-databases/00236/seeds_dataset.txt": (
            (SHARED / "data/seeds_dataset.txt").read_bytes()
        ),
    }
    return addinfourl(io.BytesIO(contents[request.full_url]), {}, request.full_url)


@pytest.mark.parametrize(
    ("name", "variable", "shape"),
    [
        ("1_credit_costs", "test", (6000, 24)),
        ("2_digits", "X_test", (16_800, 784)),
        ("2_digits", "y_test", (16_800,)),
        ("3_heart_tuning", "heart", (917, 8)),
        ("5_seeds_votes", "seeds", (210, 8)),
    ],
)
def test_a_labs_download_gives_the_same_table(shared, monkeypatch, name, variable, shape):
    def load():
        for cell in read(name).cells[1:3]:
            exec(cell.source, variables)
        return variables[variable]

    variables = {}
    monkeypatch.setenv("HORNBEAM_DATA", str(SHARED / "data"))
    local = load()
    monkeypatch.delenv("HORNBEAM_DATA")
    monkeypatch.setattr("sklearn.datasets.fetch_openml", mock_openml)
    monkeypatch.setattr("urllib.request.urlopen", mock_urlopen)
    downloaded = load()
    assert downloaded.shape == shape
    assert pd.DataFrame(downloaded).equals(pd.DataFrame(local))
