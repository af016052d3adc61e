"""Encodes one mapping, and hands it to the engine."""

from __future__ import annotations

from streamlearn.compiler.calls import address_of, byte_at, call_at, floats_at, pointer_to, words_at
from streamlearn.compiler.intrinsics import as_integers, tail
from streamlearn.compiler.layout import Column
from streamlearn.engine.stages.basics import NAN
from streamlearn.engine.state import HEADER
from streamlearn.features.loops.keys import count_key, count_named
from streamlearn.features.loops.look_up import has_room, look_up, note_row, put_cell
from streamlearn.features.loops.state import (
    COUNTS,
    DOUBTFUL,
    NO_ENTRY,
    NO_ROOM,
    WINDOW_ROWS,
    Cells,
    KeyMemory,
)
from streamlearn.spans.hashing import hash_of
from streamlearn.spans.loops import is_doubtful

_table_at = pointer_to(KeyMemory)


def run_mapping(given: Column[int], task: Column[float]) -> float:
    """Encode one mapping and run it. NaN means a `refusal`, or a fault of the engine.

    `given` has the table's address, and how many numbers, levels and words of names there are. Then
    come the levels' groups, the numbers' names, whether the levels are clean, the numbers, and the
    levels. Each text ends with NUL. `task` has the target, the weight, the ticket, the series, and
    whether a column that the row lacks is missing.
    """
    table, counts, levels, weight = _table_at(given[0]), given[1], given[2], task[1]
    packed, table.rows_in_hand = table.packed, 0
    if counts + levels + table.ids.count > table.longest_mapping or (
        weight > 0 and not has_room(table, counts + levels)
    ):
        table.refusal = NO_ROOM
        return NAN
    if not _cut_mapping(table, counts, levels, tail(given, 4), given[3]):
        table.refusal = DOUBTFUL
        return NAN
    numbers, row = tail(packed.row, HEADER), as_integers(packed.row)
    for column in range(table.columns):
        numbers[column] = packed.absent[column] if as_integers(task)[4] else 0.0
    features = as_integers(tail(numbers, table.columns))
    cells, values = table.cells, packed.values
    count = look_up(
        table, _name_at, cells, 0, 0, packed.cells, weight > 0, numbers, features, values
    )
    for entry in range(count):
        numbers[table.columns + count + entry] = packed.values[entry]
    row[0], row[1], row[4], row[5] = (
        table.columns,
        count,
        as_integers(task)[2],
        as_integers(task)[3],
    )
    packed.row[2], packed.row[3] = task[0], weight
    table.refusal = 0 if packed.run_row else NO_ENTRY
    prediction = call_at(packed.run_row, packed.loop, packed.row) if packed.run_row else NAN
    if weight > 0 and prediction == prediction:
        note_mapping(table)
    return prediction


def note_mapping(table: KeyMemory) -> int:
    """Count the latest mapping, which the engine has learnt."""
    row, cells = as_integers(table.packed.row), table.cells
    note_row(table, row[1], tail(row, HEADER + table.columns))
    for cell in range(0 if table.is_repeating else table.packed.cells):
        table.groups.rows[cells.group[cell]] += cells.group[cell] != COUNTS
    has_counts = table.groups.met[COUNTS] or table.positions or table.rows <= WINDOW_ROWS
    table.is_due = table.is_full or (has_counts and table.rows > table.quiet_until)
    return 0


def _cut_mapping(
    table: KeyMemory, counts: int, levels: int, groups: Column[int], words: int
) -> bool:
    """Write a mapping's cells. Return false if a level may have to be cleaned first."""
    cells, text = table.cells, address_of(tail(groups, levels))
    is_clean, numbers = groups[levels + words], floats_at(text + 8 * (words + 1))
    for cell in range(counts):
        length = _length_of(text)
        address, size = count_named(text, length)
        put_cell(table, cell, count_key(address, size), numbers[cell])
        cells.address[cell], cells.size[cell], cells.group[cell] = address, size, COUNTS
        text += length + 1
    text, cell = address_of(tail(numbers, counts)), counts
    for level in range(levels):
        length = _length_of(text)
        if length:
            if not is_clean and is_doubtful(text, length, words_at(table.gap_words)):
                return False
            _insert_level(table, counts, cell, text, length, groups[level])
            cell += 1
        text += length + 1
    table.packed.cells = cell
    return True


def _length_of(text: int) -> int:
    length = 0
    while byte_at(text + length):
        length += 1
    return length


def _insert_level(
    table: KeyMemory, first: int, cell: int, address: int, size: int, group: int
) -> None:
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
