"""Encodes the rows of a block.

`parts` has `PART_WORDS` for its sparse entries, and then for each of its text `columns`.
"""

from __future__ import annotations

from streamlearn.compiler.calls import floats_at, words_at
from streamlearn.compiler.intrinsics import tail
from streamlearn.compiler.layout import Column
from streamlearn.features.loops.keys import count_key, count_named
from streamlearn.features.loops.look_up import has_room, look_up, note_row, put_cell
from streamlearn.features.loops.state import CELLS_AHEAD, COUNTS, PART_WORDS, KeyMemory
from streamlearn.spans.hashing import hash_of


def encode_rows(
    table: KeyMemory,
    columns: int,
    parts: Column[int],
    first: int,
    rows: int,
    weights: Column[float],
    numbers: Column[float],
    starts: Column[int],
    features: Column[int],
    values: Column[float],
) -> int:
    """Encode some rows of a block from `first` on, and return how many.

    It stops before a row for which there is no room, and after one that calls for an eviction.
    """
    done = table.rows_in_hand = 0
    while done < rows:
        cut, cell = _cut_rows(table, columns, parts, first, done, rows, starts), 0
        while done < cut:
            start, end, learning = starts[done], starts[done + 1], weights[done] > 0.0
            if learning and not has_room(table, end - cell):
                return done
            dense, row = tail(numbers, done * table.columns), first + done
            ids, sizes = tail(features, start), tail(values, start)
            count = look_up(table, _name_at, parts, row, cell, end, learning, dense, ids, sizes)
            table.rows_in_hand += learning
            cell, done = end, done + 1
            starts[done] = start + count
            if learning and table.is_full:
                return done
    return done


def note_rows(
    table: KeyMemory,
    columns: int,
    parts: Column[int],
    first: int,
    rows: int,
    weights: Column[float],
    starts: Column[int],
    features: Column[int],
) -> int:
    """Count those of the rows from `encode_rows` that the engine has learnt."""
    for row in range(rows):
        if weights[row] > 0.0:
            note_row(table, starts[row + 1] - starts[row], tail(features, starts[row]))
    for column in range(columns):
        part, found = tail(parts, PART_WORDS * (column + 1)), 0
        for row in range(rows):
            found += (weights[row] > 0.0) & (words_at(part[0])[first + row] >= 0)
        table.groups.rows[part[4]] += 0 if table.is_repeating else found
    return 0


def _cut_rows(
    table: KeyMemory,
    columns: int,
    parts: Column[int],
    first: int,
    done: int,
    rows: int,
    starts: Column[int],
) -> int:
    """Write the cells of some rows after those `done`, and give the row at which it stopped.

    Where each row's cells end is left in `starts`.
    """
    cut, cells = done, 0
    while cut < rows and cells < CELLS_AHEAD:
        cells = _cut_entries(table, parts, first + cut, cells) + columns
        cut += 1
        starts[cut] = cells
    table.cells.earlier += cells
    # Column by column, as the processor cannot follow a hundred arrays at once.
    for column in range(columns):
        part = tail(parts, PART_WORDS * (column + 1))
        seed = table.groups.seed[part[4]]
        for row in range(done, cut):
            code, key = words_at(part[0])[first + row], 0
            if code >= 0:
                address, size = _text_of(part, code)
                key = hash_of(address, size, seed)
            put_cell(table, starts[row + 1] - columns + column, key, 1.0)
    return cut


def _cut_entries(table: KeyMemory, parts: Column[int], row: int, cell: int) -> int:
    """Write a row's sparse entries from `cell` on, and give the next cell. Repeats are added up."""
    cells, repeats, mask = table.cells, table.repeats.word, table.repeats.size - 1
    # Cells are numbered on from row to row, so the places of earlier rows count as free.
    starts, before = words_at(parts[4]), cells.earlier + cell
    for entry in range(starts[row], starts[row + 1]):
        address, size = _entry_name(parts, entry)
        key, value = count_key(address, size), floats_at(parts[5])[entry]
        place = key & mask
        while repeats[place] > before and cells.key[repeats[place] - cells.earlier - 1] != key:
            place = (place + 1) & mask
        if repeats[place] > before:
            cells.value[repeats[place] - cells.earlier - 1] += value
            key = 0
        else:
            repeats[place] = cells.earlier + cell + 1
        put_cell(table, cell, key, value)
        cell += 1
    return cell


def _name_at(parts: Column[int], row: int, position: int) -> tuple[int, int, int]:
    starts, group = words_at(parts[4]), COUNTS
    column = starts[row] + position - starts[row + 1]
    if column < 0:
        address, size = _entry_name(parts, starts[row] + position)
    else:
        part = tail(parts, PART_WORDS * (column + 1))
        (address, size), group = _text_of(part, words_at(part[0])[row]), part[4]
    return address, size, group


def _entry_name(parts: Column[int], entry: int) -> tuple[int, int]:
    address, size = words_at(parts[0])[entry], -1
    if parts[1]:
        address, size = _text_of(parts, address)
        address, size = count_named(address, size)
    return address, size


def _text_of(part: Column[int], code: int) -> tuple[int, int]:
    start = words_at(part[2])[code]
    return part[1] + start, words_at(part[3])[code] - start
