"""From values to places along an axis, and round numbers to mark on it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

# Beyond these, the arithmetic of an axis would leave the range of floats.
_GREATEST, _LEAST = 1e306, 1e-290
_MARGIN = 0.04
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


@dataclass(frozen=True)
class Axis:
    """An axis. Without `low` and `high` it spans the data; with them, it cuts the data off.

    `marks` are values with their labels, which take the place of round numbers.
    """

    label: str = ""
    log: bool = False
    low: float | None = None
    high: float | None = None
    marks: Sequence[tuple[float, str]] = ()


class Scale:
    """An axis fitted to its values."""

    def __init__(self, axis: Axis, values: ArrayLike):
        self._log, self._marks = axis.log, axis.marks
        known = self._stretched(values)
        known = known[~np.isnan(known)]
        low, high = (known.min(), known.max()) if len(known) else (0.0, 1.0)
        given = self._stretched(np.array([axis.low, axis.high], dtype=float))
        low, high = np.where(np.isnan(given), [low, high], given).tolist()
        if high - low <= 1e-9 * max(abs(low), abs(high), axis.log) + _LEAST:
            half = 0.5 if axis.log or abs(low) <= _LEAST else abs(low) / 2
            low, high = low - half, low + half
        margins = np.where(np.isnan(given), _MARGIN * (high - low), 0.0)
        self._low, self._high = float(low - margins[0]), float(high + margins[1])

    def place(self, values: ArrayLike) -> Floats:
        """Place values from 0 to 100 along the axis, or at NaN if it cannot show them."""
        with np.errstate(over="ignore"):
            shares = (self._stretched(values) - self._low) / (self._high - self._low)
        # Browsers draw nothing at all for a coordinate that is too large.
        return 100 * np.clip(shares, -1000, 1000)

    def ticks(self, most: int = 6) -> list[tuple[float, str]]:
        """Give each tick's place and label. By default, as many as fit across a phone."""
        if self._marks:
            marks = [(float(self.place(value)), label) for value, label in self._marks]
            return [(place, label) for place, label in marks if 0 <= place <= 100]
        values = (_log_ticks if self._log else round_numbers)(self._low, self._high, most)
        places = self.place([float(value) for value in values]).tolist()
        return list(zip(places, _labels(values), strict=True))

    def _stretched(self, values: ArrayLike) -> Floats:
        values = np.asarray(values, dtype=float)
        values = np.where(np.isfinite(values), np.clip(values, -_GREATEST, _GREATEST), np.nan)
        if self._log:
            return np.log10(np.where(values > 0, np.maximum(values, _LEAST), np.nan))
        return values


def round_numbers(low: float, high: float, most: int) -> list[Decimal]:
    """Choose up to `most` evenly spaced round numbers from `low` to `high`."""
    power = math.floor(math.log10(high - low)) - 1
    for multiple in (1, 2, 5, 10, 20, 50):
        step = Decimal(multiple).scaleb(power)
        first, last = math.ceil(Decimal(str(low)) / step), math.floor(Decimal(str(high)) / step)
        if last - first < most:
            break
    return [step * count for count in range(first, last + 1)]


def _log_ticks(low: float, high: float, most: int) -> list[Decimal]:
    """Choose the ticks of a logarithmic axis. `low` and `high` are exponents of ten."""
    low, high = max(low, math.log10(_LEAST)), min(high, math.log10(_GREATEST))
    if high <= low:
        return []
    if high - low < 0.9:
        return round_numbers(10**low, 10**high, most)
    powers = range(math.floor(low), math.ceil(high) + 1)
    choices = [
        (1, (1, 2, 5)),
        (1, (1, 3)),
        *((n, (1,)) for n in (1, 2, 3, 5, 10, 20, 50, 100, 200)),
    ]
    for stride, multiples in choices:
        ticks = [
            Decimal(multiple).scaleb(power)
            for power in powers
            for multiple in multiples
            if power % stride == 0 and low <= power + math.log10(multiple) <= high
        ]
        if len(ticks) <= most:
            break
    return ticks


def _labels(values: list[Decimal]) -> list[str]:
    """Label ticks in one notation: plain, from thousands to trillions, or with powers of ten."""
    powers = [value.adjusted() for value in values if value] or [0]
    if min(powers) < -4 or max(powers) > 14:
        texts = [_scientific(value) for value in values]
    else:
        texts = [_plain(value, abbreviate=max(powers) > 4) for value in values]
    return [text.replace("-", "−") for text in texts]


def _plain(value: Decimal, abbreviate: bool) -> str:
    thousands = max(value.adjusted() // 3, 0) if abbreviate and value else 0
    return f"{value.scaleb(-3 * thousands).normalize():,f}{('', 'k', 'M', 'B', 'T')[thousands]}"


def _scientific(value: Decimal) -> str:
    if not value or not value.adjusted():
        return _plain(value, abbreviate=False)
    digits = f"{value.scaleb(-value.adjusted()).normalize():f}"
    power = str(value.adjusted()).translate(_SUPERSCRIPTS)
    return ("" if digits == "1" else f"{digits}×") + f"10{power}"
