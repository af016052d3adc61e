"""Finds the step between a series' times, and the seasons that go with it."""

from __future__ import annotations

import math

from streamlearn.compiler.intrinsics import maximum, minimum
from streamlearn.engine.series_state import Cadence
from streamlearn.engine.stages.seasons import FIRST_WEEKDAY, day_of
from streamlearn.engine.time_state import DAY, LEAST_DATE, YEAR_DAYS

# A gap is one step if it is within this share of it, as any month is of any other.
_TOLERANCE = 0.15
_MOST_VOTES, _GAPS_REMEMBERED = 32.0, 256.0
LEAST_AGREEMENT = 0.5
_FIRST_YEAR, _LAST_YEAR = 1000.0, 3000.0
_LONGEST_SEASON = 4096.0
# In a year.
_DAYS_OF_WHOLE_WEEKS = 364


def is_regular(cadence: Cadence) -> bool:
    """Say whether most gaps are one step."""
    return cadence.agreement > LEAST_AGREEMENT and cadence.step > 0.0


def is_daily(cadence: Cadence) -> bool:
    """Say whether the rows come once a day."""
    return cadence.long_season == _DAYS_OF_WHOLE_WEEKS


def follow_gap(cadence: Cadence, gap: float, time: float) -> None:
    """Count the gap between two rows of a series. The step is found by a majority vote."""
    if cadence.votes <= 0.0 and gap > 0.0:
        cadence.step, cadence.votes = gap, 0.0
    agrees = abs(gap - cadence.step) < _TOLERANCE * cadence.step
    cadence.gaps = minimum(cadence.gaps + 1.0, _GAPS_REMEMBERED)
    cadence.agreement += ((1.0 if agrees else 0.0) - cadence.agreement) / cadence.gaps
    cadence.votes = minimum(maximum(cadence.votes + (1.0 if agrees else -1.0), 0.0), _MOST_VOTES)
    if agrees and (gap != cadence.step or cadence.votes == 1.0):
        cadence.step = _rounded_step(gap, cadence.step, cadence.votes, _is_date(cadence, time))
        _set_seasons(cadence, time)


def follow_opening(cadence: Cadence, seconds: float) -> None:
    """Widen a weekday's opening hours to include a local time."""
    days = day_of(seconds)
    weekday, time = (days + FIRST_WEEKDAY) % 7, seconds - days * DAY
    cadence.opens[weekday] = minimum(cadence.opens[weekday], time)
    cadence.closes[weekday] = maximum(cadence.closes[weekday], time)


def _rounded_step(gap: float, step: float, votes: float, is_date: bool) -> float:
    """Move the step towards a gap. A step of whole months takes their mean length."""
    month = YEAR_DAYS * DAY / 12.0
    months = float(int(minimum(gap / month, 1e6) + 0.5))
    is_monthly = months > 0.0 and abs(gap - months * month) < 3.0 * DAY and is_date
    # Four weeks may be a February, or else the step itself.
    if is_monthly and not (gap == step and _is_multiple(gap, 7.0 * DAY)):
        return months * month
    # Summer time makes one day in a hundred and eighty an hour short or long.
    if is_date and (_is_multiple(gap, DAY) or _is_multiple(step, DAY)):
        return gap if _is_multiple(gap, DAY) else step
    return step + (gap - step) / votes


def _is_multiple(seconds: float, unit: float) -> bool:
    return math.ceil(seconds / unit) * unit == seconds


def _is_date(cadence: Cadence, time: float) -> bool:
    return cadence.has_dates != 0 or time > LEAST_DATE


def _set_seasons(cadence: Cadence, time: float) -> None:
    days, short, long = cadence.step / DAY, 0.0, 0.0
    if not _is_date(cadence, time):
        # Plain numbers are years, or else may count days or months.
        is_year = _FIRST_YEAR < time < _LAST_YEAR
        short, long = (1.0 / cadence.step, 0.0) if is_year else (7.0, 12.0)
    elif days < 0.75:
        short, long = 1.0 / days, 7.0 / days
    elif days < 1.5:
        short, long = 7.0, float(_DAYS_OF_WHOLE_WEEKS)
    else:
        short = YEAR_DAYS / days
    cadence.short_season, cadence.long_season = _whole_steps(short), _whole_steps(long)


def _whole_steps(season: float) -> int:
    return int(season + 0.5) if 1.5 < season < _LONGEST_SEASON else 0
