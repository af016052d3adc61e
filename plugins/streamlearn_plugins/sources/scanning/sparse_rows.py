"""The compiled readers of sparse text. `sparse_text` calls them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .compiling import helper, kernel, record_at
from .name_table import NameTable, expect, move_slots, number_of
from .ordering import Order, put_in_order
from .sparse_layout import ROW, TOKEN, Integers, Records
from .spelling import RowEntries, spell_indices, spell_names
from .table_layout import Bytes
from .tokens import read_tokens


def scan_tokens() -> Any:
    return kernel(read_tokens, "u1", int, int, ROW, TOKEN, "i8")


def rehash_names() -> Any:
    return kernel(move_slots, "i8", int, "i8", int)


def fill_matrix() -> Any:
    def fill(  # type: ignore[no-untyped-def]
        text, rows, count, tokens, is_vw,
        bounds, words, numbers, hashes,
        places, is_repeat, starts_run, old_places, keys, old_keys,
        slots, mask, seed, total, name_bounds, names,
        starts, columns, values,
    ):  # fmt: skip
        found = text, rows, count, tokens, is_vw != 0
        entries = RowEntries(bounds, words, numbers, hashes)
        order = Order(places, is_repeat, starts_run, old_places, keys, old_keys)
        table = NameTable(slots, mask, np.uint64(seed), total, name_bounds, names)
        return _fill(*found, entries, order, table, starts, columns, values)

    return kernel(
        fill, "u1", ROW, int, TOKEN, int,
        "i8", "u8", "f8", "i8",
        "i8", "i8", "i8", "i8", "u4", "u4",
        "i8", int, int, "i8", "i8", "u8",
        "i8", "i4", "f8",
    )  # fmt: skip


@helper
def _fill(
    text: Bytes,
    rows: Records,
    row_count: int,
    tokens: Records,
    is_vw: bool,
    entries: RowEntries,
    order: Order,
    table: NameTable,
    starts: Integers,
    columns: NDArray[np.int32],
    values: NDArray[np.float64],
) -> int:
    """One row at a time, which then stays in the cache."""
    first = count = 0
    words, bounds, hashes = entries.words, entries.bounds, entries.hashes
    for row in range(row_count):
        stop = record_at(rows, row)["stop"]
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
    return count
