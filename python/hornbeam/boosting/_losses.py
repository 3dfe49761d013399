"""From the `loss` setting to the loss that a fit minimises."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hornbeam._core import checks
from hornbeam._core.messages import count_of, listing, name_of, warn
from hornbeam._core.types import Array, CoreLoss
from hornbeam._tasks.training import TrainingSet
from hornbeam.boosting._custom import LossFunction

# The warning names each row with at least the first share of the squared error. It is given only if
# those rows together reach the second.
_OUTLIER_SHARE, _OUTLIERS_SHARE = 0.02, 0.75


class BuiltinLoss(NamedTuple):
    """A value of a regressor's `loss`."""

    core_name: str
    """Its name in `builtin_objective`, in `rust/objective/mod.rs`."""
    setting: str | None = None
    """The setting that gives its parameter."""
    default: float | None = None
    """Its parameter, unless that setting is given."""


REGRESSION_LOSSES = {
    "squared_error": BuiltinLoss("squared_error"),
    "absolute_error": BuiltinLoss("absolute_error"),
    "huber": BuiltinLoss("huber", "quantile", 0.9),
    "pseudo_huber": BuiltinLoss("pseudo_huber", "quantile", 0.9),
    "quantile": BuiltinLoss("quantile", "quantile", 0.5),
    "poisson": BuiltinLoss("tweedie", default=1.0),
    "gamma": BuiltinLoss("tweedie", default=2.0),
    "tweedie": BuiltinLoss("tweedie", "tweedie_power", 1.5),
}


@dataclass(frozen=True)
class Loss:
    name: str
    """As the user knows it."""
    core: CoreLoss
    """For a user's function, this is the loss that gives the link."""
    n_scores: int = 1
    function: LossFunction | None = None
    typical_hessian: Callable[[TrainingSet], float] = lambda _: 1.0
    """Of a row at the start, before weighting. The default penalties are scaled by it."""

    @property
    def power(self) -> float | None:
        """For a loss with a log link, the power of the mean that the variance follows."""
        return self.core["parameter"] if self.core["name"] == "tweedie" else None

    def check_domain(self, y: Array, what: str) -> None:
        if self.power is None:
            return
        is_outside, domain = (y <= 0, "above 0") if self.power == 2 else (y < 0, "0 or more")
        if n_rows := int(is_outside.sum()):
            raise ValueError(
                f"loss={self.name!r} needs {what} to be {domain}, but it is not in "
                f"{count_of(n_rows, 'row')}. Use another loss, or drop those rows."
            )


def class_loss(setting: Any, n_classes: int) -> Loss:
    function = setting if callable(setting) else None
    name = (
        "log_loss"
        if function
        else checks.choice("loss", setting, ("log_loss", "logistic", "softmax"))
    )
    if name == "logistic" and n_classes != 2:
        raise ValueError(f"loss='logistic' needs two classes, not {n_classes}; use 'log_loss'.")
    if n_classes == 2 and name != "softmax":
        return Loss(name_of(setting), {"name": "logistic", "parameter": None}, 1, function)
    return Loss(name_of(setting), {"name": "softmax", "parameter": None}, n_classes, function)


def regression_loss(setting: Any, parameters: Mapping[str, Any]) -> Loss:
    """`parameters` has the estimator's settings that can give a loss's parameter."""
    function = setting if callable(setting) else None
    name = "squared_error" if function else checks.choice("loss", setting, list(REGRESSION_LOSSES))
    builtin = REGRESSION_LOSSES[name]
    parameter = builtin.default
    for key, value in parameters.items():
        if value is None:
            continue
        if key != builtin.setting:
            users = (repr(own) for own, loss in REGRESSION_LOSSES.items() if loss.setting == key)
            raise ValueError(f"{key} has no effect unless loss is {' or '.join(users)}.")
        parameter = (
            checks.share(key, value) if key == "quantile" else checks.number(key, value, 1, 2)
        )
    loss = Loss(name_of(setting), {"name": builtin.core_name, "parameter": parameter}, 1, function)
    if loss.power is None:
        return loss
    return replace(loss, typical_hessian=partial(_tweedie_hessian, loss.power))


def _tweedie_hessian(power: float, data: TrainingSet) -> float:
    return float(np.average(data.y, weights=data.weights) ** (2 - power))


def describe_regression_losses() -> str:
    """The start of the documentation of `loss`."""
    logs = [name for name, loss in REGRESSION_LOSSES.items() if loss.core_name == "tweedie"]
    others = [name for name in REGRESSION_LOSSES if name not in logs]
    return f"{listing(others, len(others))}, under a log link {listing(logs)},"


def describe_defaults(setting: str) -> str:
    """What None stands for under each loss that takes this setting."""
    own = {name: loss for name, loss in REGRESSION_LOSSES.items() if loss.setting == setting}
    return f"None is {', '.join(f'{loss.default} under {name!r}' for name, loss in own.items())}."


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
