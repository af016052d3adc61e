"""Packs each feature's whole name into 64-bit words, which sort as the names do.

An index is one word. Text is UTF-8 with the first byte highest, padded with zeros.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn_plugins.sources.scanning.compiling import helper
from streamlearn_plugins.sources.scanning.numerals import Bytes

from .scanner import CATEGORY, DROPPED, NAMESPACE, Records, Scan

Words = NDArray[np.uint64]
Integers = NDArray[np.int64]

WITHIN = "^"
_WITHIN, _EQUALS, _ZERO = ord(WITHIN), ord("="), ord("0")
_WORD_BYTES = 8


class Entries(NamedTuple):
    """One row's features. Entry `i` is named by `words[bounds[i] : bounds[i + 1]]`."""

    bounds: Integers
    words: Words
    values: NDArray[np.float64]
    hashes: Integers


def room_for_entries(size: int, found: Scan) -> Entries:
    """`words` could hold all the names that were `found`."""
    # Besides its bytes, a name may need a number and padding.
    words = np.empty(found.name_bytes // _WORD_BYTES + 2 * len(found.tokens) + 2, np.uint64)
    return Entries(np.zeros(size + 1, np.int64), words, np.empty(size), np.empty(size, np.int64))


def indices_in(words: Words, bounds: Integers) -> list[int]:
    indices: list[int] = words[bounds[0] : bounds[-1]].tolist()
    return indices


def names_in(words: Words, bounds: Integers) -> list[str]:
    data = words[bounds[0] : bounds[-1]].astype(">u8").view(np.uint8)
    data = np.insert(data, (bounds[1:] - bounds[0]) * _WORD_BYTES, ord("\n"))
    # A name has no NUL of its own.
    return bytes(data[data != 0].data).decode().split("\n")[:-1]


@helper
def spell_indices(tokens: Records, first: int, stop: int, entries: Entries) -> int:
    count = 0
    for at in range(first, stop):
        token = tokens[np.uint64(at)]
        entries.words[count], entries.values[count] = token["index"], token["value"]
        entries.bounds[count + 1] = count + 1
        count += token["kind"] != DROPPED
    return count


@helper
def spell_names(text: Bytes, tokens: Records, first: int, stop: int, entries: Entries) -> int:
    """Names are `namespace^feature=level`. Values are multiplied by their namespace's scale."""
    words, scale = entries.words, 1.0
    count = size = opening = closing = nameless = 0
    for at in range(first, stop):
        token = tokens[np.uint64(at)]
        kind, start, colon = token["kind"], token["start"], token["colon"]
        if kind == NAMESPACE:
            opening, closing, scale, nameless = start, colon, token["value"], 0
            continue
        nameless += start == colon
        if kind == DROPPED:
            continue
        words[size >> 3] = 0
        if closing > opening:
            size = _append_byte(words, _copy(words, size, text, opening, closing), _WITHIN)
        size = _copy(words, size, text, start, colon)
        if start == colon:
            size = _append_number(words, size, nameless - 1)
        if kind == CATEGORY:
            size = _copy(words, _append_byte(words, size, _EQUALS), text, colon + 1, token["end"])
        size += -size % _WORD_BYTES
        entries.values[count] = scale if kind == CATEGORY else scale * token["value"]
        count += 1
        entries.bounds[count] = size >> 3
    return count


@helper
def _append(words: Words, size: int, word: Any, count: int) -> int:
    """Add the first `count` bytes of `word` to the `size` bytes so far."""
    unwanted, used = np.uint64(64 - 8 * count), np.uint64(size % _WORD_BYTES * 8)
    word = word >> unwanted << unwanted
    words[size >> 3] |= word >> used
    # In two steps, because a shift by 64 is undefined.
    words[(size >> 3) + 1] = word << np.uint64(1) << (np.uint64(63) - used)
    return size + count


@helper
def _append_byte(words: Words, size: int, byte: int) -> int:
    return _append(words, size, np.uint64(byte << 56), 1)


@helper
def _copy(words: Words, size: int, text: Bytes, at: int, end: int) -> int:
    while at < end:
        # The compiler makes one load of these.
        word = np.uint64(0)
        for offset in range(_WORD_BYTES):
            word = word << np.uint64(8) | np.uint64(text[at + offset])
        size = _append(words, size, word, min(end - at, _WORD_BYTES))
        at += _WORD_BYTES
    return size


@helper
def _append_number(words: Words, size: int, number: int) -> int:
    place = 1
    while place * 10 <= number:
        place *= 10
    while place:
        size = _append_byte(words, size, _ZERO + number // place % 10)
        place //= 10
    return size
