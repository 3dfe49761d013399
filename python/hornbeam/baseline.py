"""A linear model to hold the trees against."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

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

from hornbeam import _version_1
from hornbeam._data.arguments import Arguments
from hornbeam._data.cells import as_csc, as_matrix, is_sparse
from hornbeam._data.table import as_table
from hornbeam._data.training import read_training_set
from hornbeam._decision import read_decision
from hornbeam._native import decide
from hornbeam._tasks import Cutoff, accuracy
from hornbeam._types import Array, Cells, Floats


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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        data = read_training_set(
            X,
            y,
            sample_weight,
            None,
            features=self.features,
            categorical_features=self.categorical_features,
            is_classification=True,
            class_weight=self.class_weight,
            positive=self.positive,
            n_jobs=None,
            sides={},
        )
        assert data.classes is not None
        assert data.class_view is not None
        data.class_view.check()
        read_decision(self.costs, self.cutoff, data.class_view)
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
        self.classes_, self.n_features_in_ = data.classes, data.schema.n_columns
        self._schema, self._class_view = data.schema, data.class_view
        return self

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        matrix = self._matrix(self._schema.encode(as_table(X), type(self).__name__))
        proba = np.zeros((matrix.shape[0], len(self.classes_)))
        proba[:, self.pipeline_.classes_] = self.pipeline_.predict_proba(matrix)
        return proba

    def predict(self, X: Any, *, cutoff: Cutoff | None = None) -> Array:
        """Each row's label. A `cutoff` given here replaces the model's costs or cutoff."""
        proba = self.predict_proba(X)
        costs, cutoff = (self.costs, self.cutoff) if cutoff is None else (None, cutoff)
        view = replace(self._class_view, named_positive=self.positive)
        return self.classes_[decide(proba, read_decision(costs, cutoff, view))]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. `y` may name a column of `X`."""
        check_is_fitted(self)
        return accuracy(self.predict, self._class_view, Arguments.read(X, y, sample_weight))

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
            _version_1.migrate_baseline(self)

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def logistic_baseline(**settings: Any) -> LogisticBaseline:
    """A `LogisticBaseline`: give it `features`, `categorical_features`, `costs` or `cutoff`."""
    return LogisticBaseline(**settings)


def _dense(factors: Any) -> Any:
    return factors.toarray() if issparse(factors) else factors
