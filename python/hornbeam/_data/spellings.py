"""Telling which texts are one level or name, typed in different ways."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain

# When a column has both initials of a pair, their case cannot carry a meaning.
_PAIRS_OF_INITIALS = ({"m", "f"}, {"y", "n"}, {"t", "f"})


def spelling_key(text: str) -> str:
    """What is left of a text without its padding, its case and its way of storing accents."""
    return _unpadded(text).casefold()


def group_spellings(values: Iterable[object]) -> dict[str, list[str]]:
    """The texts among `values`, by their key."""
    groups = defaultdict(list)
    for value in values:
        if isinstance(value, str):
            groups[spelling_key(value)].append(value)
    return dict(groups)


def doubtful_spellings(
    groups: dict[str, list[str]], among: dict[str, list[str]] | None = None
) -> list[str]:
    """The first group in which case may carry the meaning, as in genotypes, units and ids.

    `groups` are all of a column's. Only those `among` them are judged, if that is given.
    """
    if len(groups) <= 3 and any(pair <= groups.keys() for pair in _PAIRS_OF_INITIALS):
        return []
    for key, group in (among or groups).items():
        if len(group) == 1 or len(cases := set(map(_unpadded, group))) == 1:
            continue
        # One odd form may be the proper one, such as McDonald.
        odd = [t for t in cases if t not in (t.lower(), t.upper(), t.title(), t.capitalize())]
        is_id = bool(odd) and key.isalnum() and not key.isalpha()
        if (
            len(odd) > 1
            or is_id
            or _repeats(_letters(key))
            or not any(map(_is_word, chain([key], groups)))
        ):
            return group
    return []


def merged_spellings(
    groups: dict[str, list[str]], values: Sequence[object], counts: Iterable[int]
) -> dict[str, str]:
    """Maps each variant spelling to the one that replaces it: the commonest of those without
    padding."""
    respelled = [group for group in groups.values() if len(group) > 1]
    count_of = dict(zip(values, counts, strict=True)) if respelled else {}
    merged: dict[str, str] = {}
    for group in respelled:
        kept = max(group, key=lambda text: (text == _unpadded(text), count_of[text]))
        merged |= {text: kept for text in group if text != kept}
    return merged


def _unpadded(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(text.split()))


def _is_word(key: str) -> bool:
    return len(letters := _letters(key)) > 2 and not _repeats(letters)


def _letters(key: str) -> str:
    return "".join(filter(str.isalpha, key))


def _repeats(letters: str) -> bool:
    """Whether they are one letter, as in a grade, or pairs of one, as in a genotype."""
    return len(set(letters)) == 1 or letters[::2] == letters[1::2]
