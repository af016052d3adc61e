"""Checks the target and the weight that come with a single row."""

from __future__ import annotations

import math
from typing import Any

from streamlearn.errors import DataError


def checked_target(y: Any) -> float:
    """Give a target as a float, or refuse one that is not a finite number."""
    if math.isfinite(number := as_float(y)):
        return number
    raise DataError(f"The target must be a finite number, not {y!r}.")


def checked_weight(weight: Any) -> float:
    """Give a sample weight as a float, or refuse one that is negative or not finite."""
    if 0 <= (number := as_float(weight)) < math.inf:
        return number
    raise DataError(f"A sample weight must be a finite number from 0, not {weight!r}.")


def as_float(value: Any) -> float:
    """Give a number as a float, and anything else as NaN."""
    try:
        return math.nan if isinstance(value, str | bytes) else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan
