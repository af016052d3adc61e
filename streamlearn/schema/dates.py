"""Dates and times, as seconds since 1970 or since midnight."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from streamlearn.schema.numerals import is_no_number

if TYPE_CHECKING:
    import polars as pl

DateOrder = Literal["dmy", "mdy"]

_YEAR, _MONTH = r"(?:1[5-9]|2[01])\d\d", r"(?:0?[1-9]|1[0-2])"
_DATE = (
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}"
    r"|\d{1,2}[-/ ][a-z]{3,9}[-/ ]\d{2,4}|[a-z]{3,9}[-/ ]\d{1,2}(?:, ?|[-/ ])\d{4}"
    rf"|{_YEAR}(?:[-/m]\d\d?|[-/ ][a-z]{{3,9}}(?:[-/ ]\d\d?)?)"
    rf"|(?:{_MONTH}[-/]|[a-z]{{3,9}}[- ]){_YEAR}|{_YEAR}[- ]?q[1-4]|q[1-4][- /]{_YEAR}"
)
# Hours east of UTC. The American ones are those of RFC 2822.
ZONES = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "eet": 2}
ZONES |= {"eest": 3, "msk": 3, "hkt": 8, "sgt": 8, "jst": 9, "kst": 9, "aest": 10, "aedt": 11}
ZONES |= {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_CLOCK = (
    r"(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d)(?P<fraction>[.,]\d+)?)?"
    rf" ?(?P<half>am|pm)? ?(?P<zone>{'|'.join(ZONES)})?"
    r"(?:(?P<east>[-+])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?)?"
)
_MOMENT = rf"^(?P<date>{_DATE})?(?:(?:^|[t:]|,? +){_CLOCK})?$".replace(r"\d", "[0-9]")
_WEEKDAY = "(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?"
# These are applied in turn to a text that is no `_MOMENT`, which may make it one.
RESPELLINGS = [
    # Brackets, a weekday, and a zone's name beside its offset.
    (rf"^\[?(?:{_WEEKDAY}\.?,? +)?| ?[\[(][^0-9]+[\])]$|\]$", ""),
    # Ordinals, the stops of Oct. and p.m., and small words.
    (r"([0-9])(?:st|nd|rd|th)\b|([a-z])[.,]+", r"\1\2"),
    (r" (?:at|of|-) |\s+", " "),
    # The year after the time, as C writes it; the time before the date.
    (r"^([a-z]+ [0-9]+) ([0-9]+:.*) ([0-9]{4})$", r"\1 \3 \2"),
    (r"^([0-9]+:[0-9:]+(?: ?[ap]m)?),? (.*[0-9]{4}.*)$", r"\2 \1"),
    # ISO 8601 without its marks; SAS; a camera's and East Asia's dates; a time in a file's name.
    (
        r"^([0-9]{4})([0-9]{2})([0-9]{2})[t_ ]([0-9]{2}):?([0-9]{2}):?([0-9]{2})",
        r"\1-\2-\3 \4:\5:\6",
    ),
    (r"^([0-9]{1,2})(?:\. )?([a-z]{3,9}) ?([0-9]{4})", r"\1-\2-\3"),
    (r"^([0-9]{4})[:年년] ?([0-9]{1,2})[:月월] ?([0-9]{1,2})[日일]?", r"\1-\2-\3"),
    (r"([0-9])[t_ ]([0-9]{2})[-.]([0-9]{2})[-.]([0-9]{2})$", r"\1 \2:\3:\4"),
]
MAY_BE_RESPELT = r"^.{0,60}[0-9]{4}.{0,60}$"

_YEAR_FIRST = ("%Y-%m-%d", "%Y-%b-%d", "%Y-%B-%d")
_YEAR_LAST = ("%d-%b-%Y", "%d-%B-%Y", "%d-%b-%y", "%b-%d-%Y", "%B-%d-%Y")
_MONTHS = ("%Y-%m", "%Ym%m", "%Y-%b", "%Y-%B", "%m-%Y", "%b-%Y", "%B-%Y")
_SEASON = re.compile(r"[0-9]{2}([0-9]{2})[-/]([0-9]{2})")
_IN_ORDER = {None: (), "dmy": ("%d-%m-%Y", "%d-%m-%y"), "mdy": ("%m-%d-%Y", "%m-%d-%y")}


def is_moment(text: str) -> bool:
    """Say whether `text` is a date or a time. A bare 10:30 is not: it may be a score."""
    parts = _parts_of(text)
    if parts is None:
        return False
    if parts["date"] is None:
        return parts["second"] is not None
    return any(_midnight(parts["date"], order) is not None for order in ("dmy", "mdy"))


def are_seasons(texts: Collection[str]) -> bool:
    """Say whether texts are spans of years, as 2009-10 and 2010-11 are, and not months."""
    return len(texts) > 1 and all(
        (years := _SEASON.fullmatch(text)) and (int(years[1]) + 1) % 100 == int(years[2])
        for text in texts
    )


def possible_orders(moments: Sequence[str]) -> list[DateOrder | None]:
    """List the orders of day and month that read most `moments`, or `[None]` if any does."""
    matches = map(_parts_of, moments)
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
    """The kind of a column of dates or times. A value without a zone is taken to be in UTC.

    `Dates.pattern` is a regular expression for such values in lower case, for `re` or polars.

    Parameters
    ----------
    order
        Whether a date such as 01/02/2024 starts with the day (`"dmy"`) or the month (`"mdy"`).
    dated
        False for times of day that have no date.
    offset
        The zone in which the column's first value was written, in seconds east of UTC. It stands
        in for that of a later value that is only a number.
    """

    pattern: ClassVar[str] = _MOMENT

    order: DateOrder | None = None
    dated: bool = True
    offset: float = 0.0

    @classmethod
    def _like(cls, example: str, order: DateOrder | None) -> Dates:
        parts = _parts_of(example)
        assert parts is not None
        return cls(order, dated=bool(parts["date"]), offset=_zone(parts))

    @classmethod
    def _of_value(cls, value: Any) -> Dates | None:
        """Give the kind of one of Python's or NumPy's times; None for a duration, or for NaT."""
        is_time = isinstance(value, date | time) or type(value).__name__ == "datetime64"
        if not is_time or value != value:
            return None
        if isinstance(value, datetime):
            offset = value.utcoffset()
            return cls(offset=offset.total_seconds() if offset else 0.0)
        return cls(dated=not isinstance(value, time))

    def read(self, text: str) -> float | None:
        """Give the seconds of `text`: NaN if it is missing, None if it is stray text."""
        parts = _parts_of(text)
        if parts is None or bool(parts["date"]) != self.dated or not any(parts.groups()):
            return math.nan if is_no_number(text) else None
        if (midnight := self.midnight(parts["date"]) if self.dated else 0.0) is None:
            return None
        hour, minute, second = (int(parts[name] or 0) for name in ("hour", "minute", "second"))
        fraction = float(parts["fraction"].replace(",", ".")) if parts["fraction"] else 0.0
        if parts["half"]:
            hour = hour % 12 + (12 if parts["half"] == "pm" else 0)
        # The fraction comes last, so that the sum is rounded once, as that of a stored time is.
        return midnight + hour * 3600 + minute * 60 + second - _zone(parts) + fraction

    def read_column(self, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
        """Give the seconds and the zone of each of many texts. A null is left for `read`."""
        from streamlearn.schema.whole_columns import seconds_and_zones

        return seconds_and_zones(cells, self)

    @staticmethod
    def zone(value: Any) -> float:
        """Give the seconds by which a date, or its text, is ahead of UTC; NaN if it is no date."""
        if type(value) is date or (type(value) is datetime and value.tzinfo is None):
            return 0.0
        if isinstance(value, str):
            parts = _parts_of(value)
            return _zone(parts) if parts else math.nan
        kind = Dates._of_value(value)
        return kind.offset if kind else math.nan

    def midnight(self, date: str) -> float | None:
        """Give the seconds at the start of the day `date`, or None if there is no such day."""
        return _midnight(date, self.order)

    def complaint(self, text: str, spec: str) -> str:
        """Say why `text` cannot be read, in a phrase for a `Fault`."""
        return "is not a date or time"


# A cell's zone is asked for just after its seconds.
@functools.lru_cache(maxsize=16)
def _parts_of(text: str) -> re.Match[str] | None:
    text = text.strip().lower()
    if (parts := re.match(_MOMENT, text)) or not re.match(MAY_BE_RESPELT, text):
        return parts
    for pattern, replacement in RESPELLINGS:
        text = re.sub(pattern, replacement, text)
    return re.match(_MOMENT, text)


def _zone(parts: re.Match[str]) -> float:
    seconds = int(parts["zone_hour"] or 0) * 3600 + int(parts["zone_minute"] or 0) * 60
    named = ZONES.get(parts["zone"], 0) * 3600
    return float(named - seconds if parts["east"] == "-" else named + seconds)


@functools.lru_cache(maxsize=1 << 16)
def _midnight(date: str, order: DateOrder | None) -> float | None:
    date = re.sub("[/., ]+", "-", date).replace("sept-", "sep-")
    if quarter := re.search("-?q([1-4])-?", date):
        date = f"{date.replace(quarter[0], '')}-{3 * int(quarter[1]) - 2}"
    for pattern in _YEAR_FIRST + _YEAR_LAST + _IN_ORDER[order] + _MONTHS:
        try:
            return datetime.strptime(date, pattern).replace(tzinfo=UTC).timestamp()
        except ValueError:
            continue
    return None
