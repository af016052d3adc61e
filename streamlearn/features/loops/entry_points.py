"""The functions that Python calls."""

from __future__ import annotations

from streamlearn.compiler.layout import Column
from streamlearn.features.loops.blocks import encode_rows, note_rows
from streamlearn.features.loops.keys import fold_of, key_of
from streamlearn.features.loops.look_up import enter, respelt, slot_of
from streamlearn.features.loops.mappings import note_mapping, run_mapping
from streamlearn.features.loops.state import NAMELESS, UNKNOWN, KeyMemory

__all__ = [
    "encode_rows",
    "enter_keys",
    "find_keys",
    "find_name",
    "make_keys",
    "note_mapping",
    "note_rows",
    "run_mapping",
]


def enter_keys(table: KeyMemory, count: int, keys: Column[int], features: Column[int]) -> int:
    for at in range(count):
        enter(table.slots, keys[at], features[at])
    return 0


def find_keys(table: KeyMemory, count: int, keys: Column[int], features: Column[int]) -> int:
    for at in range(count):
        found = table.slots.feature[slot_of(table.slots, keys[at])]
        features[at] = UNKNOWN if found < 0 else found & NAMELESS - 1
    return 0


def find_name(table: KeyMemory, address: int, size: int, group: int, respells: int) -> int:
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
