"""Dates and times, as seconds since 1970 or since midnight."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import polars as pl

from .notation import DateOrder

_DATE = (
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}"
    r"|\d{1,2}[- ][a-z]{3,9}[- ]\d{2,4}|[a-z]{3,9} \d{1,2},? \d{4}"
)
_CLOCK = (
    r"(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d)(?P<fraction>[.,]\d+)?)?"
    r" ?(?P<half>am|pm)? ?(?:z|utc|gmt)?"
    r"(?:(?P<east>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?"
)
# Matched against lower case, by Python for a sample and by polars for whole columns.
_MOMENT = rf"^(?P<date>{_DATE})?(?:(?:^|t|,? +){_CLOCK})?$".replace(r"\d", "[0-9]")

_ANY_ORDER = ("%Y-%m-%d", "%d-%b-%Y", "%d-%B-%Y", "%d-%b-%y", "%b-%d-%Y", "%B-%d-%Y")
_IN_ORDER = {None: (), "dmy": ("%d-%m-%Y", "%d-%m-%y"), "mdy": ("%m-%d-%Y", "%m-%d-%y")}


def is_moment(text: str) -> bool:
    """Whether `text` is a date or a time. A bare 10:30 is not: it may be a score or a slot."""
    parts = re.match(_MOMENT, text.strip().lower())
    if parts is None:
        return False
    if parts["date"] is None:
        return parts["second"] is not None
    return any(_midnight(parts["date"], order) is not None for order in ("dmy", "mdy"))


def possible_orders(moments: Sequence[str]) -> list[DateOrder | None]:
    """The orders of day and month that read the most `moments`: `[None]` if there is no choice."""
    matches = (re.match(_MOMENT, text.strip().lower()) for text in moments)
    dates = {match["date"] for match in matches if match and match["date"]}
    dates = {date for date in dates if _midnight(date, None) is None}
    if not dates:
        return [None]
    day_first = sum(_midnight(date, "dmy") is not None for date in dates)
    month_first = sum(_midnight(date, "mdy") is not None for date in dates)
    if day_first != month_first:
        return ["dmy" if day_first > month_first else "mdy"]
    # Those who write dates with dots put the day first.
    return ["dmy"] if all("." in date for date in dates) else ["dmy", "mdy"]


@dataclass(frozen=True)
class Dates:
    """How one column writes its dates or times. Without a zone they are taken as UTC."""

    order: DateOrder | None
    dated: bool

    @classmethod
    def like(cls, example: str, order: DateOrder | None) -> Dates:
        return cls(order, dated=re.match(_DATE, example.strip().lower()) is not None)

    def seconds(self, cells: pl.Series) -> pl.Series:
        """The value of each cell, or null."""
        parts = cells.str.strip_chars().str.to_lowercase().str.extract_groups(_MOMENT)
        hour, half = _field("hour"), pl.col("half")
        hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
        zone = _field("zone_hour") * 3600 + _field("zone_minute") * 60
        zone = pl.when(pl.col("east") == "-").then(-zone).otherwise(zone)
        seconds = hour * 3600 + _field("minute") * 60 + _field("second") - zone
        if self.dated:
            dates = parts.struct["date"].drop_nulls().unique()
            midnights = pl.Series([_midnight(date, self.order) for date in dates], dtype=pl.Float64)
            seconds += pl.col("date").replace_strict(
                dates, midnights, default=None, return_dtype=pl.Float64
            )
        else:
            seconds = pl.when(pl.col("date").is_null() & pl.col("hour").is_not_null()).then(seconds)
        # The fraction comes last, so that the sum is rounded once, as that of a stored time is.
        return parts.struct.unnest().select(seconds + _field("fraction")).to_series()


def _field(name: str) -> pl.Expr:
    return pl.col(name).str.replace(",", ".", literal=True).cast(pl.Float64).fill_null(0)


@functools.lru_cache(maxsize=1 << 16)
def _midnight(date: str, order: DateOrder | None) -> float | None:
    date = re.sub("[/., ]+", "-", date)
    for pattern in _ANY_ORDER + _IN_ORDER[order]:
        try:
            return datetime.strptime(date, pattern).replace(tzinfo=UTC).timestamp()
        except ValueError:
            continue
    return None
