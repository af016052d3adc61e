"""Gives cells their feature numbers, and new names their features."""

from __future__ import annotations

from streamlearn.compiler.calls import copy_bytes, put_word, words_at
from streamlearn.compiler.layout import Column
from streamlearn.engine.stages.basics import INFINITY, out_of_line
from streamlearn.features.loops.keys import fold_of
from streamlearn.features.loops.state import (
    COMMON_ROWS,
    COUNTS,
    FREE_START,
    INDEX_MARK,
    LONGEST_NAME,
    NAMELESS,
    ROW_BITS,
    UNKNOWN,
    Slots,
    Table,
)

_AMBIGUOUS = -1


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


def has_room(table: Table, cells: int) -> bool:
    """Say whether each of so many cells could become a feature."""
    names_fit = table.arena_used + cells * LONGEST_NAME <= table.arena.size
    return table.size + cells <= table.room and names_fit


def look_up(
    table: Table,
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
        slot = slot_of(slots, cells.key[cell])
        feature = slots.feature[slot]
        if feature < 0:
            numbers[-1 - feature] = cells.value[cell]
            continue
        if not UNKNOWN < feature < NAMELESS:
            feature = _unusual(table, cell, slot, learning)
        features[count], values[count] = feature, cells.value[cell]
        count += feature != UNKNOWN
    return count


def note_row(table: Table, count: int, features: Column[int]) -> None:
    """Count a row that has been learnt."""
    table.rows += 1
    uses, latest, step = table.features.use, table.rows << ROW_BITS, 1 - table.is_repeating
    for entry in range(count):
        rows = uses[features[entry]] & (1 << ROW_BITS) - 1
        uses[features[entry]] = latest + rows + step * (rows < COMMON_ROWS)


@out_of_line
def respelt(table: Table, address: int, size: int, group: int) -> int:
    """Find the one level of a group that differs from a text only in how it is spelt."""
    for feature in range(table.folded, table.size):
        _enter_fold(table, feature)
    table.folded = table.size
    fold = fold_of(address, size, table.groups.seed[group], words_at(table.lower))
    found = table.folds.feature[slot_of(table.folds, fold)]
    return UNKNOWN if found == _AMBIGUOUS else found


@out_of_line
def _unusual(table: Table, cell: int, slot: int, learning: bool) -> int:
    """Find the feature of a cell that has no slot, or whose name is not yet known."""
    cells, feature = table.cells, table.slots.feature[slot] & NAMELESS - 1
    address, size, group = cells.address[cell], cells.size[cell], cells.group[cell]
    if not feature and size < 0 and 0 <= address < table.positions:
        return table.first_position + address
    if not learning:
        return feature if feature or group == COUNTS else respelt(table, address, size, group)
    # With no number to go by, a name may as well be a category's.
    if not feature and abs(cells.value[cell]) < INFINITY:
        if _has_earned(table, cells.key[cell]):
            feature = _new_feature(table, cell)
        table.groups.met[group] += (feature != UNKNOWN) | (not table.is_repeating)
    if feature:
        table.slots.key[slot], table.slots.feature[slot] = cells.key[cell], feature
        _keep_name(table, feature, address, size)
    return feature


def _has_earned(table: Table, key: int) -> bool:
    """Say whether a key that has no feature is to get one now. If not, it may wait."""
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


def _new_feature(table: Table, cell: int) -> int:
    cells, features, feature = table.cells, table.features, table.size
    if table.free_count:
        table.free_count -= 1
        feature = features.free[table.free_count]
    else:
        table.size += 1
    group = cells.group[cell]
    features.key[feature], features.group[feature] = cells.key[cell], group
    features.use[feature] = features.fold[feature] = 0
    if group != COUNTS:
        seed = table.groups.seed[group]
        features.fold[feature] = fold_of(
            cells.address[cell], cells.size[cell], seed, words_at(table.lower)
        )
    if feature < table.folded:
        _enter_fold(table, feature)
    table.born += 1
    table.live += 1
    return feature


def _enter_fold(table: Table, feature: int) -> None:
    fold = table.features.fold[feature]
    if fold:
        is_taken = table.folds.feature[slot_of(table.folds, fold)]
        enter(table.folds, fold, _AMBIGUOUS if is_taken else feature)


def _keep_name(table: Table, feature: int, address: int, size: int) -> None:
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
