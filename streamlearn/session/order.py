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
    """Tracks whether each level of a column has come in one unbroken run."""

    def __init__(self) -> None:
        self.levels: dict[Any, None] = {}
        self.holds = True

    def see(self, column: Categories) -> None:
        column = column.distinct()
        codes = column.codes[column.codes >= 0]
        starts = codes[np.diff(codes, prepend=-1) != 0]
        self.holds &= len(starts) <= len(column.levels)
        if self.holds:
            for code in starts.tolist():
                level = column.levels[code]
                self.holds &= level not in self.levels or level == next(reversed(self.levels))
                self.levels[level] = None


class _Course:
    """Tracks whether a numeric column has risen, has fallen, and may only count the rows."""

    def __init__(self) -> None:
        self._last, self._has_risen, self._has_fallen = np.nan, False, False
        self._steps, self._skips, self._may_count = 0, 0, True

    @np.errstate(over="ignore")
    def see(self, values: Any) -> None:
        if self.has_turned:
            return
        values = np.append(self._last, values)
        if len(values := values[np.isfinite(values)]):
            steps, self._last = np.diff(values), values[-1]
            self._has_risen |= bool((steps > 0).any())
            self._has_fallen |= bool((steps < 0).any())
            self._may_count &= bool((steps > 0).all() and (values == values.round()).all())
            self._steps += len(steps)
            self._skips += int((steps > 1).sum())

    @property
    def has_turned(self) -> bool:
        return self._has_risen and self._has_fallen

    @property
    def is_in_order(self) -> bool:
        return self._has_risen != self._has_fallen

    @property
    def is_counter(self) -> bool:
        """Whether it has held only whole numbers, nearly always one more than the last."""
        return self._may_count and self._skips < _MOST_SKIPS * self._steps


class Order:
    """Looks at blocks until it is sure that they are not sorted, which is usually at once."""

    def __init__(self) -> None:
        self._rows = 0
        self._labels: _Runs | None = None
        self._groups: dict[Hashable, _Runs] = {}
        self._target = _Course()
        self._numbers: dict[Hashable, _Course] = {}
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
            self._target.see(block.target)
        for name, column in block.categories.items():
            if (runs := self._groups.setdefault(name, _Runs())).holds:
                runs.see(column)
                runs.holds &= _LEAST_RUN * len(runs.levels) <= max(self._rows, _ROWS_TO_TELL)
        by_target = self._labels.holds if self._labels else not self._target.has_turned
        self.is_possible = by_target or any(runs.holds for runs in self._groups.values())
        if self.is_possible:
            for name, values in zip(block.names, block.numbers.T, strict=True):
                self._numbers.setdefault(name, _Course()).see(values)

    def sorting(self, target: str, quantities: Collection[Hashable] = ()) -> Sorting | None:
        """Tell how the rows are sorted. A date or a number in order would make it a trend.

        A column that only counts the rows does not, unless it is one of the `quantities`.
        """
        if not self.is_possible or self._rows < _LEAST_ROWS:
            return None
        counters = [name for name, course in self._numbers.items() if course.is_in_order]
        if any(name in quantities or not self._numbers[name].is_counter for name in counters):
            return None
        # The target may be a running total by day; or there may be nothing else to learn from.
        has_other_columns = bool(self._groups) or len(self._numbers) > len(counters)
        if counters and (self._target.is_in_order or not has_other_columns):
            return None
        cause = self._cause(target)
        return Sorting(cause, counters) if cause else None

    def _cause(self, target: str) -> str | None:
        labels = self._labels
        if (labels.holds and len(labels.levels) > 1) if labels else self._target.is_in_order:
            return f"sorted by {target!r}"
        for name, runs in self._groups.items():
            if runs.holds and 3 <= len(runs.levels) <= self._rows / _LEAST_RUN:
                return f"grouped by {name!r}"
        return None
