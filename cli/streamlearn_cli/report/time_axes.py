"""Axes that are marked with dates, hours, weekdays, months or lengths of time."""

from __future__ import annotations

import datetime as dt
import math
from collections.abc import Sequence

from streamlearn.phrases import DAY_NAMES, MONTH_NAMES
from streamlearn_cli.report.axes import Axis, round_numbers

_HOUR, _DAY = 3600, 86_400
_EPOCH = dt.datetime(1970, 1, 1)
_MOST_MARKS = 5
_STEPS_IN_SECONDS = (1, 5, 15, 60, 300, 900, _HOUR, 3 * _HOUR, 6 * _HOUR, 12 * _HOUR)
_STEPS_IN_DAYS = (1, 2, 4, 7, 14, 21)
_STEPS_IN_MONTHS = (1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 1200, 6000, 24_000)
_DISTANCES = {
    "1 ms": 0.001,
    "1 s": 1,
    "10 s": 10,
    "1 min": 60,
    "10 min": 600,
    "1 hour": _HOUR,
    "6 hours": 6 * _HOUR,
    "1 day": _DAY,
    "1 week": 7 * _DAY,
    "1 month": 30.44 * _DAY,
    "1 year": 365.25 * _DAY,
    "10 years": 3652.5 * _DAY,
    "100 years": 36_525 * _DAY,
}


def clock_axis(label: str, first: float, last: float, zone: float | None) -> Axis:
    """Mark seconds since 1970 with round dates in a `zone`, or with no zone, plain numbers."""
    if zone is None:
        # Numbers in this range are most likely years, which take no comma.
        is_years = first >= 1000 and last < 3000
        ticks = round_numbers(first, last, _MOST_MARKS) if is_years and last - first >= 4 else []
        return Axis(label, marks=[(float(year), f"{year:f}") for year in ticks])
    try:
        start, end = (_EPOCH + dt.timedelta(seconds=time + zone) for time in (first, last))
    except OverflowError:
        return Axis(label)
    marks = _round_times(start, end) if start < end else []
    marks = marks or [(start, _written(start, 1))]
    if all(":" in text for _, text in marks):
        label = f"{label}, on {start.date()}"
    return Axis(label, marks=[(seconds_of(time) - zone, text) for time, text in marks])


def seconds_of(time: dt.datetime) -> float:
    """Count the seconds from 1970 to a time, as it is written."""
    return (time.replace(tzinfo=None) - _EPOCH).total_seconds()


def season_axis(name: str, points: Sequence[str]) -> tuple[list[float], Axis]:
    """Place a season's points, which are like 07:30, Mon 07:30 or Jan 31."""
    if name == "daily":
        marks = [(hour / 24, f"{hour:02}:00") for hour in range(0, 25, 6)]
        return list(map(_share_of_day, points)), Axis("time of day", marks=marks)
    if name == "weekly":
        places = [DAY_NAMES.index(point[:3]) + _share_of_day(point[4:]) for point in points]
        return places, Axis("weekday", marks=list(enumerate(DAY_NAMES)))
    marks = [(_day_of_year(f"{month} 01"), month) for month in MONTH_NAMES[::2]]
    return list(map(_day_of_year, points)), Axis("month", marks=marks)


def distance_axis(nearest: float, farthest: float) -> Axis:
    """Mark a log axis of seconds with lengths of time."""
    marks = [(at, text) for text, at in _DISTANCES.items() if 0.95 * nearest <= at <= farthest]
    if len(marks) < 2:
        return Axis("seconds ahead", log=True)
    return Axis("ahead", log=True, marks=marks[:: math.ceil(len(marks) / _MOST_MARKS)])


def _seconds_from_year_one(time: dt.datetime) -> float:
    """Count seconds from a Monday, so that weekly marks fall on Mondays."""
    return (time - dt.datetime.min).total_seconds()


def _share_of_day(text: str) -> float:
    return (int(text[:2]) + int(text[3:]) / 60) / 24 if text else 0.0


def _day_of_year(text: str) -> float:
    return dt.date(2001, MONTH_NAMES.index(text[:3]) + 1, int(text[4:])).timetuple().tm_yday


def _round_times(first: dt.datetime, last: dt.datetime) -> list[tuple[dt.datetime, str]]:
    low, high = _seconds_from_year_one(first), _seconds_from_year_one(last)
    for step in (*_STEPS_IN_SECONDS, *(days * _DAY for days in _STEPS_IN_DAYS)):
        counts = range(math.ceil(low / step), math.floor(high / step) + 1)
        if len(counts) <= (_MOST_MARKS if step < _DAY else _MOST_MARKS - 1):
            times = [dt.datetime.min + dt.timedelta(seconds=step * count) for count in counts]
            return [(time, _written(time, step)) for time in times]
    start, end = (12 * time.year + time.month - 1 for time in (first, last))
    for step in _STEPS_IN_MONTHS:
        months = range((start // step + 1) * step, end + 1, step)
        if len(months) <= _MOST_MARKS:
            break
    times = [dt.datetime(month // 12, month % 12 + 1, 1) for month in months]
    return [(time, time.isoformat()[: 4 if step >= 12 else 7]) for time in times]


def _written(time: dt.datetime, step: int) -> str:
    if step >= _DAY or time.time() == dt.time():
        return time.date().isoformat()
    return time.time().isoformat("minutes" if step >= 60 else "seconds")
