"""Checking and encoding y."""

import datetime as dt
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hornbeam._core.checks import is_number
from hornbeam._core.messages import count_of, listing
from hornbeam._core.types import Array, Floats
from hornbeam._data.spellings import doubtful_spellings, group_spellings, merged_spellings
from hornbeam._data.text import are_gaps, is_gap_mark, tidied, to_numbers
from hornbeam._native import MAX_CLASSES

type Values = pd.Series[Any] | Array
"""A column of values. It may be a bare array only if they are numbers."""

_LABEL_TYPES = (str, bytes, int, float, np.generic, dt.date, dt.timedelta, pd.Interval, pd.Period)
_ROWS_TO_MEET_A_KNOWN_LABEL = 20


def as_numbers(name: str, values: Values) -> Floats:
    """Finite numbers, for a regression target or for weights."""
    if isinstance(values, pd.Series) and values.dtype.kind not in "biuf":
        values = values.astype(object)
        converted = pd.to_numeric(values, errors="coerce")
        if converted.dtype.kind == "c":
            raise ValueError(f"Complex data not supported: take the real part of {name}.")
        unread = tidied(values[converted.isna() & values.notna()].astype(str).unique())
        if len(odd := unread[~are_gaps(unread)]):
            advice = "Convert it, or use a classifier." if name == "y" else "Convert it."
            raise ValueError(f"{name} must hold real numbers, but holds {listing(odd)}. {advice}")
        values = converted
    if isinstance(values, pd.Series):
        numbers = values.to_numpy(dtype=float, na_value=np.nan, copy=True)
    else:
        numbers = values.astype(float)
    _refuse_unusable(name, ~np.isfinite(numbers))
    return numbers


def as_classes(y: Values, dtype: object) -> tuple[NDArray[np.uint16], Array, dict[str, str]]:
    """Each row's class, the sorted labels in the `dtype` that the user's y had, and the label
    that each other spelling was merged into."""
    is_declared, spellings = isinstance(y.dtype, pd.CategoricalDtype), dict[str, str]()
    try:
        codes, distinct = pd.factorize(y)
        labels = np.asarray(distinct)
        if labels.dtype == object and not is_declared and len(labels) <= MAX_CLASSES:
            codes, labels, spellings = _without_respellings(codes, labels)
        order = np.argsort(labels)
    except TypeError as error:
        types = listing(sorted({type(label).__name__ for label in y}))
        raise TypeError(
            f"The labels in y cannot be put in order; their types are {types}. "
            "Convert them to one plain type, with y.astype(str) for instance."
        ) from error
    if isinstance(dtype, np.dtype) and dtype.kind != "T" and dtype != np.longdouble:
        labels = labels.astype(dtype)

    is_infinite = [is_number(label) and np.isinf(label) for label in labels[: MAX_CLASSES + 1]]
    infinite = np.isin(codes, np.flatnonzero(is_infinite)) if any(is_infinite) else False
    _refuse_unusable("y", (codes < 0) | infinite)
    if not is_declared:
        _refuse_unlikely_classes(labels, len(y))
    if len(labels) > MAX_CLASSES:
        raise ValueError(f"y has {len(labels)} classes; the limit is {MAX_CLASSES}.")
    if odd := [label for label in labels if not isinstance(label, _LABEL_TYPES)]:
        raise TypeError(f"y holds labels such as {listing(odd)}; convert them to text or numbers.")
    return np.argsort(order).astype(np.uint16)[codes], labels[order], spellings


def _without_respellings(codes: Array, labels: Array) -> tuple[Array, Array, dict[str, str]]:
    """A blank or a "?" is a missing label. A dash may well be a class, unless among numbers."""
    texts = [label for label in labels if isinstance(label, str)]
    gaps = {text for text in texts if text and is_gap_mark(text.strip())}
    others = tidied(label for label in labels if label not in gaps)
    if len(others) < 2 or np.isnan(to_numbers(others)).any():
        gaps = {text for text in gaps if not text.strip().startswith(("-", "_", "."))}
    groups = group_spellings(text for text in texts if text not in gaps)
    if doubtful := doubtful_spellings(groups):
        raise ValueError(
            f"y has labels that differ only in spaces or case: {listing(doubtful)}. Clean it, or "
            "use y.astype('category') if they really differ."
        )
    spellings = merged_spellings(groups, labels.tolist(), np.bincount(codes + 1)[1:])
    if not (spellings or gaps):
        return codes, labels, spellings
    kept = [None if label in gaps else spellings.get(label, label) for label in labels]
    new_codes, labels = pd.factorize(np.array(kept, dtype=object))
    return np.append(new_codes, -1)[codes], labels, spellings


def respelled(y: pd.Series[Any], spellings: Mapping[str, str]) -> pd.Series[Any]:
    """With the spellings that a fit merged replaced by their classes."""
    return y.astype(object).replace(spellings) if spellings else y


def as_known_classes(name: str, y: pd.Series[Any], classes: Array) -> NDArray[np.uint16]:
    """Each row's position in a fitted model's `classes`."""
    codes, labels = pd.factorize(y)
    _refuse_unusable(name, codes < 0)
    return np.array(class_indices(name, labels.tolist(), classes), dtype=np.uint16)[codes]


def _refuse_unusable(name: str, is_unusable: Array) -> None:
    if n_rows := int(np.count_nonzero(is_unusable)):
        raise ValueError(
            f"{name} is missing (NaN) or infinite in {count_of(n_rows, 'row')}, first at position "
            f"{is_unusable.argmax()}. Drop those rows or fill them in."
        )


def _refuse_unlikely_classes(labels: Array, n_rows: int) -> None:
    remedy = "Use a regressor, or y.astype('category') if these really are classes."
    first = labels[:MAX_CLASSES]
    if labels.dtype.kind == "c":
        raise ValueError("Complex data not supported: y must hold class labels.")
    if fractions := [label for label in first if is_number(label) and label % 1]:
        raise ValueError(f"Unknown label type: y is continuous ({listing(fractions)}). {remedy}")
    if n_rows >= 100 and len(labels) > 0.9 * n_rows:
        raise ValueError(
            f"y has {len(labels)} classes in {n_rows} rows, so it looks like an id or a "
            f"continuous target. {remedy}"
        )


def class_indices(setting: str, labels: Iterable[Any], classes: Array) -> list[int]:
    """The positions in `classes` of the labels that a setting names."""
    # NumPy and pandas give dates different types, and a user may have either.
    forms = (classes.tolist(), pd.Series(classes).tolist())
    index_of = {label: index for form in forms for index, label in enumerate(form)}
    labels = list(labels)
    if unknown := [
        label for label in labels if not isinstance(label, Hashable) or label not in index_of
    ]:
        raise ValueError(
            f"{setting} names {listing(unknown)}, but the classes are {listing(classes, most=10)}."
        )
    return [index_of[label] for label in labels]


def refuse_mislabelled(labels: list[Any], known: list[Any], what: str, n_rows: int) -> None:
    """Raise if the distinct true `labels` are in other terms than the `known` ones, and so would
    all count as errors. One that is merely unknown may be a rare class that a fold lacked."""
    known_set, stripped = set(known), {_stripped(label) for label in known}
    unknown = [label for label in labels if label not in known_set]
    slips = [label for label in unknown if _stripped(label) in stripped]
    if len(unknown) == len(labels):
        # Two classes may differ only in case, so another case counts as a typing slip only if no
        # label matches as it is.
        folded = {text.casefold() for text in stripped}
        is_foreign = len(labels) > 1 and n_rows >= _ROWS_TO_MEET_A_KNOWN_LABEL
        slips = [x for x in unknown if is_foreign or _stripped(x).casefold() in folded]
    if slips:
        raise ValueError(f"y names {listing(slips)}, but the {what} are {listing(known, 10)}.")


def _stripped(label: Any) -> str:
    return " ".join(str(label).split()).strip(" .,;'\"")


def by_class(setting: str, values: Mapping[Any, Any], classes: Array) -> dict[int, Any]:
    """A setting's values by position in `classes` instead of by label."""
    return dict(zip(class_indices(setting, values, classes), values.values(), strict=True))
