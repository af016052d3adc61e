"""The 64-bit keys by which names are known. They are part of the model format."""

from __future__ import annotations

from streamlearn.compiler.calls import byte_at
from streamlearn.compiler.layout import Column
from streamlearn.features.loops.state import INDEX_MARK
from streamlearn.spans.hashing import hash_of, mixed

_SPACE, _ZERO, _NINE = b" 09"
# UTF-8 spells the code points from 0x80 to 0x7FF in two bytes, the first in this range.
_FIRST_LEAD, _LAST_LEAD = 0xC2, 0xDF


def index_key(index: int) -> int:
    return mixed(INDEX_MARK, index)


def is_index(address: int, size: int) -> bool:
    return size > 1 and byte_at(address) == INDEX_MARK


def index_in(address: int, size: int) -> int:
    """Read the whole number that a name spells."""
    index = 0
    for at in range(1, size):
        digit = byte_at(address + at)
        index = index << 4 | (digit & 0xF) + 9 * (digit > _NINE)
    return index


def key_of(address: int, size: int, seed: int) -> int:
    """Give the key of a name in the group that has `seed`, which is 0 for numbers."""
    if not seed and is_index(address, size):
        return index_key(index_in(address, size))
    return hash_of(address, size, seed)


def fold_of(address: int, size: int, seed: int, lower: Column[int]) -> int:
    """Give a key that ignores case, runs of spaces, and the leading zeros of a whole number.

    `lower` has the lower case of each code point below 0x800.
    """
    at, digits = 0, 0
    while digits < size and _ZERO <= byte_at(address + digits) <= _NINE:
        digits += 1
    # A spreadsheet saves the code 01234 as 1234.
    while digits == size and at < size and byte_at(address + at) == _ZERO:
        at += 1
    state, word, spaces = seed, 0, 0
    while at < size:
        point = byte_at(address + at)
        at += 1
        if _FIRST_LEAD <= point <= _LAST_LEAD:
            point = (point & 0x1F) << 6 | byte_at(address + at) & 0x3F
            at += 1
        elif point >= 0x80:
            # A byte of a longer character has no case.
            point += 0x800
        if point <= _SPACE:
            spaces = int(word != 0)
            continue
        if word >> 48:
            state, word = mixed(state, word), 0
        word = word << 13 | spaces << 12 | (lower[point] if point < 0x800 else point)
        spaces = 0
    return mixed(state, word)
