"""The names of sparse features: as users see them, and as the text that is hashed."""

from __future__ import annotations

import re
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from streamlearn.features.loops.state import INDEX_MARK

INDEX_PREFIX, OTHER_PREFIX = chr(INDEX_MARK), "\x02"
_DISGUISE = re.compile(r"<id [0-9a-f]{16}>")


class Level(NamedTuple):
    """The feature that is 1 where a text column holds `text`."""

    column: Hashable
    text: str

    def __str__(self) -> str:
        return f"{self.column}={self.text}"


class Missing(NamedTuple):
    """The feature that is 1 where a numeric column has no value."""

    column: Hashable

    def __str__(self) -> str:
        return f"{self.column}=<missing>"


def spelling_of(key: Hashable) -> str:
    """Spell a key of any type as text with no NUL in it."""
    if isinstance(key, str) and "\0" not in key:
        return key
    if isinstance(key, int | np.integer) and 0 <= key < 2**64:
        return f"{INDEX_PREFIX}{key:x}"
    return OTHER_PREFIX + repr(key.item() if isinstance(key, np.generic) else key)


def is_disguise(name: Hashable) -> bool:
    """Say whether a name is a placeholder that `disguise` made."""
    return isinstance(name, str) and _DISGUISE.fullmatch(name) is not None


def key_in(name: str) -> int:
    """Recover the hash from a name that `disguise` made."""
    return int.from_bytes(bytes.fromhex(name[4:-1]), signed=True)


def disguise(key: int) -> str:
    """Make the placeholder that is shown for a name that is known only by its hash."""
    return f"<id {key % 2**64:016x}>"
