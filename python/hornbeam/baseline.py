"""A linear model to hold the trees against."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from hornbeam._base.classifier import Cutoff, accuracy, checked_decision, labels_at_cutoff
from hornbeam._core.types import Array, Cells, Floats
from hornbeam._data.arguments import Arguments
from hornbeam._data.cells import as_csc, as_matrix, is_sparse
from hornbeam._data.table import as_table
from hornbeam._io import version_1
from hornbeam._tasks.classification import Classification, as_classification
from hornbeam._tasks.task import Task
from hornbeam._tasks.training import read_training_set


@dataclass(repr=False, eq=False, kw_only=True)
class LogisticBaseline(ClassifierMixin, BaseEstimator):
    """Unpenalised logistic regression on the tables, costs and cutoffs that the trees take.

    Each level of a factor gets a dummy column. A missing number is replaced by the column's mean,
    beside a column that marks it.
    """

    features: Sequence[Hashable] | None = None
    categorical_features: Sequence[Hashable] | None = None
    class_weight: str | Mapping[Any, float] | None = None
    costs: Mapping[tuple[Any, Any], float] | None = None
    cutoff: Cutoff | None = None
    positive: Any = None

    _task_type: ClassVar[type[Task]] = Classification

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        data = read_training_set(self, X, y, sample_weight)
        checked_decision(task := as_classification(data.task))
        has_levels = np.zeros(data.n_features, dtype=bool)
        has_levels[[f for f, encoding in data.schema.encodings.items() if encoding.levels]] = True
        self._is_sparse = is_sparse(data.cells)
        numbers = make_pipeline(
            SimpleImputer(add_indicator=True, keep_empty_features=True),
            StandardScaler(with_mean=not self._is_sparse),
        )
        dummies = make_pipeline(FunctionTransformer(_dense), OneHotEncoder(handle_unknown="ignore"))
        design = make_column_transformer((numbers, ~has_levels), (dummies, has_levels))
        # Where some classes are separable, a tighter tolerance takes minutes and gains nothing.
        pipeline = make_pipeline(design, LogisticRegression(solver="newton-cg", tol=1e-6))
        # Against weights this large, the penalty only keeps redundant columns' coefficients finite.
        weights = 1e6 * (
            np.ones(data.n_rows) if data.weights is None else data.weights / data.weights.mean()
        )
        self.pipeline_ = pipeline.fit(
            self._matrix(data.cells), data.y, logisticregression__sample_weight=weights
        )
        self.classes_, self.n_features_in_ = task.classes, data.schema.n_columns
        self._schema, self._task = data.schema, task
        return self

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        matrix = self._matrix(self._schema.encode(as_table(X), type(self).__name__))
        proba = np.zeros((matrix.shape[0], len(self.classes_)))
        proba[:, self.pipeline_.classes_] = self.pipeline_.predict_proba(matrix)
        return proba

    def predict(self, X: Any, *, cutoff: Cutoff | None = None) -> Array:
        """Each row's label. A `cutoff` given here replaces the model's costs or cutoff."""
        proba, task = self.predict_proba(X), self._task.under(Classification.choices_of(self))
        if cutoff is None:
            return task.labels_of(task.decide(proba, task.decision))
        return labels_at_cutoff(task, proba, cutoff)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. `y` may name a column of `X`."""
        check_is_fitted(self)
        return accuracy(self.predict, self._task.view, Arguments.read(X, y, sample_weight))

    def _matrix(self, cells: Cells) -> Any:
        """In the form that the pipeline was fitted on."""
        matrix: Any = as_csc(cells) if self._is_sparse else as_matrix(cells)
        if np.isinf(matrix.data if issparse(matrix) else matrix).any():
            raise ValueError(
                "X holds infinity, which a linear model cannot use. Make it NaN or finite."
            )
        return matrix

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        if "_decision" in state:
            version_1.migrate_baseline(self)

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def logistic_baseline(**settings: Any) -> LogisticBaseline:
    """A `LogisticBaseline`: give it `features`, `categorical_features`, `costs` or `cutoff`."""
    return LogisticBaseline(**settings)


def _dense(factors: Any) -> Any:
    return factors.toarray() if issparse(factors) else factors
