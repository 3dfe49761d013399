"""Checks of single settings. Each returns a plain value or raises an error that names it."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from hornbeam._core.messages import listing
from hornbeam._native import MAX_ROWS, MAX_THREADS


def is_integer(value: object) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def is_number(value: object) -> bool:
    return is_integer(value) or isinstance(value, float | np.floating)


def integer(name: str, value: Any, low: int, high: int) -> int:
    if not is_integer(value):
        raise TypeError(f"{name} must be an integer, not {value!r}.")
    if not low <= value <= high:
        raise ValueError(f"{name} must be from {low} to {high}, not {value}.")
    return int(value)


def limit(name: str, value: Any, low: int) -> int | None:
    """An optional upper limit. It is capped at the most rows that a table can have."""
    if value is None:
        return None
    if not is_integer(value):
        raise TypeError(f"{name} must be an integer or None, not {value!r}.")
    if value < low:
        raise ValueError(f"{name} must be at least {low}, or None for no limit, not {value}.")
    return min(int(value), MAX_ROWS)


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    if not is_number(value):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    if not (low <= value <= high and math.isfinite(value)):
        raise ValueError(f"{name} must be a finite number from {low} to {high}, not {value}.")
    return float(value)


def positive(name: str, value: Any, high: float = math.inf) -> float:
    if number(name, value, high=high) <= 0:
        raise ValueError(f"{name} must be above 0, not {value}.")
    return float(value)


def share(name: str, value: Any) -> float:
    if not 0 < number(name, value) < 1:
        raise ValueError(f"{name} must lie strictly between 0 and 1, not {value}.")
    return float(value)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def choice[T](name: str, value: object, options: Sequence[T]) -> T:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {listing(options, most=20)}, not {value!r}.")
    return options[options.index(value)]


def count_or_share(
    name: str,
    value: Any,
    total: int,
    rounding: Callable[[float], int],
    low: int = 1,
    high: int = MAX_ROWS,
) -> int:
    """An integer as it is, or a float as a share of `total`."""
    if is_integer(value):
        return integer(name, value, low, high)
    if not is_number(value):
        raise TypeError(f"{name} must be a count or a share, not {value!r}.")
    if not 0 < value <= 1:
        raise ValueError(f"{name} must be an integer, or a share above 0 and up to 1, not {value}.")
    # Rounding first keeps 0.1 * 30 at 3.
    return max(low, rounding(round(float(value) * total, 9)))


def feature_count(name: str, value: Any, n_features: int) -> int:
    if value is None:
        return n_features
    if isinstance(value, str):
        is_root = choice(name, value, ("sqrt", "log2")) == "sqrt"
        return max(1, math.isqrt(n_features) if is_root else int(math.log2(n_features)))
    return count_or_share(name, value, n_features, math.floor, high=n_features)


def n_jobs(value: Any) -> int | None:
    if value is None:
        return None
    if type(value) is int and 0 < value <= MAX_THREADS:
        return value
    if integer("n_jobs", value, -MAX_THREADS, MAX_THREADS) == 0:
        raise ValueError("n_jobs cannot be 0; use None for every core.")
    return int(value)


def seed(random_state: Any, earlier: int | None = None) -> int:
    """The core's seed. A warm start keeps its `earlier` one rather than draw another."""
    if is_integer(random_state):
        return integer("random_state", random_state, 0, 2**64 - 1)
    if earlier is not None:
        return earlier
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**64, dtype=np.uint64))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int(check_random_state(random_state).randint(2**64, dtype=np.uint64))
    raise TypeError(
        f"random_state must be an integer, a NumPy generator or None, not {random_state!r}."
    )
