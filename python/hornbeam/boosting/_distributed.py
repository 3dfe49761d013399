"""Fitting one booster together with other processes, each on its own rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hornbeam._core.types import Array, Distributed, Floats
from hornbeam._data.repeats import label_hashes, row_hashes, told_apart
from hornbeam._tasks.folds import Folds
from hornbeam._tasks.training import TrainingSet

# In a table with fewer distinct rows than this, equal rows are not drawn together.
_LEAST_DISTINCT_SHARE = 0.75


@dataclass(frozen=True)
class Worker:
    """One process's end of the fit. All must call `add` and `gather` in the same order."""

    add: Callable[[Array], Array]
    """Gives each process the sum of all their arrays."""
    gather: Callable[[Array], Array]
    """Gives one process all their arrays end to end, and the others an empty one."""
    sample: TrainingSet
    """Rows from all of them, which each one has."""
    n_jobs: int | None

    def with_repeats(self, data: TrainingSet) -> tuple[TrainingSet, Worker]:
        """The sample decides for all processes whether rows are copies or counts."""
        sample = self.sample.with_repeats(self.n_jobs)
        if sample.repeats.cases is not None:
            cases = np.ceil(data.sample_weights / sample.sample_weights.max())
            data = data.expanded(cases.astype(np.int64))
        return data, replace(self, sample=sample)

    def row_keys(self, data: TrainingSet) -> Array:
        """A hash for each row, by which it is subsampled and held out. So it does not matter which
        process has the row."""
        n_distinct = len(pd.unique(self._hashes(self.sample)))
        is_discrete = n_distinct < _LEAST_DISTINCT_SHARE * self.sample.n_rows
        hashes = self._hashes(data)
        return told_apart(hashes) if is_discrete and self.sample.repeats.copies is None else hashes

    def for_core(self, data: TrainingSet) -> Distributed:
        return {"add": self.add, "row_keys": self.row_keys(data), "sample": self.sample.dataset}

    def folds(self, data: TrainingSet, seed: int) -> Folds:
        """A single fold that tests a fifth of the rows. If they are too few, it tests them all."""
        is_tested = pd.util.hash_array(self.row_keys(data) ^ np.uint64(seed)) % 5 == 0
        fold = np.flatnonzero(~is_tested), np.flatnonzero(is_tested)
        return [fold if all(map(len, fold)) else (np.arange(data.n_rows),) * 2]

    def over_all_rows(
        self, measure: Callable[[Floats, TrainingSet], float], rows: TrainingSet
    ) -> Callable[[Floats], float]:
        """From each process's outputs for its `rows`, the measure of them all."""
        weights = np.array(rows.sample_weights)
        labels = replace(rows, y=self.gather(rows.y), sample_weights=self.gather(weights))

        def score(outputs: Floats) -> float:
            gathered = self.gather(outputs)
            return float(
                self.add(np.array([measure(gathered, labels) if len(gathered) else 0.0]))[0]
            )

        return score

    def _hashes(self, data: TrainingSet) -> Array:
        return row_hashes(data.cells, self.n_jobs) ^ label_hashes(data.y, data.offsets)
