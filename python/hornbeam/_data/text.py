"""Reading text as numbers, dates or durations. pandas converts; what it cannot read is NaN."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from hornbeam._core.types import Array, Floats

MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"

# pandas would also guess at 03/04/2021, so it gets only the dates that have one reading.
CLEAR_DATE = re.compile(
    rf"""\d{{4}}([-/.]\d\d?){{2}}                            # 2021-03-01
    | ((19|20)\d\d[-/]\d\d | \d\d?[-/](19|20)\d\d)$      # 2021-03 or 03/2021
    | (?=.*\d{{4}}) .* {MONTH}                           # 1 March 2021""",
    re.IGNORECASE | re.VERBOSE,
)

# What read_csv takes for missing, but only if no spaces surround it.
PANDAS_GAPS = frozenset({"NA", "<NA>", "NaN", "nan", "NULL", "null", "None"})
_GAP_SIGNS = "?-\u2013\u2014._"
_GAP_ABBREVIATIONS = frozenset({"n/a", "n.a.", "n.a", "\\n"})
_GAP_WORDS = frozenset({"na", "nan", "nat", "null", "missing", "unknown", "not available"})
_SPREADSHEET_ERRORS = frozenset(
    {"#div/0!", "#n/a", "#name?", "#null!", "#num!", "#ref!", "#value!", "#spill!", "#calc!"}
)
# The typographer's minus, and the full-width signs and digits of East Asian keyboards.
_TO_ASCII = {0x2212: ord("-")} | {wide: wide - 0xFEE0 for wide in range(0xFF0B, 0xFF1A)}
_RESPELLINGS = {"true": "1", "false": "0"}


def tidied(values: Iterable[object]) -> Array:
    """Each value as text, with single spaces and none at its ends."""
    return np.array([" ".join(str(value).split()) for value in values], dtype=object)


def is_gap_mark(text: str) -> bool:
    """Whether tidied text is a sign for a missing value, rather than a word."""
    folded = text.casefold()
    is_sign = not text.strip(_GAP_SIGNS)
    return is_sign or folded in _GAP_ABBREVIATIONS or folded in _SPREADSHEET_ERRORS


def are_gaps(texts: Array) -> Array:
    """Which tidied texts stand for a missing value among numbers or dates."""
    return np.array(
        [is_gap_mark(t) or t in PANDAS_GAPS or t.casefold() in _GAP_WORDS for t in texts], bool
    )


def to_numbers(texts: Array) -> Floats:
    plain = [_RESPELLINGS.get(text.casefold(), text.translate(_TO_ASCII)) for text in texts]
    return np.asarray(pd.to_numeric(np.array(plain, dtype=object), errors="coerce"), dtype=float)


def to_dates(texts: Array) -> pd.Series[pd.Timestamp]:
    clear = pd.Series([text if CLEAR_DATE.match(text) else None for text in texts], dtype=object)
    return pd.to_datetime(clear, format="mixed", utc=True, errors="coerce")


def to_durations(texts: Array) -> pd.Series[pd.Timedelta]:
    """A time of day is the time since midnight."""
    clocks = pd.Series([text if ":" in text else None for text in texts], dtype="str")
    moments = pd.to_datetime("1970-01-01 " + clocks, format="mixed", utc=True, errors="coerce")
    spans = pd.to_timedelta(clocks.where(moments.isna()), errors="coerce")
    return spans.where(moments.isna(), moments - pd.Timestamp("1970-01-01", tz="UTC"))
