"""From the `loss` setting to the core's loss, after checking that y lies in its domain."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import brentq

from hornbeam import _checks
from hornbeam._data.training import TrainingSet
from hornbeam._messages import count_of
from hornbeam._types import Floats

REGRESSION_LOSSES = (
    "squared_error",
    "absolute_error",
    "huber",
    "quantile",
    "poisson",
    "gamma",
    "tweedie",
)
_POWERS = {"poisson": 1.0, "gamma": 2.0}

type CoreLoss = str | dict[str, float]
type Derivatives = Callable[[Floats], tuple[Floats, Floats]]


def class_loss(loss: Any, n_classes: int) -> CoreLoss:
    if not callable(loss):
        name = _checks.choice("loss", loss, ("log_loss", "logistic", "softmax"))
        if name == "logistic" and n_classes != 2:
            raise ValueError(f"loss='logistic' needs two classes, not {n_classes}; use 'log_loss'.")
        if name == "softmax":
            return name
    return "logistic" if n_classes == 2 else "softmax"


def regression_loss(loss: Any, quantile: Any, tweedie_power: Any) -> CoreLoss:
    name = "squared_error" if callable(loss) else _checks.choice("loss", loss, REGRESSION_LOSSES)
    if quantile is not None and name not in ("quantile", "huber"):
        raise ValueError("quantile has no effect unless loss is 'quantile' or 'huber'.")
    if tweedie_power is not None and name != "tweedie":
        raise ValueError("tweedie_power has no effect unless loss='tweedie'.")
    if name in ("quantile", "huber"):
        default = 0.5 if name == "quantile" else 0.9
        share = _checks.number("quantile", default if quantile is None else quantile)
        if not 0 < share < 1:
            raise ValueError(f"quantile must lie strictly between 0 and 1, not {share}.")
        return {name: share}
    if name == "tweedie":
        power = 1.5 if tweedie_power is None else tweedie_power
        return {"tweedie": _checks.number("tweedie_power", power, 1, 2)}
    return {"tweedie": _POWERS[name]} if name in _POWERS else name.removesuffix("_error")


def power_of(loss: CoreLoss) -> float | None:
    """The variance's power of the mean, for the losses with a log link."""
    return loss.get("tweedie") if isinstance(loss, dict) else None


def check_domain(name: Any, loss: CoreLoss, data: TrainingSet, what: str = "y") -> None:
    if (power := power_of(loss)) is not None:
        is_outside, domain = (data.y <= 0, "above 0") if power == 2 else (data.y < 0, "0 or more")
        if n_rows := int(is_outside.sum()):
            raise ValueError(
                f"loss={name!r} needs {what} to be {domain}, but it is not in "
                f"{count_of(n_rows, 'row')}. Use another loss, or drop those rows."
            )


def derivatives_of(function: Callable[..., Any], data: TrainingSet) -> Derivatives:
    """The user's function as the core calls it."""
    n_classes = 0 if data.classes is None else len(data.classes)
    shape = (data.n_rows,) if n_classes in (0, 2) else (data.n_rows, n_classes)
    y = data.y.astype(np.int64 if n_classes else float)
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


def start_of(function: Callable[..., Any], data: TrainingSet) -> list[float] | None:
    """For regression, the constant at which the gradients cancel, or 0 if none is within reach."""
    if data.classes is not None:
        return None
    derivatives = derivatives_of(function, data)
    offsets = np.zeros(data.n_rows) if data.offsets is None else data.offsets

    def slope(score: float) -> float:
        return float(np.average(derivatives(offsets + score)[0], weights=data.weights))

    downhill, limit = -np.sign(slope(0)), 2 * max(np.abs(data.y - offsets).max(), 16)
    reach = 1.0
    while downhill and reach <= 2 * limit:
        if slope(downhill * reach) * downhill >= 0:
            return [float(brentq(slope, 0, downhill * reach, xtol=1e-300, maxiter=200, disp=False))]
        reach *= 2
    return [0.0]
