from collections.abc import Callable
from typing import Any, Self, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

from hornbeam._types import (
    Array,
    BoostJob,
    Cells,
    Decision,
    FeatureKind,
    Floats,
    Job,
    Nodes,
    Query,
    Target,
)

__all__ = [
    "MAX_CLASSES",
    "MAX_ROWS",
    "MAX_THREADS",
    "MAX_TREES",
    "Model",
    "Run",
    "advance",
    "boosted",
    "boosted_from_sums",
    "cp_table",
    "decide",
    "fit_adaboost",
    "fit_forest",
    "held_out_losses",
    "in_bag_counts",
    "instruction_sets",
    "oob_arrays",
    "oob_impurity_decreases",
    "oob_permutation_losses",
    "prune",
]

_Data: TypeAlias = tuple[Cells, Target]
_Progress: TypeAlias = Callable[[int], None] | None

MAX_CLASSES: int
MAX_ROWS: int
MAX_THREADS: int
MAX_TREES: int

def decide(proba: Floats, decision: Decision) -> NDArray[np.uint16]: ...
def instruction_sets() -> list[str]: ...

@final
class Model:
    @staticmethod
    def from_bytes(data: bytes) -> tuple[Model, str]: ...
    def to_bytes(self, metadata: str, compact: bool) -> bytes: ...
    @property
    def n_trees(self) -> int: ...
    @property
    def width(self) -> int: ...
    @property
    def kinds(self) -> list[FeatureKind]: ...
    @property
    def settings(self) -> dict[str, Any]: ...
    @property
    def says(self) -> list[float]: ...
    def member(self, index: int, output: int) -> Model: ...
    def nodes(self, index: int) -> Nodes: ...
    def sums(self, query: Query) -> Floats: ...
    def predict_trees(self, query: Query) -> Floats: ...
    def apply(self, query: Query) -> NDArray[np.int64]: ...
    def impurity_decreases(self, n_jobs: int | None) -> Floats: ...
    def split_counts(self, n_jobs: int | None) -> Floats: ...

def fit_forest(
    cells: Cells, job: Job, earlier: Model | None, n_jobs: int | None, progress: _Progress
) -> Model: ...
def fit_adaboost(
    cells: Cells, job: Job, settings: dict[str, Any], n_jobs: int | None, progress: _Progress
) -> tuple[Model, list[list[float]]]: ...
def in_bag_counts(model: Model, n_jobs: int | None) -> NDArray[np.uint32]: ...
def oob_arrays(model: Model) -> dict[str, Array] | None: ...
def oob_impurity_decreases(model: Model, data: _Data, n_jobs: int | None) -> Floats: ...
def oob_permutation_losses(
    model: Model, data: _Data, groups: list[list[int]], seed: int, n_jobs: int | None
) -> Floats: ...
def prune(model: Model, cp: float, data: _Data | None, n_jobs: int | None) -> Model: ...
def cp_table(model: Model) -> tuple[list[dict[str, float]], float]: ...
def held_out_losses(model: Model, data: _Data, cps: list[float], n_jobs: int | None) -> Floats: ...

@final
class Run:
    def __new__(cls, job: BoostJob, earlier: Model | None, n_jobs: int | None) -> Self: ...
    def model(self, n_rounds: int) -> Model: ...
    def best_outputs(self) -> Floats: ...

def advance(
    runs: list[Run], schedule: dict[str, Any], n_jobs: int | None, progress: _Progress
) -> tuple[Floats, int]: ...
def boosted(model: Model, query: Query, offsets: Floats | None, responds: bool) -> Floats: ...
def boosted_from_sums(
    model: Model, sums: Floats, offsets: Floats | None, responds: bool
) -> Floats: ...
