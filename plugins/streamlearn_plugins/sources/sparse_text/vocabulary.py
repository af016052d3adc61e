"""Numbers the names of a file as they appear, so that Python meets each name only once."""

from __future__ import annotations

import itertools
import random
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from streamlearn_plugins.sources.scanning.sparse_layout import (
    SHORT,
    SLOT,
    WORD_BYTES,
    Integers,
    Words,
)

from .scanner import compiled

# Past either, the reader starts a new vocabulary. That changes the time taken and nothing else.
_MOST_NAMES = 1 << 20
_MOST_WORDS = 1 << 22

_FEWEST_SLOTS = 1 << 12


class Names(Sequence[Hashable]):
    """The names so far, uncopied. The host remembers what it learns of the list `growing`."""

    def __init__(self, growing: list[Hashable]):
        self.growing = growing
        self._count = len(growing)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice):
            return self.growing[: self._count][at]
        return self.growing[range(self._count)[at]]

    def __iter__(self) -> Iterator[Hashable]:
        return itertools.islice(self.growing, self._count)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self[:],)


class Vocabulary:
    """Owns the memory of a `NameTable`. Its names are text, or else indices."""

    def __init__(self, is_text: bool):
        self._decode = _names_in if is_text else _indices_in
        self._names: list[Hashable] = []
        # So that no file can be made to collide. The numbers given do not depend on it.
        self._seed = random.SystemRandom().getrandbits(63)
        self._slots, self._total, self._bounds = (np.zeros(size, np.int64) for size in (0, 1, 1))
        self._words: Words = np.empty(0, np.uint64)

    @property
    def names(self) -> Names:
        return Names(self._names)

    @property
    def is_full(self) -> bool:
        count = len(self._names)
        return count > _MOST_NAMES or self._bounds[count] > _MOST_WORDS

    def with_room(self, names: int, words: int) -> tuple[Any, ...]:
        """The table's fields, ready for so many more. Call `catch_up` after using them."""
        count, old = len(self._names), self._slots
        self._bounds = _with_room(self._bounds, count + names + 1)
        self._words = _with_room(self._words, self._bounds[count] + words)
        if (needed := (count + names) * 3 // 2) >= len(old) // SLOT:
            size = max(1 << needed.bit_length(), _FEWEST_SLOTS)
            self._slots = np.zeros(size * SLOT, np.int64)
            compiled("rehash_names")(old, len(old), self._slots, size - 1)
        mask = len(self._slots) // SLOT - 1
        return self._slots, mask, self._seed, self._total, self._bounds, self._words

    def catch_up(self) -> None:
        new = self._bounds[len(self._names) : self._total[0] + 1]
        self._names += self._decode(self._words, new)


def _with_room(array: Any, size: int) -> Any:
    if size <= len(array):
        return array
    larger = np.empty(size + size // 2, array.dtype)
    larger[: len(array)] = array
    return larger


def _indices_in(words: Words, bounds: Integers) -> list[int]:
    indices: list[int] = words[bounds[0] : bounds[-1] : SHORT].tolist()
    return indices


def _names_in(words: Words, bounds: Integers) -> list[str]:
    data = words[bounds[0] : bounds[-1]].astype(">u8").view(np.uint8)
    data = np.insert(data, (bounds[1:] - bounds[0]) * WORD_BYTES, ord("\n"))
    # A name has no NUL of its own.
    return bytes(data[data != 0].data).decode().split("\n")[:-1]
