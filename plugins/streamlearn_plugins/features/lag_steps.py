"""Counts the steps from one row of a regular series to the next, so that none is lost to a gap."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamlearn_plugins.features.calendars import DAY
from streamlearn_plugins.features.ranges import Integers, ranges

# A series is regular if this share of its latest intervals, and at least so many, are near their
# median. The tolerance lets months and the days of a clock change pass.
INTERVALS_JUDGED, _REGULAR_SHARE, _LEAST_REGULAR, _TOLERANCE = 24, 0.75, 6, 0.12
# An interval must lie this near to a whole number of steps.
_OFF_GRID = 0.2
# Of a longer absence, only so many times are looked up in the week.
_MOST_TIMES = 512

WEEK = 7 * DAY
_MONTH, _MINUTES = 365.25 * DAY / 12, WEEK // 60


@dataclass
class Week:
    """The minutes of the week at which a stream has had rows, since its earliest local time.

    Other times, such as the weekends between business days, are no steps of a series.
    """

    minutes: bytes = bytes(_MINUTES)
    start: float = math.inf

    def add_one(self, local: float) -> None:
        """Record the minute of the week of one local time."""
        if local == local:
            self.start, at = min(self.start, local), int(local % WEEK // 60) % _MINUTES
            if not self.minutes[at]:
                self.minutes = self.minutes[:at] + b"\1" + self.minutes[at + 1 :]

    def add(self, local: Any) -> None:
        """Record the minutes of the week of some local times."""
        self.minutes = (self._first_rows(local) < len(local)).tobytes()
        self.start = float(np.fmin.reduce(local, initial=self.start))

    def count_steps(self, local: Any, rows: Integers, steps: Any, counts: Any) -> Any:
        """Reduce the `counts` of steps before some `rows` of `local` to those at usual times."""
        sizes = np.minimum(counts - 1, _MOST_TIMES).astype(np.int64)
        owners = np.repeat(np.arange(len(rows)), sizes)
        times = local[rows][owners] - steps[owners] * ranges(np.ones_like(sizes), sizes)
        age = times - np.fmin(np.fmin.accumulate(local), self.start)[rows][owners]
        weekly, minutes = self._first_rows(local), _minutes_of(times)
        daily = np.tile(weekly.reshape(7, -1).min(axis=0), 7)
        # A time is unusual only if the stream has passed it before, and never had a row at it.
        first = np.select([age >= WEEK, age >= DAY], [weekly[minutes], daily[minutes]], -1)
        shares = np.bincount(owners, first < rows[owners]) / sizes
        return 1 + np.rint((counts - 1) * shares)

    def _first_rows(self, local: Any) -> Any:
        """Give the first row at each minute: -1 if it came before these, and infinity if never."""
        first = np.where(np.frombuffer(self.minutes, bool), -1.0, np.inf)
        rows = np.flatnonzero(np.isfinite(local))
        np.minimum.at(first, _minutes_of(local[rows]), rows.astype(float))
        return first


def count_steps(intervals: Any, places: Integers, firsts: Integers, local: Any, week: Week) -> Any:
    """Give the steps by which each row follows the last of its series: 1, unless some are absent.

    The rows lie at `places` among the `intervals` before each entry, their series start at
    `firsts`, and `local` has their local times, which are NaN on a clock of plain numbers.
    """
    counts, shortest = np.ones(len(places)), intervals.copy()
    for back in (1, 2, 4):
        shortest[back:] = np.fmin(shortest[back:], shortest[:-back])
    # One of any eight intervals of a regular series is a step, so few rows need a closer look.
    is_long = (intervals[places] > 1.5 * shortest[places]) & (intervals[places - 1] > 0)
    rows = np.flatnonzero(is_long & (places - firsts > _LEAST_REGULAR))
    if not len(rows):
        return counts
    steps = _steps(intervals, places[rows], firsts[rows])
    ratios = intervals[places[rows]] / steps
    is_whole = (abs(ratios - np.rint(ratios)) <= _OFF_GRID) & (ratios > 1.5)
    rows, steps = rows[is_whole], steps[is_whole]
    counts[rows] = np.rint(ratios[is_whole])
    if (is_short := (steps < WEEK) & np.isfinite(local[rows])).any():
        rows, steps = rows[is_short], steps[is_short]
        counts[rows] = week.count_steps(local, rows, steps, counts[rows])
    return counts


def count_steps_once(times: Sequence[float], time: float, local: float, week: Week) -> float:
    """Count the steps by which one row follows `times`, mostly without NumPy."""
    if len(times) <= _LEAST_REGULAR or not time > times[-1]:
        return 1.0
    latest = times[-_LEAST_REGULAR - 2 :]
    if time - times[-1] <= 1.5 * min(map(operator.sub, latest[1:], latest)):
        return 1.0
    times = [*times[-INTERVALS_JUDGED - 1 :], time]
    *earlier, own = map(operator.sub, times[1:], times)
    ranked = sorted(interval for interval in earlier if interval == interval)
    # The middle third of a regular series' intervals are all steps.
    if not ranked or not 1.5 * ranked[len(ranked) // 3] < own:
        return 1.0
    if ranked[2 * len(ranked) // 3] > 1.5 * ranked[len(ranked) // 3]:
        return 1.0
    intervals, place = np.array([np.nan, *earlier, own]), np.array([len(times) - 1])
    return float(count_steps(intervals, place, np.zeros(1, int), np.array([local]), week)[0])


def _steps(intervals: Any, places: Integers, firsts: Integers) -> Any:
    """Give the step of each series as it was before some places, or NaN if it was not regular."""
    before = places[:, None] - np.arange(1, INTERVALS_JUDGED + 1)
    ranked = np.where(before > firsts[:, None], intervals[np.maximum(before, 0)], np.nan)
    ranked.sort()
    sizes = np.minimum(places - firsts - 1, INTERVALS_JUDGED)
    steps = ranked[np.arange(len(places)), sizes // 2]
    regular = (abs(ranked - steps[:, None]) < _TOLERANCE * steps[:, None]).sum(axis=1)
    steps[regular < np.maximum(_REGULAR_SHARE * sizes, _LEAST_REGULAR)] = np.nan
    return np.where(abs(steps - _MONTH) < DAY, _MONTH, steps)


def _minutes_of(local: Any) -> Any:
    return (local // 60).astype(np.int64) % _MINUTES
