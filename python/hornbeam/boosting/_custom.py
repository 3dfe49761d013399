"""A loss that the user gives as a function of (y, scores), which returns its derivatives."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import brentq

from hornbeam._core.types import Array, Derivatives, Floats
from hornbeam._tasks.training import TrainingSet

type LossFunction = Callable[[Array, Floats], Any]
type Add = Callable[[Array], Array]

# Newton steps work while the median Hessian is within these multiples of the secant's slope.
_SOUND_HESSIANS = (0.25, 10)


def with_sound_hessians(function: LossFunction, data: TrainingSet, add: Add | None) -> LossFunction:
    """The function, or one with other Hessians if its own would give steps far off y's scale.

    A robust loss is nearly straight far from its minimum, so for a target in the thousands its
    Hessians are next to 0, or a constant 1 that the user made up. The gradient over the residual
    then says how far to step. `add` sums an array over the processes that share a fit.
    """
    scores = _starting_scores(function, data)
    gradients, hessians = derivatives_of(function, data)(scores)
    # Under a link of the user's own, the scores are not on y's scale and have no residuals.
    if (gradients * (scores - data.y) < 0).any():
        return function
    low, high = np.multiply(_SOUND_HESSIANS, _secant_slope(gradients, scores - data.y))
    return function if low <= np.median(hessians) <= high else partial(_with_secant, function, add)


def _with_secant(
    function: LossFunction, add: Add | None, y: Array, scores: Floats
) -> tuple[Any, float]:
    gradients, _ = function(y, scores)
    return gradients, _secant_slope(gradients, scores - y, add)


def _secant_slope(gradients: Floats, residuals: Floats, add: Add | None = None) -> float:
    sizes = np.abs(residuals)
    if add is None:
        return float(np.abs(gradients).mean() / (np.median(sizes) or sizes.mean() or 1))
    # Workers cannot add up medians, so they add up histograms of the sizes' leading bits. That
    # places the median within a quarter of its value.
    counts = add(np.bincount(sizes.view(np.int64) >> 50, minlength=1 << 13)).cumsum()
    median = (counts.searchsorted(counts[-1] / 2) << 50).view(float)
    gradient, size = add(np.array([np.abs(gradients).sum(), sizes.sum()])) / counts[-1]
    return float(gradient / (median or size or 1))


def mean_hessian(function: LossFunction, data: TrainingSet) -> float:
    """At the start of a regression."""
    hessians = derivatives_of(function, data)(_starting_scores(function, data))[1]
    return float(np.average(hessians, weights=data.weights)) or 1.0


def _starting_scores(function: LossFunction, data: TrainingSet) -> Floats:
    start = base_score_of(function, data)
    return start + (np.zeros(data.n_rows) if data.offsets is None else data.offsets)


def derivatives_of(function: LossFunction, data: TrainingSet, n_scores: int = 1) -> Derivatives:
    """The user's function as the core calls it."""
    shape = (data.n_rows,) if n_scores == 1 else (data.n_rows, n_scores)
    # Classes become signed integers, on which a user's arithmetic cannot wrap around.
    y = data.y.astype(np.promote_types(data.y.dtype, np.int64))
    y.flags.writeable = False

    def derivatives(scores: Floats) -> tuple[Floats, Floats]:
        result = function(y, scores.reshape(shape))
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise TypeError("A loss function must return two arrays: gradients and Hessians.")
        gradients, hessians = (np.array(part, dtype=float) for part in result)
        if gradients.shape != shape or hessians.shape not in (shape, ()):
            raise ValueError(
                f"The loss function must return gradients and Hessians of shape {shape}, "
                f"not {gradients.shape} and {hessians.shape}."
            )
        if not (
            np.isfinite(gradients).all() and np.isfinite(hessians).all() and hessians.min() >= 0
        ):
            raise ValueError("The loss function gave NaN, infinity or a negative Hessian.")
        return gradients.ravel(), np.broadcast_to(hessians, shape).ravel()

    return derivatives


def base_score_of(function: LossFunction, data: TrainingSet) -> float:
    """For a single score, the constant at which the gradients cancel, or 0 if none is in reach."""
    derivatives = derivatives_of(function, data)
    offsets = np.zeros(data.n_rows) if data.offsets is None else data.offsets

    def slope(score: float) -> float:
        return float(np.average(derivatives(offsets + score)[0], weights=data.weights))

    downhill, limit = -np.sign(slope(0)), 2 * max(np.abs(data.y - offsets).max(), 16)
    reach = 1.0
    while downhill and reach <= 2 * limit:
        if slope(downhill * reach) * downhill >= 0:
            return float(brentq(slope, 0, downhill * reach, xtol=1e-300, maxiter=200, disp=False))
        reach *= 2
    return 0.0
