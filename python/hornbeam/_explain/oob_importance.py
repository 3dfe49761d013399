"""Importance on the rows that each tree left out."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from hornbeam import _native
from hornbeam._core.types import Dataset, Floats
from hornbeam._explain.estimate import Estimate, largest_size
from hornbeam._explain.feature_groups import FeatureGroups
from hornbeam._fitted.fitted import Fitted
from hornbeam._fitted.nodes import as_csr
from hornbeam._fitted.predictor import Predictor
from hornbeam._tasks.training import read_labelled_rows


def training_data(fitted: Fitted, kind: str, X: Any, y: Any, weights: Any) -> Dataset:
    """The training rows, read again as the fit read them."""
    if not fitted.records.get("leaves_rows_out"):
        raise ValueError(
            f"The importance of kind {kind!r} needs trees that left rows out, as in a forest with "
            "bootstrap or max_samples. Use the kind 'permutation' on held-out rows."
        )
    return fitted.as_trained(read_labelled_rows(X, y, weights, fitted.schema, fitted.task)).dataset


def oob_impurity(predictor: Predictor, data: Dataset | None, groups: FeatureGroups) -> Estimate:
    """Without `data`, from the gains that the fit gathered."""
    entries = _native.oob_impurity_decreases(predictor.fitted.native, data, predictor.n_jobs)
    # Each feature has two columns: its gain, and its gain with a random sign on each row.
    pairs = as_csr(entries, 2 * groups.members.shape[0])
    mean, tree_error = Estimate.of(pairs[:, 0::2] @ groups.members)
    return Estimate(mean, np.hypot(tree_error, _sampling_error(pairs[:, 1::2] @ groups.members)))


def oob_permutation(
    predictor: Predictor, data: Dataset, groups: FeatureGroups, by_class: bool, seed: int
) -> list[Estimate]:
    """The rise in the error: overall, and then within each class if those are wanted."""
    if (np.diff(groups.members.indptr) != 1).any() or 0 in groups.members.sum(axis=0):
        raise ValueError("For this kind, groups must not overlap or be empty.")
    native, n_groups = predictor.fitted.native, len(groups.names)
    n_losses = 1 + native.n_outputs * by_class
    _native.ensure_room(n_groups * n_losses * 48)
    group_of = groups.members.indices.astype(np.uint32)
    entries = _native.oob_permutation_losses(
        native, data, group_of, by_class, seed, predictor.n_jobs
    )
    # After the groups' columns comes one for each loss, with a 1 if the tree left out such rows.
    rises = as_csr(entries, (n_groups + 1) * n_losses).tocsc()
    n_trees = rises[:, n_groups * n_losses :].sum(axis=0).astype(int)
    return [
        Estimate.of(rises[:, np.arange(n_groups) * n_losses + loss].tocsr(), n_trees[loss])
        for loss in range(n_losses)
    ]


def _sampling_error(signed: csr_array) -> Floats:
    """How much the mean gains would vary between training tables of the same population.

    A gain is a sum over rows. With a random sign on each row it averages 0, but varies as much as
    the real gain does. Two trees that use the same signs share only the part that is due to the
    table, so the mean of their product estimates its variance. A row counts both in the bag and
    out of it, which doubles that.
    """
    unit = largest_size(signed)
    sets = [
        signed[first :: _native.SIGN_SETS] / unit
        for first in range(min(_native.SIGN_SETS, signed.shape[0]))
    ]
    products = sum(trees.sum(axis=0) ** 2 - (trees**2).sum(axis=0) for trees in sets)
    n_pairs = sum(trees.shape[0] * (trees.shape[0] - 1) for trees in sets)
    std_error: Any = unit * np.sqrt(2 * np.maximum(products, 0) / max(n_pairs, 1))
    return np.asarray(std_error)
