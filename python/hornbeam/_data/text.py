"""Recognising text that is not the factor it would be taken for."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from hornbeam._messages import listing
from hornbeam._types import Array

_PLAIN_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?\s*", re.IGNORECASE)
_DRESSED_NUMBER = re.compile(
    r"[\s(]* [-+\u2212]? \s* [$€£¥₹]? \s* -? [.,]? \d [\d.,'\u2019\s]*"
    r"(e[-+]?\d+)? \s* [%$€£¥₹]? -? [\s)]*",
    re.IGNORECASE | re.VERBOSE,
)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"\d\d?:\d\d(:\d\d([.,]\d+)?)? \s?([ap]m)? \s?(z|utc|gmt|[-+]\d\d:?\d*)?"
_DATE = re.compile(
    rf"""\s* ( ([a-z]{{3,9}},?\s)?
        ( \d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}} | (19|20)\d\d[-/](0\d|1[0-2])
        | (\d\d?(st|nd|rd|th|\.)?[-\s/]?)? {_MONTH} [-\s/,]* \d{{2,4}}
        | {_MONTH} \s \d\d?(st|nd|rd|th)?,? \s \d{{4}} )
        ([\sT,]+{_CLOCK})?
    | {_CLOCK} ) \s*""",
    re.IGNORECASE | re.VERBOSE,
)
_LONGEST_DISGUISE = 60
_VALUES_TO_INSPECT = 2000


def refuse_disguised(column: object, values: Sequence[object], counts: Array) -> None:
    """Raise if most of a text column's rows, or of its distinct `values`, are numbers or dates."""
    step = -(-len(values) // _VALUES_TO_INSPECT)
    texts = [str(value)[:_LONGEST_DISGUISE] for value in values[::step]]
    for what, pattern, converter in (
        ("dates", _DATE, "pandas.to_datetime"),
        (
            "numbers",
            _DRESSED_NUMBER,
            "pandas.to_numeric, or read_csv's decimal, thousands and na_values",
        ),
    ):
        matches = np.array([pattern.fullmatch(text) is not None for text in texts])
        if max(matches.mean(), np.average(matches, weights=counts[::step])) > 0.5:
            clean = _PLAIN_NUMBER if what == "numbers" else pattern
            odd = [v for v in values if not clean.fullmatch(str(v)[:_LONGEST_DISGUISE])]
            raise ValueError(
                f"Column {column!r} holds mostly {what}, but as text, with values such as "
                f"{listing(odd or values)}. Convert it (with {converter}), or list it in "
                "categorical_features if it is a factor."
            )


def spelling_key(text: str) -> str:
    """What is left of a level without its padding and case."""
    return " ".join(text.split()).casefold()


def find_respellings(values: Iterable[object]) -> list[str]:
    """The first two texts that differ only in padding or case, if there are any."""
    seen: dict[str, str] = {}
    for value in values:
        if (
            isinstance(value, str)
            and (first := seen.setdefault(spelling_key(value), value)) != value
        ):
            return [first, value]
    return []


def misreading(labels: Sequence[object], wanted: Iterable[object]) -> str:
    """Advice for a frame that lacks `wanted` columns, if its labels show how it was misread."""
    texts = [str(label) for label in labels]
    if near := [t for t in texts for name in wanted if spelling_key(t) == spelling_key(str(name))]:
        return f" {listing(near)} differs only in spaces or case; rename it."
    if len(texts) <= 2 and any(re.search(r"[;\t|]", text) for text in texts):
        return " The file seems to have another separator; pass sep= (and decimal=) to read_csv."
    if len(texts) == 1 or sum(text.startswith("Unnamed: ") for text in texts) > len(texts) / 2:
        return " The file may have a title above its header; pass skiprows= to read_csv."
    return ""
