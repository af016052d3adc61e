"""Looks back along the history of each series, for one row or for many at once.

A history is the bytes of some entries, in the order of their positions. A position is a time, or
a count of steps. Either way, a lag is the value at a position that is `back` less.
"""

from __future__ import annotations

import bisect
import itertools
import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from streamlearn_plugins.features.lag_steps import (
    INTERVALS_JUDGED,
    Week,
    count_steps,
    count_steps_once,
)
from streamlearn_plugins.features.ranges import Integers, bounds_of, ranges, stable_order

# A row's number in the stream, its time, its position and its value.
ENTRY = struct.Struct("4d")
# Positions are equal within this share of `back`, since a clock's tenths are not exact.
_ROUNDING = 1e-8


class LagInputs(NamedTuple):
    """What a lag needs of some rows, as arrays; or of one, as floats."""

    number: Any
    # The number of the first row whose value is not yet known.
    limit: Any
    time: Any
    local: Any
    value: Any
    # For a lag by time, the time that the row asks for.
    wanted: Any


@dataclass(frozen=True)
class Reach:
    """How far a lag looks `back`, by time or in steps, and of how many values it takes the `mean`.

    If it `repeats`, an absent value gives way to one that is a whole number of lags earlier.
    """

    back: float
    mean: int
    is_by_time: bool
    repeats: bool

    @property
    def rounding(self) -> float:
        return _ROUNDING * self.back

    @property
    def leap(self) -> float:
        """The longest move in time that is trusted even if the next row comes back."""
        return self.back if self.is_by_time else 1.0

    def earlier(self, wanted: Any, found: Any) -> Any:
        """Go back from the `wanted` position by whole lags, to the one `found` or before it."""
        return wanted + (found - wanted + self.rounding) // self.back * self.back


class OneRow:
    """A lag of one row on its series' history. Plain Python is ten times as fast as NumPy."""

    def __init__(self, reach: Reach, history: bytes, row: LagInputs, week: Week):
        self._reach, self._row = reach, row
        self._read(history)
        times, positions = self._times, self._positions
        comes_back = len(times) > 1 and times[-2] <= row.time < times[-1]
        if comes_back and positions[-1] - positions[-2] > reach.leap:
            self._read(history[: -ENTRY.size])
        self._position, self._wanted = row.time, row.wanted
        if not reach.is_by_time:
            last = self._positions[-1] if history else 0.0
            self._position = last + count_steps_once(self._times, row.time, row.local, week)
            self._wanted = self._position - reach.back
        self._known = bisect.bisect_left(self._numbers, row.limit) - 1

    def look_back(self) -> tuple[float, float, float]:
        """Give the lag, and the sum and the count of the values in its mean."""
        end, source = self._sources()
        total = count = 0.0
        end = min(end, self._known)
        for at in range(end, max(end - self._reach.mean, -1), -1):
            if math.isfinite(term := self._value(at)):
                total, count = total + term, count + 1
        return self._value(min(source, self._known)), total, count

    def history(self, fills: bool) -> bytes:
        """Give the history with this row. If it `fills`, its lag stands in for a gap."""
        row, reach, value = self._row, self._reach, self._row.value
        if self._position != self._position:
            return self._history
        if fills and value != value and (source := self._sources()[1]) >= 0:
            value = self._values[source]
        place, oldest = bisect.bisect_right(self._positions, self._position), 0
        if place:
            # Measured from the entry before, so that one wild time wipes nothing.
            end = max(self._latest(self._positions[place - 1] - reach.back), 0)
            oldest = min(end, self._known) - reach.mean
            oldest = min(oldest, self._latest(self._positions[end] - reach.back))
        if row.time == row.time:
            oldest = min(oldest, place - INTERVALS_JUDGED - 1)
        entry, cut = ENTRY.pack(row.number, row.time, self._position, value), place * ENTRY.size
        return self._history[max(oldest, 0) * ENTRY.size : cut] + entry + self._history[cut:]

    def _read(self, history: bytes) -> None:
        self._history = history
        cells: Any = memoryview(history).cast("d")
        self._numbers, self._times = cells[0::4], cells[1::4]
        self._positions, self._values = cells[2::4], cells[3::4]

    def _sources(self) -> tuple[int, int]:
        """Find the latest entry that is far enough back, and the one that gives the lag."""
        reach, wanted = self._reach, self._wanted
        end = self._latest(wanted) if wanted == wanted else -1
        if reach.repeats and end >= 0 and self._positions[end] < wanted - reach.rounding:
            other = self._latest(wanted := reach.earlier(wanted, self._positions[end]))
            if other >= 0 and self._positions[other] >= wanted - reach.rounding:
                return end, other
        return end, end

    def _latest(self, position: float) -> int:
        return bisect.bisect_right(self._positions, position + self._reach.rounding) - 1

    def _value(self, at: int) -> float:
        # Rows that came out of order may hide an entry before the latest known one.
        is_known = at >= 0 and self._numbers[at] < self._row.limit
        return self._values[at] if is_known else math.nan


class ManyRows:
    """The lags of many rows at once, sorted by series. It gives what `OneRow` would.

    It is good only if it `is_in_order`. Where an array has an entry more, that stands for none.
    """

    def __init__(
        self,
        reach: Reach,
        histories: Sequence[bytes],
        groups: Integers,
        rows: LagInputs,
        week: Week,
    ):
        sizes = np.fromiter(map(len, histories), np.int64, len(histories)) // ENTRY.size
        counts = np.bincount(groups)
        self._reach, self._bounds = reach, bounds_of(sizes + counts)
        self._order = order = stable_order(groups)
        self._places = places = ranges(self._bounds[:-1] + sizes, counts)
        self._groups, self._limits = groups[order], rows.limit[order]
        self._entries = entries = np.full((self._bounds[-1] + 1, 4), np.nan)
        past = np.frombuffer(b"".join(histories)).reshape(-1, 4)
        entries[ranges(self._bounds[:-1], sizes)] = past
        self._numbers, times, self._positions, self._values = entries.T
        self._numbers[places], times[places] = rows.number[order], rows.time[order]
        self._values[places] = rows.value[order]
        intervals = np.diff(times, prepend=np.nan)
        intervals[self._bounds[:-1]] = np.nan
        self._owners = np.repeat(np.arange(len(sizes)), sizes + counts)
        if reach.is_by_time:
            self._positions[places], self._wanted = times[places], rows.wanted[order]
            is_late = (np.diff(self._numbers[:-1]) < 0) & (np.diff(self._owners) == 0)
            self.is_in_order = not (
                (intervals < 0).any() or is_late.any() or np.isnan(rows.time).any()
            )
        else:
            firsts = self._bounds[groups]
            steps = count_steps(intervals, self._unsorted(places), firsts, rows.local, week)
            totals = np.append(0.0, np.cumsum(steps[order]))
            lasts = np.where(sizes, self._positions[self._bounds[:-1] + sizes - 1], 0.0)
            starts = lasts - totals[bounds_of(counts)[:-1]]
            self._positions[places] = totals[1:] + starts[self._groups]
            self._wanted = self._positions[places] - reach.back
            back = places[intervals[places] < 0]
            self.is_in_order = not (self._positions[back - 1] - self._positions[back - 2] > 1).any()
        self._by_position = _pairs(self._owners, self._positions[:-1])

    def look_back(self, fills: bool) -> tuple[Any, Any, Any]:
        """Give the lags, and the sums and the counts of the values in their means."""
        ends, sources = self._sources(fills)
        known, firsts = self._known(slice(None)), self._bounds[self._groups]
        total, count = window_sums(self._values, firsts, np.minimum(ends, known), self._reach.mean)
        lags = self._values[np.minimum(sources, known)]
        return self._unsorted(lags), self._unsorted(total), self._unsorted(count)

    def histories(self, fills: bool) -> list[tuple[int, bytes]]:
        """Give each series' number and its new history, from the stalest series on."""
        reach, firsts, places = self._reach, self._bounds[:-1], self._bounds[1:] - 1
        if fills and np.isnan(self._values[self._places]).any():
            self._sources(fills)
        groups, before = np.arange(len(firsts)), np.maximum(places - 1, firsts)
        ends = np.maximum(self._latest(groups, self._positions[before] - reach.back), firsts)
        oldest = np.minimum(ends, self._known(self._places.searchsorted(places))) - reach.mean
        oldest = np.minimum(oldest, self._latest(groups, self._positions[ends] - reach.back))
        has_time = ~np.isnan(self._entries[places, 1])
        oldest = np.where(has_time, np.minimum(oldest, places - INTERVALS_JUDGED - 1), oldest)
        by_age, data = np.argsort(self._numbers[places]), self._entries.tobytes()
        cuts = ENTRY.size * np.column_stack([np.maximum(oldest, firsts), places + 1])[by_age]
        kept = map(data.__getitem__, itertools.starmap(slice, cuts.tolist()))
        return list(zip(by_age.tolist(), kept, strict=True))

    def _sources(self, fills: bool) -> tuple[Integers, Integers]:
        """Find each row's latest entry that is far enough back, and the one that gives its lag.

        If it `fills`, a row with a gap takes its lag as its value.
        """
        reach, ends = self._reach, self._latest(self._groups, self._wanted)
        sources = ends.copy()
        if reach.repeats:
            rows = np.flatnonzero(self._positions[ends] < self._wanted - reach.rounding)
            wanted = reach.earlier(self._wanted[rows], self._positions[ends[rows]])
            others = self._latest(self._groups[rows], wanted)
            is_there = self._positions[others] >= wanted - reach.rounding
            sources[rows[is_there]] = others[is_there]
        if fills and (is_gap := np.isnan(self._values[self._places])).any():
            origins, gaps = np.arange(len(self._values)), self._places[is_gap]
            origins[gaps] = sources[is_gap]
            # A gap's source may itself be a gap.
            while (origins[gaps] != (further := origins[origins[gaps]])).any():
                origins[gaps] = further
            self._values[gaps] = self._values[origins[gaps]]
        return ends, sources

    def _latest(self, groups: Integers, positions: Any) -> Integers:
        """Find the latest entry of each series up to some position, or -1."""
        wanted = _pairs(groups, positions + self._reach.rounding)
        found = self._by_position.searchsorted(wanted, "right") - 1
        return np.where(found < self._bounds[groups], -1, found)

    def _known(self, rows: Any) -> Integers:
        """Find the latest entry that each of some sorted rows may read, or -1."""
        groups, limits, found = self._groups[rows], self._limits[rows], self._places[rows] - 1
        if (self._numbers[found + 1] != limits).any():
            by_number = _pairs(self._owners, self._numbers[:-1])
            found = by_number.searchsorted(_pairs(groups, limits)) - 1
        return np.where(found < self._bounds[groups], -1, found)

    def _unsorted(self, values: Any) -> Any:
        found = np.empty_like(values)
        found[self._order] = values
        return found


def window_sums(values: Any, firsts: Integers, ends: Integers, size: int) -> tuple[Any, Any]:
    """Sum and count up to `size` values, from each end back to its first. The last is NaN."""
    # Summed afresh and in one order, so that neither batching nor a wild value lingers.
    total, count = np.zeros((2, len(ends)))
    for back in range(min(size, (ends - firsts).max() + 1)):
        terms = values[np.where(ends - back < firsts, -1, ends - back)]
        total += np.where(np.isfinite(terms), terms, 0.0)
        count += np.isfinite(terms)
    return total, count


def _pairs(first: Any, second: Any) -> Any:
    """Join two keys as complex numbers, which NumPy orders by the first and then by the second."""
    pairs = np.empty(len(first), complex)
    pairs.real, pairs.imag = first, second
    return pairs
