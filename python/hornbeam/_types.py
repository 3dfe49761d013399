"""Names for the plain data that passes between Python and the Rust core."""

from collections.abc import Callable
from typing import Any, Literal, TypedDict

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Floats = NDArray[np.float64]

type Voting = Literal["soft", "hard"]
type FeatureKind = Literal["ordered"] | dict[str, int]
type Decision = Literal["likeliest"] | dict[str, Any]

type SparseRows = tuple[Floats, NDArray[np.int64], NDArray[np.int64]]
"""The `data`, `indices` and `indptr` of a SciPy matrix in compressed sparse rows."""
type Cells = tuple[list[Any], list[int] | None]
"""Dense or sparse matrices, and the feature in each of their columns, unless they are in order.
Of two columns for one feature, the later counts."""

type Rows = tuple[Cells, Floats | None]
"""Cells, and what a booster's exposure and offset add to each row's score."""

type Target = tuple[Floats | tuple[NDArray[np.uint16], int], Floats | None]
"""Numbers, or class indices with the number of classes; and perhaps weights."""

type Query = tuple[Cells, int, int, int | None]
"""Rows to predict, the first tree to use, the tree to stop before, and `n_jobs`."""


type Judge = dict[str, Any]
"""What picks a booster's round, if not the loss: a "metric" of the core with its "weights", a
"function" of the predictions, or the "derivatives" of a custom loss."""


class Sampling(TypedDict):
    replace: bool
    draws: list[int]
    strata: NDArray[np.uint16] | None
    groups: NDArray[np.uint32] | None
    rates: Floats | None


class Job(TypedDict):
    kinds: list[FeatureKind]
    target: Target
    oob_weights: Floats | None
    settings: dict[str, Any]
    sampling: Sampling | None
    shortens_thresholds: bool
    first_tree: int
    n_trees: int


class BoostJob(TypedDict):
    kinds: list[FeatureKind]
    training: tuple[Cells, Target, Floats | None]
    validation: tuple[Cells, Target, Floats | None] | None
    judge: Judge | None
    settings: dict[str, Any]
    shared: tuple[Callable[[Array], Array], Array, tuple[Cells, Target, Floats | None]] | None
    custom: tuple[Callable[[Floats], tuple[Floats, Floats]], list[float] | None] | None
