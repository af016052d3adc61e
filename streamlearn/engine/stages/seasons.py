"""The features of a time: its weekday, and waves that go round in a year and in a day."""

from __future__ import annotations

import math

from streamlearn.compiler.intrinsics import tail, wide
from streamlearn.compiler.layout import VECTOR_WIDTH, Column
from streamlearn.engine.stages.basics import out_of_line
from streamlearn.engine.time_state import (
    DAILY,
    DAILY_BY_WEEKDAY,
    DAY,
    DAY_WAVES,
    FEATURES,
    WEEKDAY_WAVES,
    WEEKDAYS,
    YEAR_DAYS,
    YEAR_WAVES,
    YEARLY,
)

# The first day of 1970 was a Thursday, and weeks start on Monday.
FIRST_WEEKDAY = 3


def day_of(seconds: float) -> int:
    """Count the days from 1970 to a local time."""
    return -math.ceil(-seconds / DAY)


@out_of_line
def write_seasons(seconds: float, features: Column[float]) -> None:
    """Fill in the features from `WEEKDAYS` on, for a local time in seconds since 1970."""
    day = day_of(seconds)
    weekday = (day + FIRST_WEEKDAY) % 7
    wide(features)[WEEKDAYS] = 0.0
    features[WEEKDAYS + weekday] = 1.0
    # The year moves a day at a time, so that a contrast within a day has few features to add.
    _write_waves(day / YEAR_DAYS, YEAR_WAVES, tail(features, YEARLY))
    _write_waves(seconds / DAY - day, DAY_WAVES, tail(features, DAILY))
    for at in range(DAILY_BY_WEEKDAY, FEATURES, VECTOR_WIDTH):
        wide(features)[at] = 0.0
    for at in range(2 * WEEKDAY_WAVES):
        features[DAILY_BY_WEEKDAY + 2 * WEEKDAY_WAVES * weekday + at] = features[DAILY + at]


def _write_waves(turns: float, count: int, into: Column[float]) -> None:
    """Write each harmonic's sine, and its cosine less 1. So at midnight the day's are all 0."""
    sine, cosine = math.sin(math.tau * turns), math.cos(math.tau * turns)
    twice, last_sine, last_cosine = 2.0 * cosine, 0.0, 1.0
    for at in range(count):
        into[2 * at], into[2 * at + 1] = sine, cosine - 1.0
        sine, last_sine = twice * sine - last_sine, sine
        cosine, last_cosine = twice * cosine - last_cosine, cosine
