"""Encodes one mapping, and hands it to the engine."""

from __future__ import annotations

from streamlearn.compiler.calls import byte_at, call_at, word_at
from streamlearn.compiler.intrinsics import as_integers, tail
from streamlearn.compiler.layout import Column
from streamlearn.engine.stages.basics import NAN
from streamlearn.engine.state import HEADER
from streamlearn.features.loops.keys import count_key, count_named
from streamlearn.features.loops.look_up import (
    has_room,
    look_up,
    note_row,
    put_cell,
)
from streamlearn.features.loops.state import (
    COUNTS,
    END_WORD,
    MAPPING_HEADER,
    NO_ENTRY,
    NO_ROOM,
    NOT_TEXT,
    WINDOW_ROWS,
    Cells,
    Table,
)
from streamlearn.spans.hashing import hash_of


def run_mapping(table: Table, text: int, given: Column[float]) -> float:
    """Encode one mapping and run it. NaN means a `refusal`, or a fault of the engine.

    `text` has the names of the numbers and then the levels, each followed by NUL. `given` has how
    many there are of each, whether a column that it lacks is missing, the ticket, the target and
    the weight; then the numbers; then the levels' groups.
    """
    header, packed, table.rows_in_hand = as_integers(given), table.packed, 0
    counts, levels, weight = header[0], header[1], given[5]
    if counts + levels > table.longest_mapping or (
        weight > 0 and not has_room(table, counts + levels)
    ):
        table.refusal = NO_ROOM
        return NAN
    if not _cut_mapping(table, text, counts, levels, tail(given, MAPPING_HEADER)):
        table.refusal = NOT_TEXT
        return NAN
    numbers, row = tail(packed.row, HEADER), as_integers(packed.row)
    for column in range(table.columns):
        numbers[column] = packed.absent[column] if header[2] else 0.0
    features = as_integers(tail(numbers, table.columns))
    cells, packed.cells, values = table.cells, counts + levels, packed.values
    count = look_up(
        table, _name_at, cells, 0, 0, packed.cells, weight > 0, numbers, features, values
    )
    for entry in range(count):
        numbers[table.columns + count + entry] = packed.values[entry]
    row[0], row[1], row[4] = table.columns, count, header[3]
    packed.row[2], packed.row[3] = given[4], weight
    table.refusal = 0 if packed.run_row else NO_ENTRY
    prediction = call_at(packed.run_row, packed.loop, packed.row) if packed.run_row else NAN
    if weight > 0 and prediction == prediction:
        note_mapping(table)
    return prediction


def note_mapping(table: Table) -> int:
    """Count the latest mapping, which the engine has learnt."""
    row, cells = as_integers(table.packed.row), table.cells
    note_row(table, row[1], tail(row, HEADER + table.columns))
    for cell in range(0 if table.is_repeating else table.packed.cells):
        table.groups.rows[cells.group[cell]] += cells.group[cell] != COUNTS
    has_counts = table.groups.met[COUNTS] or table.positions or table.rows <= WINDOW_ROWS
    table.is_due = table.is_full or (has_counts and table.rows > table.quiet_until)
    return 0


def _cut_mapping(table: Table, text: int, counts: int, levels: int, given: Column[float]) -> bool:
    """Write a mapping's cells. Return false if a name holds a NUL of its own."""
    cells = table.cells
    for cell in range(counts + levels):
        length = 0
        while byte_at(text + length):
            length += 1
        if cell < counts:
            address, size = count_named(text, length)
            put_cell(table, cell, count_key(address, size), given[cell])
            cells.address[cell], cells.size[cell], cells.group[cell] = address, size, COUNTS
        else:
            _insert_level(table, counts, cell, text, length, int(given[cell]))
        text += length + 1
    return bool(word_at(text) == END_WORD)


def _insert_level(table: Table, first: int, cell: int, address: int, size: int, group: int) -> None:
    """Keep the levels in the order of their columns' seeds, as they are in a block."""
    cells, seeds = table.cells, table.groups.seed
    cells.value[cell] = 1.0
    while cell > first and seeds[cells.group[cell - 1]] > seeds[group]:
        cells.key[cell], cells.group[cell] = cells.key[cell - 1], cells.group[cell - 1]
        cells.address[cell], cells.size[cell] = cells.address[cell - 1], cells.size[cell - 1]
        cell -= 1
    put_cell(table, cell, hash_of(address, size, seeds[group]), 1.0)
    cells.address[cell], cells.size[cell], cells.group[cell] = address, size, group


def _name_at(cells: Cells, row: int, cell: int) -> tuple[int, int, int]:
    return cells.address[cell], cells.size[cell], cells.group[cell]
