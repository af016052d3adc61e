"""Sets of places in a text, with one bit for each byte, so that NumPy works on 64 at a time."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

Bits = NDArray[np.uint64]
Offsets = NDArray[np.intp]

_BYTES_IN_CACHE = 1 << 18
_LAST = np.uint64(63)


def bits_of(text: bytes, byte: bytes, compare: np.ufunc = np.equal) -> Bits:
    """Find a byte, or all that `compare` so with it. At least one clear bit follows the text."""
    data, words = np.frombuffer(text, np.uint8), np.zeros(len(text) // 64 + 1, "<u8")
    for start in range(0, len(text), _BYTES_IN_CACHE):
        is_marked = compare(data[start : start + _BYTES_IN_CACHE], ord(byte))
        packed = np.packbits(is_marked, bitorder="little")
        words.view(np.uint8)[start // 8 :][: len(packed)] = packed
    return words


def offsets_of(bits: Bits) -> Offsets:
    """List the places, in order."""
    octets = bits.view(np.uint8)
    used = np.flatnonzero(octets != 0)
    found = np.flatnonzero(np.unpackbits(octets[used], bitorder="little").view(bool))
    offsets: Offsets = used[found >> 3] * 8 + (found & 7)
    return offsets


def after(bits: Bits) -> Bits:
    """Move each place one byte on."""
    moved = bits << np.uint64(1)
    moved[1:] |= bits[:-1] >> _LAST
    return moved


def before(bits: Bits) -> Bits:
    """Move each place one byte back."""
    moved = bits >> np.uint64(1)
    moved[:-1] |= bits[1:] << _LAST
    return moved


def between_pairs(bits: Bits) -> Bits:
    """Mark the bytes from the first place up to the second, the third to the fourth, and so on."""
    inside = bits.copy()
    for step in 1, 2, 4, 8, 16, 32:
        inside ^= inside << step
    inside[1:] ^= -np.bitwise_xor.accumulate(inside[:-1] >> _LAST)
    return inside


def count_by_line(bits: Bits, ends: Offsets) -> NDArray[np.int64]:
    """Count the places in each line, given the offsets at which the lines end."""
    through_word = np.cumsum(np.bitwise_count(bits), dtype=np.int64)[ends >> 6]
    from_end = np.bitwise_count(bits[ends >> 6] >> (ends & 63).astype(np.uint64))
    before_end: NDArray[np.int64] = through_word - from_end
    return np.diff(before_end, prepend=0)
