import json
from pathlib import Path

import matplotlib
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

SHARED = Path(__file__).resolve().parents[2] / "shared"

matplotlib.use("Agg")

_common = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=150, derandomize=True, **_common)
settings.register_profile("long", max_examples=5000, **_common)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--require-shared", action="store_true", help="fail if ../shared is absent")


class Shared:
    """The real tables and R's results on them, which live outside the repository."""

    def reference(self, name):
        return json.loads((SHARED / "reference" / f"{name}.json").read_text())

    def table(self, name):
        """The table with its factors as categories and its target renamed "target"."""
        entry = json.loads((SHARED / "data/catalog.json").read_text())[name]
        path = SHARED / "data" / entry["file"]
        frame = pd.read_csv(path) if path.suffix == ".csv" else pd.read_parquet(path)
        frame = frame.drop(columns=entry["drop"]).rename(columns={entry["target"]: "target"})
        return frame.astype(dict.fromkeys(entry["categorical"], "category"))

    def raw(self, name):
        """A Parquet table with all of its columns, by its path within the data folder."""
        return pd.read_parquet(SHARED / f"data/{name}.parquet")

    def split(self, name):
        """The training and test rows of R's results: every fifth row is a test row."""
        frame = self.table(name)
        is_test = frame.index % 5 == 4
        return frame[~is_test], frame[is_test]


@pytest.fixture(scope="session")
def shared(request):
    if not SHARED.is_dir():
        stop = pytest.fail if request.config.getoption("--require-shared") else pytest.skip
        stop("needs the real tables and R's results in ../shared")
    return Shared()
