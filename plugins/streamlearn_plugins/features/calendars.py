"""The hour, weekday and month of a date, as categories."""

from __future__ import annotations

import datetime as dt
import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from streamlearn import Categories, Deriver, Table, UsageError

Cells = Mapping[Hashable, Any]

_EPOCH = dt.date(1970, 1, 1)
DAY = 86_400
_HOURS = [f"{hour:02}" for hour in range(24)]
_WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
# In seconds: some millions of years, beyond which a number is no date.
_FARTHEST = 1e14
# Python's own dates reach this far either way.
_FARTHEST_IN_PYTHON = 6e10


def calendar(column: str, month: bool = True) -> Deriver:
    """The hour, weekday and month of a column of dates, or of seconds since 1970."""

    def derive(table: Table, state: dict[str, Any]) -> dict[Hashable, Any]:
        if column in table.texts():
            raise UsageError(f"--derive calendar needs dates, and {column!r} holds other text.")
        return calendar_parts(column, local_seconds(table, column), with_month=month)

    def derive_row(cells: Cells, dates: Cells, state: dict[str, Any]) -> Cells | None:
        seconds = local_seconds_in(cells, dates, column)
        return None if seconds is None else calendar_of(column, seconds, with_month=month)

    return Deriver(derive=derive, derive_row=derive_row)


def local_seconds(table: Table, column: Hashable) -> Any:
    """Give a column's times as they were written, in seconds since 1970, with NaN for no date."""
    values = table[column]
    seconds = np.full(len(table), np.nan) if values.dtype == object else values
    return np.where(abs(seconds) < _FARTHEST, seconds + table.dates().get(column, 0.0), np.nan)


def local_seconds_in(cells: Cells, dates: Cells, column: Hashable) -> float | None:
    """Give the local time in one row's cell, or None unless it holds an ordinary date."""
    seconds = cells.get(column)
    if isinstance(seconds, float) and abs(seconds) < _FARTHEST_IN_PYTHON:
        return seconds + dates.get(column, 0.0)  # type: ignore[no-any-return]
    return None


def calendar_of(
    column: Hashable, seconds: float, with_hour: bool = True, with_month: bool = True
) -> dict[Hashable, Any]:
    """Give the hour, weekday and month of one local time, by feature name."""
    day, hour, weekday = _split_time(math.floor(seconds))
    found: dict[Hashable, Any] = {f"{column}.hour": _HOURS[hour]} if with_hour else {}
    found[f"{column}.weekday"] = _WEEKDAYS[weekday]
    if with_month:
        found[f"{column}.month"] = _MONTHS[(_EPOCH + dt.timedelta(day)).month - 1]
    return found


def has_time_of_day(seconds: Any) -> Any:
    return seconds % DAY > 0


def calendar_parts(
    column: Hashable, seconds: Any, with_hour: Any = True, with_month: Any = True
) -> dict[Hashable, Any]:
    """Give the columns of a calendar. The hour and the month may be wanted in only some rows."""
    is_known = np.isfinite(seconds)
    whole = np.floor(np.where(is_known, seconds, 0.0)).astype(np.int64)
    days, hours, weekdays = _split_time(whole)
    months = days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) % 12
    parts = {
        "hour": (with_hour, hours, _HOURS),
        "weekday": (True, weekdays, _WEEKDAYS),
        "month": (with_month, months, _MONTHS),
    }
    return {
        f"{column}.{part}": Categories(np.where(is_known & is_wanted, codes, -1), levels)
        for part, (is_wanted, codes, levels) in parts.items()
        if np.any(is_wanted)
    }


def _split_time(seconds: Any) -> tuple[Any, Any, Any]:
    """Give the days since 1970, the hour and the weekday of some whole seconds."""
    days = seconds // DAY
    # The first day of 1970 was a Thursday.
    return days, seconds % DAY // 3600, (days + 3) % 7
