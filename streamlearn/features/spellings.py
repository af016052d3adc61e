"""The name under which a level is kept, and the other spellings by which it is found."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence

LONGEST_LEVEL, _START_KEPT = 100, 40


def shortened(level: str) -> str:
    """A long text is kept as its start and a hash, so that each level takes bounded memory."""
    if len(level) <= LONGEST_LEVEL:
        return level
    digest = hashlib.blake2b(level.encode(errors="replace"), digest_size=8).hexdigest()
    return f"{level[:_START_KEPT]}...{digest}"


class Spellings:
    """Finds the one level of a column that differs from a text only in case, spaces or zeros."""

    def __init__(self) -> None:
        # None where several levels fold alike. A level that is already folded needs no entry.
        self._by_fold: dict[str, str | None] = {}
        self._levels_seen = 0

    def find(self, text: str, levels: Sequence[str]) -> str | None:
        """`levels` is the same object at each call, and only grows."""
        for level in map(levels.__getitem__, range(self._levels_seen, len(levels))):
            if (fold := _folded(level)) != level:
                self._by_fold[fold] = None if fold in self._by_fold else level
        self._levels_seen = len(levels)
        if (fold := _folded(text)) in levels:
            return None if fold in self._by_fold else fold
        return self._by_fold.get(fold)


def _folded(text: str) -> str:
    text = " ".join(text.casefold().split())
    # A spreadsheet saves the code 01234 as 1234.
    return text.lstrip("0") if text.isdecimal() else text
