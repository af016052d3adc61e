"""The latest value under each of many keys."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from streamlearn.array_types import Floats, Integers

MOST_KEYS = 2**20


class LatestValues:
    """Holds a value for each of the first `most` keys that had one. NaN stands for none."""

    def __init__(self, most: int = MOST_KEYS):
        self._most = most
        self._keys: Integers = np.zeros(0, np.int64)  # in rising order
        self._values: Floats = np.zeros(0)

    def __len__(self) -> int:
        return len(self._keys)

    def look_up(self, keys: Integers) -> Floats:
        """Give the latest value under each key."""
        if not len(self._keys):
            return np.full(len(keys), np.nan)
        places = self._keys.searchsorted(keys).clip(max=len(self._keys) - 1)
        return np.where(self._keys[places] == keys, self._values[places], np.nan)

    def learn(self, keys: Integers, values: Floats) -> Floats:
        """Take in some rows in turn, and give for each the value that its key had before it."""
        if not len(keys):
            return np.zeros(0)
        order = np.argsort(keys, kind="stable")
        keys, values = keys[order], values[order]
        is_first = np.append(True, keys[1:] != keys[:-1])
        starts, groups = np.flatnonzero(is_first), np.cumsum(is_first) - 1
        stored, has_value = self.look_up(keys[starts]), np.isfinite(values)
        latest = np.maximum.accumulate(np.where(has_value, np.arange(len(keys)), -1))
        after = np.where(latest >= starts[groups], values[latest], stored[groups])
        before = np.where(is_first, stored[groups], np.roll(after, 1))

        finals = after[np.append(starts[1:], len(keys)) - 1]
        is_known = np.isfinite(stored)
        self._values[self._keys.searchsorted(keys[starts[is_known]])] = finals[is_known]
        new = np.flatnonzero(np.isfinite(finals) & ~is_known)
        if len(new) > (room := self._most - len(self._keys)):
            # Room goes to the keys that came first, however the rows were cut into calls.
            arrivals = np.minimum.reduceat(np.where(has_value, order, len(keys)), starts)
            new = new[np.argsort(arrivals[new])]
            before[np.isin(groups, new[room:])] = np.nan
            new = np.sort(new[:room])
        if len(new):
            places = self._keys.searchsorted(keys[starts[new]])
            self._keys = np.insert(self._keys, places, keys[starts[new]])
            self._values = np.insert(self._values, places, finals[new])
        found = np.empty(len(keys))
        found[order] = before
        return found

    def absorb(self, other: LatestValues) -> None:
        """Add the values of `other`, as if they had come later."""
        self.learn(other._keys, other._values)

    def export(self) -> dict[str, Any]:
        return {"keys": self._keys.copy(), "values": self._values.copy()}

    def restore(self, state: Mapping[str, Any]) -> None:
        keys, values = np.asarray(state["keys"], np.int64), np.asarray(state["values"], float)
        if keys.ndim != 1 or keys.shape != values.shape:
            raise ValueError("the latest values do not fit their series")
        self.learn(keys, values)
