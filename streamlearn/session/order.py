"""Notices rows that are sorted by their target, or grouped by a category."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from streamlearn.contracts import Block, Categories

# Fewer rows may be in order by chance.
_LEAST_ROWS = 40
# Levels that last for fewer rows than this, on average, name rows rather than groups.
_LEAST_RUN, _ROWS_TO_TELL = 2, 1000


class _Runs:
    """Whether each level has come in one run."""

    def __init__(self) -> None:
        self.levels: dict[Any, None] = {}
        self.holds = True

    def see(self, column: Categories) -> None:
        codes = column.codes[column.codes >= 0]
        starts = codes[np.diff(codes, prepend=-1) != 0]
        self.holds &= len(starts) <= len(column.levels)
        for code in starts.tolist() if self.holds else ():
            level = column.levels[code]
            self.holds &= level not in self.levels or level == next(reversed(self.levels))
            self.levels[level] = None


class _Directions:
    """Whether each of some numeric columns has ever risen, and ever fallen."""

    def __init__(self) -> None:
        self._columns: dict[Hashable, tuple[float, bool, bool]] = {}

    def see(self, name: Hashable, values: Any) -> None:
        last, has_risen, has_fallen = self._columns.get(name, (np.nan, False, False))
        if not (has_risen and has_fallen):
            values = np.append(last, values)
            if len(values := values[np.isfinite(values)]):
                has_risen |= bool((values[1:] > values[:-1]).any())
                has_fallen |= bool((values[1:] < values[:-1]).any())
                self._columns[name] = values[-1], has_risen, has_fallen

    def any_in_order(self) -> bool:
        return any(has_risen != has_fallen for _, has_risen, has_fallen in self._columns.values())

    def may_be_in_order(self) -> bool:
        return not any(
            has_risen and has_fallen for _, has_risen, has_fallen in self._columns.values()
        )


class Order:
    """Looks at blocks until it is sure that they are not sorted, which is usually at once."""

    def __init__(self) -> None:
        self._rows = 0
        self._labels: _Runs | None = None
        self._groups: dict[Hashable, _Runs] = {}
        self._target, self._numbers = _Directions(), _Directions()
        self.is_possible = True

    def see(self, block: Block) -> None:
        if not self.is_possible:
            return
        if len(block) > _ROWS_TO_TELL and not self._rows:
            self.see(block[:_ROWS_TO_TELL])
            self.see(block[_ROWS_TO_TELL:])
            return
        self._rows += len(block)
        if isinstance(block.target, Categories):
            self._labels = self._labels or _Runs()
            self._labels.see(block.target)
        else:
            self._target.see("", block.target)
        for name, column in block.categories.items():
            if (runs := self._groups.setdefault(name, _Runs())).holds:
                runs.see(column)
                runs.holds &= _LEAST_RUN * len(runs.levels) <= max(self._rows, _ROWS_TO_TELL)
        by_target = self._labels.holds if self._labels else self._target.may_be_in_order()
        self.is_possible = by_target or any(runs.holds for runs in self._groups.values())
        if self.is_possible and block.numbers is not None:
            for name, values in zip(block.names, block.numbers.T, strict=True):
                self._numbers.see(name, values)

    def cause(self, target: str) -> str | None:
        """How the rows are sorted. A date or a number that is in order would make it a trend."""
        if not self.is_possible or self._rows < _LEAST_ROWS or self._numbers.any_in_order():
            return None
        labels = self._labels
        if (labels.holds and len(labels.levels) > 1) if labels else self._target.any_in_order():
            return f"sorted by {target!r}"
        for name, runs in self._groups.items():
            if runs.holds and 3 <= len(runs.levels) <= self._rows / _LEAST_RUN:
                return f"grouped by {name!r}"
        return None
