"""Recognising a warm start that could only hand back the earlier model."""

import zlib
from typing import Any

import numpy as np

from hornbeam._data.repeats import digest, digest_of_hashes, label_hashes
from hornbeam._data.training import TrainingSet
from hornbeam._fitted import Fitted

_REMEDY = "set warm_start=False to start afresh"


def fingerprint(data: TrainingSet, n_jobs: int | None) -> list[int]:
    """Of X, y and the weights."""
    weights = np.ones(1) if data.weights is None else data.weights
    hashes = label_hashes(data.y, data.offsets), label_hashes(weights, None)
    return [digest(data.cells, n_jobs), *map(digest_of_hashes, hashes)]


def digest_of_settings(core_settings: dict[str, Any]) -> int:
    """The decision rule is left out, since it shapes no tree."""
    return zlib.crc32(repr(core_settings | {"decision": None}).encode())


def refuse_idle_refit(earlier: Fitted, own_fingerprint: list[int], settings: int) -> None:
    """With no rounds to add, new rows or new settings would be ignored."""
    if earlier.records.get("fingerprint") != own_fingerprint:
        raise ValueError(
            f"warm_start needs the same X, y and weights as the first fit, or more n_estimators; "
            f"{_REMEDY}."
        )
    if earlier.records["core_settings"] != settings:
        raise ValueError(f"warm_start applies new settings only to further rounds; {_REMEDY}.")
