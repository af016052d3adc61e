"""Small tools that several stages use."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeVar

from streamlearn.compiler.intrinsics import maximum, minimum

INFINITY, NAN = math.inf, math.nan
TINY = 1e-300
HUGE = 1e300
# Multiplying a row's number by this gives a pseudo-random draw (Knuth).
SCATTER = 2654435761

_Function = TypeVar("_Function", bound=Callable[..., Any])


def out_of_line(function: _Function) -> _Function:
    """Mark a rare or shared function as not to be inlined, so that its callers stay small."""
    function.__dict__["out_of_line"] = True
    return function


def clip(value: Any, limit: Any) -> Any:
    """Limit `value` to [-limit, limit]."""
    return maximum(minimum(value, limit), -limit)
