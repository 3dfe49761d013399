"""Means with their standard errors."""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from hornbeam._core.types import Floats


class Estimate(NamedTuple):
    """For each group of features."""

    mean: Floats
    std_error: Floats

    @classmethod
    def of(cls, samples: csr_array, n_samples: int | None = None) -> Self:
        """By column. If only `n_samples` of the rows count, the others must be empty."""
        count, n_columns = samples.shape[0] if n_samples is None else n_samples, samples.shape[1]
        mean = samples.sum(axis=0) / (count or math.nan)
        unit = largest_size(samples)
        deviations = (samples.data - mean[samples.indices]) / unit
        n_zeros = count - np.bincount(samples.indices, minlength=n_columns)
        squares = (
            np.bincount(samples.indices, deviations**2, n_columns) + n_zeros * (mean / unit) ** 2
        )
        return cls(mean, unit * np.sqrt(squares / (count * (count - 1) or math.nan)))


def largest_size(samples: csr_array) -> float:
    """A unit to square them in. Gains are already squares of y, and their squares can overflow."""
    return float(np.abs(samples.data).max(initial=0)) or 1.0
