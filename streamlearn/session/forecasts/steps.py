"""The times at which a series has its rows, numbered from the latest."""

from __future__ import annotations

import functools
import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamlearn.array_types import Floats, Integers
from streamlearn.contracts import Block
from streamlearn.engine.stages.seasons import FIRST_WEEKDAY
from streamlearn.engine.time_state import DAY, YEAR_DAYS
from streamlearn.features.times import times_in

WEEK, YEAR = 7 * DAY, YEAR_DAYS * DAY
MONTH = YEAR / 12
# A time may be this share of a step late, as a day is by an hour in summer time.
TOLERANCE = 0.05
_FIRST_YEAR, _LAST_YEAR = 1000, 3000
_FARTHEST = 2.0**52


@dataclass(frozen=True, kw_only=True)
class Steps:
    """Step 0 is at `latest`, and the others are `size` apart, or whole months if it is near that.

    Dates are in seconds on the local clock. `opening` has the first and the last time of day of
    each weekday from Monday, and times outside those are no steps. `first` is the earliest time.
    """

    first: float
    latest: float
    size: float
    is_date: bool
    opening: Floats | None = None

    @property
    def months(self) -> int:
        """The months in a step, or 0 if it does not go by the calendar."""
        months = round(self.size / MONTH)
        return months if self.is_date and math.isclose(self.size, months * MONTH) else 0

    @property
    def is_in_years(self) -> bool:
        """Whether the times are plain numbers, such as 2007."""
        return not self.is_date and _FIRST_YEAR < self.latest < _LAST_YEAR

    @functools.cached_property
    def season(self) -> int:
        """The steps in a day, a week or a year: the first that has several. Otherwise, 1."""
        if not self.is_date:
            return max(round(1 / self.size), 1) if self.is_in_years else 1
        if self.size > DAY:
            return max(round(YEAR / self.size), 1)
        period, slots = self._week
        if period == 1:
            return max(round(DAY / self.size), 1)
        weekdays, _ = weekdays_and_times(self.latest + slots * self.size)
        _, each_day = np.unique(weekdays, return_counts=True)
        is_daily = each_day.min() == each_day.max() > 1
        return int(each_day[0]) if is_daily else len(slots)

    def numbers_of(self, times: Floats) -> Integers:
        """Number the step in which each time lies. A step ends at its own time."""
        if self.months:
            return -((_month_of(np.array(self.latest)) - _month_of(times)) // self.months)
        period, slots = self._week
        ticks = np.ceil((times - self.latest) / self.size - TOLERANCE).clip(-_FARTHEST, _FARTHEST)
        weeks, rest = np.divmod(ticks.astype(np.int64), period)
        numbers: Integers = weeks * len(slots) + slots.searchsorted(rest)
        return numbers

    def times_of(self, numbers: Integers) -> Floats:
        """Give the time of each step."""
        if self.months:
            return months_later(self.latest, numbers * self.months)
        period, slots = self._week
        weeks, places = np.divmod(numbers, len(slots))
        times: Floats = self.latest + (weeks * period + slots[places]) * self.size
        return times

    def count_until(self, time: float) -> int:
        """Count the steps after the latest one, up to a time."""
        number = self.numbers_of(np.array([time]))
        is_beyond = self.times_of(number)[0] > time + TOLERANCE * self.size
        return int(number[0] - is_beyond)

    @functools.cached_property
    def _week(self) -> tuple[int, Integers]:
        """How many times `size` fits in a week, and which of those after `latest` are steps."""
        if not (self.is_date and 1 <= self.size <= DAY and DAY % self.size == 0):
            return 1, np.zeros(1, np.int64)
        ticks = np.arange(round(WEEK / self.size))
        # A weekday, or an hour, is known to be closed once it has been passed over twice.
        if self.opening is None or self.latest - self.first < 2 * DAY:
            return len(ticks), ticks
        weekdays, times = weekdays_and_times(self.latest + ticks * self.size)
        opens, closes = self.opening[weekdays].T
        if self.latest - self.first < 2 * WEEK:
            opens, closes = np.nanmin(opens), np.nanmax(closes)
        slack = self.size / 2
        is_open = (opens - slack < times) & (times < closes + slack)
        return len(ticks), ticks[is_open | (ticks == 0)]


def local_times(block: Block, column: Hashable) -> Floats:
    """Give each row's time on its own clock, or NaN."""
    return times_in(block, column) + np.nan_to_num(block.zones.get(column, 0.0))


def weekdays_and_times(times: Floats) -> tuple[Integers, Floats]:
    """Give the weekday of each local time, from 0 for Monday, and its seconds since midnight."""
    days, seconds = np.divmod(times, DAY)
    return (days.astype(np.int64) + FIRST_WEEKDAY) % 7, seconds


def months_later(time: float, months: Integers) -> Floats:
    """Move a time on by whole months. The last day of a month goes to the last of another."""
    month = _month_of(np.array(time))
    day, seconds = divmod(time - _start_of(month), DAY)
    last_days = (_start_of(month + months + 1) - _start_of(month + months)) / DAY - 1
    is_last_day = time + DAY >= _start_of(month + 1)
    days = last_days if is_last_day else np.minimum(day, last_days)
    times: Floats = _start_of(month + months) + days * DAY + seconds
    return times


def _month_of(times: Any) -> Integers:
    seconds = np.floor(times.clip(-_FARTHEST, _FARTHEST)).astype(np.int64)
    months: Integers = seconds.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64)
    return months


def _start_of(months: Any) -> Any:
    return months.astype("datetime64[M]").astype("datetime64[s]").astype(np.int64).astype(float)
