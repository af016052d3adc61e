"""Ordinary calls that numba lacks, or has only for arrays, in forms that it can compile."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload, register_jitable


def substitute_for(value: object) -> Any:
    """Give what compiled code calls in place of `value`, or None."""
    return _SUBSTITUTES.get(id(value))


def as_floats(value: object) -> object:
    """Convert a tuple such as `(0, 0.5, 1)` to floats, as numba loops over one type only."""
    if type(value) is not tuple:
        return value
    leaves = np.array(value, dtype=object).ravel()
    if {type(leaf) for leaf in leaves} != {int, float}:
        return value

    def widened(item: Any) -> Any:
        return tuple(map(widened, item)) if type(item) in (tuple, list) else float(item)

    return widened(value)


@register_jitable
def _log(x: float, base: float | None = None) -> float:
    if base is None:
        return math.log(x)
    return math.log(x) / math.log(base)


def _clip(a: Any, a_min: Any, a_max: Any) -> Any:
    """Stands for `np.clip`, which numba has only for arrays."""


@overload(_clip, strict=False)
def _choose_clip(a: Any, a_min: Any, a_max: Any) -> Any:
    if a_min == types.none:
        return lambda a, a_min, a_max: np.minimum(a, a_max)
    if a_max == types.none:
        return lambda a, a_min, a_max: np.maximum(a, a_min)
    return lambda a, a_min, a_max: np.minimum(np.maximum(a, a_min), a_max)


def power(base: Any, exponent: Any) -> Any:
    """Stands for `pow`. A power of integers is a float, since the exponent may be negative."""


@overload(power, strict=False)
def _choose_power(base: Any, exponent: Any) -> Any:
    if isinstance(base, types.Integer):
        return lambda base, exponent: float(base) ** exponent
    return lambda base, exponent: base**exponent


@register_jitable
def _isclose(a: float, b: float, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> bool:
    gap = abs(a - b)
    return a == b or (gap < math.inf and gap <= max(rel_tol * max(abs(a), abs(b)), abs_tol))


@register_jitable
def _heaviside(x: Any, at_zero: Any) -> Any:
    return (x > 0) + (x == 0) * at_zero


def _where(*_: Any) -> Any:
    """Stands for `np.where`, which would put a scalar result in an array."""


@overload(_where, strict=False)
def _choose_where(condition: Any, x: Any = None, y: Any = None) -> Any:
    if x is None:
        return lambda condition, x=None, y=None: np.where(condition)
    if all(isinstance(kind, types.Number | types.Boolean) for kind in (condition, x, y)):
        return lambda condition, x=None, y=None: x if condition else y
    return lambda condition, x=None, y=None: np.where(condition, x, y)


_SUBSTITUTES = {
    id(original): substitute
    for original, substitute in (
        (pow, power),
        (math.log, _log),
        (math.isclose, _isclose),
        (math.cbrt, np.cbrt),
        (math.fmod, np.fmod),
        (np.clip, _clip),
        (np.heaviside, _heaviside),
        (np.where, _where),
    )
}
