"""What a value in a dictionary means: a number, a category, or nothing."""

from __future__ import annotations

import contextlib
import datetime as dt
import enum
import functools
import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from streamlearn.errors import DataError
from streamlearn.schema.texts import Category, is_missing

_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_NAIVE_EPOCH = _EPOCH.replace(tzinfo=None)
_SECOND = np.timedelta64(1, "s")
TIMES = (dt.date, dt.time, dt.timedelta, np.datetime64, np.timedelta64)
# The types that `float` reads rightly. NumPy's times are not among them, as their units vary.
PLAIN_NUMBERS = frozenset([float, int, bool, *(np.dtype(code).type for code in "?bhilqBHILQefd")])


def require_mapping(x: Any) -> None:
    if not hasattr(x, "items"):
        raise DataError(f"A row is a dictionary of features, not a {type(x).__name__}.")


@functools.lru_cache(maxsize=256)
def is_named(kind: type) -> bool:
    """Say whether a type's values are categories that go by their `str`, as pandas' bins do."""
    if issubclass(kind, enum.Enum):
        return not issubclass(kind, str | int | float)
    return kind.__module__.startswith("pandas") and kind.__name__ in ("Interval", "Period")


def split_row(
    x: Mapping[Any, Any],
    times: list[Hashable] | None = None,
    is_gap: Callable[[str], bool] = is_missing,
) -> tuple[dict[Hashable, float], dict[Hashable, str]]:
    """Split a row into its numbers, with NaN for whatever is missing, and its categories.

    The keys of dates and durations are added to `times`.
    """
    require_mapping(x)
    numbers: dict[Hashable, float] = {}
    texts: dict[Hashable, str] = {}
    for key, value in x.items():
        if type(value) is float:
            numbers[key] = value
        elif type(value) not in (str, int) and is_named(type(value)):  # type: ignore[arg-type]
            texts[key] = Category(value)
        elif not isinstance(value, str):
            numbers[key] = number_in(key, value)
            if times is not None and isinstance(value, TIMES):
                times.append(key)
        elif is_gap(value):
            numbers[key] = math.nan
        else:
            # `str` of a member of an Enum is its name, and not the text that it holds.
            texts[key] = value if type(value) is Category else str.__str__(value)
    return numbers, texts


def in_order(keys: Iterable[Any]) -> list[Any]:
    """Sort keys of any types, so that the order in which a row lists them is irrelevant."""
    keys = list(keys)
    try:
        return sorted(keys)
    except TypeError:
        return sorted(keys, key=repr)


def number_in(key: Hashable, value: Any) -> float:
    """Convert a dictionary's value to a float: seconds for a time, and NaN for a gap."""
    if type(value) is dt.datetime:
        value = _in_seconds(value)
    elif type(value) not in (int, bool):
        if value is None or type(value).__name__ in ("NAType", "NaTType"):
            return math.nan
        value = _in_seconds(value)
    try:
        return float(value)
    except OverflowError:
        return math.nan
    except (TypeError, ValueError):
        raise DataError(
            f"The feature {key!r} holds a {type(value).__name__}. "
            "Give a number, text, a date or None."
        ) from None


def spellings_of(value: Any, number: float) -> list[str]:
    """List the names that a level may have, if it stands for a value that is worth `number`."""
    spellings = [repr(number).removesuffix(".0"), repr(number), str(value)]
    if number in (0, 1):
        spellings.append(str(bool(number)))
    # In a block, a date has become its seconds.
    with contextlib.suppress(OverflowError):
        time = _NAIVE_EPOCH + dt.timedelta(seconds=number)
        spellings += [str(time), str(time).removesuffix(" 00:00:00"), f"{time}+00:00"]
    return list(dict.fromkeys(spellings))


def seconds_in(times: Any) -> Any:
    """Give the seconds of NumPy's dates or durations, of one or of an array. NaT becomes NaN."""
    if times.dtype.kind == "M":
        times = times - np.datetime64(0, "s")
    whole = times.astype("m8[s]")
    return whole / _SECOND + (times - whole) / _SECOND


def _in_seconds(value: Any) -> Any:
    """Convert a time to seconds since 1970, in UTC unless it has a zone. Pass others on."""
    if isinstance(value, dt.datetime):
        return (value - (_EPOCH if value.tzinfo else _NAIVE_EPOCH)).total_seconds()
    if isinstance(value, np.datetime64 | np.timedelta64):
        return seconds_in(value)
    if isinstance(value, dt.date):
        value = value - _EPOCH.date()
    elif isinstance(value, dt.time):
        value = dt.datetime.combine(_EPOCH, value, dt.UTC) - _EPOCH
    if type(value) is dt.timedelta:
        # It is rounded as `seconds_in` and pandas round it.
        return value.days * 86_400 + value.seconds + value.microseconds / 1e6
    return value.total_seconds() if isinstance(value, dt.timedelta) else value
