"""Puts a row's entries in the order of their names.

The host sorts a dictionary's keys in the same way. Sums are then taken in one order, and the model
is the same to the last bit, however a line lists its features and wherever a block ends.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from streamlearn_plugins.sources.scanning.compiling import helper

from .spelling import Entries, Integers, Words

# Counting is quadratic, but has no branches and uses vectors.
_MOST_SORTED_BY_COUNTING = 256
_AT_ONCE = 4
# The compiler compares this many at a time, and any left over one by one.
_WHOLE_VECTORS = 16
_GREATEST_KEY = np.uint64(2**64 - 1)


class Order(NamedTuple):
    """The `entries` in order, whether each `is_first` of its name, and room to work in."""

    entries: Integers
    is_first: Integers
    old_entries: Integers
    ranks: Integers
    taken: Integers
    keys: Words
    old_keys: Words


def room_to_order(size: int) -> Order:
    numbers: Any = np.empty((7, size + _WHOLE_VECTORS), np.int64)
    return Order(*numbers[:5], *numbers[5:].view(np.uint64))


@helper
def put_in_order(entries: Entries, size: int, order: Order) -> None:
    """Sort by the first word, then each run of ties by the second, and so on. Stable."""
    for at in range(size):
        order.entries[at], order.is_first[at] = at, 0
    order.is_first[0] = order.is_first[size] = 1
    depth, has_ties = 0, size > 1
    while has_ties:
        low, has_ties = 0, False
        while low < size:
            high = low + 1 if depth else size
            while not order.is_first[high]:
                high += 1
            if high - low > 1:
                has_ties |= _sort_run(entries, depth, order, low, high)
            low = high
        depth += 1


@helper
def _sort_run(entries: Entries, depth: int, order: Order, low: int, high: int) -> bool:
    """Sort by the word at `depth`, and say whether there are ties that later words may break."""
    keys, bounds = order.keys, entries.bounds
    is_sorted, has_words, previous = True, False, np.uint64(0)
    for at in range(low, high):
        entry = order.entries[at]
        word, end = bounds[entry] + depth, bounds[entry + 1]
        key = entries.words[word] if word < end else np.uint64(0)
        is_sorted &= bool(previous <= key)
        has_words |= word + 1 < end
        keys[at] = previous = key
    if not is_sorted and high - low <= _MOST_SORTED_BY_COUNTING:
        _counting_sort(order, low, high - low)
    elif not is_sorted:
        _shell_sort(keys, order.entries, low, high)
    names = 1
    for at in range(low + 1, high):
        differs = keys[at] != keys[at - 1]
        order.is_first[at] = differs
        names += differs
    return has_words and names < high - low


@helper
def _counting_sort(order: Order, low: int, size: int) -> None:
    old, ranks, taken = order.old_keys, order.ranks, order.taken
    padded = size + -size % _WHOLE_VECTORS
    for at in range(size):
        old[at], order.old_entries[at], taken[at] = order.keys[low + at], order.entries[low + at], 0
    for at in range(size, padded):
        old[at] = _GREATEST_KEY
    for at in range(0, size, _AT_ONCE):
        a = b = c = d = 0
        for other in range(padded):
            a += old[other] < old[at]
            b += old[other] < old[at + 1]
            c += old[other] < old[at + 2]
            d += old[other] < old[at + 3]
        ranks[at], ranks[at + 1], ranks[at + 2], ranks[at + 3] = a, b, c, d
    for at in range(size):
        rank = ranks[at]
        place = low + rank + taken[rank]
        taken[rank] += 1
        order.keys[place], order.entries[place] = old[at], order.old_entries[at]


@helper
def _shell_sort(keys: Words, entries: Integers, low: int, high: int) -> None:
    gap = high - low
    while gap > 1:
        gap = gap * 4 // 9 | 1
        for at in range(low + gap, high):
            key, entry, before = keys[at], entries[at], at - gap
            while before >= low and (
                keys[before] > key or (keys[before] == key and entries[before] > entry)
            ):
                keys[before + gap], entries[before + gap] = keys[before], entries[before]
                before -= gap
            keys[before + gap], entries[before + gap] = key, entry
