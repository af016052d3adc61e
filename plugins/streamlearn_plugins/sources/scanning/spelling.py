"""Packs each feature's whole name into 64-bit words, which sort as the names do.

An index is the first word. Text is UTF-8 with the first byte highest. Zeros pad both to two words
or more.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .compiling import helper, prefetch, record_at
from .sparse_layout import (
    CATEGORY,
    DROPPED,
    NAMESPACE,
    NUMBER,
    SHORT,
    WITHIN,
    WORD_BYTES,
    Integers,
    Records,
    Words,
)
from .table_layout import Bytes
from .tokens import BYTES_AHEAD, TOKENS_AHEAD
from .vectors import word_at

_WITHIN, _EQUALS, _ZERO, _SPACE = ord(WITHIN), ord("="), ord("0"), ord(" ")
_SHORT_BYTES = SHORT * WORD_BYTES
# For each number of bytes, the words that keep so many of a short name.
_KEEPING = np.array(
    [divmod(2**128 - 2 ** (128 - 8 * count), 2**64) for count in range(_SHORT_BYTES + 1)], np.uint64
)


class RowEntries(NamedTuple):
    """One row's features. Entry `i` is named by `words[bounds[i] : bounds[i + 1]]`."""

    bounds: Integers
    words: Words
    values: NDArray[np.float64]
    hashes: Integers


@helper
def spell_indices(tokens: Records, first: int, stop: int, entries: RowEntries) -> int:
    count = 0
    for at in range(first, stop):
        token = record_at(tokens, at)
        entries.words[SHORT * count], entries.words[SHORT * count + 1] = token["index"], 0
        entries.values[count], entries.bounds[count + 1] = token["value"], SHORT * (count + 1)
        count += token["kind"] != DROPPED
    return count


@helper
def spell_names(text: Bytes, tokens: Records, first: int, stop: int, entries: RowEntries) -> int:
    """Names are `namespace^feature=level`. Numbers are multiplied by their namespace's scale."""
    words, scale = entries.words, 1.0
    count = size = opening = closing = nameless = prefix = 0
    # The namespace in a short name, and the bytes that it leaves free.
    high = low = free_high = free_low = np.uint64(0)
    for at in range(first, stop):
        token = record_at(tokens, at)
        kind, start, colon = token["kind"], token["start"], token["colon"]
        prefetch(tokens, at + TOKENS_AHEAD)
        prefetch(text, start + BYTES_AHEAD)
        if kind == NUMBER and prefix < prefix + colon - start <= _SHORT_BYTES:
            # Reading from before the feature puts it in place. The namespace is there to be read.
            kept = _KEEPING[np.uint64(prefix + colon - start)]
            words[size] = high | word_at(text, start - prefix) & free_high & kept[0]
            words[size + 1] = low | word_at(text, start - prefix + WORD_BYTES) & free_low & kept[1]
            size += SHORT
        elif kind == DROPPED:
            nameless += start == colon
            continue
        else:
            if kind == NAMESPACE:
                opening, closing, scale, nameless = start, colon, token["value"], 0
                prefix = closing - opening + (closing > opening)
                if prefix >= _SHORT_BYTES:
                    continue
            words[size] = words[size + 1] = 0
            end = size * WORD_BYTES
            if closing > opening:
                end = _append_byte(words, _copy(words, end, text, opening, closing), _WITHIN)
            if kind == NAMESPACE:
                high, low, kept = words[size], words[size + 1], _KEEPING[np.uint64(prefix)]
                free_high, free_low = ~kept[0], ~kept[1]
                continue
            end = _copy(words, end, text, start, colon)
            if start == colon:
                end = _append_number(words, end, nameless)
                nameless += 1
            if kind == CATEGORY:
                level = colon + 1
                while text[level] <= _SPACE:
                    level += 1
                end = _copy(words, _append_byte(words, end, _EQUALS), text, level, token["end"])
            size = max((end + WORD_BYTES - 1) >> 3, size + SHORT)
        entries.values[count] = 1.0 if kind == CATEGORY else scale * token["value"]
        count += 1
        entries.bounds[count] = size
    return count


@helper
def _append(words: Words, size: int, word: Any, count: int) -> int:
    """Add the first `count` bytes of `word` to the `size` bytes so far."""
    unwanted, used = np.uint64(64 - 8 * count), np.uint64(size % WORD_BYTES * 8)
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
        size = _append(words, size, word_at(text, at), min(end - at, WORD_BYTES))
        at += WORD_BYTES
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
