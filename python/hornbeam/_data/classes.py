"""How a classifier's classes are shown: their order, and which of two is the positive one."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from hornbeam._core.messages import listing
from hornbeam._core.types import Array
from hornbeam._data.labels import class_indices

POSITIVE = (
    "Of two classes, the one that `monotonic_cst`, SHAP values, partial dependence, metrics such "
    "as recall, and a bare `cutoff` refer to. None is the last of `classes_`."
)


@dataclass(frozen=True, eq=False)
class ClassView:
    labels: Array
    """In sorted order, which is that of every array by class."""
    order: list[int]
    """Their positions in the order that tables and plots show them in."""
    is_ranked: bool = False
    """Whether that order is an ordered category's, and so says which class is the higher."""
    named_positive: Any = None
    """The user's `positive`."""
    spellings: dict[str, str] = field(default_factory=dict)
    """The label that each other spelling in the training rows was merged into."""

    @classmethod
    def of(cls, labels: Array, dtype: object = None, positive: Any = None) -> Self:
        """For a target of this `dtype`. Only a categorical one has an order of its own."""
        if not isinstance(dtype, pd.CategoricalDtype):
            return cls(labels, list(range(len(labels))), False, positive)
        order = np.argsort(dtype.categories.get_indexer(pd.Index(labels)), kind="stable").tolist()
        return cls(labels, order, bool(dtype.ordered), positive)

    @property
    def known_positive(self) -> int | None:
        """The positive class's position; None unless there are two classes and no doubt."""
        if self.named_positive is not None:
            if len(self.labels) != 2:
                raise ValueError(f"positive needs two classes, not {listing(self.labels)}.")
            return class_indices("positive", [self.named_positive], self.labels)[0]
        return 1 if len(self.labels) == 2 and not (self.is_ranked and self.order[-1] == 0) else None

    def check(self) -> None:
        """Raise if the named positive class is not one of two."""
        _ = self.known_positive

    def positive(self, purpose: str) -> int:
        """The positive class's position, or an error that says what needs it."""
        if (known := self.known_positive) is not None:
            return known
        if len(self.labels) != 2:
            raise ValueError(f"{purpose} needs two classes, not {listing(self.labels)}.")
        raise ValueError(
            f"{purpose} refers to the positive class, but {self.name(0)} is the last level of y "
            f"and {self.name(1)} the last in sorted order. {self.remedy}"
        )

    def shown(self, label: Any, purpose: str) -> int:
        """The position of `label`. By default that of the positive class, or the last of many."""
        if label is not None:
            return class_indices("label", [label], self.labels)[0]
        return self.positive(purpose) if len(self.labels) == 2 else self.order[-1]

    @property
    def remedy(self) -> str:
        return f"Say which: positive={self.name(0)} or positive={self.name(1)}."

    def name(self, position: int) -> str:
        return listing([self.labels[position]])
