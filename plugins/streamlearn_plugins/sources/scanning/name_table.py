"""Numbers the names of sparse features as they appear."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .compiling import helper, prefetch
from .hashing import mix
from .sparse_layout import SHORT, SLOT, Integers, Words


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


def move_slots(old: Integers, size: int, slots: Integers, mask: int) -> int:
    for at in range(0, size, SLOT):
        if old[at + 2]:
            slot = old[at] & mask
            while slots[slot * SLOT + 2]:
                slot = (slot + 1) & mask
            for item in range(SLOT):
                slots[slot * SLOT + item] = old[at + item]
    return 0


@helper
def expect(table: NameTable, words: Words, at: int, end: int) -> Any:
    """Hash a name, and send for its slot."""
    mixed = mix(mix(table.seed, words[at]), words[at + 1])
    at += SHORT
    while at < end:
        mixed, at = mix(mixed, words[at]), at + 1
    slot = (np.int64(mixed) & table.mask) * SLOT
    prefetch(table.slots, slot)
    prefetch(table.slots, slot + SLOT - 1)
    return np.int64(mixed)


@helper
def number_of(table: NameTable, hashed: int, words: Words, start: int, end: int) -> Any:
    """A name's number. A new name takes the next."""
    slots, bounds, second = table.slots, table.bounds, np.int64(words[start + 1])
    sign, slot = 1 if end - start == SHORT else -1, hashed & table.mask
    while slots[slot * SLOT + 2]:
        at = slot * SLOT
        number = sign * slots[at + 2] - 1
        is_alike = slots[at] == hashed and slots[at + 1] == second and number >= 0
        if is_alike and (sign > 0 or _is_same(words, start, end, table, number)):
            return number
        slot = (slot + 1) & table.mask
    number, at = table.total[0], slot * SLOT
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
