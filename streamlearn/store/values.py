"""Between a tree of Python values and strict JSON, with the arrays set aside.

What JSON lacks becomes an object with one key that starts with `$`. Names of features and labels
may be of several types, so no user's name is ever an object's key.
"""

from __future__ import annotations

import datetime as dt
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.errors import DataError

Arrays = list[NDArray[Any]]

_PLAIN = {str, int, bool, type(None)}
_READERS: dict[str, Callable[[Any], Any]] = {
    "$float": float,
    "$tuple": tuple,
    "$frozenset": frozenset,
    "$bytes": bytes.fromhex,
    "$datetime": dt.datetime.fromisoformat,
    "$date": dt.date.fromisoformat,
}


def to_json(value: Any, arrays: Arrays) -> Any:
    """Convert a tree to strict JSON. Each array is moved to `arrays`, leaving its position."""
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"$array": len(arrays) - 1}
    if isinstance(value, np.generic):
        value = value.item()
    match value:
        case None | int() | str():
            return value
        case float():
            return value if math.isfinite(value) else {"$float": repr(value)}
        case dict():
            return {key: to_json(item, arrays) for key, item in value.items()}
        case list():
            is_plain = set(map(type, value)) <= _PLAIN
            return value if is_plain else [to_json(item, arrays) for item in value]
        case tuple() | frozenset():
            tag = "$tuple" if isinstance(value, tuple) else "$frozenset"
            return {tag: to_json(list(value), arrays)}
        case bytes():
            return {"$bytes": value.hex()}
        case dt.date():
            return {"$datetime" if isinstance(value, dt.datetime) else "$date": value.isoformat()}
    raise DataError(
        f"A model file cannot hold the name or label {value!r}, which is a {type(value).__name__}. "
        "Use text, numbers, dates, or tuples of those."
    )


def from_json(item: dict[str, Any], arrays: Sequence[NDArray[Any] | None]) -> Any:
    """Undo `to_json` for one object, as the `object_hook` of `json.loads`."""
    if len(item) != 1:
        return item
    [(tag, value)] = item.items()
    if tag == "$array":
        return arrays[value]
    return _READERS[tag](value) if tag in _READERS else item
