"""Puts a row's entries in the order of their names.

The host sorts a dictionary's keys in the same way. Sums are then taken in one order, and the model
is the same to the last bit, however a line lists its features and wherever a block ends.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros
from numpy.typing import NDArray

from .compiling import helper
from .sparse_layout import KEYS_COUNTED, SHORT, Integers
from .spelling import RowEntries
from .vectors import count_below

Keys = NDArray[np.uint32]

# A key is 24 bits of a name. Its last byte is free for a position, which makes it unique.
_POSITION = 0xFF
_NAME = np.uint64(0xFFFFFF00)
_GREATEST_KEY = 0xFFFFFFFF


class Order(NamedTuple):
    """The `entries` in order, whether each `is_repeat` of the last name, and room to work in."""

    entries: Integers
    is_repeat: Integers
    starts_run: Integers
    old_entries: Integers
    keys: Keys
    old_keys: Keys


@helper
def put_in_order(entries: RowEntries, size: int, order: Order) -> None:
    """A stable sort. The row starts as one run, and a run found in disorder is split into more.

    Runs are always in order among themselves.
    """
    for at in range(size):
        order.entries[at], order.starts_run[at] = at, 0
    order.starts_run[0] = order.starts_run[size] = 1
    order.is_repeat[size] = 0
    at = 1
    while at < size:
        is_less, is_same = _compare(entries, order.entries[at], order.entries[at - 1])
        order.is_repeat[at] = is_same
        if is_less:
            high = at + 1
            while not order.starts_run[high]:
                high += 1
            while not order.starts_run[at]:
                at -= 1
            _split_run(entries, order, at, high - at)
        at += 1


@helper
def _compare(entries: RowEntries, one: int, other: int) -> tuple[Any, Any]:
    """Whether one name is less than the other, and whether it is the same."""
    words, bounds = entries.words, entries.bounds
    at, to = bounds[one], bounds[other]
    # With no branch for short names, as repeats come at random.
    is_same = words[at] == words[to]
    is_less = (words[at] < words[to]) | (is_same & (words[at + 1] < words[to + 1]))
    is_same &= words[at + 1] == words[to + 1]
    depth, longest = SHORT, max(bounds[one + 1] - at, bounds[other + 1] - to)
    while depth < longest * is_same:
        mine, theirs = _word(entries, one, depth), _word(entries, other, depth)
        is_less, is_same, depth = mine < theirs, mine == theirs, depth + 1
    return is_less, is_same


@helper
def _word(entries: RowEntries, entry: int, depth: int) -> Any:
    at = entries.bounds[entry] + depth
    return entries.words[at] if depth < SHORT or at < entries.bounds[entry + 1] else np.uint64(0)


@helper
def _split_run(entries: RowEntries, order: Order, low: int, size: int) -> None:
    """Sort names, not all the same, by the bits that follow what they have in common."""
    keys, old = order.keys, order.old_entries
    depth, differing = -1, np.uint64(0)
    while not differing:
        depth += 1
        first = _word(entries, order.entries[low], depth)
        for at in range(size):
            old[at] = order.entries[low + at]
            differing |= _word(entries, old[at], depth) ^ first
    common = leading_zeros(differing)
    for at in range(size):
        word, following = _word(entries, old[at], depth), _word(entries, old[at], depth + 1)
        # In two steps, because a shift by 64 is undefined.
        word = word << common | following >> np.uint64(1) >> (np.uint64(63) - common)
        keys[at] = word >> np.uint64(32) & _NAME
    if size <= _POSITION + 1:
        _counting_sort(order, low, size)
    else:
        _shell_sort(order, low, size)
    for at in range(1, size):
        order.starts_run[low + at] = keys[at] != keys[at - 1]


@helper
def _counting_sort(order: Order, low: int, size: int) -> None:
    """Quadratic, but it has no branches and uses vectors."""
    old = order.old_keys
    for at in range(size):
        old[at] = order.keys[at] | at
    for at in range(KEYS_COUNTED):
        old[size + at] = _GREATEST_KEY
    for at in range(size):
        rank = others = 0
        while others < size:
            rank += count_below(old, others, old[at])
            others += KEYS_COUNTED
        order.keys[rank], order.entries[low + rank] = old[at] - at, order.old_entries[at]


@helper
def _shell_sort(order: Order, low: int, size: int) -> None:
    keys, entries, gap = order.keys, order.entries, size
    while gap > 1:
        gap = gap * 4 // 9 | 1
        for at in range(gap, size):
            key, entry, before = keys[at], entries[low + at], at - gap
            while before >= 0 and (
                keys[before] > key or (keys[before] == key and entries[low + before] > entry)
            ):
                keys[before + gap], entries[low + before + gap] = (
                    keys[before],
                    entries[low + before],
                )
                before -= gap
            keys[before + gap], entries[low + before + gap] = key, entry
