"""Cuts blocks and mappings into cells, and looks those up."""

from __future__ import annotations

from streamlearn.compiler.calls import byte_at, call_at, floats_at, word_at, words_at
from streamlearn.compiler.intrinsics import as_integers, prefetch, tail
from streamlearn.compiler.layout import Column
from streamlearn.engine.stages.basics import NAN
from streamlearn.engine.state import HEADER
from streamlearn.features.loops.keys import fold_of, index_in, index_key, is_index, key_of
from streamlearn.features.loops.look_up import (
    enter,
    has_room,
    home_of,
    look_up,
    note_row,
    respelt,
    slot_of,
)
from streamlearn.features.loops.state import (
    CELLS_AHEAD,
    COUNTS,
    END_WORD,
    MAPPING_HEADER,
    NAMELESS,
    NO_ENTRY,
    NO_ROOM,
    NOT_TEXT,
    PART_WORDS,
    UNKNOWN,
    WINDOW_ROWS,
    Table,
)
from streamlearn.spans.hashing import hash_of


def _add_cell(table: Table, key: int, address: int, size: int, group: int, value: float) -> None:
    cells, cell = table.cells, table.cells.count
    cells.key[cell], cells.address[cell], cells.size[cell] = key, address, size
    cells.group[cell], cells.value[cell] = group, value
    cells.count = cell + 1
    prefetch(table.slots.key, home_of(table.slots, key))


def _add_level(table: Table, address: int, size: int, group: int) -> None:
    _add_cell(table, hash_of(address, size, table.groups.seed[group]), address, size, group, 1.0)


def _add_count(table: Table, address: int, size: int, value: float, row_start: int) -> None:
    """Add a cell for a number, or add the number to the cell of its name in the same row."""
    if size > 0 and is_index(address, size):
        address, size = index_in(address, size), -1
    key = index_key(address) if size < 0 else hash_of(address, size, 0)
    cells, repeats, mask = table.cells, table.repeats.word, table.repeats.size - 1
    # Cells are numbered on from row to row, so the places of earlier rows count as free.
    place = key & mask
    while repeats[place] > cells.earlier + row_start:
        cell = repeats[place] - cells.earlier - 1
        if cells.key[cell] == key:
            cells.value[cell] += value
            return
        place = (place + 1) & mask
    _add_cell(table, key, address, size, COUNTS, value)
    repeats[place] = cells.earlier + cells.count


def _clear_cells(table: Table) -> None:
    table.cells.earlier += table.cells.count
    table.cells.count = 0


def _cut_row(table: Table, columns: int, parts: Column[int], row: int) -> None:
    """Add a row's cells. `parts` has the addresses of the sparse part, and then of each column."""
    starts, data, row_start = words_at(parts[4]), parts[1], table.cells.count
    for entry in range(starts[row], starts[row + 1]):
        address, size = words_at(parts[0])[entry], -1
        if data:
            start = words_at(parts[2])[address]
            address, size = data + start, words_at(parts[3])[address] - start
        _add_count(table, address, size, floats_at(parts[5])[entry], row_start)
    for column in range(columns):
        part = tail(parts, PART_WORDS * (column + 1))
        code = words_at(part[0])[row]
        if code >= 0:
            start = words_at(part[2])[code]
            _add_level(table, part[1] + start, words_at(part[3])[code] - start, part[4])


def encode_rows(
    table: Table,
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
        # Several rows are cut first, so that their slots have been fetched when they are needed.
        _clear_cells(table)
        cut, cell = done, 0
        while cut < rows and table.cells.count < CELLS_AHEAD:
            _cut_row(table, columns, parts, first + cut)
            cut += 1
            starts[cut] = table.cells.count
        while done < cut:
            start, end, learning = starts[done], starts[done + 1], weights[done] > 0.0
            if learning and not has_room(table, end - cell):
                return done
            dense, own = tail(numbers, done * table.columns), tail(features, start)
            count = look_up(table, cell, end, learning, dense, own, tail(values, start))
            table.rows_in_hand += learning
            cell, done = end, done + 1
            starts[done] = start + count
            if learning and table.is_full:
                return done
    return done


def note_rows(
    table: Table,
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
    count = look_up(table, 0, table.cells.count, weight > 0, numbers, features, packed.values)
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
    for cell in range(0 if table.is_repeating else cells.count):
        table.groups.rows[cells.group[cell]] += cells.group[cell] != COUNTS
    has_counts = table.groups.met[COUNTS] or table.positions or table.rows <= WINDOW_ROWS
    table.is_due = table.is_full or (has_counts and table.rows > table.quiet_until)
    return 0


def _cut_mapping(table: Table, text: int, counts: int, levels: int, given: Column[float]) -> bool:
    """Return false if a name holds a NUL of its own."""
    _clear_cells(table)
    cells, first_level = table.cells, 0
    for at in range(counts + levels):
        size = 0
        while byte_at(text + size):
            size += 1
        if at < counts:
            _add_count(table, text, size, given[at], 0)
            first_level = cells.count
        else:
            _add_level(table, text, size, int(given[at]))
            _sort_last_level(table, first_level)
        text += size + 1
    return bool(word_at(text) == END_WORD)


def _sort_last_level(table: Table, first: int) -> None:
    """Keep the levels in the order of their columns' seeds, as they are in a block."""
    cells, seeds, at = table.cells, table.groups.seed, table.cells.count - 1
    while at > first and seeds[cells.group[at - 1]] > seeds[cells.group[at]]:
        cells.key[at - 1], cells.key[at] = cells.key[at], cells.key[at - 1]
        cells.address[at - 1], cells.address[at] = cells.address[at], cells.address[at - 1]
        cells.size[at - 1], cells.size[at] = cells.size[at], cells.size[at - 1]
        cells.group[at - 1], cells.group[at] = cells.group[at], cells.group[at - 1]
        at -= 1


def enter_keys(table: Table, count: int, keys: Column[int], features: Column[int]) -> int:
    for at in range(count):
        enter(table.slots, keys[at], features[at])
    return 0


def find_keys(table: Table, count: int, keys: Column[int], features: Column[int]) -> int:
    for at in range(count):
        found = table.slots.feature[slot_of(table.slots, keys[at])]
        features[at] = UNKNOWN if found < 0 else found & NAMELESS - 1
    return 0


def find_name(table: Table, address: int, size: int, group: int, respells: int) -> int:
    key = key_of(address, size, table.groups.seed[group])
    found = table.slots.feature[slot_of(table.slots, key)]
    if not found and respells:
        return respelt(table, address, size, group)
    return UNKNOWN if found < 0 else found & NAMELESS - 1


def make_keys(
    count: int,
    data: int,
    starts: Column[int],
    ends: Column[int],
    seed: int,
    lower: Column[int],
    keys: Column[int],
    folds: Column[int],
) -> int:
    """Give some names of one group their keys and their folds."""
    for at in range(count):
        address, size = data + starts[at], ends[at] - starts[at]
        keys[at] = key_of(address, size, seed)
        folds[at] = fold_of(address, size, seed, lower) if seed else 0
    return 0
