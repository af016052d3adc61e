"""Loads the loops in `loops/`, and gives names their keys."""

from __future__ import annotations

import functools
from collections.abc import Hashable

import numpy as np
from numpy.typing import NDArray

from streamlearn.compiler import units
from streamlearn.contracts import Texts
from streamlearn.features.names import spelling_of

Integers = NDArray[np.int64]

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
_CASED_POINTS = 0x800


def loops() -> units.Library:
    """Give the compiled functions of `loops/entry_points.py`."""
    return units.load_loops("the vocabulary", "streamlearn.features.loops.entry_points", _ENTRIES)


@functools.cache
def lower_cases() -> Integers:
    """Give the lower case of each of the code points that UTF-8 spells in one byte or two."""
    folded = (chr(point).casefold() for point in range(_CASED_POINTS))
    points = [ord(text) if len(text) == 1 else _CASED_POINTS for text in folded]
    return np.where(np.less(points, _CASED_POINTS), points, np.arange(_CASED_POINTS))


def keys_of(names: Texts, seed: int) -> tuple[Integers, Integers]:
    """Give the keys and the folds of some names, in the group that has `seed`."""
    keys, folds = np.empty((2, len(names)), np.int64)
    spans = names.data, names.starts, names.ends
    loops().call("make_keys", len(names), *spans, seed, lower_cases(), keys, folds)
    return keys, folds


@functools.lru_cache(maxsize=1024, typed=True)
def seed_of(column: Hashable) -> int:
    """Give the seed of the keys of a text column's levels."""
    return int(keys_of(Texts.of([spelling_of(column)]), _COLUMN_SEED)[0][0])
