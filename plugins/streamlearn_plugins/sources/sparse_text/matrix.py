"""From tokens to compressed sparse rows: one row at a time, which then stays in the cache."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from streamlearn import SparseRows
from streamlearn_plugins.sources.scanning.compiling import kernel
from streamlearn_plugins.sources.scanning.numerals import Bytes

from .ordering import Order, put_in_order, room_to_order
from .scanner import Records, Scan
from .spelling import Integers, RowEntries, room_for_entries, spell_indices, spell_names
from .vocabulary import NameTable, Vocabulary, expect, number_of


def matrix_of(found: Scan, vocabulary: Vocabulary, is_vw: bool) -> SparseRows:
    """The columns are positions in `vocabulary`. Each row has them in the order of their names.

    The values of a repeated name are added up. As in Vowpal Wabbit, its zeros are left out.
    """
    count = len(found.tokens)
    longest = np.diff(found.rows["stop"], prepend=0).max(initial=0)
    entries, order = room_for_entries(longest, found), room_to_order(longest)
    starts = np.zeros(len(found.rows) + 1, np.int64)
    columns, values = np.empty(count, np.int32), np.empty(count)
    table = vocabulary.with_room(count, len(entries.words))
    text, rows, tokens, *_ = found
    _fill(text, rows, tokens, is_vw, entries, order, table, starts, columns, values)
    vocabulary.catch_up()
    return SparseRows(starts, columns[: starts[-1]], values[: starts[-1]], len(vocabulary.names))


@kernel
def _fill(
    text: Bytes,
    rows: Records,
    tokens: Records,
    is_vw: bool,
    entries: RowEntries,
    order: Order,
    table: NameTable,
    starts: Integers,
    columns: NDArray[np.int32],
    values: NDArray[np.float64],
) -> None:
    first = count = 0
    words, bounds, hashes = entries.words, entries.bounds, entries.hashes
    for row in range(len(rows)):
        stop = rows[row]["stop"]
        if is_vw:
            size = spell_names(text, tokens, first, stop, entries)
        else:
            size = spell_indices(tokens, first, stop, entries)
        for entry in range(size):
            hashes[entry] = expect(table, words, bounds[entry], bounds[entry + 1])
        put_in_order(entries, size, order)

        # Repeats come at random, so they are added up with no branch.
        total, kept = 0.0, 0
        for at in range(size):
            entry = order.entries[at]
            value = entries.values[entry]
            total = total + value if order.is_repeat[at] else value
            order.entries[kept], values[count + kept] = entry, total
            kept += (order.is_repeat[at + 1] == 0) & ((total != 0.0) | (not is_vw))
        for at in range(kept):
            entry = order.entries[at]
            start, end = bounds[entry], bounds[entry + 1]
            columns[count + at] = number_of(table, hashes[entry], words, start, end)
        count += kept
        first, starts[row + 1] = stop, count
