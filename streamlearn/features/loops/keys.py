"""The 64-bit keys by which names are known. They are part of the model format."""

from __future__ import annotations

from streamlearn.compiler.calls import byte_at
from streamlearn.compiler.intrinsics import folded_product
from streamlearn.compiler.layout import Column
from streamlearn.features.loops.state import CASED_POINTS, INDEX_MARK, POINT_BITS
from streamlearn.spans.hashing import hash_of, mixed

_SPACE, _ZERO, _NINE = b" 09"
_POINT = (1 << POINT_BITS) - 1
_ODD = 0x5BE0CD19137E2179


def count_named(address: int, size: int) -> tuple[int, int]:
    """Parse a count's name: `(index, -1)` if it spells a whole number, or else its own span."""
    if size > 1 and byte_at(address) == INDEX_MARK:
        index = 0
        for at in range(1, size):
            digit = byte_at(address + at)
            index = index << 4 | (digit & 0xF) + 9 * (digit > _NINE)
        address, size = index, -1
    return address, size


def count_key(address: int, size: int) -> int:
    """Hash a count's name, as `count_named` returned it."""
    return mixed(INDEX_MARK, address) if size < 0 else hash_of(address, size, 0)


def key_of(address: int, size: int, seed: int) -> int:
    """Give the key of a name in the group that has `seed`, which is 0 for counts."""
    if seed:
        return hash_of(address, size, seed)
    address, size = count_named(address, size)
    return count_key(address, size)


def fold_of(address: int, size: int, seed: int, lower: Column[int]) -> int:
    """Give a key that ignores case, runs of spaces, and the leading zeros of a whole number.

    `lower` has the folded case of the first code points, each as up to three in one word.
    """
    at, digits = 0, 0
    while digits < size and _ZERO <= byte_at(address + digits) <= _NINE:
        digits += 1
    # A spreadsheet saves the code 01234 as 1234.
    while digits == size and at < size and byte_at(address + at) == _ZERO:
        at += 1
    state, has_begun, has_space = seed, False, False
    while at < size:
        point = byte_at(address + at)
        # UTF-8's first byte says how many follow.
        more = (point >= 0xC0) + (point >= 0xE0) + (point >= 0xF0)
        point &= 0xFF >> more + (more > 0)
        for later in range(1, more + 1):
            point = point << 6 | byte_at(address + at + later) & 0x3F
        at += more + 1
        if point <= _SPACE:
            has_space = has_begun
            continue
        points = lower[point] if point < CASED_POINTS else point
        while points:
            state = folded_product(state ^ points & _POINT ^ has_space << POINT_BITS, _ODD)
            points, has_begun, has_space = points >> POINT_BITS, True, False
    return mixed(state, 0)
