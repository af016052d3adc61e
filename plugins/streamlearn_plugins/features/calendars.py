"""The parts of a date that things recur by."""

from __future__ import annotations

import datetime as dt
import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from streamlearn import Categories, Deriver, Table, UsageError

Cells = Mapping[Hashable, Any]

_EPOCH = dt.datetime(1970, 1, 1)
_DAY = 86_400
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
    values = table[column]
    seconds = np.full(len(table), np.nan) if values.dtype == object else values
    return np.where(abs(seconds) < _FARTHEST, seconds + table.dates().get(column, 0.0), np.nan)


def local_seconds_in(cells: Cells, dates: Cells, column: Hashable) -> float | None:
    """The same for one row, or None unless it holds an ordinary date."""
    seconds = cells.get(column)
    if isinstance(seconds, float) and abs(seconds) < _FARTHEST_IN_PYTHON:
        return seconds + dates.get(column, 0.0)  # type: ignore[no-any-return]
    return None


def time_at(seconds: float) -> dt.datetime:
    return _EPOCH + dt.timedelta(0, math.floor(seconds))


def calendar_of(
    column: Hashable, seconds: float, with_hour: bool = True, with_month: bool = True
) -> dict[Hashable, Any]:
    """One row of `calendar_parts`."""
    time = time_at(seconds)
    parts = {
        "hour": with_hour and _HOURS[time.hour],
        "weekday": _WEEKDAYS[time.weekday()],
        "month": with_month and _MONTHS[time.month - 1],
    }
    return {f"{column}.{part}": level for part, level in parts.items() if level}


def has_time_of_day(seconds: Any) -> Any:
    return seconds % _DAY > 0


def months_of(seconds: Any) -> Any:
    """From 0 for January, with -1 for a gap."""
    months = _whole(seconds).astype("datetime64[s]").astype("datetime64[M]").astype(np.int64)
    return np.where(np.isfinite(seconds), months % 12, -1)


def calendar_parts(
    column: Hashable, seconds: Any, with_hour: Any = True, with_month: Any = True
) -> dict[Hashable, Any]:
    is_known, whole = np.isfinite(seconds), _whole(seconds)
    parts = {
        "hour": (with_hour, whole % _DAY // 3600, _HOURS),
        # The first day of 1970 was a Thursday.
        "weekday": (True, (whole // _DAY + 3) % 7, _WEEKDAYS),
        "month": (with_month, months_of(seconds), _MONTHS),
    }
    return {
        f"{column}.{part}": Categories(np.where(is_known & is_wanted, codes, -1), levels)
        for part, (is_wanted, codes, levels) in parts.items()
        if np.any(is_wanted)
    }


def _whole(seconds: Any) -> Any:
    return np.floor(np.where(np.isfinite(seconds), seconds, 0.0)).astype(np.int64)
