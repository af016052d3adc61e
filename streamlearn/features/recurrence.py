"""Tells a dictionary's columns from its counts, by how the keys recur.

A *column* is centred, and is missing where a row lacks it. A *count* is not centred, and is zero
where a row lacks it. The keys of the first row start as columns, and later ones as counts; a
window of rows then corrects either guess.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping

WINDOW_ROWS = 32
# Words and one-hot flags repeat a few small values; measurements do not.
_MEASURED_VALUES = 5
# About the chance that one word's weights lie as close together. There are very many words.
_COINCIDENCE = 1e-7


class Window:
    """The values that some keys took over the last few learnt rows."""

    def __init__(self) -> None:
        self.rows = 0
        self.values: dict[Hashable, list[float]] = {}

    def add(self, numbers: Mapping[Hashable, float]) -> None:
        """Count a row. An empty window stays so until there is a key to watch."""
        values = self.values
        for key, number in numbers.items():
            if key in values:
                values[key].append(number)
            else:
                values[key] = [number]
        self.rows += bool(values)

    def looks_measured(self, key: Hashable) -> bool:
        return len(self._distinct(key)) >= _MEASURED_VALUES

    def columns(self) -> dict[Hashable, float]:
        """The keys that have behaved as columns, each with a typical value."""
        found = {}
        for key, values in self.values.items():
            if len(values) >= _MEASURED_VALUES and self._is_column(key):
                distinct = sorted(self._distinct(key))
                found[key] = distinct[len(distinct) // 2]
        return found

    def _is_column(self, key: Hashable) -> bool:
        distinct = self._distinct(key)
        if len(self.values[key]) == self.rows:
            # A constant is a one-hot level in sorted rows: it will go, and never come back.
            return len(distinct) > 1
        # Values far from zero, such as times, cannot be learnt uncentred, however often absent.
        if len(distinct) < 2:
            return False
        tries = max(len(distinct), _MEASURED_VALUES) - 1
        greatest_span = min(map(abs, distinct)) * _COINCIDENCE ** (1 / tries)
        return bool(max(distinct) - min(distinct) < greatest_span)

    def _distinct(self, key: Hashable) -> set[float]:
        return set(filter(math.isfinite, self.values.get(key, ())))
