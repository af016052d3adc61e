"""Reads out each season: the sum of the time stage's waves and the calendar columns' effects."""

from __future__ import annotations

import datetime as dt
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.engine import Loop
from streamlearn.engine.auto_memory import step_unit_of
from streamlearn.engine.time_state import DAILY, DAY, FEATURES, WEEKDAYS, YEARLY
from streamlearn.model.coefficients import Coefficients
from streamlearn.model.effects.timing import Timing, season_features
from streamlearn.model.nonlinear.reading import TermTable
from streamlearn.model.timing.calendar import DAYS_IN_YEAR, FIRST_DAY, Calendar, effect_of
from streamlearn.model.timing.clock import Clock
from streamlearn.phrases import DAY_NAMES, MONTH_NAMES

SEASONS = ("daily", "weekly", "yearly")
_QUARTER_HOUR, _HOUR = 900.0, 3600.0
# Rows that are this many days apart or more cannot follow a day, or a week.
_TOO_SLOW = {"daily": 0.75, "weekly": 3.5, "yearly": 183.0}
# In typical errors: a part that varies by less is not worth showing.
LEAST_SIZE = 0.01
_PLACES = np.arange(WEEKDAYS, FEATURES)
_IS_YEARLY = (_PLACES >= YEARLY) & (_PLACES < DAILY)
_IS_WEEKLY = ~_IS_YEARLY


class Seasons:
    """The daily, weekly and yearly seasons, each with a mean of 0.

    The daily one is the mean over the weekdays, and the weekly one is the rest of the week's shape.
    `coefficients` and `tables` are those that count in the answer, as is any `timing`.
    """

    def __init__(
        self,
        loop: Loop,
        clock: Clock,
        calendar: Calendar,
        coefficients: Coefficients,
        tables: Sequence[TermTable],
        timing: Timing | None,
    ):
        self._loop, self._clock, self._calendar = loop, clock, calendar
        self._coefficients, self._tables, self._timing = coefficients, tables, timing
        self._gap = float(loop.parts["level"]["step"])
        self._slots = self._times_of_day()
        week = self._week(self._slots, clock.zone)
        is_met = ~np.isnan(week).all(axis=0)
        self._slots, week = self._slots[is_met], week[:, is_met]
        day = _mean_over_days(week)
        year = self._year()
        self._week_mean = float(day.mean()) if len(day) else 0.0
        self._year_mean = float(_mean_over_days(year[:, None])[0])
        shapes = day - self._week_mean, week - day, year - self._year_mean
        self._shapes = {
            name: shape
            for name, shape in zip(SEASONS, shapes, strict=True)
            if self._is_real(name, shape)
        }
        self._has_week = "daily" in self._shapes or "weekly" in self._shapes
        self._has_year = "yearly" in self._shapes

    @property
    def groups(self) -> list[list[Hashable]]:
        """List the derived columns that are part of the week's seasons, and of the year's."""
        weekly = self._calendar.weekly if self._has_week else []
        return [weekly, self._calendar.yearly if self._has_year else []]

    @property
    def constant(self) -> float:
        """Give the means that were taken out of the seasons, and so belong to the intercept."""
        week = self._week_mean if self._has_week else 0.0
        return week + (self._year_mean if self._has_year else 0.0)

    def at(self, time: float, zone: float) -> dict[str, float]:
        """Give each season at a time. Under "" is what is too small to count as one."""
        times = np.array([time])
        week, year = (float(self._waves(times, part)[0]) for part in (_IS_WEEKLY, _IS_YEARLY))
        found = {}
        if self._has_week:
            week += self._steady(times, zone, self._calendar.weekly)[0][0] - self._week_mean
            if "daily" in self._shapes:
                slot = np.array([(time + self._clock.zone) % DAY])
                day = _mean_over_days(self._week(slot, zone))[0]
                found["daily"] = float(day - self._week_mean)
                week -= found["daily"]
            if "weekly" in self._shapes:
                found["weekly"], week = float(week), 0.0
        if self._has_year:
            year += self._steady(times, zone, self._calendar.yearly)[0][0] - self._year_mean
            found["yearly"], year = float(year), 0.0
        return found | {"": float(week + year)}

    def as_json(self) -> dict[str, Any]:
        """Describe each season by its points and values, or as None if there is none."""
        hours = [f"{int(s // _HOUR):02}:{int(s % _HOUR // 60):02}" for s in self._slots]
        dates = (dt.date(1970, 1, 1) + dt.timedelta(FIRST_DAY + n) for n in range(DAYS_IN_YEAR))
        points = {
            "daily": hours,
            "weekly": [f"{day} {hour}" for day in DAY_NAMES for hour in hours],
            "yearly": [f"{MONTH_NAMES[date.month - 1]} {date.day:02}" for date in dates],
        }
        if len(hours) == 1:
            points["weekly"] = list(DAY_NAMES)
        found: dict[str, Any] = dict.fromkeys(SEASONS)
        for name, shape in self._shapes.items():
            values = shape.ravel()
            known = np.flatnonzero(~np.isnan(values))
            found[name] = {
                "size": float(np.ptp(values[known])),
                "points": [points[name][at] for at in known],
                "values": values[known].tolist(),
            }
        return found

    def _times_of_day(self) -> Floats:
        """Choose times of day like those of the rows, since the waves are unknown between them."""
        latest = (self._clock.latest + self._clock.zone) % DAY
        step = next((s for s in (_HOUR, _HOUR / 2) if self._gap > 0.8 * s), _QUARTER_HOUR)
        slots = np.arange(latest % step // _QUARTER_HOUR * _QUARTER_HOUR, DAY, step)
        if 0 < self._gap < _TOO_SLOW["daily"] * DAY:
            return slots
        # Rows that are far apart may still come at any hour, and then the calendar has learnt it.
        times = FIRST_DAY * DAY + slots - self._clock.zone
        added, is_known = self._steady(times, self._clock.zone, self._calendar.weekly)
        return slots if len(set(added[is_known])) > 1 else np.array([latest])

    def _week(self, slots: Floats, zone: float) -> Floats:
        """Give the quick seasons' sum by weekday and time of day, or NaN where no row has been."""
        times = (FIRST_DAY + np.arange(7)[:, None]) * DAY + slots - self._clock.zone
        added, is_known = self._steady(times.ravel(), zone, self._calendar.weekly)
        added += self._waves(times.ravel(), _IS_WEEKLY)
        return np.where(is_known, added, np.nan).reshape(times.shape)

    def _year(self) -> Floats:
        times = (FIRST_DAY + np.arange(DAYS_IN_YEAR)) * DAY - self._clock.zone
        added, is_known = self._steady(times, self._clock.zone, self._calendar.yearly)
        return np.where(is_known, added + self._waves(times, _IS_YEARLY), np.nan)

    def _steady(
        self, times: Floats, zone: float, columns: Sequence[Hashable]
    ) -> tuple[Floats, np.ndarray]:
        """Give what some calendar columns add. They follow the zone in which a row is written."""
        cells = self._calendar.at(times + zone - self._clock.zone) if columns else {}
        own = {name: column for name, column in cells.items() if name in columns}
        return effect_of(own, len(times), self._coefficients, self._tables)

    def _waves(self, times: Floats, is_used: np.ndarray) -> Floats:
        if not (timing := self._timing) or timing.waves is None:
            return np.zeros(len(times))
        features = season_features(times + timing.zone) - timing.usual_seasons
        return np.asarray((features * timing.waves * is_used).sum(axis=1))

    def _is_real(self, name: str, shape: Floats) -> bool:
        """Say whether a season is worth showing. With sparse times it must beat the noise."""
        known = shape[~np.isnan(shape)]
        share = 1.0 if self._gap >= _TOO_SLOW[name] * DAY else LEAST_SIZE
        return len(known) > 1 and bool(known.std() > share * step_unit_of(self._loop))


def _mean_over_days(values: Floats) -> Floats:
    """Average down the rows, leaving out NaN. A column with no number gives 0."""
    counts = np.count_nonzero(~np.isnan(values), axis=0)
    means: Floats = np.nansum(values, axis=0) / np.maximum(counts, 1)
    return means
