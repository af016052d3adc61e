"""Notices rows that are sorted by their target, or grouped by a category."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from typing import Any, NamedTuple

import numpy as np

from streamlearn.contracts import Block, Categories

# Fewer rows may be in order by chance.
_LEAST_ROWS = 40
# Levels that last for fewer rows than this, on average, name rows rather than groups.
_LEAST_RUN, _ROWS_TO_TELL = 2, 1000
# A counter may skip a number at this share of its rows, where some were taken out.
_MOST_SKIPS = 0.1


class Sorting(NamedTuple):
    """How rows are sorted, in words, and the columns that only count them."""

    cause: str
    counters: list[Hashable]


class _Runs:
    """Whether each level has come in one run."""

    def __init__(self) -> None:
        self.levels: dict[Any, None] = {}
        self.holds = True

    def see(self, column: Categories) -> None:
        column = column.distinct()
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

    def in_order(self) -> list[Hashable]:
        return [name for name, (_, rose, fell) in self._columns.items() if rose != fell]

    def may_be_in_order(self) -> bool:
        return not any(
            has_risen and has_fallen for _, has_risen, has_fallen in self._columns.values()
        )


class _Counter:
    """Whether a column has held only whole numbers, nearly always one more than the last."""

    def __init__(self) -> None:
        self._last, self._steps, self._skips, self._rises = np.nan, 0, 0, True

    def see(self, values: Any) -> None:
        if not self._rises:
            return
        values = np.append(self._last, values)
        if len(values := values[np.isfinite(values)]):
            steps = np.diff(values)
            self._rises = bool((steps > 0).all() and (values == values.round()).all())
            self._last, self._steps = values[-1], self._steps + len(steps)
            self._skips += int((steps > 1).sum())

    @property
    def holds(self) -> bool:
        return self._rises and self._skips < _MOST_SKIPS * self._steps


class Order:
    """Looks at blocks until it is sure that they are not sorted, which is usually at once."""

    def __init__(self) -> None:
        self._counters: dict[Hashable, _Counter] = {}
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
        if self.is_possible:
            for name, values in zip(block.names, block.numbers.T, strict=True):
                self._numbers.see(name, values)
                self._counters.setdefault(name, _Counter()).see(values)

    def sorting(self, target: str, quantities: Collection[Hashable] = ()) -> Sorting | None:
        """Tell how the rows are sorted. A date or a number in order would make it a trend.

        A column that only counts the rows does not, unless it is one of the `quantities`.
        """
        if not self.is_possible or self._rows < _LEAST_ROWS:
            return None
        counters = self._numbers.in_order()
        if any(name in quantities or not self._counters[name].holds for name in counters):
            return None
        # The target may be a running total by day; or there may be nothing else to learn from.
        has_other_columns = bool(self._groups) or len(self._counters) > len(counters)
        if counters and (self._target.in_order() or not has_other_columns):
            return None
        cause = self._cause(target)
        return Sorting(cause, counters) if cause else None

    def _cause(self, target: str) -> str | None:
        labels = self._labels
        if (labels.holds and len(labels.levels) > 1) if labels else self._target.in_order():
            return f"sorted by {target!r}"
        for name, runs in self._groups.items():
            if runs.holds and 3 <= len(runs.levels) <= self._rows / _LEAST_RUN:
                return f"grouped by {name!r}"
        return None
