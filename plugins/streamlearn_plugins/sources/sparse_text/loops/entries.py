"""Turns tokens into entries: a whole name and a value for each feature of a row.

Zeros pad each name to a whole number of pairs of words, so most are spelt, hashed and compared as
one pair.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from .compiling import helper, kernel
from .intrinsics import record_at, set_word, word_at
from .layout import (
    CATEGORY,
    DROPPED,
    NAMESPACE,
    NUMBER,
    TOKEN,
    WITHIN,
    Bytes,
    Floats,
    Integers,
    Records,
)

_WITHIN, _EQUALS, _ZERO, _SPACE = f"{WITHIN}=0 ".encode()
_WORD, _PAIR = 8, 16
_NOTHING, _ODD, _HALF_WORD = np.uint64(0), np.uint64(0x9E3779B97F4A7C15), np.uint64(32)
# For each size, the masks that keep so many bytes of a pair of words: the high, then the low.
_KEEPING = np.array([divmod(256**size - 1, 2**64) for size in range(_PAIR + 1)], np.uint64)


def make_entries() -> Any:
    scanned, entries = ("u1", TOKEN, "i8", int, int), ("u1", "i8", "i8", "f8")
    return kernel(_make_entries, *scanned, *entries, "i4", int, int)


def _make_entries(
    text: Bytes,
    tokens: Records,
    bounds: Integers,
    rows: int,
    is_vw: int,
    names: Bytes,
    starts: Integers,
    ends: Integers,
    values: Floats,
    slots: Any,
    mask: int,
    seed: int,
) -> int:
    """Write the entries, and change the rows' `bounds` from counting tokens to counting those.

    Entry `i` is named by `names[starts[i]:ends[i]]`, which for libsvm is an index's eight bytes.
    `slots` is a hash table of entries, in which those of earlier rows count as free. The result is
    the number of repeats that added up to zero.
    """
    first_token = count = size = zero_sums = 0
    for row in range(rows):
        first, scale, opening, prefix, nameless = count, 1.0, 0, 0, 0
        prefix_low = prefix_high = free_low = free_high = _NOTHING
        for at in range(first_token, bounds[row + 1]):
            token = record_at(tokens, at)
            kind, start, value = token["kind"], token["start"], scale * token["value"]
            length = prefix + token["colon"] - start
            if kind == NUMBER and not is_vw:
                low, high, length = token["index"], _NOTHING, _WORD
            elif kind == NUMBER and prefix < length <= _PAIR:
                # Reading from before the feature puts it in place behind its namespace.
                kept = _KEEPING[np.uint64(length)]
                low = prefix_low | word_at(text, start - prefix) & free_low & kept[1]
                high = prefix_high | word_at(text, start - prefix + _WORD) & free_high & kept[0]
            elif kind == NAMESPACE:
                opening, scale, nameless = start, token["value"], 0
                prefix = token["colon"] - start + (token["colon"] > start)
                # Only its first pair of words is needed, and there may be no room for more.
                _pad(names, _append_prefix(names, size, text, opening, min(prefix, _PAIR)))
                prefix_low, prefix_high = word_at(names, size), word_at(names, size + _WORD)
                kept = _KEEPING[np.uint64(min(prefix, _PAIR))]
                free_low, free_high = ~kept[1], ~kept[0]
                continue
            elif kind == DROPPED:
                nameless += token["colon"] == start
                continue
            else:
                end = _append_prefix(names, size, text, opening, prefix)
                length = _append_feature(names, end, text, token, nameless) - size
                low, high = word_at(names, size), word_at(names, size + _WORD)
                nameless += token["colon"] == start
                value = 1.0 if kind == CATEGORY else value
            set_word(names, size, low)
            set_word(names, size + _WORD, high)

            slot = _hash(names, size, length, low ^ np.uint64(seed), high) & mask
            other = slots[slot]
            while other >= first and not _is_same(names, size, length, starts[other], ends[other]):
                slot = (slot + 1) & mask
                other = slots[slot]
            if other >= first:
                values[other] += value
                zero_sums += values[other] == 0
                continue
            # Zeros come at random, so they are left out with no branch.
            is_kept = (value != 0) | (not is_vw)
            starts[count], ends[count], values[count] = size, size + length, value
            slots[slot] = count if is_kept else -1
            count, size = count + is_kept, size + (length + _PAIR - 1 & -_PAIR)
        first_token, bounds[row + 1] = bounds[row + 1], count
    return zero_sums


@helper
def _append_prefix(names: Bytes, size: int, text: Bytes, start: int, length: int) -> int:
    """Write `namespace^`, if there is one, and give the new size."""
    if length:
        names[_append(names, size, text, start, start + length - 1)] = _WITHIN
    return size + length


@helper
def _append_feature(names: Bytes, size: int, text: Bytes, token: Any, nameless: int) -> int:
    """Write `feature` or `feature=level`, and give the new size. With no name, it is numbered."""
    if token["start"] < token["colon"]:
        size = _append(names, size, text, token["start"], token["colon"])
    else:
        place = 1
        while place * 10 <= nameless:
            place *= 10
        while place:
            names[size] = _ZERO + nameless // place % 10
            size, place = size + 1, place // 10
    if token["kind"] == CATEGORY:
        level = token["colon"] + 1
        while text[level] <= _SPACE:
            level += 1
        names[size] = _EQUALS
        size = _append(names, size + 1, text, level, token["end"])
    _pad(names, size)
    return size


@helper
def _append(names: Bytes, size: int, text: Bytes, start: int, end: int) -> int:
    done = 0
    while start + done < end:
        set_word(names, size + done, word_at(text, start + done))
        set_word(names, size + done + _WORD, word_at(text, start + done + _WORD))
        done += _PAIR
    return size + end - start


@helper
def _pad(names: Bytes, size: int) -> None:
    set_word(names, size, _NOTHING)
    set_word(names, size + _WORD, _NOTHING)


@helper
def _hash(names: Bytes, start: int, length: int, low: Any, high: Any) -> int:
    """Hash a name whose first pair of words is `low` and `high`."""
    mixed, done = _mix(low, high), _PAIR
    while done < length:
        mixed = _mix(mixed ^ word_at(names, start + done), word_at(names, start + done + _WORD))
        done += _PAIR
    return int(np.int64(mixed >> _HALF_WORD))


@helper
def _mix(low: Any, high: Any) -> Any:
    mixed = low * _ODD + high
    return (mixed ^ mixed >> _HALF_WORD) * _ODD


@helper
def _is_same(names: Bytes, start: int, length: int, other: int, other_end: int) -> bool:
    is_same, done = other_end - other == length, 0
    while is_same and done < length:
        is_same = word_at(names, start + done) == word_at(names, other + done)
        is_same &= word_at(names, start + done + _WORD) == word_at(names, other + done + _WORD)
        done += _PAIR
    return is_same
