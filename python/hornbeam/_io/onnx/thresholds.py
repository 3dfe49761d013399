"""Thresholds for inputs of 32 bits.

Midway between 0.1 and 0.3 lies 0.2, which the model sends left. As a 32-bit float it is a little
larger, and would go right. So each threshold is put beside the 32-bit float nearest to it, on the
side that keeps the way of the value which that float stands for.
"""

import numpy as np

from hornbeam._core.types import Array, Floats
from hornbeam._data.precision import Precision, rounded
from hornbeam._data.schema import Schema

# A computed midpoint differs from the decimal that it stands for by at most this share of its size.
# Values as close as that differ only by rounding.
_ROUNDING = 1e-13


def for_float32(schema: Schema, features: Array, thresholds: Floats) -> Floats:
    """Raises if a split parts really different values that are too close for 32-bit floats."""
    decimals = _decimals_near(thresholds)
    is_near = abs(decimals - thresholds.clip(-1e300, 1e300)) <= _ROUNDING * abs(decimals)
    moved = np.where(is_near, _beside(decimals, decimals <= thresholds), thresholds)
    order = np.argsort(features, kind="stable")
    used, starts = np.unique(features[order], return_index=True)
    for feature, splits in zip(used.tolist(), np.split(order, starts[1:]), strict=False):
        if (precision := schema.precisions.get(feature)) is not None:
            moved[splits] = _between_values(precision, thresholds[splits], moved[splits])
            if precision.is_crowded or np.isnan(moved[splits]).any():
                raise ValueError(
                    f"The model parts values of {schema.names[feature]!r} that are too close for "
                    "32-bit floats. Export it with dtype='float64', or fit it on 32-bit columns."
                )
    return moved


def _narrowed(values: Floats) -> Array:
    with np.errstate(over="ignore"):
        return values.astype(np.float32)


def _decimals_near(numbers: Floats) -> Floats:
    """To the seven digits that a 32-bit float holds."""
    sizes = abs(numbers).clip(1e-15, 1e6)
    factors = 10.0 ** (6 - np.floor(np.log10(sizes)))
    decimals: Floats = np.rint(numbers.clip(-1e7, 1e7) * factors) / factors
    return decimals


def _beside(values: Floats, go_left: Array) -> Floats:
    """Halfway from each value's 32-bit float to the next one up, or else to the next one down."""
    own = _narrowed(values)
    neighbours = np.nextafter(own, np.where(go_left, np.inf, -np.inf).astype(np.float32))
    halfway: Floats = (own.astype(float) + neighbours) / 2
    return halfway


def _between_values(precision: Precision, thresholds: Floats, moved: Floats) -> Floats:
    """`moved`, kept between the known values on either side of each threshold; NaN if none is."""
    exact, narrow = precision.values, _narrowed(precision.values).astype(float)
    if precision.decimals is not None:
        exact, narrow = rounded(exact, precision.decimals), rounded(narrow, precision.decimals)
    above = np.searchsorted(exact, thresholds, side="right")
    low, high = np.r_[-np.inf, narrow][above], np.r_[narrow, np.inf][above]
    is_inside = (above > 0) & (above < len(exact))
    gaps = np.r_[np.inf, np.diff(exact), np.inf][above]
    with np.errstate(over="ignore", invalid="ignore"):
        is_too_close = (low == high) | (gaps < np.spacing(_narrowed(abs(thresholds))))
        is_merged = is_inside & is_too_close & (gaps > _ROUNDING * abs(thresholds))
        highest = np.where(above < len(exact), np.nextafter(high, -np.inf), np.inf)
    return np.where(is_merged, np.nan, np.maximum(np.minimum(moved, highest), low))
