"""Errors for columns that have two readings, each with the line of code that settles it."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from hornbeam._core.messages import listing
from hornbeam._core.types import Array
from hornbeam._data.text import CLEAR_DATE, to_numbers


class ColumnError(ValueError):
    """One column cannot be read. A table's are gathered and raised as one error."""


def raise_together(errors: Sequence[ColumnError]) -> None:
    if errors:
        heading = [f"{len(errors)} columns of X need a decision."] if len(errors) > 1 else []
        raise ValueError("\n".join([*heading, *map(str, errors)])) from None


def disguised(name: Hashable, kind: str, odd: Array, texts: Array) -> ColumnError:
    """For a training column in which the `odd` ones of all `texts` cannot be read as a `kind`."""
    return ColumnError(
        f"Column {name!r} holds mostly {kind}s, but as text, with values such as {listing(odd)}. "
        "If it is a factor, list it in categorical_features. Otherwise convert it:"
        + _conversion(name, kind, odd, texts)
    )


def changed(name: Hashable, kind: str, odd: Array, texts: Array) -> ColumnError:
    """The same for a column to predict on."""
    return ColumnError(
        f"Column {name!r} held {kind}s when the model was fitted, but now holds {listing(odd)}. "
        "Convert it as you did for the fit, such as by:" + _conversion(name, kind, odd, texts)
    )


def respelled(name: Hashable, spellings: list[str]) -> ColumnError:
    return ColumnError(
        f"Column {name!r} has levels that differ only in spaces or case: {listing(spellings)}. "
        "If they really differ, list it in categorical_features. Otherwise merge them:"
        + _line(name, "{}.str.strip().str.lower()")
    )


def too_long(name: Hashable, integers: Sequence[int]) -> ColumnError:
    return ColumnError(
        f"Column {name!r} has integers that 64-bit floats cannot tell apart, such as "
        f"{listing(integers)}. If they are codes, list it in categorical_features. Otherwise "
        "subtract an offset from them, or round them:" + _line(name, "{}.astype(float)")
    )


def _line(name: Hashable, expression: str, comment: str = "") -> str:
    column = f"X[{name!r}]"
    return f"\n    {column} = {expression.replace('{}', column)}" + f"  # {comment}" * bool(comment)


def _conversion(name: Hashable, kind: str, odd: Array, texts: Array) -> str:
    if kind == "number":
        return _line(name, *_number_conversion(odd, texts))
    if kind == "date":
        return _line(name, *_date_conversion(odd, texts))
    if all(text.count(":") == 1 for text in texts):
        return _line(name, "pd.to_timedelta('0:' + {}, errors='coerce')", "as minutes and seconds")
    return _line(name, "pd.to_timedelta({}, errors='coerce')", "give each value as h:mm:ss first")


def _number_conversion(odd: Array, texts: Array) -> tuple[str, str]:
    if not np.isnan(to_numbers(odd)).any():
        return "pd.to_numeric({}, errors='coerce')", ""
    values = pd.Series(odd, dtype="str")
    values = values[values.str.contains(r"\d")]
    # Digits can be picked out only if what surrounds them never changes their size.
    units = values.str.replace(r"[-+\d\W]", "", regex=True).str.casefold()
    if values.empty or units.nunique() > 1 or values.str.contains(r"\d[-/:]\d").any():
        return "pd.to_numeric({}, errors='coerce')", "those values become missing; or mend them"
    marks = pd.Series(texts, dtype="str").str.replace(r"[^\d.,]", "", regex=True).str.strip(".")
    has_decimal_comma = marks.str.contains(r",(?:\d\d?|\d{4,})$|^0,|\.\d{3}[.,]").any()
    steps = ".str.replace('(', '-')" * bool(values.str.startswith("(").any())
    if values.str.contains(r"\d-$").any():
        steps += r".str.replace(r'(.+)-$', r'-\1', regex=True)"
    if has_decimal_comma:
        has_thousands = marks.str.contains(r"\.\d{3}[.,]").any()
        steps += ".str.replace('.', '')" * bool(has_thousands) + ".str.replace(',', '.')"
    steps += r".str.replace(r'[^-\d.]', '', regex=True)"
    is_doubtful = not has_decimal_comma and marks.str.contains(",").any()
    comment = "this takes a comma to mark thousands" if is_doubtful else ""
    if values.str.contains("[<>\u2264\u2265]").any():
        comment = "this takes a bound for the value"
    return f"pd.to_numeric({{}}.astype('str'){steps}, errors='coerce')", comment


def _date_conversion(odd: Array, texts: Array) -> tuple[str, str]:
    call = "pd.to_datetime({}, format='mixed', %serrors='coerce')"
    fields = pd.Series(odd, dtype="str").str.extract(r"(?<!\d)(\d\d?)[-/.](\d\d?)[-/.]").dropna()
    if fields.empty:
        return call % "", "values that it cannot read become missing"
    highest_first, highest_second = fields.astype(int).max()
    if any(map(CLEAR_DATE.match, texts)) or min(highest_first, highest_second) > 12:
        return call % "", "write every date in one order of day and month first"
    if max(highest_first, highest_second) > 12:
        return call % f"dayfirst={highest_first > 12}, ", ""
    return call % "dayfirst=True, ", "or False, if the month comes first"
