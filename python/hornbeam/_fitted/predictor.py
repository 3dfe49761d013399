"""Asking a fitted model about rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hornbeam import _native
from hornbeam._core import checks
from hornbeam._core.types import Array, Cells, Floats, Rows
from hornbeam._data.cells import n_rows_of
from hornbeam._data.missing import warn_of_first_gaps
from hornbeam._data.table import as_native, as_table
from hornbeam._fitted.fitted import Fitted


class ShapParts(NamedTuple):
    values: Floats
    """Rows × used features × margins."""
    base_values: Floats
    """Rows × margins."""


@dataclass(slots=True)
class Predictor:
    """A fit, with the threads that its estimator's settings now give it.

    The trees' *sums* become *scores* by the core's aggregation, base score and offsets, and those
    become *outputs* by its link. `n_rounds` takes only the first rounds, and None takes all.
    """

    fitted: Fitted
    n_jobs: int | None
    model_name: str
    """For messages."""

    def rows(self, X: Any) -> Rows:
        """A user's table, encoded as the training table was."""
        schema = self.fitted.schema
        if type(X) is np.ndarray and X.shape[1:] == schema.plain_shape and X.dtype.kind == "f":
            rows = Rows(schema.rounded(Cells([as_native(X)])))
        else:
            table = as_table(X)
            rows = Rows(schema.encode(table, self.model_name), schema.offsets(table))
        warn_of_first_gaps(rows.cells, schema, self.fitted.complete_features, self.n_jobs)
        return rows

    def outputs(self, rows: Rows, n_rounds: int | None = None) -> Floats:
        """Rows × outputs: the probability of each class, or one column of predictions."""
        return _native.predict(self.fitted.native, rows, self._n_trees(n_rounds), self.n_jobs)

    def margins(self, rows: Rows, n_rounds: int | None = None) -> Floats:
        """The `decision_function`."""
        native, n_trees = self.fitted.native, self._n_trees(n_rounds)
        sums = _native.sums(native, rows.cells, 0, n_trees, self.n_jobs)
        return self._flat_margins(_native.scores_of_sums(native, sums, n_trees, rows.offsets))

    def staged_outputs(self, rows: Rows) -> Iterator[Floats]:
        return self._staged(_native.predictions_of_sums, rows)

    def staged_margins(self, rows: Rows) -> Iterator[Floats]:
        return map(self._flat_margins, self._staged(_native.scores_of_sums, rows))

    def leaves(self, rows: Rows, n_rounds: int | None = None) -> Array:
        """Rows × trees of node ids."""
        return _native.apply(self.fitted.native, rows.cells, self._n_trees(n_rounds), self.n_jobs)

    def member_predictions(self, rows: Rows, n_rounds: int | None = None) -> Array:
        """Rows × members."""
        fitted, n_trees = self.fitted, self._n_trees(n_rounds)
        if fitted.learner.members_per_round(fitted.native) > fitted.trees_per_round:
            return np.hstack(list(self._sums_by_round(rows, n_trees)))
        task = fitted.learner.member_task(fitted.task)
        predicted = _native.predict_trees(fitted.native, rows.cells, n_trees, self.n_jobs)
        return task.labels_of(predicted.astype(task.encoded_dtype, copy=False))

    def outputs_on_grid(self, rows: Rows, axes: list[tuple[int, list[float]]]) -> Floats:
        """Rows × points × outputs, with the features of `axes` set to each pairing of values."""
        outputs = _native.predict_on_grid(self.fitted.native, rows, axes, self.n_jobs)
        return outputs.reshape(n_rows_of(rows.cells), -1, outputs.shape[1])

    def shap_parts(self, rows: Rows) -> ShapParts:
        native, learner = self.fitted.native, self.fitted.learner
        flat = _native.shap_values(native, rows.cells, self.n_jobs)
        parts = flat.reshape(len(flat), len(native.used_features), native.n_outputs)
        sums = np.tile(_native.expected_sums(native), (len(flat), 1))
        scores = _native.scores_of_sums(native, sums, native.n_trees, rows.offsets)
        return ShapParts(learner.parts_of_margins(native, parts), learner.margins(scores))

    def _n_trees(self, n_rounds: int | None) -> int:
        fitted = self.fitted
        if n_rounds is None:
            return fitted.n_trees
        return checks.integer("n_estimators", n_rounds, 1, fitted.n_rounds) * fitted.trees_per_round

    def _sums_by_round(self, rows: Rows, n_trees: int) -> Iterator[Floats]:
        native, step = self.fitted.native, self.fitted.trees_per_round
        for start in range(0, n_trees, step):
            yield _native.sums(native, rows.cells, start, start + step, self.n_jobs)

    def _staged(self, of_sums: Callable[..., Floats], rows: Rows) -> Iterator[Floats]:
        fitted, total = self.fitted, None
        for n_rounds, sums in enumerate(self._sums_by_round(rows, fitted.n_trees), start=1):
            total = sums if total is None else np.add(total, sums, out=total)
            yield of_sums(fitted.native, total, n_rounds * fitted.trees_per_round, rows.offsets)

    def _flat_margins(self, scores: Floats) -> Floats:
        margins = self.fitted.learner.margins(scores)
        return margins[:, 0] if margins.shape[1] == 1 else margins
