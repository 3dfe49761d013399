"""A column's encoding as format version 1 stored it."""

from typing import Any

from hornbeam._data.encoding import Encoding
from hornbeam._data.values import Kind, Level


def migrate_encoding(
    kind: Kind, levels: tuple[Level, ...], refuses_respellings: bool, **caches: Any
) -> Encoding:
    """The factors that refused other spellings of their levels now merge them."""
    return Encoding(kind, levels, merges_spellings=refuses_respellings)
