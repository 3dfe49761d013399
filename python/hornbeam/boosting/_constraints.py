"""Monotone and interaction constraints, by feature."""

from collections.abc import Iterable, Mapping
from typing import Any

from hornbeam._core import checks
from hornbeam._data.classes import ClassView
from hornbeam._data.schema import Schema


def directions(monotonic_cst: Any, schema: Schema) -> list[int]:
    """For each feature, 1 if the prediction may only rise with it, -1 if it may only fall, or 0.

    The list is empty if no feature is constrained.
    """
    if monotonic_cst is None:
        return []
    if not isinstance(monotonic_cst, Mapping):
        given = list(monotonic_cst) if isinstance(monotonic_cst, Iterable) else []
        if len(given) != schema.n_columns:
            raise TypeError(
                "monotonic_cst must be a dict {column: 1 or -1}, or have a value per column."
            )
        names = schema.labels or range(schema.n_columns)
        monotonic_cst = {name: sign for name, sign in zip(names, given, strict=True) if sign != 0}
    signs = [0] * len(schema.positions)
    features = schema.features_named("monotonic_cst", monotonic_cst.keys())
    for feature, sign in zip(features, monotonic_cst.values(), strict=True):
        signs[feature] = checks.integer("Each value of monotonic_cst", sign, -1, 1)
        if sign and schema.encoding(feature).kind == "factor":
            raise ValueError(
                f"monotonic_cst names {schema.names[feature]!r}, a factor whose levels have no "
                "order. Make it an ordered category."
            )
    return signs if any(signs) else []


def for_classes(signs: list[int], view: ClassView, n_scores: int) -> list[int]:
    """From the directions of the positive class's probability, those of the score."""
    if n_scores > 1:
        raise ValueError(
            "monotonic_cst has no meaning for multiclass models, with a score per class."
        )
    if view.named_positive is None and isinstance(view.labels[0], str | bytes):
        raise ValueError(f"monotonic_cst binds the probability of one class. {view.remedy}")
    # The score is that of the second class.
    return [-sign for sign in signs] if view.positive("monotonic_cst") == 0 else signs


def interaction_rules(interaction_cst: Any, schema: Schema) -> dict[str, Any]:
    """The core's rules. "pairwise" becomes a limit on the features in a path, since a list of all
    pairs would grow quadratically."""
    groups, most = [], None
    if isinstance(interaction_cst, str):
        name = checks.choice("interaction_cst", interaction_cst, ("no_interactions", "pairwise"))
        most = 2 if name == "pairwise" else 1
    elif interaction_cst is not None:
        groups = _interaction_groups(interaction_cst, schema)
    return {"interactions": groups, "max_features_per_path": most}


def _interaction_groups(interaction_cst: Any, schema: Schema) -> list[list[int]]:
    """As in scikit-learn, the features that no group lists form one more group."""
    given = list(interaction_cst) if isinstance(interaction_cst, Iterable) else [None]
    if any(isinstance(group, str) or not isinstance(group, Iterable) for group in given):
        raise TypeError("interaction_cst must be a list of lists of columns, such as [['a', 'b']].")
    groups = schema.feature_groups("interaction_cst", given)
    rest = sorted(set(range(len(schema.positions))).difference(*groups))
    return [*groups, rest] if rest else groups
