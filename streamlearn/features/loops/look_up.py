"""Gives cells their feature numbers, and new names their features."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from streamlearn.compiler.calls import address_of, copy_bytes, put_word, words_at
from streamlearn.compiler.intrinsics import prefetch
from streamlearn.compiler.layout import Column
from streamlearn.engine.stages.basics import INFINITY, out_of_line
from streamlearn.engine.term_state import GREATEST_ID
from streamlearn.features.loops.keys import fold_of
from streamlearn.features.loops.state import (
    COMMON_ROWS,
    COUNTS,
    FETCHED_AHEAD,
    FREE_START,
    INDEX_MARK,
    LONGEST_NAME,
    NAMELESS,
    ROW_BITS,
    UNKNOWN,
    KeyMemory,
    Slots,
)
from streamlearn.spans.hashing import hash_of

# name_at(source, row, position) gives the address, the size and the group of a cell's name.
NameAt = Callable[[Any, int, int], tuple[int, int, int]]

_AMBIGUOUS = -1
_MINUS, _ZERO = 0x2D, 0x30


def home_of(slots: Slots, key: int) -> int:
    """Give the first slot to try. The multiplier is random, so no input can crowd a few slots."""
    return key * slots.multiplier >> 32 & slots.mask


def slot_of(slots: Slots, key: int) -> int:
    """Find the slot that holds a key, or else the free one that would."""
    slot = home_of(slots, key)
    while slots.key[slot] != key and slots.feature[slot]:
        slot = (slot + 1) & slots.mask
    return slot


def enter(slots: Slots, key: int, feature: int) -> None:
    slot = slot_of(slots, key)
    slots.key[slot], slots.feature[slot] = key, feature


def has_room(table: KeyMemory, cells: int) -> bool:
    """Say whether there is memory for each of `cells` cells, and each id, to be a new feature."""
    cells += table.ids.count
    names_fit = table.arena_used + cells * LONGEST_NAME <= table.arena.size
    return table.size + cells <= table.room and names_fit


def put_cell(table: KeyMemory, cell: int, key: int, value: float) -> None:
    """Write a cell, and start to fetch its slot."""
    table.cells.key[cell], table.cells.value[cell] = key, value
    prefetch(table.slots.key, home_of(table.slots, key))


def look_up(
    table: KeyMemory,
    name_at: NameAt,
    source: Any,
    row: int,
    first: int,
    end: int,
    learning: bool,
    numbers: Column[float],
    features: Column[int],
    values: Column[float],
) -> int:
    """Turn one row's cells into entries and dense `numbers`, and count the entries."""
    cells, slots, count = table.cells, table.slots, 0
    for cell in range(first, end):
        _prefetch_waiting(table, cells.key[cell + FETCHED_AHEAD])
        key, value = cells.key[cell], cells.value[cell]
        if not key:
            continue
        slot = slot_of(slots, key)
        feature = slots.feature[slot]
        if feature < 0:
            numbers[-1 - feature] = value
            continue
        if not UNKNOWN < feature < NAMELESS:
            address, size, group = name_at(source, row, cell - first)
            feature = _unusual(table, key, value, slot, learning, address, size, group)
        features[count], values[count] = feature, value
        count += feature != UNKNOWN
    for at in range(table.ids.count):
        number = numbers[table.ids.column[at]]
        if abs(number) < GREATEST_ID and int(number) == number:
            feature = _level_of_id(table, int(number), table.ids.group[at], learning)
            features[count], values[count] = feature, 1.0
            count += feature != UNKNOWN
    return count


@out_of_line
def _level_of_id(table: KeyMemory, number: int, group: int, learning: bool) -> int:
    """Find the feature of a whole number's level, whose name is the number in decimal."""
    address, size, place = address_of(table.ids.digits), 0, 1
    if number < 0:
        put_word(address, _MINUS)
        size, number = 1, -number
    while place <= number // 10:
        place *= 10
    while place:
        put_word(address + size, _ZERO + number // place % 10)
        size, place = size + 1, place // 10
    key = hash_of(address, size, table.groups.seed[group])
    slot = slot_of(table.slots, key)
    feature = table.slots.feature[slot]
    if UNKNOWN < feature < NAMELESS:
        return feature
    return _unusual(table, key, 1.0, slot, learning, address, size, group)


def note_row(table: KeyMemory, count: int, features: Column[int]) -> None:
    """Count a row that has been learnt. `FETCHED_AHEAD` more features must be readable."""
    table.rows += 1
    uses, latest, step = table.features.use, table.rows << ROW_BITS, 1 - table.is_repeating
    for entry in range(count):
        prefetch(uses, features[entry + FETCHED_AHEAD])
        rows = uses[features[entry]] & (1 << ROW_BITS) - 1
        uses[features[entry]] = latest + rows + step * (rows < COMMON_ROWS)


def _prefetch_waiting(table: KeyMemory, key: int) -> None:
    """Prefetch a key's place among the waiting keys, unless it plainly has a feature."""
    if table.born >= FREE_START:
        is_new = table.slots.key[home_of(table.slots, key)] != key
        prefetch(table.waiting.word, is_new * (key & table.waiting.size - 1))


@out_of_line
def respelt(table: KeyMemory, address: int, size: int, group: int) -> int:
    """Find the one level of a group that differs from a text only in how it is spelt."""
    for feature in range(table.folded, table.size):
        _enter_fold(table, feature)
    table.folded = table.size
    fold = fold_of(address, size, table.groups.seed[group], words_at(table.lower))
    found = table.folds.feature[slot_of(table.folds, fold)]
    return UNKNOWN if found == _AMBIGUOUS else found


@out_of_line
def _unusual(
    table: KeyMemory,
    key: int,
    value: float,
    slot: int,
    learning: bool,
    address: int,
    size: int,
    group: int,
) -> int:
    """Find the feature of a cell that has no slot, or whose name is not yet known."""
    feature = table.slots.feature[slot] & NAMELESS - 1
    if not feature and size < 0 and 0 <= address < table.positions:
        return table.first_position + address
    if not learning:
        return feature if feature or group == COUNTS else respelt(table, address, size, group)
    # A key whose value is missing gets no feature, as it may yet prove to hold text.
    if not feature and abs(value) < INFINITY:
        if _has_earned(table, key):
            feature = _new_feature(table, key, address, size, group)
        table.groups.met[group] += (feature != UNKNOWN) | (not table.is_repeating)
    if feature:
        table.slots.key[slot], table.slots.feature[slot] = key, feature
        _keep_name(table, feature, address, size)
    return feature


def _has_earned(table: KeyMemory, key: int) -> bool:
    """Say whether a new key gets a feature now. If not, it may be put among the waiting keys."""
    if table.born < FREE_START and table.born < table.limit:
        return table.live < table.limit
    if table.is_repeating:
        return False
    waiting, place = table.waiting.word, key & table.waiting.size - 1
    is_second = waiting[place] == key
    if is_second and table.live < table.limit:
        waiting[place] = 0
        return True
    waiting[place] = key
    if table.live >= table.limit and (is_second or not table.next_eviction):
        table.is_full |= table.rows + table.rows_in_hand >= table.next_eviction
    return False


def _new_feature(table: KeyMemory, key: int, address: int, size: int, group: int) -> int:
    features, feature = table.features, table.size
    if table.free_count:
        table.free_count -= 1
        feature = features.free[table.free_count]
    else:
        table.size += 1
    features.key[feature], features.group[feature] = key, group
    features.use[feature] = features.fold[feature] = 0
    if group != COUNTS:
        seed = table.groups.seed[group]
        features.fold[feature] = fold_of(address, size, seed, words_at(table.lower))
    if feature < table.folded:
        _enter_fold(table, feature)
    table.born += 1
    table.live += 1
    return feature


def _enter_fold(table: KeyMemory, feature: int) -> None:
    fold = table.features.fold[feature]
    if fold:
        is_taken = table.folds.feature[slot_of(table.folds, fold)]
        enter(table.folds, fold, _AMBIGUOUS if is_taken else feature)


def _keep_name(table: KeyMemory, feature: int, address: int, size: int) -> None:
    to = table.arena_address + table.arena_used
    if size < 0:
        size = _spell_index(address, to)
    else:
        size = size if size < LONGEST_NAME else LONGEST_NAME
        copy_bytes(address, to, size)
    table.features.name_start[feature], table.features.name_size[feature] = table.arena_used, size
    table.arena_used += size


def _spell_index(index: int, to: int) -> int:
    """Write the name of a whole number, and return its size."""
    digits = 1
    while digits < 16 and index >> 4 * digits:
        digits += 1
    put_word(to, INDEX_MARK)
    for at in range(digits):
        digit = index >> 4 * (digits - 1 - at) & 0xF
        put_word(to + 1 + at, digit + (0x30 if digit < 10 else 0x57))
    return digits + 1
