"""Tells a column that names its rows from a category, and keeps those names out of files."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.features.levels import Levels

# A text column with this share of new values, over this many rows, identifies rows.
_SHARE, _LEAST_ROWS = 0.9, 50
_DISGUISED = re.compile("<id ([0-9a-f]{16})>")


def is_identifier(levels: int, rows: int) -> bool:
    """Whether a text column with so many `levels` in so many `rows` is new in nearly every row."""
    return rows >= _LEAST_ROWS and levels >= _SHARE * rows


def disguise(level: str) -> str:
    """A name by which the level is known again, and from which it cannot be read."""
    return f"<id {_digest(level).hex()}>"


class Digests:
    """The hashes of some levels, as an array whose parts are made as they are written."""

    dtype = np.dtype(np.int64)

    def __init__(self, levels: Sequence[str]):
        self._levels, self.shape = levels, (len(levels),)

    def __getitem__(self, rows: slice) -> NDArray[np.int64]:
        texts = map(self._levels.__getitem__, range(*self.shape)[rows])
        return np.fromiter(map(_digest, texts), "V8").view(">i8").astype(self.dtype)


def disguise_identifiers(names: dict[str, Any], rows: Mapping[Any, int]) -> None:
    """Change what `SparseNames.export` gave. `rows` has each text column's rows with a level."""
    for levels in names["levels"]:
        if is_identifier(len(levels["names"]), rows[column := levels["column"]]):
            # As text, a million of them would take a hundred megabytes.
            digests, is_borrowed = Digests(levels["names"]), isinstance(levels["names"], Levels)
            levels["names"] = digests if is_borrowed else digests[:]
            names["disguised"] += [column] * (column not in names["disguised"])
        else:
            levels["names"] = list(levels["names"])


def names_in(stored: list[Any] | NDArray[np.int64]) -> list[Any]:
    """Some names as they were stored, which for identifiers is as hashes."""
    if isinstance(stored, list):
        return stored
    return [f"<id {digest:016x}>" for digest in stored.view(np.uint64).tolist()]


def _digest(level: str) -> bytes:
    if disguised := _DISGUISED.fullmatch(level):
        return bytes.fromhex(disguised[1])
    return hashlib.blake2b(level.encode(errors="replace"), digest_size=8).digest()
