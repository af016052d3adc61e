"""Learns the days that are unlike their neighbours year after year, as holidays are.

A day is known by its date, by its place among its month's weekdays of that name, and by the same
from the month's end. Each way remembers how far off its days' forecasts were, as a share of them.
"""

from __future__ import annotations

from streamlearn.compiler.intrinsics import maximum, minimum
from streamlearn.engine.series_state import DATES, WEEKDAYS_OF_MONTHS, SpecialDays
from streamlearn.engine.stages.basics import TINY, clip, out_of_line
from streamlearn.engine.stages.seasons import FIRST_WEEKDAY, day_of

_WAYS = 3
_YEARS_REMEMBERED, _DAYS_REMEMBERED = 8.0, 256.0
# In ordinary days' variance: a mean must stand out by the first, and no day counts as more.
_DOUBT = 9.0
# The effects are trusted as if one of about this size had come true.
_FIRST_EVIDENCE = 0.1
_GREATEST_SHARE, _LEAST_VARIANCE = 2.0, 1e-12


def effect_on(days: SpecialDays, seconds: float) -> float:
    """Give the share by which the day of a local time tends to differ from its forecast."""
    day = day_of(seconds)
    if day != days.asked or not days.is_asked:
        days.is_asked, days.asked, days.effect = 1, day, _trust_in(days) * _find_effect(days, day)
    return days.effect


def learn_day(days: SpecialDays, seconds: float, error: float, size: float) -> None:
    """Add a row's error to its day. The day is learnt once it is over, so that none leaks."""
    day = day_of(seconds)
    if day != days.today:
        if days.rows > 0.0:
            _end_day(days)
        days.today, days.shares, days.rows = day, 0.0, 0.0
    if size > 0.0:
        days.shares += clip(error / size, _GREATEST_SHARE)
        days.rows += 1.0


@out_of_line
def _find_effect(days: SpecialDays, day: int) -> float:
    """Give a day's effect: the largest of its three kinds' means, each shrunk by its noise."""
    effect = 0.0
    for way in range(_WAYS):
        kind = days.kind[_kind_of(day, way)]
        if kind.count:
            square = kind.mean * kind.mean
            # One day alone may have been a storm.
            discord = maximum(kind.squares - square, 0.0) if kind.count > 1.0 else 0.5 * square
            doubt = _DOUBT / kind.precision + discord / maximum(kind.count - 1.0, 1.0)
            own = kind.mean * maximum(1.0 - doubt / (square + TINY), 0.0)
            effect = own if abs(own) > abs(effect) else effect
    return effect


@out_of_line
def _end_day(days: SpecialDays) -> None:
    share, expected = days.shares / days.rows, _find_effect(days, days.today)
    days.gate.products += expected * share
    days.gate.squares += expected * expected
    days.count = minimum(days.count + 1.0, _DAYS_REMEMBERED)
    square = minimum(share * share, _DOUBT * days.variance) if days.variance else share * share
    days.variance += (square - days.variance) / days.count
    precision = 1.0 / maximum(days.variance, _LEAST_VARIANCE)
    for way in range(_WAYS):
        kind = days.kind[_kind_of(days.today, way)]
        kind.count = minimum(kind.count + 1.0, _YEARS_REMEMBERED)
        kind.precision += precision - kind.precision / _YEARS_REMEMBERED
        kind.mean += (share - kind.mean) * precision / kind.precision
        kind.squares += (share * share - kind.squares) * precision / kind.precision
    days.is_asked = 0


def _trust_in(days: SpecialDays) -> float:
    prior = _FIRST_EVIDENCE * _FIRST_EVIDENCE
    share = (days.gate.products + prior) / (days.gate.squares + prior)
    return float(maximum(minimum(share, 1.0), 0.0))


def _kind_of(day: int, way: int) -> int:
    month, date = month_and_date(day)
    weekday = (day + FIRST_WEEKDAY) % 7
    if way == 0:
        # A holiday changes a weekend less than a working day.
        return (month * 31 + date) * 2 + (weekday >= 5)
    if way == 2:
        # The days after a month's last Monday, say, go with it.
        month, date = month_and_date(day + 7 - weekday)
    return DATES + (way - 1) * WEEKDAYS_OF_MONTHS + (month * 5 + date // 7) * 7 + weekday


def month_and_date(day: int) -> tuple[int, int]:
    """Give a day's month from March, and its date from 0 (Hinnant's `civil_from_days`)."""
    of_era = (day + 719_468) % 146_097
    year = (of_era - of_era // 1460 + of_era // 36_524 - of_era // 146_096) // 365
    of_year = of_era - (365 * year + year // 4 - year // 100)
    month = (5 * of_year + 2) // 153
    return month, of_year - (153 * month + 2) // 5
