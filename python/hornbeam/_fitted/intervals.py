"""Prediction intervals: a local scale, times quantiles of held-out residuals on that scale.

This is conformal prediction, with each tail calibrated apart so that skewed noise is followed.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hornbeam._core import checks
from hornbeam._core.types import Floats
from hornbeam._fitted.fitted import Fitted

# A scale estimated near zero would let a few residuals widen every interval.
_FLOOR_SHARE = 0.1


@dataclass(frozen=True)
class Residuals:
    """Held-out residuals, each divided by its scale plus `floor`."""

    ratios: Floats
    weights: Floats
    new_weight: float
    """The weight of a new row. Its residual may exceed all of these, which the quantiles allow
    for."""
    floor: float
    least: float
    """The lowest bound: 0 if no target was negative."""
    is_mirrored: bool = False

    def mirrored(self) -> Residuals:
        """The residuals together with their negatives, which gives symmetric intervals."""
        ratios = np.concatenate([self.ratios, [0], -self.ratios])
        weights = np.concatenate([self.weights, [self.new_weight], self.weights])
        return replace(self, ratios=ratios, weights=weights, is_mirrored=True)

    def interval(
        self, predictions: Floats, scales: Floats, coverage: Any, growth: Floats | float = 1.0
    ) -> Floats:
        """Rows × 2. `growth` widens each row's interval further."""
        share = (1 + checks.share("coverage", coverage)) / 2
        if len(self.ratios) < _rows_needed(share):
            if not self.is_mirrored:
                # Half as many rows serve if the two tails pool them.
                return self.mirrored().interval(predictions, scales, coverage, growth)
            raise ValueError(
                f"A coverage of {coverage} needs at least {_rows_needed(coverage)} held-out rows, "
                f"but the fit had {len(self.ratios) // 2}."
            )
        reaches = [
            sign * conformal_quantile(sign * self.ratios, self.weights, self.new_weight, share)
            for sign in (-1, 1)
        ]
        bounds: Floats = predictions[:, np.newaxis] + np.outer(
            (scales + self.floor) * growth, reaches
        )
        return bounds.clip(min=self.least)


def _rows_needed(share: float) -> int:
    return math.ceil(round(share / (1 - share), 9))


def conformal_quantile(values: Floats, weights: Floats, new_weight: float, share: Any) -> Any:
    """The smallest of `values` that a new value stays at or below with the chance `share`. If none
    is large enough, it is the largest."""
    order = np.argsort(values)
    passed = weights[order].cumsum()
    places = np.searchsorted(passed, share * (passed[-1] + new_weight) * (1 - 1e-12))
    return values[order][places.clip(max=len(values) - 1)]


def typical_weight(weights: Floats) -> float:
    """The weighted mean of the weights, which is what a new row from the same population would
    weigh."""
    return float(np.average(weights, weights=weights))


def scale_floor(scales: Floats) -> float:
    """What to add to every scale."""
    typical = float(np.median(scales)) or float(scales.mean())
    return _FLOOR_SHARE * typical or 1e-300


def least_bound(y: Floats) -> float:
    return 0.0 if y.min() >= 0 else -math.inf


def oob_residuals(fitted: Fitted) -> Residuals | None:
    """A forest's scale is the spread of the labels that share leaves with a row."""
    oob = fitted.oob_arrays
    if oob is None or not (is_seen := oob["counts"] > 0).any():
        return None
    sums, squares, y, counts = (oob[n][is_seen] for n in ("sums", "squares", "labels", "counts"))
    weights = oob["weights"][is_seen] if "weights" in oob else np.ones(len(y))
    floor = scale_floor(spreads := np.sqrt(squares / counts))
    rows_per_set = len(is_seen) / (len(is_seen) - fitted.records.get("n_copies", 0))
    ratios = (y - sums / counts) / (spreads + floor)
    new_weight = typical_weight(weights) * rows_per_set
    return Residuals(ratios, weights, new_weight, floor, least_bound(oob["labels"]))
