"""Writes times and steps as the input had them."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from streamlearn.array_types import Floats, Integers
from streamlearn.engine.time_state import DAY
from streamlearn.errors import warn
from streamlearn.features.series_keys import SeriesName, spelt
from streamlearn.phrases import counted, roughly
from streamlearn.schema import Dates, Schema
from streamlearn.session.forecasts.steps import Steps

# Sums of steps such as 0.1 are a little off.
_DECIMALS = 9
_PACKED_DATE = re.compile(r"(19|20)[0-9]{2}(0[1-9]|1[0-2])([0-3][0-9])?")


@dataclass(frozen=True)
class TimeColumn:
    """The column `name`, which holds dates written in a `zone`, or else numbers."""

    name: Hashable
    has_dates: bool
    zone: float
    steps: Steps
    has_days: bool = True  # False for times of day that have no date

    @classmethod
    def of(cls, schema: Schema, name: Hashable, zone: float, steps: Steps) -> TimeColumn:
        """Describe a column of a schema. Warn if it holds dates that are taken for numbers."""
        if isinstance(kind := schema.kinds.get(name), Dates):
            return cls(name, True, zone, steps, kind.dated)
        if all(_PACKED_DATE.fullmatch(spelt(float(time))) for time in (steps.first, steps.latest)):
            warn(
                f"{name!r} is read as numbers, such as {spelt(float(steps.latest))}, so its steps "
                "do not follow the calendar. If it holds dates, write them with hyphens."
            )
        return cls(name, False, zone, steps)

    @property
    def has_only_days(self) -> bool:
        """Whether its dates have no time of day, and no zone."""
        steps = self.steps
        return self.has_dates and not (self.zone or steps.latest % DAY or steps.size < DAY)

    def written(self, times: Floats, zones: Floats | None = None) -> list[str]:
        """Write some values of the column. Dates are in ISO 8601, and in any `zones` of theirs."""
        zones = np.full(len(times), self.zone) if zones is None else zones
        pairs = list(zip(times.tolist(), np.nan_to_num(zones, nan=self.zone).tolist(), strict=True))
        texts = {pair: self._text(*pair) for pair in set(pairs)}
        return list(map(texts.__getitem__, pairs))

    def _text(self, time: float, offset: float) -> str:
        if not self.has_dates:
            return spelt(round(time, _DECIMALS))
        zone = dt.timezone(dt.timedelta(seconds=offset)) if offset or self.zone else None
        try:
            local = dt.datetime(1970, 1, 1, tzinfo=zone) + dt.timedelta(seconds=time + offset)
        except OverflowError:
            return spelt(time)
        text = local.isoformat() if self.has_days else local.timetz().isoformat()
        return text.removesuffix("T00:00:00") if self.has_only_days else text


def step_size(steps: Steps) -> str:
    """Say how long a step is."""
    if months := steps.months:
        return counted(months, "month") if months % 12 else counted(months // 12, "year")
    return roughly(steps.size) if steps.is_date else f"{steps.size:.4g}"


def key_cells(names: Sequence[SeriesName], series: Integers) -> list[list[str]]:
    """Give each column of the key, for rows whose `series` are places in `names`."""
    return list(map(list, zip(*map(names.__getitem__, series.tolist()), strict=True)))


def distinct_names(ours: Iterable[str], theirs: Collection[Hashable]) -> list[str]:
    """Rename those of our columns of output that the input has too, such as `origin`."""
    return [f"forecast_{name}" if name in theirs else name for name in ours]
