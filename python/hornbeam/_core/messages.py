"""Wording that errors and warnings share."""

import os
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np

_PACKAGE = f"{Path(__file__).parents[1]}{os.sep}"


def listing(values: Iterable[object], most: int = 5) -> str:
    """The first few values as Python would write them, and the number left over."""
    items = list(values)
    shown = ", ".join(repr(v.item() if isinstance(v, np.generic) else v) for v in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most} more"


def count_of(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def name_of(setting: object) -> str:
    """A function's name, or the setting itself."""
    return str(getattr(setting, "__name__", setting))


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line of the user's code that called into this package."""
    warnings.warn(message, category, skip_file_prefixes=(_PACKAGE,))
