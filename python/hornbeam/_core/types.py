"""Names for the plain data that passes between Python and the Rust core."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Floats = NDArray[np.float64]

type Voting = Literal["soft", "hard"]
type FeatureKind = Literal["ordered"] | dict[str, int]
type Decision = Literal["likeliest"] | dict[str, Any]
type CoreMetric = str | dict[str, Any]

type CsrArrays = tuple[Floats, NDArray[np.int64], NDArray[np.int64]]
"""The `data`, `indices` and `indptr` of a SciPy matrix in compressed sparse rows."""

type Derivatives = Callable[[Floats], tuple[Floats, Floats]]
"""From scores, their gradients and Hessians."""

type EvalMetric = dict[str, Any]
"""What picks a booster's round, if not the loss: a "metric" of the core with its "weights", a
"function" of the predictions, or the "derivatives" of a custom loss."""


# Every prediction builds these two, and a named tuple takes twice as long to build.
@dataclass(slots=True)
class Cells:
    """The features of some rows, as numbers."""

    matrices: list[Any]
    """Dense or sparse, side by side."""
    features: list[int] | None = None
    """The feature in each of their columns, or None if they are in order. Where two columns hold
    one feature, the later counts."""


@dataclass(slots=True)
class Rows:
    """Rows to predict."""

    cells: Cells
    offsets: Floats | None = None
    """What a booster's exposure and offset add to each row's score."""


class Targets(NamedTuple):
    labels: Any
    """As `Task.core_labels` gives them."""
    weights: Floats | None


class Dataset(NamedTuple):
    """Rows with their targets."""

    cells: Cells
    targets: Targets
    offsets: Floats | None


class Sampling(TypedDict):
    replace: bool
    draws: list[int]
    strata: NDArray[np.uint16] | None
    groups: NDArray[np.uint32] | None
    rates: Floats | None


class ForestJob(TypedDict):
    kinds: list[FeatureKind]
    targets: Targets
    oob_weights: Floats | None
    settings: dict[str, Any]
    sampling: Sampling | None
    shortens_thresholds: bool
    first_tree: int
    n_trees: int


class CoreLoss(TypedDict):
    name: str
    parameter: float | None


class CustomLoss(TypedDict):
    derivatives: Derivatives
    base_score: list[float] | None


class Distributed(TypedDict):
    add: Callable[[Array], Array]
    row_keys: Array
    sample: Dataset


class BoostJob(TypedDict):
    kinds: list[FeatureKind]
    training: Dataset
    validation: Dataset | None
    eval_metric: EvalMetric | None
    loss: CoreLoss
    custom_loss: CustomLoss | None
    settings: dict[str, Any]
    distributed: Distributed | None


class Shuffles(TypedDict):
    groups: list[list[int]]
    """The features that are shuffled together."""
    n_repeats: int
    seed: int
    decision: Decision
    metric: CoreMetric | Callable[[Floats, list[int], Array], float]
