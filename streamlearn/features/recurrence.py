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
MEASURED_VALUES = 5
# More keys than this, or more rare ones, are a vocabulary, whose weights vary as measurements do.
_MOST_OPTIONAL_KEYS, _MOST_RARE_SHARE = 100, 0.25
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
        return len(self._distinct(key)) >= MEASURED_VALUES

    def columns(self) -> dict[Hashable, float]:
        """The keys that have behaved as columns, each with a typical value."""
        found = {}
        common = [key for key, values in self.values.items() if len(values) >= MEASURED_VALUES]
        keys = len(self.values)
        are_fields = keys <= _MOST_OPTIONAL_KEYS and keys - len(common) <= _MOST_RARE_SHARE * keys
        for key in common:
            if self._is_column(key) or (are_fields and self.looks_measured(key)):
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
        tries = max(len(distinct), MEASURED_VALUES) - 1
        greatest_span = min(map(abs, distinct)) * _COINCIDENCE ** (1 / tries)
        return bool(max(distinct) - min(distinct) < greatest_span)

    def _distinct(self, key: Hashable) -> set[float]:
        return set(filter(math.isfinite, self.values.get(key, ())))
