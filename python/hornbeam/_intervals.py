"""Prediction intervals: a local scale, times a quantile of held-out residuals on that scale."""

import math
from typing import Any

import numpy as np

from hornbeam import _checks
from hornbeam._types import Floats

# A scale estimated near zero would let a few residuals widen every interval.
_FLOOR_SHARE = 0.1


def scale_floor(scales: Floats) -> float:
    """What to add to every scale."""
    typical = float(np.median(scales)) or float(scales.mean())
    return _FLOOR_SHARE * typical or 1e-300


def interval(predictions: Floats, scales: Floats, ratios: Floats, coverage: Any) -> Floats:
    """`ratios` are held-out residuals' sizes over their scales, as in conformal methods."""
    if not 0 < _checks.number("coverage", coverage) < 1:
        raise ValueError(f"coverage must lie strictly between 0 and 1, not {coverage}.")
    rank = math.ceil(round((len(ratios) + 1) * coverage, 9))
    if rank > len(ratios):
        raise ValueError(
            f"A coverage of {coverage} needs at least {math.ceil(coverage / (1 - coverage))} "
            f"held-out rows, but the fit had {len(ratios)}."
        )
    reach = np.partition(ratios, rank - 1)[rank - 1] * scales
    return np.column_stack([predictions - reach, predictions + reach])
