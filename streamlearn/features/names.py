"""Gives each sparse feature a number, in bounded memory."""

from __future__ import annotations

import warnings
import zlib
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np

from streamlearn.errors import DataWarning

DEFAULT_MAX_FEATURES = 1_000_000
HASHED_FEATURES = 2**18
UNKNOWN = 0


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


class SparseNames:
    """Numbers names from `first` on. Past `limit` of them, new ones share a table of hashes."""

    def __init__(self, first: int, limit: int):
        self.numeric: dict[Hashable, int] = {}
        self.levels: dict[Hashable, dict[str, int]] = {}
        self.flags: dict[Hashable, int] = {}
        self.size = first
        self.room = limit
        self.first_hashed = UNKNOWN

    def of_number(self, key: Hashable, learning: bool) -> int:
        if feature := self.numeric.get(key):
            return feature
        if not (learning and self.room):
            return self._hashed(repr(key.item() if isinstance(key, np.generic) else key), learning)
        self.room -= 1
        return self.numeric.setdefault(key, self._take(1))

    def of_level(self, key: Hashable, text: str, learning: bool) -> int:
        if key in self.levels and (feature := self.levels[key].get(text)):
            return feature
        if not (learning and self.room):
            return self._hashed(str(Level(key, text)), learning)
        self.room -= 1
        return self.levels.setdefault(key, {}).setdefault(text, self._take(1))

    def of_numbers(self, keys: list[Any]) -> range:
        """Number many new keys at once. There must be room."""
        features = range(self._take(len(keys)), self.size)
        self.numeric.update(zip(keys, features, strict=True))
        self.room -= len(keys)
        return features

    def of_flag(self, key: Hashable) -> int:
        return self.flags.get(key) or self.flags.setdefault(key, self._take(1))

    def items(self) -> Iterator[tuple[Hashable, int]]:
        """Every name with its number."""
        yield from self.numeric.items()
        yield from ((Missing(key), feature) for key, feature in self.flags.items())
        for key, levels in self.levels.items():
            yield from ((Level(key, text), feature) for text, feature in levels.items())
        if self.first_hashed:
            for slot in range(HASHED_FEATURES):
                yield f"<hashed {slot}>", self.first_hashed + slot

    def _take(self, count: int) -> int:
        self.size += count
        return self.size - count

    def _hashed(self, name: str, learning: bool) -> int:
        if not self.first_hashed:
            if not learning:
                return UNKNOWN
            warnings.warn(
                f"The limit on feature names was reached at {name[:60]!r}. New names now share "
                f"{HASHED_FEATURES:,} hashed weights. Drop any column of identifiers, or raise "
                "max_features (--max-features).",
                DataWarning,
                stacklevel=2,
            )
            self.first_hashed = self._take(HASHED_FEATURES)
        return self.first_hashed + zlib.crc32(name.encode(errors="replace")) % HASHED_FEATURES
