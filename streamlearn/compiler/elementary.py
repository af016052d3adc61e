"""Elementary functions without calls or tables, so that LLVM can run them on whole vectors.

All but `pow` are within a few units in the last place. Results under 1e-307 become 0.
"""

from __future__ import annotations

import math

from streamlearn.compiler.calls import lifted
from streamlearn.compiler.intrinsics import bits_float, float_bits, rough_inverse_sqrt, where
from streamlearn.compiler.layout import Lanes

INFINITY, NAN = math.inf, math.nan
_LOG2 = math.log(2)
# log 2 in two parts, of which the first has so few bits that its small multiples are exact.
_LOG2_HIGH = 0.693145751953125
_LOG2_LOW = 1.4286068203094173e-06
_MANTISSA_BITS = 52
_EXPONENT_BIAS = 1023
# Adding this rounds a float to a whole number, and leaves that number in its low bits.
_ROUNDER = 1.5 * 2.0**_MANTISSA_BITS
_ROUNDER_BITS = 0x4338 << 48
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
_LEAST_NORMAL = 2.0**-1022
_SUBNORMAL_LIFT = 2.0**_MANTISSA_BITS
_LEAST_EXPONENT, _GREATEST_EXPONENT = -707.0, 709.78

_exp_of_each = lifted("vector_exp")
_log_of_each = lifted("vector_log")


def exp(x: float) -> float:
    rounded, even, odd = _reduce(x)
    value = 2.0 * (even + odd) * _power_of_two(float_bits(rounded) - 1)
    return float(where(x < _LEAST_EXPONENT, 0.0, where(x > _GREATEST_EXPONENT, INFINITY, value)))


def sinh(x: float) -> float:
    rounded, even, odd = _reduce(x)
    up, down = _power_of_two(float_bits(rounded) - 1), _power_of_two(-float_bits(rounded) - 1)
    value = even * (up - down) + odd * (up + down)
    return float(where(abs(x) > -_LEAST_EXPONENT, x * INFINITY, value))


def log(x: float) -> float:
    subnormal = x < _LEAST_NORMAL
    bits = float_bits(where(subnormal, x * _SUBNORMAL_LIFT, x))
    # x = m 2^k, with m between the roots of 1/2 and 2.
    whole = (bits - _ROOT_HALF_BITS) >> _MANTISSA_BITS
    m = bits_float(bits - (whole << _MANTISSA_BITS))
    k = bits_float(_ROUNDER_BITS + whole) - where(subnormal, _ROUNDER + _MANTISSA_BITS, _ROUNDER)
    # log m = 2 atanh s
    s = (m - 1.0) / (m + 1.0)
    s2 = s * s
    s4 = s2 * s2
    first = 1 + s4 * (1 / 5 + s4 * (1 / 9 + s4 * (1 / 13 + s4 * (1 / 17))))
    second = 1 / 3 + s4 * (1 / 7 + s4 * (1 / 11 + s4 * (1 / 15 + s4 * (1 / 19))))
    value = where(x < INFINITY, k * _LOG2 + 2.0 * s * (first + s2 * second), x)
    return float(where(x > 0.0, value, where(x == 0.0, -INFINITY, NAN)))


def pow(x: float, y: float) -> float:
    """Raise x to the power y. The error grows to about 1e-13 at the ends of the range."""
    size = _exp_of_each(y * _log_of_each(abs(x)))
    is_whole, is_even = _is_whole(y), _is_whole(0.5 * y)
    signed = where(x >= 0.0, size, where(is_even, size, where(is_whole, -size, NAN)))
    return float(where(y == 2.0, x * x, where((y == 0.0) | (x == 1.0), 1.0, signed)))


def _is_whole(x: float) -> bool:
    return (x + _ROUNDER) - _ROUNDER == x


def power(base: Lanes, exponent: float) -> Lanes:
    """Raise non-negative numbers to a positive power."""
    return _exp_of_each(exponent * _log_of_each(base))


def inverse_sqrt(x: Lanes) -> Lanes:
    """Give 1/√x for a positive normal x, several times as fast as a root and a division."""
    return _refine_inverse_sqrt(x, _refine_inverse_sqrt(x, rough_inverse_sqrt(x)))


def _refine_inverse_sqrt(x: Lanes, guess: Lanes) -> Lanes:
    """Quadruple a guess's correct digits, by four terms of the series for (1 - miss)^(-1/2)."""
    miss = 1.0 - x * guess * guess
    return guess + guess * miss * (1 / 2 + miss * (3 / 8 + miss * (5 / 16)))


def _reduce(x: float) -> tuple[float, float, float]:
    """Write x = k log 2 + r. Return k + `_ROUNDER`, cosh r and sinh r."""
    rounded = x * (1 / _LOG2) + _ROUNDER
    k = rounded - _ROUNDER
    r = x - k * _LOG2_HIGH - k * _LOG2_LOW
    r2 = r * r
    even = 1 / 720 + r2 * (1 / 40320 + r2 * (1 / 3628800 + r2 * (1 / 479001600)))
    odd = 1 / 5040 + r2 * (1 / 362880 + r2 * (1 / 39916800))
    even = 1 + r2 * (1 / 2 + r2 * (1 / 24 + r2 * even))
    odd = r + r * r2 * (1 / 6 + r2 * (1 / 120 + r2 * odd))
    return rounded, even, odd


def _power_of_two(k: int) -> float:
    """Give 2^k. Only the low bits of k count."""
    return float(bits_float((k + _EXPONENT_BIAS) << _MANTISSA_BITS))
