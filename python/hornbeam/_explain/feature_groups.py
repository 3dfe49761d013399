"""The features, or groups of them, that an importance table has a row for."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from hornbeam._core.types import CsrArrays
from hornbeam._data.schema import Schema
from hornbeam._fitted.nodes import as_csr


@dataclass(frozen=True)
class FeatureGroups:
    """The named groups, and then each feature that is in none."""

    names: list[Hashable]
    members: csr_array
    """Features × groups: 1 where the feature is in the group."""

    @classmethod
    def read(cls, groups: Any, schema: Schema) -> Self:
        if not isinstance(groups, Mapping | None):
            raise TypeError(f"groups must map names to lists of columns, not {groups!r}.")
        groups = groups or {}
        lists = schema.feature_groups("groups", groups.values())
        listed = np.array([feature for features in lists for feature in features], dtype=int)
        alone = np.delete(np.arange(len(schema.names)), listed)
        names = [schema.names[feature] for feature in alone.tolist()]
        if clash := groups.keys() & names:
            raise ValueError(
                f"The group {clash.pop()!r} has the name of another feature; rename it."
            )
        sizes = np.r_[list(map(len, lists)), np.ones(len(alone))].astype(int)
        places = np.r_[listed, alone], np.repeat(np.arange(len(sizes)), sizes)
        shape = len(schema.names), len(sizes)
        return cls([*groups, *names], csr_array((np.ones(len(places[0])), places), shape=shape))

    def totals(self, by_feature: CsrArrays) -> csr_array:
        """From the core's trees × features, trees × groups."""
        return csr_array(as_csr(by_feature, self.members.shape[0]) @ self.members)
