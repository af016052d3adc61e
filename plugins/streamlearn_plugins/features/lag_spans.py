"""Reads a span such as 14d, and lays times out so that it is a plain distance between them."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamlearn_plugins.features.calendars import DAY
from streamlearn_plugins.features.lag_steps import WEEK

# Every month is given the room of the longest.
_MONTH = 31 * DAY
_EXACT = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}
_MONTHS = {"mo": _MONTH, "y": 12 * _MONTH}
_LENGTHS = _EXACT | {"d": DAY, "w": WEEK} | _MONTHS
_SPAN = re.compile(r"([0-9]{1,15}\.?[0-9]*) ?([a-z]*)")


@dataclass(frozen=True)
class Span:
    """A `count` of some `unit`. Days and longer units follow the local clock and the calendar."""

    count: float
    unit: str

    @classmethod
    def read(cls, text: object) -> Span:
        """Read a span, or raise ValueError."""
        parts = _SPAN.fullmatch(str(text).strip().lower())
        if parts is None or parts[2] not in _LENGTHS or not float(parts[1]):
            raise ValueError(
                "back is a time such as 90min, 6h, 14d, 2w, 1mo or 1y, or a number above 0 for a "
                f"time in plain numbers: not {text!r}."
            )
        if parts[2] in _MONTHS and not float(parts[1]).is_integer():
            raise ValueError(f"back takes whole months and years, not {text!r}.")
        return cls(float(parts[1]), parts[2])

    def __str__(self) -> str:
        return f"{self.count:.15g}{self.unit}"

    @property
    def length(self) -> float:
        return self.count * _LENGTHS[self.unit]

    @property
    def is_in_months(self) -> bool:
        return self.unit in _MONTHS

    def lay_out(self, times: Any, zones: Any) -> tuple[Any, Any]:
        """Give the position of each time, and the position that is this span before it."""
        if self.unit not in _EXACT:
            times = times + zones
        if not self.is_in_months:
            return times, times - self.length
        days = np.asarray(np.nan_to_num(times // DAY), np.int64).astype("datetime64[D]")
        months = days.astype("datetime64[M]")
        day = (days - months).astype(float)
        positions = months.astype(float) * _MONTH + day * DAY + times % DAY
        # A month's last day asks for the last day of the other month.
        is_last = (days + 1).astype("datetime64[M]") != months
        return positions, positions - self.length + np.where(is_last, (30 - day) * DAY, 0.0)
