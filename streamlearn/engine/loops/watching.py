"""Notes the values that a dictionary's counts take, from which Python tells the columns."""

from __future__ import annotations

import math

from streamlearn.compiler import cpython
from streamlearn.compiler.intrinsics import maximum, minimum, where
from streamlearn.engine.dictionary_state import (
    COINCIDENCE,
    MEASURED_VALUES,
    MOST_OPTIONAL_KEYS,
    Watched,
)
from streamlearn.engine.loops.keys import ODD
from streamlearn.engine.stages.basics import INFINITY, NAN


def add_count(watched: Watched, key: int, feature: int, is_own: bool, value: float) -> bool:
    """There must be room. False after an error in Python.

    Unless the feature is known to be the key's own, it may be a hashed one that others share.
    """
    slot = feature * ODD >> 32 & watched.room - 1
    while watched.table[slot]:
        place = watched.table[slot] - 1
        if watched.feature[place] == feature:
            is_same = 1
            if not is_own:
                is_same = cpython.compare(cpython.list_get(watched.keys, place), key, cpython.EQUAL)
            if is_same < 0:
                return False
            if is_same:
                break
        slot = slot + 1 & watched.room - 1
    place = watched.table[slot] - 1
    if place < 0:
        if cpython.list_append(watched.keys, key):
            return False
        place = watched.distinct
        watched.distinct = watched.table[slot] = place + 1
        watched.feature[place], watched.count[place], watched.slot[place] = feature, 0, slot
        watched.low[place], watched.high[place] = INFINITY, -INFINITY
    number = where(abs(value) < INFINITY, value, NAN)
    watched.count[place] += 1
    watched.low[place] = minimum(number, watched.low[place])
    watched.high[place] = maximum(number, watched.high[place])
    watched.place[watched.entries], watched.value[watched.entries] = place, value
    watched.entries += 1
    return True


def needs_judging(watched: Watched) -> bool:
    """Of a full window. One that holds a vocabulary and nothing like a column is emptied."""
    watched.suspects = 0
    for place in range(watched.distinct):
        if watched.count[place] >= MEASURED_VALUES and _may_be_column(watched, place):
            watched.suspect[watched.suspects] = place
            watched.suspects += 1
    is_vocabulary = watched.distinct > MOST_OPTIONAL_KEYS and not cpython.dict_size(watched.earlier)
    if watched.suspects or not is_vocabulary:
        return True
    for place in range(watched.distinct):
        watched.table[watched.slot[place]] = 0
    keys = watched.distinct
    watched.rows = watched.entries = watched.distinct = 0
    cpython.list_set_slice(watched.keys, 0, keys, 0)
    return False


def _may_be_column(watched: Watched, place: int) -> bool:
    """It allows only a little more than Python does if all the values differ."""
    count, low, high = watched.count[place], watched.low[place], watched.high[place]
    widest = minimum(abs(low), abs(high)) * math.pow(COINCIDENCE, 1 / count)
    return low < high and (count == watched.rows or high / 2 - low / 2 <= widest / 2)
