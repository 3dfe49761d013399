"""Choosing the way to fit, and mapping predictions."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from hornbeam._base.model import Model
from hornbeam._core.cluster import gather
from hornbeam._core.extras import require
from hornbeam._tasks.classification import as_classification
from hornbeam.boosting._estimator import Booster
from hornbeam.dask import _boosting, _forests
from hornbeam.dask._parts import Parts
from hornbeam.forest._bagged import Bagged


def fit[M: Model](model: M, X: Any, y: Any, client: Any = None, *, sample_weight: Any = None) -> M:
    """A fitted copy of `model`, from a table in memory or from a Dask frame or array.

    For a Dask table, `y` and `sample_weight` name columns or are partitioned as it is.
    `client` is by default the current one. `docs/dask.md` says what each model does.
    """
    client = client or require("distributed", "dask").get_client()
    copy: Any = clone(model)
    if require("dask", "dask").is_dask_collection(X):
        parts = Parts(client, copy, X, y, sample_weight)
        if isinstance(copy, Booster):
            copy._state = _boosting.fit(copy, parts)
            return copy  # type: ignore[return-value]
        if (n_shares := parts.n_shares_needed()) > 1:
            if not isinstance(copy, Bagged):
                raise ValueError(
                    f"{type(copy).__name__} needs the whole table in one worker, which lacks the "
                    "memory. Use a forest or gradient boosting, or a sample of the rows."
                )
            return _forests.fit_on_shares(copy, parts, n_shares)  # type: ignore[return-value]
        X, y, sample_weight = parts.collect()
    if isinstance(copy, Bagged):
        return _forests.fit_spread(copy, copy._read(X, y, sample_weight), client)  # type: ignore[return-value]
    (data,) = client.scatter([(X, y, sample_weight)], hash=False)
    copy._state = gather(client, [client.submit(_fit_alone, copy, data, pure=False)])[0]._state
    return copy  # type: ignore[no-any-return]


def _fit_alone(model: Any, data: tuple[Any, Any, Any]) -> Any:
    return model.fit(*data)


def predict(model: Model, X: Any) -> Any:
    """Lazy predictions: a Dask series for a Dask frame, and an array for an array."""
    task = model._fitted.task
    return _mapped(model, X, "predict", task.labels_of(np.empty(0, task.encoded_dtype)))


def predict_proba(model: Model, X: Any) -> Any:
    """Lazy probabilities: a Dask frame with a column for each class, or an array."""
    if not (task := model._fitted.task).has_probabilities:
        raise TypeError("predict_proba needs a classifier.")
    return _mapped(model, X, "predict_proba", np.empty((0, task.n_outputs)))


def _mapped(model: Model, X: Any, method: str, empty: Any) -> Any:
    dask = require("dask", "dask")
    if not dask.is_dask_collection(X):
        raise TypeError(f"X is not a Dask frame or array; call model.{method}(X) instead.")
    # As a task of its own, the model travels to each worker once.
    shared = dask.delayed(model, traverse=False, pure=False)
    if hasattr(X, "map_partitions"):
        meta = _labelled(empty, X._meta.index, model)
        return X.map_partitions(_predict_frame, shared, method, meta=meta)
    X = X.rechunk({1: -1})
    shape = {"chunks": (X.chunks[0], empty.shape[1])} if empty.ndim == 2 else {"drop_axis": 1}
    return X.map_blocks(_predict, shared, method, dtype=empty.dtype, meta=empty, **shape)


def _predict(X: Any, model: Model, method: str) -> Any:
    return getattr(model, method)(X)


def _predict_frame(X: pd.DataFrame, model: Model, method: str) -> Any:
    return _labelled(_predict(X, model, method), X.index, model)


def _labelled(values: Any, index: Any, model: Model) -> Any:
    if values.ndim == 1:
        return pd.Series(
            values, index, dtype=object if values.dtype.kind in "OU" else None, name="prediction"
        )
    return pd.DataFrame(values, index, as_classification(model._fitted.task).classes)
