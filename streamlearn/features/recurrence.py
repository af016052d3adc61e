"""Tells a dictionary's columns from its counts, by how the keys recur.

A *column* is centred, and is missing where a row lacks it. A *count* is not centred, and is zero
where a row lacks it. The keys of the first row start as columns, and later ones as counts; a
window of rows then corrects either guess.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping

from streamlearn.engine.dictionary_state import (
    COINCIDENCE,
    MEASURED_VALUES,
    MOST_OPTIONAL_KEYS,
    WINDOW_ROWS,
    Watched,
)
from streamlearn.engine.memory import Memory

# Even a few keys are a vocabulary if more of them than this are rare.
_MOST_RARE_SHARE = 0.25


class Window:
    """The values that some keys took over the last few learnt rows.

    The compiled reader of dictionaries adds its rows to `watched`, where they wait until needed.
    """

    def __init__(self) -> None:
        self.watched = Memory(Watched, 1)
        self._rows, self._entries = self.watched.cell("rows"), self.watched.cell("entries")
        self._values: dict[Hashable, list[float]] = {}
        self._keys: list[Hashable] = []
        self.watched["keys"], self.watched["earlier"] = id(self._keys), id(self._values)

    @property
    def rows(self) -> int:
        return self._rows[0]

    @property
    def values(self) -> dict[Hashable, list[float]]:
        self._take_watched()
        return self._values

    def restart(
        self, rows: int = 0, values: Iterable[tuple[Hashable, Iterable[float]]] = ()
    ) -> None:
        self._clear_watched()
        self._rows[0] = rows
        self._values.clear()
        self._values |= {key: list(numbers) for key, numbers in values}

    def add(self, numbers: Mapping[Hashable, float]) -> None:
        """Count a row. An empty window stays so until there is a key to watch."""
        self._rows[0] += bool(self.values or numbers)
        self._note(numbers.items())

    def make_room(self, row_size: int) -> None:
        """In `watched`, for a window of rows that are about so long."""
        room = 1 << (self._entries[0] + row_size * WINDOW_ROWS).bit_length()
        self._take_watched()
        self.watched.reserve(room)
        self.watched["room"] = room

    def looks_measured(self, key: Hashable) -> bool:
        return len(self._distinct(key)) >= MEASURED_VALUES

    def columns(self) -> dict[Hashable, float]:
        """The keys that have behaved as columns, each with a typical value. This spends it."""
        found, is_vocabulary = {}, self._sift_vocabulary()
        common = [key for key, values in self.values.items() if len(values) >= MEASURED_VALUES]
        keys = len(self.values)
        are_fields = keys <= MOST_OPTIONAL_KEYS and keys - len(common) <= _MOST_RARE_SHARE * keys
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

    def _take_watched(self) -> None:
        if entries := self._entries[0]:
            keys = map(self._keys.__getitem__, self.watched["place"][:entries].tolist())
            self._note(zip(keys, self.watched["value"][:entries].tolist(), strict=True))
            self._clear_watched()

    def _clear_watched(self) -> None:
        if self._keys:
            watched = self.watched
            watched["table"][watched["slot"][: len(self._keys)]] = 0
            watched["distinct"] = self._entries[0] = 0
            self._keys.clear()

    def _sift_vocabulary(self) -> bool:
        """If `watched` holds very many keys, keep only the few that `_is_column` might pass.

        It holds any only if compiled code has just filled the window, and listed those.
        """
        if self._values or len(self._keys) <= MOST_OPTIONAL_KEYS:
            return False
        watched, entries = self.watched, self._entries[0]
        for place in watched["suspect"][: watched["suspects"]].tolist():
            is_own = watched["place"][:entries] == place
            self._values[self._keys[place]] = watched["value"][:entries][is_own].tolist()
        self._clear_watched()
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
        greatest_span = min(map(abs, distinct)) * COINCIDENCE ** (1 / tries)
        return bool(max(distinct) - min(distinct) < greatest_span)

    def _distinct(self, key: Hashable) -> set[float]:
        return set(filter(math.isfinite, self.values.get(key, ())))
