"""How far ahead to forecast."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from streamlearn.errors import UsageError
from streamlearn.model.late.durations import SECONDS
from streamlearn.session.forecasts.spelling import step_size
from streamlearn.session.forecasts.steps import MONTH, YEAR, Steps, months_later

_MONTHS = {"mo": 1, "q": 3, "y": 12}
_HORIZON = re.compile(r"([0-9]{1,12}(?:\.[0-9]*)?) ?([a-z]*)")
_MOST_YEARS = 1000
# This is far beyond that limit, but still within NumPy's dates.
_MOST_MONTHS = 10**8


@dataclass(frozen=True)
class Horizon:
    """An `amount` of some `unit`, or with no unit, of steps."""

    amount: float
    unit: str

    @classmethod
    def parse(cls, given: object) -> Horizon:
        """Read text such as `14d`, a whole number or a `timedelta`."""
        text = f"{given.total_seconds():f}s" if hasattr(given, "total_seconds") else str(given)
        if parts := _HORIZON.fullmatch(text.strip().lower()):
            amount, unit = float(parts[1]), parts[2]
            if amount and (unit in SECONDS or (unit in ("", *_MONTHS) and amount.is_integer())):
                return cls(amount, unit)
        raise UsageError(
            "--horizon is a number of steps from 1, or a time such as 36h, 14d, 2w, 3mo or 5y: "
            f"not {given!r}."
        )

    def __str__(self) -> str:
        return f"{self.amount:.12g}{self.unit}"

    def count(self, steps: Steps) -> int:
        """Count the steps that it covers, after the latest."""
        count = steps.count_until(self._end(steps)) if self.unit else int(self.amount)
        if count < 1:
            raise UsageError(
                f"--horizon {self} ends before the next row, as the rows are {step_size(steps)} "
                "apart. Give a longer one, or a number of steps."
            )
        if steps.is_date and count * steps.size > _MOST_YEARS * YEAR:
            raise UsageError(f"--horizon {self} is over {_MOST_YEARS:,} years. Give a shorter one.")
        return count

    def _end(self, steps: Steps) -> float:
        months = min(self.amount * _MONTHS.get(self.unit, 0), _MOST_MONTHS)
        if steps.is_date and months:
            return float(months_later(steps.latest, np.array([int(months)]))[0])
        seconds = months * MONTH or self.amount * SECONDS[self.unit]
        if not (steps.is_date or steps.is_in_years):
            raise UsageError(
                f"The times are plain numbers, so --horizon is a number of steps: not {self}."
            )
        return steps.latest + (seconds if steps.is_date else seconds / YEAR)
