"""Notes the values that a dictionary's counts take, from which Python tells the columns."""

from __future__ import annotations

from streamlearn.compiler import cpython
from streamlearn.compiler.intrinsics import maximum, minimum, where
from streamlearn.engine.dictionary_state import Watched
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
        watched.feature[place], watched.count[place] = feature, 0
        watched.low[place], watched.high[place] = INFINITY, -INFINITY
    number = where(abs(value) < INFINITY, value, NAN)
    watched.count[place] += 1
    watched.low[place] = minimum(number, watched.low[place])
    watched.high[place] = maximum(number, watched.high[place])
    watched.place[watched.entries], watched.value[watched.entries] = place, value
    watched.entries += 1
    return True
