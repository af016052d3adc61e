"""Numbers, lists and users' text, as they appear in messages."""

from __future__ import annotations

import math
from typing import Any

_LONGEST_LAST_NAME = 60

DAY_NAMES = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
MONTH_NAMES = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def printable(value: object) -> str:
    """Spell out control characters, so that data cannot send the terminal an escape code."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))


def number(value: float, digits: int = 4) -> str:
    """Format a number to `digits` significant digits, or whole with commas if it is large."""
    if math.isnan(value):
        return "-"
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:.{digits}g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some_of(items: list[str], width: int, total: int | None = None) -> str:
    """Join as many items as fit in `width`, and say how many of the `total` are left out."""
    shown = items[:1]
    while len(shown) < len(items) and len(", ".join(items[: len(shown) + 1])) <= width:
        shown = items[: len(shown) + 1]
    rest = (total or len(items)) - len(shown)
    # The last item says more than "and 1 more", and is seldom much longer.
    if rest == 1 and len(items) > len(shown) and len(items[-1]) <= _LONGEST_LAST_NAME:
        return ", ".join(items)
    return ", ".join(shown) + (f" and {rest:,} more" if rest else "")


def how_many(total: int, most: int) -> int:
    """Count the items to show: `most`, or one more if that avoids "and 1 more"."""
    return total if total <= most + 1 else most


def natural(name: str) -> tuple[str, int, str]:
    """Make a sort key by which x2 comes before x10."""
    return name.rstrip("0123456789"), len(name), name


def duration(seconds: float) -> str:
    for unit, size in {"ns": 1e-9, "µs": 1e-6, "ms": 1e-3}.items():
        if seconds < 999.5 * size:
            return f"{seconds / size:.3g} {unit}"
    for unit, size in {"d": 86_400, "h": 3600, "min": 60}.items():
        if seconds >= size and seconds % size == 0:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:,.2f} s"


def roughly(seconds: float) -> str:
    """Write a length of time to three digits, in the largest unit that it fills."""
    for unit, size in {"years": 31_556_952, "d": 86_400, "h": 3600, "min": 60}.items():
        if seconds >= size:
            return f"{number(seconds / size, 3)} {unit}"
    return f"{seconds:.3g} s"


def finite(value: Any) -> Any:
    """Replace each NaN or infinity in nested containers by None, which JSON can hold."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: finite(item) for key, item in value.items()}
    return list(map(finite, value)) if isinstance(value, list | tuple) else value
