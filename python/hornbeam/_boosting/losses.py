"""From the `loss` setting to the core's loss, after checking that y lies in its domain."""

from typing import Any

import numpy as np

from hornbeam import _checks
from hornbeam._data.training import TrainingSet
from hornbeam._messages import count_of, listing, warn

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
# The share of the squared error from which a row is named, and that the named rows must reach.
_OUTLIER_SHARE, _OUTLIERS_SHARE = 0.02, 0.75

type CoreLoss = str | dict[str, float]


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


def warn_of_outliers(data: TrainingSet) -> None:
    """Say so if a few rows hold most of the squared error, and so decide the number of rounds."""
    distances = np.abs(data.y - np.median(data.y))
    squares = (distances / (distances.max() or 1)) ** 2 * data.sample_weights
    rows = np.flatnonzero(squares > _OUTLIER_SHARE * squares.sum())
    share = squares[rows].sum() / (squares.sum() or 1)
    if share < _OUTLIERS_SHARE or len(rows) > data.n_rows / 100 or data.repeats.cases is not None:
        return
    positions = np.flatnonzero(data.kept)[rows]
    names = positions if data.index is None else data.index[positions]
    values = ", ".join(f"{value:.6g}" for value in data.y[rows][:5])
    warn(
        f"y is {values} in row{'s' * (len(rows) > 1)} {listing(names)}, which makes "
        f"up {min(share, 0.999):.1%} of the squared error and so decides the fit. If that is a "
        "mistake, correct it. Otherwise use a robust loss: loss='huber' or loss='absolute_error'."
    )
