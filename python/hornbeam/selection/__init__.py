"""Choosing between models and settings."""

from hornbeam.selection._compare import compare
from hornbeam.selection._spread import Spread, prediction_spread
from hornbeam.selection._tune import Tuning, tune

__all__ = ["Spread", "Tuning", "compare", "prediction_spread", "tune"]
