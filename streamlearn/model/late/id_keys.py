"""The keys by which ids are known, and the memory of those that no longer wait."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Sequence

import numpy as np

from streamlearn.contracts import Texts
from streamlearn.schema import label_of
from streamlearn.schema.texts import not_plain

# At least this many of the latest ids are remembered.
_REMEMBERED = 100_000
# `label_of` reads 1.0 and +1 as 1, and ? as a gap.
_MAY_BE_RESPELT = re.compile("[+.,?]")


def keys_of(cells: Sequence[str]) -> list[int]:
    """Give a negative key for each id, and 0 for a row that has none."""
    ids = list(cells)
    for at in range(len(ids)) if _MAY_BE_RESPELT.search("".join(ids)) else not_plain(ids):
        ids[at] = label_of(ids[at]) or ""
    texts = Texts.of(ids)
    keys = np.where(texts.ends > texts.starts, texts._hashes() | np.iinfo(np.int64).min, 0)
    return keys.tolist()  # type: ignore[no-any-return]


def released_key(cell: str) -> int:
    """Give the positive key that an id had in format 2."""
    text = (label_of(cell) or "").encode(errors="replace")
    return int.from_bytes(hashlib.blake2b(text, digest_size=7).digest()) + 1


class ClosedIds:
    """The latest keys whose rows no longer wait, each with whether it had a label.

    They are kept in two generations, so that forgetting takes no time.
    """

    def __init__(self, items: Iterable[tuple[int, bool]] = ()):
        self._older: dict[int, bool] = {}
        self._newer: dict[int, bool] = {}
        for key, had_label in items:
            self.add(key, had_label)

    def add(self, key: int, had_label: bool) -> None:
        self._newer[key] = had_label
        if len(self._newer) == _REMEMBERED:
            self._older, self._newer = self._newer, {}

    def had_label(self, key: int) -> bool | None:
        """Say whether a key's row had a label. None if the key is not remembered."""
        return self._newer.get(key, self._older.get(key))

    def items(self) -> list[tuple[int, bool]]:
        return [*self._older.items(), *self._newer.items()]
