"""Tells a dictionary's columns from its counts, by how the keys recur.

A *column* is centred, and is missing where a row lacks it. A *count* is not centred, and is zero
where a row lacks it. The keys of the first row start as columns, and later ones as counts; a
window of rows then corrects either guess.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Iterable, Mapping

import numpy as np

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
        self._values: dict[Hashable, list[float]] = {}
        self._packed: list[tuple[list[Hashable], bytes, bytes]] = []

    @property
    def values(self) -> dict[Hashable, list[float]]:
        packed, self._packed = self._packed, []
        for keys, _, numbers in packed:
            self._note(zip(keys, memoryview(numbers).cast("d"), strict=True))
        return self._values

    def add(self, numbers: Mapping[Hashable, float]) -> None:
        """Count a row. An empty window stays so until there is a key to watch."""
        self.rows += bool(self.values or numbers)
        self._note(numbers.items())

    def add_packed(self, keys: list[Hashable], features: bytes, numbers: bytes) -> None:
        """The same, with the keys' features and their numbers as the engine took them."""
        self._packed.append((keys, features, numbers))
        self.rows += 1

    def looks_measured(self, key: Hashable) -> bool:
        return len(self._distinct(key)) >= MEASURED_VALUES

    def columns(self) -> dict[Hashable, float]:
        """The keys that have behaved as columns, each with a typical value. This spends it."""
        found, is_vocabulary = {}, self._sift_vocabulary()
        common = [key for key, values in self.values.items() if len(values) >= MEASURED_VALUES]
        keys = len(self.values)
        are_fields = keys <= _MOST_OPTIONAL_KEYS and keys - len(common) <= _MOST_RARE_SHARE * keys
        are_fields &= not is_vocabulary
        for key in common:
            if self._is_column(key) or (are_fields and self.looks_measured(key)):
                distinct = sorted(self._distinct(key))
                found[key] = distinct[len(distinct) // 2]
        return found

    def _note(self, items: Iterable[tuple[Hashable, float]]) -> None:
        values = self._values
        for key, number in items:
            if key in values:
                values[key].append(number)
            else:
                values[key] = [number]

    def _sift_vocabulary(self) -> bool:
        """If packed rows hold very many keys, keep only the few that `_is_column` might pass."""
        if self._values or not self._packed:
            return False
        keys, *parts = zip(*self._packed, strict=True)
        features = np.frombuffer(b"".join(parts[0]), np.int64)
        # Sorting is quicker than finding the order that sorts, so each feature carries its place.
        marked = np.sort(features << 32 | np.arange(len(features)))
        ordered = marked >> 32
        starts = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))
        if len(starts) - 1 <= _MOST_OPTIONAL_KEYS:
            return False
        counts, places = starts[1:] - starts[:-1], marked & 0xFFFFFFFF
        common = np.flatnonzero(counts >= MEASURED_VALUES)
        starts, counts = starts[common], counts[common]
        numbers = np.append(np.frombuffer(b"".join(parts[1]))[places], 0.0)
        numbers[np.isinf(numbers)] = np.nan
        spans = np.column_stack([starts, starts + counts]).ravel()
        low, high = np.fmin.reduceat(numbers, spans)[::2], np.fmax.reduceat(numbers, spans)[::2]
        # Only just wider than `_is_column` allows if all the values differ.
        widest = np.minimum(abs(low), abs(high)) * _COINCIDENCE ** (1 / counts)
        kept = (low < high) & ((counts == self.rows) | (high / 2 - low / 2 <= widest / 2))
        self._packed = []
        if kept.any():
            names = list(itertools.chain.from_iterable(keys))
            for start, count in zip(starts[kept], counts[kept], strict=True):
                self._values[names[places[start]]] = numbers[start : start + count].tolist()
        return True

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
