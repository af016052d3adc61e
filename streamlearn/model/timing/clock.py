"""A model's clock: which column it is, how far it has run, and how its values are written."""

from __future__ import annotations

import datetime as dt
import math
from collections.abc import Hashable
from dataclasses import dataclass

from streamlearn.engine.time_state import CLOCK, LEAST_DATE, NO_COLUMN
from streamlearn.model.named_loop import NamedLoop
from streamlearn.schema import Dates

# A plain number that is given as the time is no date above this, which is in 5138.
_GREATEST_DATE = 1e11


@dataclass(frozen=True)
class Clock:
    """The dense `column` along which the rows came, from its `first` value to its `latest`."""

    name: Hashable
    column: int
    first: float
    latest: float
    has_time: bool  # whether the model takes it for seconds, and so looks for seasons
    is_date: bool
    zone: float
    reach: tuple[float, float]  # the steady model sees no value outside it

    def written(self, value: float) -> str | float:
        """Give a value as an ISO time in the column's zone, or a plain number as it is."""
        return as_date(value, self.zone) if self.is_date else value


def may_be_date(number: float) -> bool:
    """Say whether a time that is a plain number is taken for seconds since 1970."""
    return bool(LEAST_DATE < number < _GREATEST_DATE)


def as_date(seconds: float, zone: float) -> str | float:
    """Write seconds since 1970 as an ISO time in a zone. Beyond any date, they stay a number."""
    try:
        offset = dt.timezone(dt.timedelta(seconds=zone))
        time = dt.datetime(1970, 1, 1) + dt.timedelta(seconds=round(seconds + zone))
    except (OverflowError, ValueError):
        return seconds
    return time.replace(tzinfo=offset if zone else None).isoformat()


def clock_of(learner: NamedLoop) -> Clock | None:
    """Find the clock, if there is one and it has had a value."""
    if not learner.loop.is_auto:
        return None
    stage, ordered = (learner.loop.parts[name] for name in ("time", "ordered"))
    column, watched = int(stage["sources"][CLOCK]), ordered["column"].tolist()
    if column == NO_COLUMN or column not in watched:
        return None
    ends = ("first", "last", "low", "high")
    first, latest, low, high = (float(ordered[end][watched.index(column)]) for end in ends)
    if not math.isfinite(latest - first):
        return None
    name, has_time = list(learner.space.columns)[column], bool(stage["has_time"])
    is_written_as_date = isinstance(learner.space.reader.schema.kinds.get(name), Dates)
    is_date = has_time and (is_written_as_date or may_be_date(latest))
    return Clock(name, column, first, latest, has_time, is_date, float(stage["zone"]), (low, high))
