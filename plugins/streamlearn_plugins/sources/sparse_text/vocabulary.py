"""Numbers the names of a file as they appear, so that Python meets each name only once."""

from __future__ import annotations

import itertools
import random
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamlearn_plugins.sources.scanning.compiling import helper, kernel, prefetch
from streamlearn_plugins.sources.scanning.hashing import mix

from .spelling import SHORT, Integers, Words

# Past either, the reader starts a new vocabulary. That changes the time taken and nothing else.
_MOST_NAMES = 1 << 20
_MOST_WORDS = 1 << 22

_SLOT = 3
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


class NameTable(NamedTuple):
    """An exact hash table of `total[0]` names, which are stored as a row's `RowEntries` are.

    A slot is three items: a name's hash, its second word, and 1 more than its number, negated if
    the name is long. No two short names agree in the first two, so those need no comparing.
    """

    slots: Integers
    mask: int
    seed: np.uint64
    total: Integers
    bounds: Integers
    words: Words


class Vocabulary:
    """`decode(words, bounds)` gives the names that some words spell."""

    def __init__(self, decode: Callable[[Words, Integers], Sequence[Hashable]]):
        self._decode = decode
        self._names: list[Hashable] = []
        # So that no file can be made to collide. The numbers given do not depend on it.
        seed = np.uint64(random.SystemRandom().getrandbits(64))
        slots, total, bounds = (np.zeros(size, np.int64) for size in (0, 1, 1))
        self._table = NameTable(slots, 0, seed, total, bounds, np.empty(0, np.uint64))

    @property
    def names(self) -> Names:
        return Names(self._names)

    @property
    def is_full(self) -> bool:
        count = len(self._names)
        return count > _MOST_NAMES or self._table.bounds[count] > _MOST_WORDS

    def with_room(self, names: int, words: int) -> NameTable:
        """The table, ready for so many more. Call `catch_up` after using it."""
        table, count = self._table, len(self._names)
        table = table._replace(
            bounds=_with_room(table.bounds, count + names + 1),
            words=_with_room(table.words, table.bounds[count] + words),
        )
        if (needed := (count + names) * 3 // 2) >= len(table.slots) // _SLOT:
            size = max(1 << needed.bit_length(), _FEWEST_SLOTS)
            slots = np.zeros(size * _SLOT, np.int64)
            old, table = table.slots, table._replace(slots=slots, mask=size - 1)
            _move_slots(old, len(old), table)
        self._table = table
        return table

    def catch_up(self) -> None:
        table = self._table
        new = table.bounds[len(self._names) : table.total[0] + 1]
        self._names += self._decode(table.words, new)


def _with_room(array: Any, size: int) -> Any:
    if size <= len(array):
        return array
    larger = np.empty(size + size // 2, array.dtype)
    larger[: len(array)] = array
    return larger


@kernel
def _move_slots(old: Integers, size: int, table: NameTable) -> None:
    for at in range(0, size, _SLOT):
        if old[at + 2]:
            slot = old[at] & table.mask
            while table.slots[slot * _SLOT + 2]:
                slot = (slot + 1) & table.mask
            for item in range(_SLOT):
                table.slots[slot * _SLOT + item] = old[at + item]


@helper
def expect(table: NameTable, words: Words, at: int, end: int) -> Any:
    """Hash a name, and send for its slot."""
    mixed = mix(mix(table.seed, words[at]), words[at + 1])
    at += SHORT
    while at < end:
        mixed, at = mix(mixed, words[at]), at + 1
    slot = (np.int64(mixed) & table.mask) * _SLOT
    prefetch(table.slots, slot)
    prefetch(table.slots, slot + _SLOT - 1)
    return np.int64(mixed)


@helper
def number_of(table: NameTable, hashed: int, words: Words, start: int, end: int) -> Any:
    """A name's number. A new name takes the next."""
    slots, bounds, second = table.slots, table.bounds, np.int64(words[start + 1])
    sign, slot = 1 if end - start == SHORT else -1, hashed & table.mask
    while slots[slot * _SLOT + 2]:
        at = slot * _SLOT
        number = sign * slots[at + 2] - 1
        is_alike = slots[at] == hashed and slots[at + 1] == second and number >= 0
        if is_alike and (sign > 0 or _is_same(words, start, end, table, number)):
            return number
        slot = (slot + 1) & table.mask
    number, at = table.total[0], slot * _SLOT
    table.total[0] = number + 1
    slots[at], slots[at + 1], slots[at + 2] = hashed, second, sign * (number + 1)
    for word in range(end - start):
        table.words[bounds[number] + word] = words[start + word]
    bounds[number + 1] = bounds[number] + end - start
    return number


@helper
def _is_same(words: Words, at: int, end: int, table: NameTable, number: int) -> bool:
    other = table.bounds[number]
    if table.bounds[number + 1] - other != end - at:
        return False
    while at < end and words[at] == table.words[other]:
        at, other = at + 1, other + 1
    return at == end
