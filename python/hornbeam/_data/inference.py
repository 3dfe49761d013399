"""Deciding what a column of text holds: numbers, dates, durations or a factor's levels.

Where the text has one reading, that is taken. Where it has two, the user is asked, because a
measurement that is taken for a factor gives a poor model with no sign of the cause.
"""

import re
import unicodedata
from collections.abc import Hashable, Sequence
from typing import Literal

import numpy as np

from hornbeam._core.types import Array
from hornbeam._data import remedies
from hornbeam._data.text import MONTH, are_gaps, tidied, to_dates, to_durations, to_numbers

type TextKind = Literal["number", "date", "duration", "factor"]

_DATE = re.compile(
    rf"""([^\W\d]+,?\s)? (
          \d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}                       # 03/04/21
        | (19|20)\d\d[-/][01]\d$ | [01]?\d[-/](19|20)\d\d$        # 2021-03 or 03/2021
        | (\d+\w{{0,2}}\W*)? {MONTH}[a-z]{{0,6}} \W* \d+\w{{0,2}}    # 5 Mar 21 or March 5th
        | \d\d?\.?\s(de\s)?[^\W\d]{{3,}}\.?\s(de\s)?(19|20)\d\d   # a month in another language
        | \d{{4}}\w\d\d?\w\d\d?[^\x00-\x7f]                       # the East Asian form
    ) ($|[\sT,:-])""",
    re.IGNORECASE | re.VERBOSE,
)
_CLOCK = re.compile(r"(-?\d+ days? )?\+?\d+:\d\d[\d:.]*\s?([ap]m)?$", re.IGNORECASE)
_NUMBER_IN_TEXT = re.compile(
    r"(\D{0,10}?)((?:\d+(?:,\d\d)*(?:[.,'\u2019 ]\d{3})*)?[.,]?\d*(?<=\d)(?:[eE][-+]?\d+)?)"
    r"(\D{0,12}(?:(?<=m)[23])?)"
)
_HEDGES = ("about", "approx", "around", "over", "under")
_UNITS = (
    "s",
    "ft",
    "feet",
    "inch",
    "year",
    "month",
    "mile",
    "meter",
    "gram",
    "watt",
    "cent",
    "euro",
)
_SIGNS = "<>\u2264\u2265~\u2248=+-\u2212('\" "

_VALUES_TO_INSPECT, _LONGEST_VALUE = 500, 60
# A column of up to this many values may hold bands or grades. A factor then fits them as well as
# numbers would.
_FEW_VALUES = 20
# Words or codes in a smaller share of the rows than these are taken for slips among numbers.
_LEAST_SHARE_OF_WORDS, _LEAST_SHARE_OF_CODES = 0.05, 0.1
_MOST_UNITS = 5


def kind_of_text(
    name: Hashable, values: Sequence[object], counts: Array, has_gaps_elsewhere: bool = False
) -> TextKind:
    """From a column's distinct `values`, and the number of rows that hold each.

    `has_gaps_elsewhere` says that rows which were left out mark a gap in this column.
    """
    step = max(1, len(values) // _VALUES_TO_INSPECT)
    sample = tidied(str(value)[:_LONGEST_VALUE] for value in values[::step])
    is_present = ~are_gaps(sample)
    kind = _likely_kind(sample[is_present], counts[::step][is_present])
    if kind == "factor":
        return kind

    all_texts = tidied(values)
    is_present = ~are_gaps(all_texts)
    texts = all_texts[is_present]
    if kind == "number":
        # read_csv turns clean digits into numbers. If they are still text and no gap or space
        # explains that, someone made them text on purpose, as for codes.
        has_cause = has_gaps_elsewhere or not is_present.all() or list(all_texts) != list(values)
        return _numbers_or_factor(name, texts, counts[is_present], has_cause)
    is_odd = (to_dates if kind == "date" else to_durations)(texts).isna().to_numpy()
    if kind == "duration":
        # Beside 1:02:10, the value 19:30 may be hours or minutes.
        n_colons = np.array([text.count(":") for text in texts])
        is_odd = is_odd | (n_colons < n_colons.max())
    if is_odd.any():
        raise remedies.disguised(name, kind, texts[is_odd], texts)
    return kind


def _likely_kind(texts: Array, counts: Array) -> TextKind:
    """What most of the rows look like, or most of the distinct values."""

    def most(is_such: Sequence[object] | Array) -> bool:
        flags = np.array([bool(flag) for flag in is_such])
        return bool(max(flags.mean(), np.average(flags, weights=counts)) > 0.5)

    if len(texts) and all(text.casefold() in ("true", "false") for text in texts):
        return "number"
    if not any(character.isdigit() for text in texts for character in text):
        return "factor"
    if most([_DATE.match(text) for text in texts]):
        return "date"
    if most([_CLOCK.match(text) for text in texts]):
        return "duration"
    has_unit = np.array([unit is not None for unit in _units(texts)])
    return "number" if most(has_unit | ~np.isnan(to_numbers(texts))) else "factor"


def _numbers_or_factor(name: Hashable, texts: Array, counts: Array, has_cause: bool) -> TextKind:
    numbers = to_numbers(texts)
    is_odd = np.isnan(numbers)
    padded = np.array([t for t in texts[~is_odd] if t[0] == "0" and t[1:2].isdigit()], object)
    if is_odd.any():
        if _are_levels(texts, numbers, counts, has_zeros_in_front=len(padded) > 0):
            return "factor"
        raise remedies.disguised(name, "number", texts[is_odd], texts)
    if len(padded) or (not has_cause and all(text.isdigit() for text in texts)):
        raise remedies.disguised(name, "number", padded if len(padded) else texts, texts)
    return "number"


def _are_levels(texts: Array, numbers: Array, counts: Array, has_zeros_in_front: bool) -> bool:
    """Whether values of which only some are plain `numbers` are codes, bands or grades."""
    is_odd, are_few = np.isnan(numbers), len(texts) <= _FEW_VALUES
    units = set(_units(texts[is_odd]))
    if is_odd.all():
        return _are_bands_or_names(texts, units)
    if units != {None} or (numbers[~is_odd] % 1 != 0).any():
        return False
    is_code = np.array([_is_code(text) for text in texts[is_odd]])
    share = counts[is_odd].sum() / counts.sum()
    if are_few:
        return bool(is_code.all() or share >= _LEAST_SHARE_OF_WORDS)
    # If only one or two short texts occur, such as "ND", they more likely mark special readings
    # than make the column one of codes.
    are_common = share >= _LEAST_SHARE_OF_CODES and is_code.sum() > 2
    are_codes = np.average(is_code, weights=counts[is_odd]) > 0.5
    return bool(are_codes and (has_zeros_in_front or are_common))


def _is_code(text: str) -> bool:
    return any(map(str.isalpha, text)) and (len(text) <= 2 or any(map(str.isdigit, text)))


def _are_bands_or_names(texts: Array, units: set[str | None]) -> bool:
    """For a column without one plain number, such as "<30", "30 to 60" and ">60"."""
    if not any(unit is None or any(c.isalpha() or c in "<>" for c in unit) for unit in units):
        return False
    # With only two values, numbers and levels give the same model.
    if len(texts) <= 2 or len(units) > (1 if len(texts) <= _FEW_VALUES else _MOST_UNITS):
        return True
    # After whole numbers, a unit is abbreviated or plural. "12 North" is a name.
    words = [unit.strip() for unit in units if unit]
    are_names = all(
        len(word) > 3 and word.isalpha() and not word.endswith(_UNITS) for word in words
    )
    return are_names and all(text.split()[0].isdigit() for text in texts)


def _units(texts: Array) -> list[str | None]:
    """For each text that is one quantity, the unit and signs around its number; or else None."""
    parts = [
        match.groups() if (match := _NUMBER_IN_TEXT.fullmatch(text[:_LONGEST_VALUE])) else None
        for text in texts
    ]
    # 2A and 2B are codes, but a letter that many numbers share is a unit, as are K, M and B.
    letters = [
        part[2].upper() for part in parts if part and len(part[2]) == 1 and part[2].isalpha()
    ]
    is_unit = len(letters) > 2 and (len(set(letters)) == 1 or set(letters) <= set("KMB"))
    return [
        f"{part[0].strip()} {part[2].strip()}".casefold()
        if part and _may_lead(part[0], part[1]) and _may_follow(part[2], part[1], is_unit)
        else None
        for part in parts
    ]


def _may_lead(before: str, number: str) -> bool:
    """Whether this can stand before a quantity. In "town 12" or "PC 17599" it cannot."""
    word = before.strip(_SIGNS)
    if not word or unicodedata.category(word[-1]) == "Sc" or word.casefold().startswith(_HEDGES):
        return True
    return before.endswith(" ") and not number.isdigit()


def _may_follow(after: str, number: str, letter_is_unit: bool) -> bool:
    """Whether this can stand after a quantity. In "3rd", "65+" or "5more" it cannot."""
    if after.startswith("+") or after.casefold() in ("st", "nd", "rd", "th"):
        return False
    if after.isalpha() and number.isdigit():
        return letter_is_unit if len(after) == 1 else len(after) <= 3
    return " " not in after.strip() or after.islower()
