"""Loads the loops in `loops/`, and gives names their keys."""

from __future__ import annotations

import functools
from collections.abc import Hashable

import numpy as np

from streamlearn.array_types import Integers
from streamlearn.compiler import units
from streamlearn.contracts import Texts
from streamlearn.features.loops.state import CASED_POINTS, POINT_BITS
from streamlearn.features.names import spelling_of

_ENTRIES = (
    "encode_rows",
    "note_rows",
    "run_mapping",
    "note_mapping",
    "enter_keys",
    "find_keys",
    "find_name",
    "make_keys",
)
# A column's name is hashed with this seed, to give that of its levels.
_COLUMN_SEED = 1


def loops() -> units.Library:
    """Give the compiled functions of `loops/entry_points.py`."""
    return units.load_loops("the vocabulary", "streamlearn.features.loops.entry_points", _ENTRIES)


@functools.cache
def lower_cases() -> Integers:
    """Tabulate the case folding of the first code points, packing up to three in one word."""
    folded = np.array([chr(point).casefold() for point in range(CASED_POINTS)], "U3")
    points = folded.view(np.uint32).reshape(-1, 3).astype(np.int64)
    packed: Integers = (points << POINT_BITS * np.arange(3)).sum(axis=1)
    return packed


def keys_of(names: Texts, seed: int) -> tuple[Integers, Integers]:
    """Hash some names with a group's `seed`, exactly (keys) and ignoring spelling (folds)."""
    keys, folds = np.empty((2, len(names)), np.int64)
    spans = names.data, names.starts, names.ends
    loops().call("make_keys", len(names), *spans, seed, lower_cases(), keys, folds)
    return keys, folds


@functools.lru_cache(maxsize=1024, typed=True)
def seed_of(column: Hashable) -> int:
    """Give the seed of the keys of a text column's levels."""
    return int(keys_of(Texts.of([spelling_of(column)]), _COLUMN_SEED)[0][0])
