"""Wording that errors and warnings share."""

import inspect
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np

_PACKAGE = str(Path(__file__).parent)


def listing(values: Iterable[object], most: int = 5) -> str:
    """The first few values as Python would write them, and the number left over."""
    items = list(values)
    shown = ", ".join(repr(v.item() if isinstance(v, np.generic) else v) for v in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most} more"


def count_of(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line of the user's code that called into this package."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
