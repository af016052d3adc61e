"""Gives each sparse feature a number, in bounded memory."""

from __future__ import annotations

import warnings
import zlib
from collections.abc import Hashable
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
        # The columns of a sparse matrix have consecutive features, and need no table.
        self.first_position = UNKNOWN
        self.positions = 0

    @property
    def is_hashing(self) -> bool:
        return self.first_hashed != UNKNOWN

    def known_number(self, key: Hashable) -> int:
        if self.positions and isinstance(key, int | np.integer) and 0 <= key < self.positions:
            return self.first_position + int(key)
        return self.numeric.get(key, UNKNOWN)

    def take_positions(self, width: int) -> range:
        """Give features to the keys from 0 to `width`, if they fit and none has one yet."""
        if self.positions or self.numeric or width > self.room:
            return range(0)
        self.first_position, self.positions = self._take(width), width
        self.room -= width
        return range(self.first_position, self.size)

    def of_number(self, key: Hashable, learning: bool) -> int:
        if feature := self.known_number(key):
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

    def named(self, features: list[int]) -> list[Hashable]:
        names: dict[int, Hashable] = {feature: key for key, feature in self.numeric.items()}
        names.update((feature, Missing(key)) for key, feature in self.flags.items())
        for key, levels in self.levels.items():
            names.update((feature, Level(key, text)) for text, feature in levels.items())
        return [names[at] if at in names else self._implicit_name(at) for at in features]

    def _implicit_name(self, feature: int) -> Hashable:
        if 0 <= feature - self.first_position < self.positions:
            return feature - self.first_position
        return f"<hashed {feature - self.first_hashed}>"

    def _take(self, count: int) -> int:
        self.size += count
        return self.size - count

    def _hashed(self, name: str, learning: bool) -> int:
        if not self.is_hashing:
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
