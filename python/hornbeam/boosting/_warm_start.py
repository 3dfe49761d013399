"""Recognising a warm start that could only hand back the earlier model."""

import zlib
from typing import Any

import numpy as np

from hornbeam._core.types import CoreLoss
from hornbeam._data.repeats import digest, digest_of_hashes, label_hashes
from hornbeam._fitted.fitted import Fitted
from hornbeam._tasks.training import TrainingSet

_REMEDY = "set warm_start=False to start afresh"


def records(
    data: TrainingSet, settings: dict[str, Any], loss: CoreLoss, n_jobs: int | None
) -> dict[str, Any]:
    """Digests of the rows and of the core's settings. The decision rule shapes no tree."""
    weights = np.ones(1) if data.weights is None else data.weights
    hashes = label_hashes(data.y, data.offsets), label_hashes(weights, None)
    return {
        "fingerprint": [digest(data.cells, n_jobs), *map(digest_of_hashes, hashes)],
        "core_settings": zlib.crc32(repr(settings | {"decision": None, "loss": loss}).encode()),
    }


def refuse_idle_refit(earlier: Fitted, own: dict[str, Any]) -> None:
    """With no rounds to add, new rows or new settings would be ignored."""
    if earlier.records.get("fingerprint") != own["fingerprint"]:
        raise ValueError(
            f"warm_start needs the same X, y and weights as the first fit, or more n_estimators; "
            f"{_REMEDY}."
        )
    if earlier.records["core_settings"] != own["core_settings"]:
        raise ValueError(f"warm_start applies new settings only to further rounds; {_REMEDY}.")
